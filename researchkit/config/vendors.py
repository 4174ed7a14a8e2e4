"""The row of data that describes each harness, from `presets/data/harnesses.toml`."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from researchkit.config.paths import bundled_dir


class Vendor(NamedTuple):
    name: str
    login: str
    efforts: list[str]  # weakest first
    top_effort: str | None = None  # for `ultra` and --max, where most of its models lack the last of `efforts`
    aliases: Sequence[str] = ()
    package: str = ""  # on npm
    own_install: str | None = None  # how to get it, where that is not from npm
    pinned: str = ""  # the version that the demo and the tests install
    oldest: str = ""  # the oldest version shown to hold read-only
    node: int = 0  # the major version of Node that it needs
    folder: str = ""  # its own, in the home folder
    folder_variable: str = ""  # moves that folder
    # A harness that serves many makers' models has none of these.
    model_pattern: str | None = None  # matches this vendor's API model ids
    flagship: str | None = None
    flagship_of_every_plan: str | None = None  # where a plan may bill the flagship separately
    api: str | None = None  # the endpoint that serves the same models
    two_models: Sequence[str] = ()  # to suggest to somebody who has only this harness
    variable_names_parent: bool = False
    model_aliases: list[str] | None = None
    prompt_limit: int | None = None  # characters
    transient: Sequence[str] = ()  # globs in its private home that must not outlast a run: they may hold keys
    credentials: Sequence[str] = ()  # gitignore patterns for its logins, which are hidden from every member
    credential_places: Sequence[str] = ()  # paths that are hidden likewise
    credentials_moved_by: Mapping[str, str] = {}  # a variable, and which of `credentials` it moves
    sets_for_commands: Sequence[str] = ()  # variables by which a command knows that this CLI runs it
    sets_when_offline: Sequence[str] = ()  # those that say that its sandbox limits the command's network

    def folder_in(self, home: Path, env: Mapping[str, str]) -> Path:
        moved = env.get(self.folder_variable)
        if not moved:
            return home / self.folder
        return home / moved / self.folder if self.variable_names_parent else home / moved

    @property
    def ultra(self) -> str:
        return self.top_effort or self.efforts[-1]

    @property
    def install_hint(self) -> str:
        return self.own_install or f"Install it with `{self.install}`."

    @property
    def install(self) -> str:
        return f"npm install -g {self.package}"


@cache
def data(name: str) -> dict[str, Any]:
    return tomllib.loads((bundled_dir() / "data" / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def vendors() -> dict[str, Vendor]:
    return {name: Vendor(name=name, **row) for name, row in data("harnesses")["harness"].items()}


def secret_patterns() -> list[str]:
    """The built-in ones."""
    logins = [pattern for vendor in vendors().values() for pattern in vendor.credentials]
    return [*data("secrets")["patterns"], *logins]


def calling_harness() -> str | None:
    """The CLI that runs this command, if one does."""
    for vendor in vendors().values():
        if any(os.environ.get(variable) for variable in vendor.sets_for_commands):
            return vendor.name
    return None


def signature(tool: str) -> str:
    """Of one of the tools that members read through, such as `read(path, offset?, limit?)`."""
    row = data("tools")[tool]
    names = [name if name in row["required"] else f"{name}?" for name in row["parameters"]]
    return f"{tool}({', '.join(names)})"


def vendor_named(word: str) -> Vendor | None:
    return next((row for row in vendors().values() if word.lower() in (row.name, *row.aliases)), None)


def vendor_of_model(model: str) -> Vendor | None:
    return next(
        (row for row in vendors().values() if row.model_pattern and re.match(row.model_pattern, model, re.IGNORECASE)),
        None,
    )


def is_router(model: str | None) -> bool:
    """It is no model, and may hand a question to a small one."""
    return bool(re.match(data("harnesses")["model_names"]["router"], model or ""))


def same_model(asked: str, reported: str) -> bool:
    """Whether `reported` is the model that `asked`, an id or an alias, stands for."""
    rules = data("harnesses")["model_names"]
    want, got = (re.sub(rules["decoration"], "", name.lower()) for name in (asked, reported))
    if want == got or want in rules["any_model"] or is_router(want):
        return True
    if asked.startswith("arn:"):  # an ARN does not say which it is
        return True
    return not re.search(r"\d", want) and bool(re.search(f"-{re.escape(want)}-(?!{rules['lesser']})", f"-{got}-"))


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


_PROVIDERS_PREFIX = re.compile(r"\A(?:.*/)?(?:[a-z]+\.(?=[a-z]))*")  # as in meta-llama/… and us.anthropic.claude-…


def family_of(harness: str, model: str | None) -> str:
    """Whose model it is. Members of one family share their errors, and count as one opinion.

    A vendor's own models are named after its harness, whoever serves them.
    """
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
