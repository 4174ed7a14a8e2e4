"""A review's open findings for other programs: SARIF 2.1.0, reviewdog's rdjson, and GitHub's annotations."""

import hashlib
import os
from typing import Any
from urllib.parse import quote

from researchkit import __version__
from researchkit.reviewing import report
from researchkit.reviewing.findings import SEVERITIES, Finding, Review
from researchkit.text.escaping import as_json, inert, without_commands
from researchkit.text.markdown import closed
from researchkit.text.wording import one_line, paragraphs

Json = dict[str, Any]
_TOOL = "researchkit"
_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_SARIF_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_RDJSON_LEVELS = {"critical": "ERROR", "high": "ERROR", "medium": "WARNING", "low": "INFO"}
_GITHUB_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}


def _message(finding: Finding, title: report.Quote = str, text: report.Quote = closed) -> str:
    provenance = f"Found by {', '.join(finding.seats)}. {report.check_of(finding, quote=text)}"
    unplaced = title(f"It names {finding.where}: {finding.place_problem}.") if finding.place_problem else None
    detail = text(finding.detail) if finding.detail != finding.title else None
    return inert(paragraphs(title(finding.title), detail, unplaced, provenance))


def _markdown_message(finding: Finding) -> str:
    """For a program that renders it, as in a comment on a pull request."""
    return _message(finding, title=report.as_written, text=report.as_written)


def _path(finding: Finding, review: Review) -> str | None:
    """From the top of the repository. None where the member named no real file."""
    return f"{review.folder}{finding.path}" if finding.in_project else None


def _line(finding: Finding) -> int | None:
    return None if finding.place_problem else finding.line


def _why_incomplete(review: Review) -> str:
    return inert(" ".join(["The review is incomplete.", *report.not_covered(review.coverage, quote=str)]))


def sarif(review: Review) -> str:
    rules = [
        {
            "id": f"{_TOOL}/{severity}",
            "shortDescription": {"text": f"A defect of {severity} severity"},
            "defaultConfiguration": {"level": _SARIF_LEVELS[severity]},
        }
        for severity in SEVERITIES
    ]
    is_complete = review.outcome != "incomplete"
    notifications = [
        {"level": "warning" if is_complete else "error", "message": _sarif_message(inert(line))}
        for line in report.not_covered(review.coverage, quote=str)
    ]
    run = {
        "tool": {"driver": {"name": _TOOL, "semanticVersion": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": is_complete, "toolExecutionNotifications": notifications}],
        "results": [_sarif_result(finding, review) for finding in review.open],
        "properties": {"outcome": review.outcome},
    }
    return as_json({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_message(text: str) -> Json:
    """Even in plain text, SARIF reads {0} as a placeholder and [text](target) as a link."""
    return {"text": _without_placeholders(text).replace("](", "] (")}


def _without_placeholders(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _sarif_result(finding: Finding, review: Review) -> Json:
    result: Json = {
        "ruleId": f"{_TOOL}/{finding.severity}",
        "ruleIndex": SEVERITIES.index(finding.severity),
        "level": _SARIF_LEVELS[finding.severity],
        "message": _sarif_message(_message(finding)) | {"markdown": _without_placeholders(_markdown_message(finding))},
        # A finding keeps its first title while its code moves.
        "partialFingerprints": {"title/v1": hashlib.sha256(finding.title.encode()).hexdigest()[:32]},
        "properties": {"id": finding.id, "severity": finding.severity, "check": finding.check, "seats": finding.seats},
    }
    if path := _path(finding, review):
        location: Json = {"artifactLocation": {"uri": quote(os.fsencode(path)), "uriBaseId": "%SRCROOT%"}}
        if line := _line(finding):
            location["region"] = {"startLine": line}
        result["locations"] = [{"physicalLocation": location}]
    return result


def rdjson(review: Review) -> str:
    diagnostics = [_diagnostic(finding, review) for finding in review.open]
    if review.outcome == "incomplete":
        diagnostics.append({"message": _why_incomplete(review), "severity": "ERROR", "code": {"value": "incomplete"}})
    return as_json({"source": {"name": _TOOL}, "diagnostics": diagnostics}, indent=2)


def _diagnostic(finding: Finding, review: Review) -> Json:
    diagnostic: Json = {
        "message": _markdown_message(finding),
        "severity": _RDJSON_LEVELS[finding.severity],
        "code": {"value": finding.severity},
    }
    if path := _path(finding, review):
        diagnostic["location"] = {"path": path}
        if line := _line(finding):
            diagnostic["location"]["range"] = {"start": {"line": line}}
    return diagnostic


def github(review: Review) -> str:
    commands = []
    for finding in review.open:
        properties = {
            "file": _path(finding, review),
            "line": _line(finding) if finding.in_project else None,
            "title": one_line(inert(f"#{finding.id} {finding.severity}: {finding.title}"), 200),
        }
        commands.append(_command(_GITHUB_LEVELS[finding.severity], properties, _message(finding)))
    if review.outcome == "incomplete":
        commands.append(_command("error", {"title": "Incomplete review"}, _why_incomplete(review)))
    return "\n".join(commands)


def _command(name: str, properties: dict[str, Any], message: str) -> str:
    """One line, whatever the text holds."""
    given = {key: _escaped(str(value)) for key, value in properties.items() if value}
    named = ",".join(f"{key}={value.replace(':', '%3A').replace(',', '%2C')}" for key, value in given.items())
    return f"::{name} {named}::{_escaped(without_commands(message))}"


def _escaped(text: str) -> str:
    one_line_end = text.replace("\u2028", "\n").replace("\u2029", "\n")
    return one_line_end.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A").replace("##[", "##\\[")
