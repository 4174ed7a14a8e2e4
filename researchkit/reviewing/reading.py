"""Reading a finder's reply, which counts only when nothing in it is left unread. Code never mends its JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from researchkit.engine import replies
from researchkit.engine.member import REPAIRED
from researchkit.reviewing import forms
from researchkit.reviewing.findings import SEVERITIES, Judgment
from researchkit.reviewing.forms import Findings, Found
from researchkit.sessions.model import Answer
from researchkit.text.wording import paragraphs

_KNOWN_KEYS = ("findings", "summary", "judgment", "judgement", "preexisting", *forms.ADMISSIONS)
_MOST_TRIED = 1000  # places in a broken reply
_TITLE = re.compile(r"""["']title["']\s{0,9}:\s{0,9}["']([^"\n]{1,40})""")
_SEVERITY = re.compile(r"""\b(?:severity|priority)["']?\s{0,9}:""", re.IGNORECASE)
_ADMISSION = re.compile(rf'"(?:{"|".join(forms.ADMISSIONS)})"\s{{0,9}}:\s{{0,9}}')
_NOTHING = ("", "none", "n/a", "nothing")


class Reply(NamedTuple):
    findings: list[Found]
    admissions: list[str]  # of what it did not review
    summary: str = ""
    note: str = ""
    judgment: Judgment | None = None
    has_withdrawn_one: bool = False  # its repair lacks something that could not be read in its first try


def objection(text: str) -> str | None:
    """Why this reply needs a repair, in words for the model."""
    try:
        parsed = replies.parse(Findings, text)
        if ambiguous := replies.what_is_ambiguous(Findings, text):
            return ambiguous
    except ValueError as error:
        return str(error)
    final = replies.candidates(Findings, text)[-1].value
    if unknown := [key for key, value in final.items() if key not in _KNOWN_KEYS and value]:
        return f"the schema has no key {unknown[0]!r}, so move what it holds to `findings` or `summary`"
    if {_identity(each) for each in _salvaged(text)} - {_identity(each) for each in parsed.findings}:
        return "it has a finding that is not an entry of `findings`"
    return None


def read(answer: Answer) -> Reply:
    """It errs on the side of more: a finding that was not meant is rejected, and one that is lost is a pass."""
    broken = list(answer.remarks) if answer.error or REPAIRED in answer.notes else []
    if answer.error:
        broken.append(answer.text)
    rescued = _distinct([each for text in broken for each in _salvaged(text)])
    admissions = [each for text in broken for each in _admitted(text)]
    if answer.error:
        return Reply(rescued, admissions, note=paragraphs(*dict.fromkeys(map(_prose, broken))))

    final = replies.parse(Findings, answer.text)
    findings = _distinct([*rescued, *final.findings])
    unread = {words for text in broken for words in _unread(text) if not _is_kept(words, rescued, answer.text)}
    return Reply(
        findings=findings,
        admissions=[each for each in (*admissions, *final.not_reviewed) if each.lower().strip(".") not in _NOTHING],
        summary=final.summary,
        judgment=forms.judgment_in(replies.candidates(Findings, answer.text)[-1].value),
        note=paragraphs(*dict.fromkeys(map(_prose, [*broken[-1:], answer.text]))),
        has_withdrawn_one=len(unread) > len(findings) - len(rescued) or len(findings) < _most_begun(broken),
    )


def admitted_among(files: Sequence[str], admissions: Sequence[str]) -> set[str]:
    """An admission that names no file at all is about every one of them."""
    left_out: set[str] = set()
    for admission in admissions:
        plain = admission.replace("\\", "/").casefold()
        words = [word.rstrip("./") for word in re.findall(r"[^\s,;:()`'\"]+", plain)]
        named = {name for name in files if name.casefold() in plain or any(_names(word, name) for word in words)}
        names_another_file = bool(words) and re.fullmatch(r"[^*]+\.\w+", words[0])
        left_out |= named if named or names_another_file else set(files)
    return left_out


def _names(word: str, path: str) -> bool:
    """As its last part, its folder, or a glob."""
    whole = f"/{path.casefold()}/"
    return f"/{word}/" in whole or ("*" in word and fnmatchcase(whole, f"*/{word}/"))


def _identity(found: Found) -> tuple[str, str | None, int | None]:
    return found.title, found.path, found.line


def _distinct(findings: list[Found]) -> list[Found]:
    """Of two with one title and place the later stands, and is no less grave than the earlier."""
    by_identity: dict[tuple[str, str | None, int | None], Found] = {}
    for found in findings:
        earlier = by_identity.get(_identity(found), found)
        changes = {
            "severity": min(earlier.severity, found.severity, key=SEVERITIES.index),
            "preexisting": earlier.preexisting and found.preexisting,
        }
        by_identity[_identity(found)] = found.model_copy(update=changes)
    return list(by_identity.values())


def _values_at(text: str, starts: Iterator[int]) -> Iterator[Any]:
    decoder = json.JSONDecoder(strict=False)
    for _, start in zip(range(_MOST_TRIED), starts, strict=False):
        try:
            yield decoder.raw_decode(text, start)[0]
        except (ValueError, RecursionError):
            continue


def _salvaged(text: str) -> Iterator[Found]:
    """The whole findings in a reply, wherever they stand and whatever else is broken."""
    for value in _values_at(text, (opening.start() for opening in re.finditer(r'\{\s*"', text))):
        entries = [value] if forms.looks_like_a_finding(value) else []
        if isinstance(value.get("findings"), list):
            entries = value["findings"]
        for entry in entries:
            try:
                yield Found.model_validate(entry)
            except ValueError:
                continue


def _admitted(text: str) -> list[str]:
    values = _values_at(text, (key.end() for key in _ADMISSION.finditer(text)))
    return [each for value in values for each in forms.admissions_in({"not_reviewed": value})]


def _unread(text: str) -> Iterator[str]:
    """The first words of each thing in a broken reply that may have been meant as a finding."""
    yield from _TITLE.findall(text)
    for reply in _whole_tries(text):
        entries = [
            each for key, value in reply.items() if key not in _KNOWN_KEYS and isinstance(value, list) for each in value
        ]
        yield from (entry for entry in entries if isinstance(entry, str) and " " in entry)


def _most_begun(broken: list[str]) -> int:
    """How many findings the fullest of the tries that are not JSON had begun."""
    tries = [text[each.start : each.end] for text in broken for each in _tries(text) if each.error]
    return max((len(_SEVERITY.findall(each)) for each in tries), default=0)


def _is_kept(words: str, rescued: list[Found], repaired: str) -> bool:
    plain = words.partition("\\")[0].strip()
    return words in repaired or any(plain in each.title or plain in each.detail for each in rescued)


def _tries(text: str) -> list[replies.Candidate]:
    try:
        return replies.candidates(Findings, text)
    except ValueError:
        return []


def _whole_tries(text: str) -> list[dict[str, Any]]:
    return [each.value for each in _tries(text) if not each.error]


def _prose(text: str) -> str:
    """What it says outside its object, and in that under keys of its own."""
    try:
        around = replies.text_around(Findings, text)
    except ValueError:
        return ""
    others = [(key, value) for reply in _whole_tries(text) for key, value in reply.items() if key not in _KNOWN_KEYS]
    sayings = [f"{key}: {each}" for key, value in others for each in forms.as_list(value) if isinstance(each, str)]
    return paragraphs(around, *sayings)
