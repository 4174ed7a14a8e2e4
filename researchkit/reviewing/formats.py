"""A review's open findings for other programs: SARIF 2.1.0, reviewdog's rdjson, and GitHub's annotations."""

import hashlib
import os
from typing import Any
from urllib.parse import quote

from researchkit import __version__
from researchkit.reviewing import report
from researchkit.reviewing.dismissed_file import FILE
from researchkit.reviewing.findings import SEVERITIES, Finding, Place, Review
from researchkit.reviewing.places import NO_SUCH_FILE_NOW
from researchkit.text.comments import quiet
from researchkit.text.escaping import as_json, inert, without_commands
from researchkit.text.markdown import as_written, closed
from researchkit.text.wording import one_line, paragraphs

Json = dict[str, Any]
_TOOL = "researchkit"
_INCOMPLETE = "incomplete"
_MEANINGS = {
    "critical": "In ordinary use it loses data, lets an attacker in, or stops the product.",
    "high": "A realistic input gives a wrong result, a crash or a hang.",
    "medium": "It needs unusual conditions, or the harm is small.",
    "low": "It has hardly any effect today.",
}
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_SARIF_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note", _INCOMPLETE: "error"}
_RDJSON_LEVELS = {"critical": "ERROR", "high": "ERROR", "medium": "WARNING", "low": "INFO", _INCOMPLETE: "ERROR"}
_GITHUB_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}


def _message(finding: Finding, title: report.Quote = str, text: report.Quote = closed) -> str:
    provenance = f"Found by {', '.join(finding.seats)}. {report.check_of(finding, quote=text)}"
    unplaced = title(f"It names {finding.where}: {finding.place_problem}.") if finding.place_problem else None
    detail = text(finding.detail) if finding.detail != finding.title else None
    return inert(paragraphs(title(finding.title), detail, unplaced, provenance))


def _markdown_message(finding: Finding) -> str:
    """For a program that renders it, as in a comment on a pull request."""
    return quiet(_message(finding, title=as_written, text=as_written))


def _path(place: Place, review: Review) -> str | None:
    """From the top of the repository. None where the member named no real file."""
    return f"{review.folder}{place.path}" if place.in_project else None


def _line(place: Place) -> int | None:
    return None if place.place_problem else place.line


def _somewhere(finding: Finding | None, review: Review) -> tuple[str, int]:
    """Code scanning and reviewdog drop what has no file and line, so that goes on the first line of the change."""
    if finding and finding.in_project and finding.place_problem != NO_SUCH_FILE_NOW:
        return f"{review.folder}{finding.path}", _line(finding) or 1
    if review.first_edit:
        return f"{review.folder}{review.first_edit.path}", review.first_edit.line or 1
    named = [each.path for each in (*review.coverage.unreviewed, *review.coverage.skipped)]
    named += [each.path for each in review.findings if each.path and each.in_project]
    return review.folder + next(iter(named), "."), 1


def _why_incomplete(review: Review) -> str:
    return inert(" ".join(["The review is incomplete.", *report.not_covered(review.coverage, quote=str)]))


def sarif(review: Review) -> str:
    """GitHub hides the results of a run that says it failed, so an incomplete review is a result of its own."""
    results = [_sarif_result(finding, review) for finding in review.open]
    if review.outcome == "incomplete":
        results.insert(0, _sarif_incomplete(review))
    notifications = [
        {"level": "warning", "message": _sarif_message(inert(line))}
        for line in report.not_covered(review.coverage, quote=str)
    ]
    run = {
        "tool": {"driver": {"name": _TOOL, "semanticVersion": __version__, "rules": _sarif_rules()}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
        "properties": {"outcome": review.outcome},
    }
    return as_json({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_rules() -> list[Json]:
    to_go_on = "Fix it and review again, or set it aside with `researchkit review --dismiss N --why TEXT --save`."
    rules = [
        _sarif_rule(severity, f"A defect of {severity} severity", _MEANINGS[severity], to_go_on)
        for severity in SEVERITIES
    ]
    meaning = "Some of the change was reviewed by nobody, or by too few members."
    return [*rules, _sarif_rule(_INCOMPLETE, "An incomplete review", meaning, "Mend the cause, and review again.")]


def _sarif_rule(name: str, title: str, meaning: str, advice: str) -> Json:
    return {
        "id": f"{_TOOL}/{name}",
        "shortDescription": {"text": title},
        "fullDescription": {"text": meaning},
        "help": {"text": advice},
        "defaultConfiguration": {"level": _SARIF_LEVELS[name]},
    }


def _sarif_message(text: str) -> Json:
    """Even in plain text, SARIF reads {0} as a placeholder and [text](target) as a link."""
    return {"text": _without_placeholders(text).replace("](", "] (")}


def _without_placeholders(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _sarif_result(finding: Finding, review: Review) -> Json:
    return {
        "ruleId": f"{_TOOL}/{finding.severity}",
        "ruleIndex": SEVERITIES.index(finding.severity),
        "level": _SARIF_LEVELS[finding.severity],
        "message": _sarif_message(_message(finding)) | {"markdown": _without_placeholders(_markdown_message(finding))},
        "locations": _sarif_locations(finding, review),
        "partialFingerprints": _fingerprints(finding, review),
        "properties": {"id": finding.id, "severity": finding.severity, "check": finding.check, "seats": finding.seats},
    }


def _sarif_incomplete(review: Review) -> Json:
    return {
        "ruleId": f"{_TOOL}/{_INCOMPLETE}",
        "ruleIndex": len(SEVERITIES),
        "level": _SARIF_LEVELS[_INCOMPLETE],
        "message": _sarif_message(_why_incomplete(review)),
        "locations": _sarif_locations(None, review),
        "partialFingerprints": {"primaryLocationLineHash": f"{_digest(_INCOMPLETE)[:16]}:1"},
    }


def _sarif_locations(finding: Finding | None, review: Review) -> list[Json]:
    path, line = _somewhere(finding, review)
    artifact = {"uri": quote(os.fsencode(path)), "uriBaseId": "%SRCROOT%"}
    return [{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line}}}]


def _fingerprints(finding: Finding, review: Review) -> Json:
    """A finding keeps its first title while its code moves. GitHub reads only the line hash, and merges equal ones."""
    alike = sorted(each.id for each in review.findings if (each.path, each.title) == (finding.path, finding.title))
    line_hash = _digest(f"{finding.path}\n{finding.title}")[:16]
    return {
        "primaryLocationLineHash": f"{line_hash}:{alike.index(finding.id) + 1}",
        "title/v1": _digest(finding.title),
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def rdjson(review: Review) -> str:
    diagnostics = [
        _diagnostic(_markdown_message(finding), finding.severity, _somewhere(finding, review))
        for finding in review.open
    ]
    if review.outcome == "incomplete":
        diagnostics.append(_diagnostic(quiet(_why_incomplete(review)), _INCOMPLETE, _somewhere(None, review)))
    return as_json({"source": {"name": _TOOL}, "diagnostics": diagnostics}, indent=2)


def _diagnostic(message: str, code: str, place: tuple[str, int]) -> Json:
    path, line = place
    return {
        "message": message,
        "severity": _RDJSON_LEVELS[code],
        "code": {"value": code},
        "location": {"path": path, "range": {"start": {"line": line}}},
    }


def github(review: Review) -> str:
    """What is missing comes first, since GitHub shows only ten annotations of a level for one step."""
    commands = []
    if review.outcome == "incomplete":
        commands.append(_command("error", {"title": "Incomplete review"}, _why_incomplete(review)))
    else:
        for failure in review.coverage.failures:
            title = f"{failure.seat} failed as a {failure.role}"
            commands.append(_command("warning", {"title": title}, inert(str(failure.error))))
    for entry in review.added_dismissals:
        text = inert(f"{entry.title} ({entry.path or 'no file'}): {entry.why}")
        title = "This change saves a dismissal" if entry.counts else "A fork's saved dismissal does not count"
        commands.append(_command("notice", {"file": FILE, "title": title}, text))
    for finding in review.open:
        properties = {
            "file": _path(finding, review),
            "line": _line(finding) if finding.in_project else None,
            "title": one_line(inert(f"#{finding.id} {finding.severity}: {finding.title}"), 200),
        }
        commands.append(_command(_GITHUB_LEVELS[finding.severity], properties, _message(finding)))
    return "\n".join(commands)


def _command(name: str, properties: dict[str, Any], message: str) -> str:
    """One line, whatever the text holds."""
    given = {key: _escaped(str(value)) for key, value in properties.items() if value}
    named = ",".join(f"{key}={value.replace(':', '%3A').replace(',', '%2C')}" for key, value in given.items())
    return f"::{name} {named}::{_escaped(without_commands(message))}"


def _escaped(text: str) -> str:
    one_line_end = text.replace("\u2028", "\n").replace("\u2029", "\n")
    return one_line_end.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A").replace("##[", "##\\[")
