"""Whose model a member runs. Members of one family share their errors, and count as one opinion."""

import re

from researchkit.config.vendors import data, is_router, vendor_of_model, vendors

_PROVIDERS_PREFIX = re.compile(r"\A(?:.*/)?(?:[a-z]+\.(?=[a-z]))*")  # as in meta-llama/… and us.anthropic.claude-…


def family_of(harness: str, model: str | None) -> str:
    """A vendor's own models are named after its harness, whoever serves them."""
    name = _PROVIDERS_PREFIX.sub("", (model or "").lower())
    # A gateway puts words of its own first, as in databricks-claude-… and azure-gpt-….
    for word in re.finditer(r"\A[a-z]|(?<=[-.:_])[a-z]{3}", name):
        if family := _known_family(name[word.start() :]):
            return family
    has_models_of_its_own = harness in vendors() and vendors()[harness].model_pattern is not None
    first_word = re.match(r"[a-z]{2,}", name)
    names_no_model = name in data("harnesses")["model_names"]["any_model"] or is_router(name)
    if has_models_of_its_own or first_word is None or names_no_model:
        return harness
    return first_word[0]


def _known_family(name: str) -> str | None:
    if vendor := vendor_of_model(name):
        return vendor.name
    patterns: dict[str, str] = data("harnesses")["families"]
    return next((family for family, pattern in patterns.items() if re.match(pattern, name)), None)
