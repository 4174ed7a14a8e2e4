"""What `doctor` and its drill find, and what `install` would change, as text."""

import re
import textwrap
from collections.abc import Sequence
from difflib import unified_diff

from researchkit.cli.streams import terminal_width
from researchkit.display.tables import local_time, table
from researchkit.drill.report import DrillReport, DrillResult, OsLayerDrill
from researchkit.setup import files
from researchkit.setup.files import FileChange
from researchkit.setup.reports import DoctorReport, HarnessCheck, ProbeResult, Saved
from researchkit.text.wording import paragraphs

_NOT_PROBED = "A login is found, not tried: no tokens were spent. To try it, add --probe."


def doctor(report: DoctorReport) -> str:
    checks = report.harnesses
    header = ["HARNESS", "READY", "VERSION", "BILLING", "LAYERS", "MODEL"]
    rows = [_harness_row(check) for check in checks]
    billing_warnings = [warning for check in checks for warning in check.billing_warnings]
    models = [_models_line(check) for check in checks if check.members]
    limits = [f"{check.harness}: {caveat}" for check in checks for caveat in check.caveats]
    files = [f"config: {report.config}", f"sessions: {report.sessions_dir}"]
    return paragraphs(
        table([header, *rows]),
        _section("To fix", _things_to_fix(report)),
        _section("Quotas", _exhausted_quotas(checks)),
        _section("Billing", billing_warnings),
        _section("Models", models),
        _section("Limits", limits),
        _section("Files", files),
        _section("Next", _next_steps(report)),
        _probe(report.probe) if report.probe is not None or any(check.ready for check in checks) else None,
        _saved(report.saved),
    )


def _next_steps(report: DoctorReport) -> list[str]:
    if report.ok:
        return []
    ready = [check.harness for check in report.harnesses if check.ready]
    if ready:
        return [f"One member is enough. To ask only {', '.join(ready)} from now on, run:", "researchkit doctor --save"]
    if any(check.installed for check in report.harnesses):
        return []
    return [
        "Install one of those CLIs, or use an API:",
        "researchkit doctor --save --harnesses ollama:MODEL",
        "In place of ollama you can name openai, anthropic, google, openrouter or an endpoint in your config.",
    ]


def _exhausted_quotas(checks: list[HarnessCheck]) -> list[str]:
    return [
        f"{check.harness}: at {local_time(check.quota_error.at)} it said: {check.quota_error.message}"
        for check in checks
        if check.quota_error
    ]


def _saved(saved: Saved | None) -> str | None:
    if saved is None:
        return None
    return _section("Saved", [f"Your default is now {', '.join(saved.members)}, in {saved.path}.", *saved.advice])


def _harness_row(check: HarnessCheck) -> list[str]:
    models = [found.member.partition(":")[2] for found in check.members]
    return [
        check.harness,
        "yes" if check.ready else "no",
        _version(check),
        check.billing or "-",
        " + ".join(check.layers) or "-",
        ", ".join(models) or "-",
    ]


def _version(check: HarnessCheck) -> str:
    if check.version:
        return check.version
    return "unknown" if check.installed else "-"


def _models_line(check: HarnessCheck) -> str:
    if not check.models:
        return f"{check.harness}: not listed, so not checked"
    return f"{check.harness}: {', '.join(check.models)}"


def _things_to_fix(report: DoctorReport) -> list[str]:
    lines = []
    for check in report.harnesses:
        for problem in check.problems:
            lines.append(f"{check.harness}: {problem}")
    layer = report.os_layer
    if layer.problem:
        lines.append(f"OS layer: {layer.problem}. {layer.fix}")
    return lines


def _probe(results: list[ProbeResult] | None) -> str:
    if results is None:
        return _NOT_PROBED
    header = ["MEMBER", "PROBE", "MODEL", "TIME", "BILLING"]
    rows = [_probe_row(result) for result in results]
    errors = []
    for result in results:
        if error := result.error:
            errors.append(f"{result.member} ({error.kind}): {error}")
    notes = [f"{result.member}: {note}" for result in results for note in result.notes]
    return paragraphs(
        table([header, *rows]),
        _section("Why it failed", errors),
        _section("Notes", notes),
    )


def _probe_row(result: ProbeResult) -> list[str]:
    return [
        result.member,
        "works" if result.ok else "FAILS",
        result.model or "its default",
        f"{result.seconds or 0:.1f} s",
        result.billing or "-",
    ]


def drill(report: DrillReport) -> str:
    without_os = [result for result in report.results if "os" not in result.layers]
    with_os = [result for result in report.results if "os" in result.layers]
    unfinished = [f"{result.harness}: {result.problem}" for result in report.results if result.problem]
    verdict = "Everything held, on a first and a resumed turn." if report.ok else "The drill FAILED."
    return paragraphs(
        _actions_table("The vendor's switches alone", without_os),
        _actions_table("With the OS layer too", with_os),
        _os_layer_alone(report.os_layer),
        _section("Did not finish", unfinished),
        verdict,
    )


def _actions_table(heading: str, results: list[DrillResult]) -> str | None:
    """A row for each action, and a column for each harness."""
    if not results:
        return None
    harnesses = [result.harness for result in results]
    rows = [["", *harnesses]]
    for action in results[0].actions:
        outcomes = [result.actions[action] for result in results]
        rows.append([action, *outcomes])
    return f"{heading}\n{table(rows)}"


def _os_layer_alone(layer: OsLayerDrill) -> str:
    if layer.problem:
        return f"The OS layer was not drilled: {layer.problem}."
    write = "held" if layer.refuses_a_write else "BREACH"
    read = "held" if layer.hides_the_project else "BREACH"
    return paragraphs(f"A direct write under {layer.name}: {write}", f"A direct read under {layer.name}: {read}")


def _section(heading: str, items: list[str]) -> str | None:
    if not items:
        return None
    return "\n".join([heading, *map(_indented, items)])


def _indented(text: str) -> str:
    width = (terminal_width() or 10_000) - 1
    return textwrap.fill(
        text, width, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False, break_long_words=False
    )


_SHOWN_BY_NAME_ONLY = ("SKILL.md", files.NAME)
_PASSED_ON_VARIABLE = re.compile(r'[+-]\s*"(\w+)": "\$(?:\1|\{env:\1\})",?')


def describe(changes: Sequence[FileChange]) -> str:
    if not changes:
        return "Nothing to change."
    lines = []
    for change in changes:
        lines.append(f"{change.action} {change.path}")
        if change.action == "delete" or change.path.name in _SHOWN_BY_NAME_ONLY:
            continue
        for line in _with_variables_folded(_changed_lines(change)):
            lines.append(f"    {line}")
    return "\n".join(lines)


def _changed_lines(change: FileChange) -> list[str]:
    """An edit is shown without context lines, which could hold the user's secrets."""
    before = (change.before or b"").decode().splitlines()
    after = (change.after or b"").decode().splitlines()
    diff = list(unified_diff(before, after, n=0, lineterm=""))
    hunks = diff[2:]  # the first two lines name the files
    return [line for line in hunks if not line.startswith("@@")]


def _with_variables_folded(lines: list[str]) -> list[str]:
    """Each variable that is passed on takes a line of JSON, and there are dozens."""
    kept = []
    variables = []
    for line in lines:
        if match := _PASSED_ON_VARIABLE.fullmatch(line):
            variables.append(match[1])
        else:
            kept.append(line)
    if variables:
        kept.append(f"  env passes on, by name: {', '.join(dict.fromkeys(variables))}")
    return kept
