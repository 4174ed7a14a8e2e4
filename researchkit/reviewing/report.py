"""A review as a page that is read in a minute: what blocks the merge, each finding, and what was not covered."""

import textwrap
from collections.abc import Callable

from researchkit.reviewing.dismissed_file import FILE
from researchkit.reviewing.findings import (
    AN_AGENT,
    SEVERITIES,
    Coverage,
    Finding,
    NamedFile,
    Report,
    Review,
    Summary,
)
from researchkit.sessions.model import Turn, Usage
from researchkit.text.escaping import without_commands
from researchkit.text.markdown import LONGEST_TEXT, as_list, as_written, joined, listed, plain
from researchkit.text.wording import counted, dollars, duration, one_line, paragraphs

Quote = Callable[[str], str]  # makes a model's or a user's text safe where it is going
_JUDGMENTS = {"ready": "ready to carry out", "revise": "revise it first", "rethink": "rethink the approach"}
_MOST_NAMED = 8  # files for one reason


def render(review: Review, turn: Turn) -> str:
    text = paragraphs(
        f"## Review: {headline(review)}",
        paragraphs(overview(review), _what_it_took(turn)),
        *(section(finding, review) for finding in review.open),
        _how_to_fix(review),
        added_dismissals(review),
        *what_is_not_open(review),
        views(review),
        listed("Not covered", not_covered(review.coverage, quote=plain)),
        _how_to_go_on(review),
    )
    return without_commands(text)


def what_is_not_open(review: Review) -> list[str | None]:
    preexisting = [each for each in review.findings if each.status == "preexisting" and each.in_change]
    heading = "Already so in the project" if review.files else "Already so before this change"
    lines = [_closed_line(each, review) for each in preexisting]
    return [listed(heading, lines), listed("Not open", _closed_lines(review))]


def views(review: Review) -> str | None:
    return listed("The members' views", map(_view, review.summaries))


def added_dismissals(review: Review) -> str | None:
    lines = []
    for entry in review.added_dismissals:
        place = f", in {plain(entry.path)}" if entry.path else ""
        fork = "" if entry.counts else " It comes from a fork, so it does not count."
        lines.append(f"{plain(entry.title)}{place}.{fork} The reason given: {plain(entry.why)}")
    return listed("Dismissals that this change saves", lines)


def amended(review: Review, *, dismissed: list[int], reopened: list[int], is_saved: bool) -> str:
    """One line."""
    done = [f"{verb} {_numbers(ids)}." for verb, ids in (("Dismissed", dismissed), ("Reopened", reopened)) if ids]
    if is_saved:
        done.append(f"It is saved in {FILE}, for you to commit.")
    now = f"Now: {headline(review)}"
    still_open = f" ({_numbers([finding.id for finding in review.open])})" if review.open else ""
    return " ".join([*done, f"{now}{still_open}."])


def _what_it_took(turn: Turn) -> str | None:
    calls = [answer for answer in turn.answers if answer.seconds is not None and not answer.borrowed]
    if not calls or turn.seconds is None:
        return None
    usage = Usage.total(answer.usage for answer in calls)
    facts = [duration(turn.seconds), f"{counted(len(calls), 'call')} to members"]
    if tokens := (usage.input_tokens or 0) + (usage.output_tokens or 0):
        facts.append(counted(tokens, "token"))
    if usage.cost_usd:
        is_all = all(answer.usage.cost_usd is not None for answer in calls)
        facts.append(dollars(usage.cost_usd) if is_all else f"{dollars(usage.cost_usd)} where a cost was reported")
    return f"It took {', '.join(facts)}."


def _view(summary: Summary) -> str:
    seat = f"{summary.seat} ({summary.judgment})" if summary.judgment else summary.seat
    if summary.is_of_edits:
        seat += ", on the last edits that it saw"
    if not (summary.text or summary.note):
        return seat
    line = f"{seat}: {plain(summary.text, LONGEST_TEXT)}" if summary.text else f"{seat}:"
    return paragraphs(line, as_written(summary.note)) if summary.text else joined(line, " ", as_written(summary.note))


def headline(review: Review) -> str:
    blocking = review.gate.blocking if review.gate else []
    if blocking:
        verb = "blocks" if len(blocking) == 1 else "block"
        words = f"{counted(len(blocking), 'finding')} {verb} {'it' if review.files else 'the merge'}"
    elif review.open:
        words = counted(len(review.open), "open finding")
    elif review.outcome == "nothing_to_review":
        return "nothing to review"
    elif review.outcome == "incomplete":
        return "incomplete"
    else:
        words = "no open findings"
    if review.outcome == "incomplete":
        return f"incomplete, and {words}"
    if any(count < review.coverage.reviewed for count in review.coverage.reviewed_by.values()):
        return f"{words}, but not every member finished"
    return words


def overview(review: Review) -> str:
    coverage = review.coverage
    if review.outcome == "nothing_to_review":
        return f"There is nothing to review in {plain(review.scope)}, so nobody was asked."
    sentences = [f"**Judgment: {_JUDGMENTS[review.judgment]}.**"] if review.judgment else []
    if review.open:
        counts = {severity: sum(each.severity == severity for each in review.open) for severity in SEVERITIES}
        sentences.append("Open: " + ", ".join(f"{count} {name}" for name, count in counts.items() if count) + ".")
    if review.gate and review.gate.blocking:
        sentences.append(f"Blocking, at {review.gate.fail_on} or above: {_numbers(review.gate.blocking)}.")
    elif review.gate and review.open:
        sentences.append(f"None is {review.gate.fail_on} or above.")
    if unsure := [each.id for each in review.open if each.check == "unsure"]:
        sentences.append(f"The checker is unsure of {_numbers(unsure)}.")
    if dismissed := [each.id for each in review.findings if each.status == "dismissed" and each.in_change]:
        sentences.append(f"Dismissed: {_numbers(dismissed)}.")
    seats = ", ".join(seat for seat, count in coverage.reviewed_by.items() if count and coverage.reviewed)
    files = counted(coverage.files, "file")
    if coverage.reviewed < coverage.files:
        files = f"{coverage.reviewed:,} of {files}"
    sentences.append(f"Scope: {plain(review.scope)}.")
    sentences.append(f"{seats} reviewed {files}." if seats else _by_too_few(coverage))
    if review.rules:
        sentences.append(f"Rules, as they are at the base: {plain(', '.join(review.rules))}.")
    return " ".join(sentences)


def _by_too_few(coverage: Coverage) -> str:
    return "No file was reviewed by enough members." if any(coverage.reviewed_by.values()) else "No file was reviewed."


def _numbers(ids: list[int]) -> str:
    return ", ".join(f"#{number}" for number in ids)


def section(finding: Finding, review: Review, *, with_code: bool = True) -> str:
    return paragraphs(
        f"### #{finding.id} {finding.severity}: {plain(finding.title)}",
        _place(finding) if with_code else None,
        _code(finding) if with_code else None,
        _all_that_was_said(finding, review),
    )


def _all_that_was_said(finding: Finding, review: Review) -> str:
    facts = [f"Found by {_finders(finding, review)}."]
    if first_place := _moved_from(finding):
        facts.append(f"It has moved from {plain(first_place)}. Line numbers in its text are as they were then.")
    for report in finding.reports:
        is_elsewhere = report.path not in (None, finding.reports[0].path)
        if (report.title, report.detail) != (finding.title, finding.detail) or is_elsewhere:
            facts.append(_other_report(report, finding))
    facts += dict.fromkeys(
        joined("It assumes:", " ", as_written(each.assumes)) for each in finding.reports if each.assumes
    )
    facts += dict.fromkeys(f"Citation failed: {plain(each)}" for r in finding.reports for each in r.failed_citations)
    facts.append(check_of(finding, quote=as_written))
    return paragraphs(as_written(finding.detail) if finding.detail != finding.title else None, as_list(facts))


def _moved_from(finding: Finding) -> str | None:
    places = [each.where for each in finding.reports if each.turn == finding.reports[0].turn and each.line]
    return places[0] if places and finding.where not in places else None


def _other_report(report: Report, finding: Finding) -> str:
    """In full, since it may have been taken for the same defect when it is another."""
    line = f"{report.seat} put it as: {plain(report.title)}"
    differences: list[str] = [report.severity] if report.severity != finding.severity else []
    if report.where and report.where != finding.where:
        differences.append(f"reported at {plain(report.where)}")
    if differences:
        line += f" ({', '.join(differences)})"
    says_more = report.detail not in (report.title, finding.detail)
    return paragraphs(line, as_written(report.detail) if says_more else None)


def _finders(finding: Finding, review: Review) -> str:
    seats = ", ".join(finding.seats)
    if review.coverage.families < 2:
        return seats
    return f"{seats} ({len(finding.families)} of {review.coverage.families} vendors)"


def check_of(finding: Finding, quote: Quote) -> str:
    if finding.check == "unchecked":
        return "Unchecked."
    verdict = f"Confirmed by {finding.checker}" if finding.check == "confirmed" else f"{finding.checker} is unsure"
    if finding.checker in finding.seats:
        verdict += ", in a fresh conversation"
    return joined(f"{verdict}:", " ", quote(finding.reason)) if finding.reason else f"{verdict}."


def _place(finding: Finding) -> str | None:
    if not finding.path:
        return None
    where = f"`{one_line(finding.where, 300).replace('`', chr(39))}`"
    return f"{where} ({plain(finding.place_problem)})" if finding.place_problem else where


def _code(finding: Finding) -> str | None:
    if finding.code is None or finding.place_problem:
        return None
    lines = textwrap.dedent("\n".join(finding.code.lines).expandtabs(4)).split("\n")
    width = len(str(finding.code.first_line + len(lines)))
    rows = []
    for number, line in enumerate(lines, finding.code.first_line):
        mark = ">" if number == finding.line else " "
        rows.append(f"{mark} {number:>{width}} | {line}".rstrip())
    return "\n".join(["```", *rows, "```"])  # no row starts with a backtick, so none can end the block


def _closed_lines(review: Review) -> list[str]:
    closed = [each for each in review.findings if each.in_change and each.status not in ("open", "preexisting")]
    lines = [_closed_line(each, review) for each in closed]
    if earlier := sorted(each.id for each in review.findings if not each.in_change):
        lines.append(f"No longer about this change: {_numbers(earlier)}.")
    return lines


def _closed_line(finding: Finding, review: Review) -> str:
    line = f"#{finding.id} {finding.status} ({finding.severity}): {plain(finding.title)}"
    if finding.path and finding.status != "fixed":  # whose line may hold anything by now
        line += f", at {plain(finding.where)}"
    if finding.status in ("deferred", "preexisting"):
        return paragraphs(f"{line}.", _all_that_was_said(finding, review))
    newest = finding.reports[-1]
    if newest.turn > finding.found_in_turn and newest.title != finding.title:
        line += f" (reported again as: {plain(newest.title)})"
    why = why_so(finding)
    return joined(f"{line}.", " ", why) if why else line


def why_so(finding: Finding) -> str | None:
    """What gave it its status."""
    if finding.status == "dismissed":
        lead = f"An entry in {FILE} covers it:" if finding.saved_as else "The reason given:"
        if finding.dismissed_by:
            lead = f"**{dismisser(finding)} dismissed it.** {lead}"
        return finding.why and joined(lead, " ", as_written(finding.why))
    return finding.reason and joined(f"{finding.checker} checked:", " ", as_written(finding.reason))


def dismisser(finding: Finding) -> str:
    return "An agent" if finding.dismissed_by == AN_AGENT else f"An agent ({plain(finding.dismissed_by or '')})"


def not_covered(coverage: Coverage, quote: Quote) -> list[str]:
    lines = []
    if not coverage.finished:
        lines.append("The review did not get to its end. Going on does not repeat what was finished.")
    lines += [f"Not reviewed ({quote(reason)}): {quote(names)}" for reason, names in _by_reason(coverage.unreviewed)]
    for failure in coverage.failures:
        error = failure.error
        lines.append(f"{failure.seat}, as a {failure.role} ({error.kind}): {quote(f'{error}')}")
    for seat, count in coverage.reviewed_by.items():
        has_failed = any(failure.seat == seat for failure in coverage.failures)
        if count < coverage.reviewed and (count or not has_failed):
            lines.append(f"{seat} reviewed {count:,} of {counted(coverage.files, 'file')}.")
    if coverage.unchecked:
        lines.append(f"Nobody checked {_numbers(coverage.unchecked)}.")
    lines += [f"Only named ({quote(reason)}): {quote(names)}" for reason, names in _by_reason(coverage.skipped)]
    return lines


def _by_reason(files: list[NamedFile]) -> list[tuple[str, str]]:
    paths: dict[str, list[str]] = {}
    for file in files:
        paths.setdefault(file.reason, []).append(file.path)
    grouped = []
    for reason, names in paths.items():
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        grouped.append((reason, ", ".join(names[:_MOST_NAMED]) + more))
    return grouped


def _how_to_fix(review: Review) -> str | None:
    if not review.open:
        return None
    lead = "Fix these, and run this to re-review. To set one aside instead, add `--dismiss N --why TEXT` to it."
    return f"{lead}\n\n```\n{review.again}\n```"


def _how_to_go_on(review: Review) -> str | None:
    if review.open or review.outcome == "nothing_to_review":
        return None
    lead = "To go on:" if review.outcome == "incomplete" else "After further changes, to re-review:"
    return f"{lead}\n\n```\n{review.again}\n```"
