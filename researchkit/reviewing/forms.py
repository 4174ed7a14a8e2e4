"""What finders and checkers reply. Models are sloppy, so each entry is read by itself, as kindly as is safe."""

import json
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PrivateAttr, ValidationError, field_validator, model_validator
from pydantic.functional_validators import ModelWrapValidatorHandler

from researchkit.config.vendors import data
from researchkit.reviewing.findings import Severity
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line

Verdict = Literal["confirmed", "rejected", "unsure", "fixed"]
_LONGEST_TITLE = 300
_MOST_TRIED = 1000  # braces in a broken reply
_LINE_IN_PATH = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-:,\u2013]L?\d+)*")
_MORE_FINDINGS = re.compile(r"(critical|high|medium|low|major|minor|security|other|additional|new)_findings")
_OTHER_NAMES = {
    "title": ("summary", "issue", "name"),
    "detail": ("details", "description", "body", "explanation", "message"),
    "severity": ("priority", "level"),
    "path": ("file", "file_path", "filename", "location"),
    "line": ("line_number", "lines", "start_line"),
}


def _text(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return well_formed(text).replace("\0", "").strip()


def _number(value: object) -> int | None:
    """The first in something such as 12, "L12", "12-14" or [12, 14]."""
    found = re.search(r"-?\d{1,9}", _text(value))
    if found is None or int(found[0]) < 1:
        return None
    return int(found[0])


def _severity(value: object) -> str:
    """One that cannot be read counts as high, so that it cannot slip under a gate."""
    words = re.findall(r"[a-z]*\d?", _text(value).lower().replace("non-", "non"))
    by_word = {word: severity for severity, names in data("wording")["severities"].items() for word in names}
    return next((str(by_word[word]) for word in words if word in by_word), "high")


def _under_any_other_key(entry: dict[str, object]) -> str:
    known = {key for name, others in _OTHER_NAMES.items() for key in (name, *others)}
    return _text(" ".join(value for key, value in entry.items() if key not in known and isinstance(value, str)))


class Found(BaseModel):
    severity: Severity
    title: str = Field(min_length=1, description="The defect in one line, naming what is wrong and where")
    detail: str = Field(description="The input or state that shows it, and what then goes wrong")
    path: str | None = None
    line: int | None = Field(None, description="In the new version of the file")

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, entry: object) -> object:
        if isinstance(entry, str):
            entry = {"title": entry}
        if not isinstance(entry, dict):
            return entry
        given = {str(key).lower(): value for key, value in entry.items() if value is not None}
        fields = {}
        for name, others in _OTHER_NAMES.items():
            fields[name] = next((given[key] for key in (name, *others) if key in given), None)
        title = _text(fields["title"])
        detail = _text(fields["detail"]) or ("" if title else _under_any_other_key(given))
        if (len(title) > _LONGEST_TITLE or "\n" in title) and not detail.startswith(title):
            detail = f"{title}\n\n{detail}".strip()
        path = _text(fields["path"]) if isinstance(fields["path"], str) else ""
        line = _number(fields["line"])
        if with_line := _LINE_IN_PATH.fullmatch(path):
            path = with_line[1]
            line = line or _number(with_line[2])
        return {
            "severity": _severity(fields["severity"]),
            "title": one_line(title or detail, _LONGEST_TITLE),
            "detail": detail,
            "path": path or None,
            "line": line if path else None,
        }


class Findings(BaseModel):
    findings: list[Found]
    _unreadable: list[str] = PrivateAttr(default_factory=list)

    @property
    def unreadable(self) -> list[str]:
        """The entries that were not findings at all."""
        return self._unreadable

    @model_validator(mode="wrap")
    @classmethod
    def _each_by_itself(cls, reply: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        usable, unreadable = _sorted_out(reply, "findings", Found)
        for key in reply if isinstance(reply, dict) and "findings" in reply else ():
            if _MORE_FINDINGS.fullmatch(key):
                usable += _sorted_out(reply, key, Found)[0]
        if not usable:
            return validate(reply)
        findings = validate({"findings": usable})
        findings._unreadable = unreadable
        return findings


class Checked(BaseModel):
    id: int
    verdict: Verdict
    reason: str = Field(default="", description="What you saw in the code, with its path:line")
    same_as: int | None = Field(default=None, description="The id of another finding that is the very same defect")

    @field_validator("id", "same_as", mode="before")
    @classmethod
    def _as_number(cls, value: object) -> int | None:
        return _number(value) if re.fullmatch(r"#?\d+", _text(value)) else None

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_lower_case(cls, value: object) -> str:
        return _text(value).lower().strip(".")

    @field_validator("reason", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> str:
        return _text(value)


class Checks(BaseModel):
    checks: list[Checked]

    @model_validator(mode="before")
    @classmethod
    def _each_by_itself(cls, reply: Any) -> Any:
        usable, _ = _sorted_out(reply, "checks", Checked)
        return {"checks": usable} if usable else reply


def _sorted_out(reply: object, key: str, model: type[BaseModel]) -> tuple[list[Any], list[str]]:
    """The entries under `key` that fit the model, and the text of those that do not."""
    entries = reply.get(key) if isinstance(reply, dict) else None
    if isinstance(entries, dict):
        entries = [entries]
    usable = []
    unreadable = []
    for entry in entries if isinstance(entries, list) else ():
        try:
            model.model_validate(entry)
        except ValidationError:
            unreadable.append(json.dumps(entry, ensure_ascii=False))
        else:
            usable.append(entry)
    return usable, unreadable


def salvaged(reply: str) -> list[Found]:
    """The whole findings in a reply that was cut short, or that is broken somewhere else."""
    decoder = json.JSONDecoder(strict=False)
    findings = []
    for opening in list(re.finditer(r'\{\s*"', reply))[:_MOST_TRIED]:
        try:
            entry, _ = decoder.raw_decode(reply, opening.start())
            if "title" in entry and "severity" in entry:
                findings.append(Found.model_validate(entry))
        except (ValueError, RecursionError):
            continue
    return findings
