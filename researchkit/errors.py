"""What can go wrong. A `Problem` is the value, and `ResearchKitError` raises one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum, auto
from typing import Self


class Kind(StrEnum):
    """`docs/troubleshooting.md` explains each."""

    # Of a member
    NOT_INSTALLED = auto()
    AUTH = auto()
    QUOTA = auto()
    MODEL = auto()
    TOO_LARGE = auto()
    LIMIT = auto()
    TIMEOUT = auto()
    NETWORK = auto()
    EMPTY = auto()
    REFUSED = auto()
    MALFORMED = auto()
    VENDOR = auto()
    UNSAFE = auto()
    # Of a turn or a command
    INCOMPLETE = auto()
    GITHUB = auto()
    WORKER_LOST = auto()
    USAGE = auto()
    STORAGE = auto()
    DAMAGED = auto()
    NEWER_FORMAT = auto()
    INTERNAL = auto()
    # Of an escalation
    UNKNOWN_CONTEXT = auto()
    AMBIGUOUS_CONTEXT = auto()
    RECURSION = auto()
    CEILING = auto()
    # One that a later release stored
    OTHER = auto()

    @classmethod
    def _missing_(cls, value: object) -> "Kind":
        return cls.OTHER


@dataclass(frozen=True)
class Problem:
    """`message` says why, and `hint` what to do next."""

    kind: Kind
    message: str
    hint: str = ""
    is_transient: bool = field(default=False, metadata={"exclude": True})  # a retry may cure it; this is not stored

    def __str__(self) -> str:
        stop = "." if self.hint and self.message[-1:].isalnum() else ""  # a vendor's words may end with none
        return f"{self.message}{stop} {self.hint}".strip()

    def as_json(self) -> dict[str, str]:
        return {"kind": self.kind.value, "message": self.message, "hint": self.hint}


class ResearchKitError(Exception):
    """Something could not go ahead. In a member's run it fails that member, and elsewhere the command."""

    def __init__(self, message: str, hint: str = "", *, kind: Kind = Kind.USAGE, exit_code: int = 2) -> None:
        self.problem = Problem(kind, message, hint)
        super().__init__(str(self.problem))
        self.message = message
        self.hint = hint
        self.kind = kind
        self.exit_code = exit_code

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem.message, problem.hint, kind=problem.kind)


def closest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word[:200].lower(), list(known), n=1, cutoff=0.7)), None)


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a name that is not one of `known`."""
    names = list(known)
    match = closest(word, names)
    return f"Did you mean {match}?" if match else f"Choose from: {', '.join(names)}."
