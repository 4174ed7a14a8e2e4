"""Member specs, `harness[:model][@effort]`, and the seats that they take."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from researchkit.config.endpoints import endpoint_names, row_of
from researchkit.config.paths import bundled_dir, settings_path
from researchkit.config.vendors import data, family_of, vendor_named, vendor_of_model, vendors
from researchkit.errors import ResearchKitError, closest

# A model id lands in a vendor's arguments, so it must not be able to pass for an option.
_MODEL = re.compile(r"[A-Za-z0-9][\w./:@\[\]+=-]*", re.ASCII)
_LONGEST_SPEC = 300


class Member(NamedTuple):
    harness: str
    model: str | None = None
    effort: str | None = None

    @property
    def family(self) -> str:
        return family_of(self.harness, self.model)

    def __str__(self) -> str:
        spec = self.harness
        if self.model:
            spec += f":{self.model}"
        if self.effort:
            spec += f"@{self.effort}"
        return spec


class Skipped(NamedTuple):
    spec: str
    reason: str
    hint: str = ""

    def __str__(self) -> str:
        return f"Skipped {self.spec}: {self.reason} {self.hint}".strip()


def parse(spec: str) -> Member | Skipped:
    if len(spec) > _LONGEST_SPEC:
        raise ResearchKitError(f"{spec[:40]!r}… is too long to name a member.", "Write harness[:model][@effort].")
    head, effort = _split_off_effort(spec.strip())
    name, colon, model = head.partition(":")
    vendor = vendor_named(name)
    if vendor is None and colon and name.lower() in endpoint_names():
        vendor = row_of(name.lower())
    if vendor is None:
        return _skipped(spec.strip(), name)
    if colon and not _MODEL.fullmatch(model):
        raise ResearchKitError(f"{spec!r} has no usable model name.", "Write harness[:model][@effort].")
    if effort is not None:
        effort = checked_effort(vendor.name, effort)
    return Member(vendor.name, model=model or None, effort=effort)


def _split_off_effort(spec: str) -> tuple[str, str | None]:
    """`claude:opus@high` as `claude:opus` and `high`."""
    head, at, tail = spec.rpartition("@")
    is_a_date = tail.isdigit() and len(tail) == len("20260101")  # Vertex dates its model ids after an @
    if not at or is_a_date:
        return spec, None
    return head, tail


def looks_like_spec(word: str) -> bool:
    """A harness, or something that is skipped in place of one."""
    name = re.split("[:@,]", word)[0]
    is_known = vendor_named(name) or vendor_of_model(name) or _unsupported(name)
    return bool(is_known) or (":" in word and name.lower() in endpoint_names())


def _unsupported(name: str) -> dict[str, str] | None:
    rows = data("harnesses")["unsupported"]
    return next((row for key, row in rows.items() if name.lower() in (key, *row["aliases"])), None)


def parse_one(spec: str) -> Member:
    """For a role that one member fills, where there is nobody to go on with."""
    member = parse(spec)
    if isinstance(member, Skipped):
        raise ResearchKitError(f"Cannot use {member.spec}: {member.reason}", member.hint)
    return member


def checked_effort(harness: str, effort: str) -> str:
    vendor = row_of(harness)
    efforts = vendor.efforts
    if effort.lower() == "ultra":
        return vendor.ultra
    if effort.lower() not in efforts:
        raise ResearchKitError(f"{harness} has no effort {effort!r}.", f"Use {', '.join(efforts)}, or ultra.")
    return effort.lower()


def _skipped(spec: str, name: str) -> Skipped:
    if unsupported := _unsupported(name):
        return Skipped(spec, unsupported["reason"], unsupported["hint"])
    if name.lower() in endpoint_names():
        return Skipped(spec, "an endpoint needs a model.", f"Write {name.lower()}:MODEL.")
    if name in (path.stem for path in bundled_dir().glob("*.toml")):
        return Skipped(spec, "it is a preset, not a harness.", f"Use --preset {name}.")
    if "://" in spec:
        return Skipped(spec, "it is an address.", f"Put it in {settings_path()}, as the base_url of [endpoints.NAME].")
    known = [*vendors(), *endpoint_names()]
    if (match := closest(name, known)) and not vendor_of_model(name):
        return Skipped(spec, "it is not a harness.", f"Did you mean {match}?")
    if spellings := _ways_to_seat(spec):
        reason = "it is a model id, and does not say who serves it."
        hint = f"Did you mean {spellings}?"
    else:
        reason = "it is not a harness."
        hint = f"The harnesses and endpoints are {', '.join(known)}."
    if spec.startswith(f"{name}:") and name.isalpha():
        hint += f" If {name} is an endpoint of your own, add [endpoints.{name}] to {settings_path()}."
    return Skipped(spec, reason, hint)


def _ways_to_seat(model_id: str) -> str | None:
    model = model_id.rpartition("/")[2]
    vendor = vendor_of_model(model)
    ways = [f"{vendor.name}:{model}"] if vendor else []
    if "/" in model_id:
        ways.append(f"openrouter:{model_id}")
    elif vendor and vendor.api and re.search(r"\d", model):
        ways.append(f"{vendor.api}:{model}")
    elif vendor is None and re.search(r"\d", model):
        ways.append(f"ollama:{model}")
    return " or ".join(ways) or None


def split(values: Iterable[str]) -> list[str]:
    """Words from repeated, comma-separated or space-separated values."""
    words: list[str] = []
    for part in (part for value in values for part in value.split(",")):
        first_of_part = len(words)
        for word in part.split():
            goes_on = len(words) > first_of_part and may_have_spaces(words[-1])
            if goes_on and ":" not in word and not vendor_named(word.partition("@")[0]):
                words[-1] += f" {word}"
            else:
                words.append(word)
    return words


def may_have_spaces(spec: str) -> bool:
    """As in `agy:Gemini 3.5 Flash (High)`. No harness that can be seated has such model names."""
    name, _, model = spec.partition(":")
    return model[:1].isalnum() and _unsupported(name) is not None


def seat_for(member: Member, taken: Collection[str]) -> str:
    seat = member.harness
    number = 1
    while seat in taken:
        number += 1
        seat = f"{member.harness}-{number}"
    return seat
