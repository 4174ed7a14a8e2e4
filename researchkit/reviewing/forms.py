"""What finders and checkers reply. Models are sloppy, so each entry is read as kindly as is safe."""

import json
import re
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from researchkit.config.vendors import data
from researchkit.reviewing.findings import JUDGMENTS, SEVERITIES, Judgment, Severity
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line, paragraphs

Verdict = Literal["confirmed", "rejected", "unsure", "fixed"]
Origin = Literal["before_the_change", "the_change", "the_latest_edits"]
ADMISSIONS = ("not_reviewed", "unreviewed", "skipped")  # the keys under which a finder says what it left out
_LONGEST_TITLE = 300
_LINE_IN_PATH = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-:,\u2013]L?\d+)*")
_OTHER_NAMES = {
    "title": ("summary", "issue", "name"),
    "detail": ("details", "description", "body", "explanation", "message"),
    "severity": ("priority", "level"),
    "path": ("file", "file_path", "filename", "location"),
    "line": ("line_number", "lines", "start_line"),
    "assumes": ("assumption", "assumptions"),
    "preexisting": ("pre_existing", "pre-existing"),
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
    """Of several the gravest counts, and one that cannot be read is high, so that none slips under a gate."""
    words = re.findall(r"[a-z]*\d?", re.sub(r"\b(non-|not )", "non", _text(value).lower()))
    by_word = {word: severity for severity, names in data("wording")["severities"].items() for word in names}
    named = {by_word[word] for word in words if word in by_word}
    return next((severity for severity in SEVERITIES if severity in named), "high")


def looks_like_a_finding(entry: dict[str, object]) -> bool:
    keys = {key.lower() for key in entry}
    has = {name for name, others in _OTHER_NAMES.items() if not keys.isdisjoint((name, *others))}
    is_a_whole_reply = "findings" in keys
    return not is_a_whole_reply and bool(has & {"title", "detail"}) and ("severity" in has or {"title", "path"} <= keys)


class Found(BaseModel):
    severity: Severity
    title: str = Field(min_length=1, description="The defect in one line, naming what is wrong and where")
    detail: str = Field(description="The input or state that shows it, and what then goes wrong")
    path: str | None = None
    line: int | None = Field(None, description="In the new version of the file")
    assumes: str | None = Field(None, description="What it rests on that you could not verify, if anything")
    preexisting: bool = Field(False, description="It was just as wrong before this change")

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
            fields[name] = next((given.pop(key) for key in (name, *others) if key in given), None)
        title = _text(fields["title"])
        detail = _text(fields["detail"])
        if title or detail:
            detail = paragraphs(detail, *(f"{_text(key)}: {_text(value)}" for key, value in given.items() if value))
        else:
            detail = _text(" ".join(value for value in given.values() if isinstance(value, str)))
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
            "assumes": _text(fields["assumes"] or "") or None,
            "preexisting": _text(fields["preexisting"]).lower() == "true",
        }


class Findings(BaseModel):
    findings: list[Found]
    summary: str = Field(default="", description="Your view of the change as a whole, in a sentence or two")
    not_reviewed: list[str] = Field(default=[], description="The files of the diff that you did not get to review")

    @model_validator(mode="before")
    @classmethod
    def _tidied(cls, reply: Any) -> Any:
        if not isinstance(reply, dict) or reply.get("findings") is None:
            return reply
        findings = as_list(reply["findings"]) if isinstance(reply["findings"], dict) else reply["findings"]
        if isinstance(findings, list):
            findings = [*findings, *(each | {"preexisting": True} for each in preexisting_in(reply))]
        return {"findings": findings, "summary": _text(reply.get("summary")), "not_reviewed": admissions_in(reply)}


class PlanFindings(Findings):
    judgment: Judgment | None = Field(default=None, description="On the plan as a whole")


def judgment_in(reply: dict[str, object]) -> Judgment | None:
    words = re.findall(r"[a-z]+", _text(reply.get("judgment") or reply.get("judgement")).lower())
    return next((each for each in JUDGMENTS if each in words[:1]), None)


def as_list(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def preexisting_in(reply: dict[str, object]) -> list[dict[str, object]]:
    """Where the model lists them apart."""
    entries = as_list(reply.get("preexisting"))
    return [entry if isinstance(entry, dict) else {"title": entry} for entry in entries]


def admissions_in(reply: dict[str, object]) -> list[str]:
    return [_text(entry) for key in ADMISSIONS for entry in as_list(reply.get(key))]


class Checked(BaseModel):
    id: int
    verdict: Verdict
    reason: str = Field(default="", description="What you saw in the code, with its path:line")
    same_as: int | None = Field(default=None, description="The id of another finding that is the very same defect")
    origin: Origin | None = Field(default=None, description="What brought the defect in, where you are asked")

    @field_validator("origin", mode="before")
    @classmethod
    def _known_origin(cls, value: object) -> object:
        words = "_".join(re.findall(r"[a-z]+", _text(value).lower()))
        return words if words in get_args(Origin) else None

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
        entries = as_list(reply.get("checks")) if isinstance(reply, dict) else []
        usable = [entry for entry in entries if _is_a_check(entry)]
        return {"checks": usable} if usable else reply


def _is_a_check(entry: object) -> bool:
    try:
        Checked.model_validate(entry)
    except ValidationError:
        return False
    return True
