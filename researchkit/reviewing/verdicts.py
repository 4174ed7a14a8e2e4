"""What a checker's verdict does to a finding. Only evidence closes one."""

from collections.abc import Iterator

from researchkit.reviewing import parts
from researchkit.reviewing.agenda import Agenda
from researchkit.reviewing.findings import CHECKS, Finding
from researchkit.reviewing.forms import Checked
from researchkit.reviewing.places import NO_SUCH_FILE_NOW
from researchkit.sessions.model import Answer
from researchkit.text.markdown import closed
from researchkit.text.wording import paragraphs

_NEAR = 3  # lines


def lacks_evidence(check: Checked, finding: Finding, answer: Answer) -> bool:
    """Such a verdict is not used."""
    return check.verdict in ("rejected", "fixed") and not _has_evidence(check, finding, answer)


def _has_evidence(check: Checked, finding: Finding, answer: Answer) -> bool:
    """It gave a reason, and opened the place. Where there is no such place, it opened something."""
    if not check.reason:
        return False
    was_deleted_since = finding.place_problem == NO_SUCH_FILE_NOW and finding.code is not None
    if was_deleted_since and check.verdict == "fixed":
        return True
    if not finding.in_project or finding.place_problem == NO_SUCH_FILE_NOW:
        return bool(answer.files_read)
    readings = answer.lines_read.get(finding.path or "", [])
    if finding.line is None or finding.code is None or finding.place_problem:
        return bool(readings)
    return any(first - _NEAR <= finding.line <= last + _NEAR and first <= last for first, last in readings)


def apply(check: Checked, finding: Finding, answer: Answer, agenda: Agenda) -> None:
    trail = finding.trail
    has_changed = trail.seen_in is None or trail.seen_in.head != agenda.trees.head
    finding.reason = check.reason
    finding.check = "unsure"
    if check.verdict == "fixed" and has_changed:
        finding.status = "fixed"
        finding.check = "confirmed" if trail.was_confirmed else "unsure"
        _rest_on(finding, answer, agenda)
    elif check.verdict == "rejected" and not trail.was_confirmed:
        finding.status = finding.check = "rejected"
        _rest_on(finding, answer, agenda)
    elif check.verdict in ("confirmed", "unsure"):
        _place_in_time(check, finding, agenda, has_evidence=_has_evidence(check, finding, answer))
        finding.check = check.verdict
        trail.rests_on = {}
    if check.verdict == "confirmed":
        trail.was_confirmed = True
        agenda.observe(finding)
    trail.checked_in = agenda.trees


def _place_in_time(check: Checked, finding: Finding, agenda: Agenda, *, has_evidence: bool) -> None:
    """A word is enough to make a finding count. To set it aside takes evidence."""
    trail = finding.trail
    was_its_own = trail.was_confirmed and trail.seen_in is not None and trail.seen_in.base == agenda.trees.base
    if check.origin == "before_the_change":
        may_be_older = not agenda.is_new_file(finding.path) and not (was_its_own and finding.path in agenda.patches)
        if has_evidence and may_be_older:
            finding.status = "preexisting"
    elif check.origin == "the_change" and trail.is_late and has_evidence:
        finding.status = "deferred"
    elif check.origin == "the_latest_edits" or (check.origin and finding.status == "preexisting"):
        finding.status = "open"


def _rest_on(finding: Finding, answer: Answer, agenda: Agenda) -> None:
    """If any of these lines is edited, the finding is checked again."""
    rests_on: dict[str, list[tuple[int, int]]] = {}
    for path, span in dict.fromkeys(_grounds(finding, answer, agenda)):
        rests_on.setdefault(path, []).append(span)
    finding.trail.rests_on = rests_on


def _grounds(finding: Finding, answer: Answer, agenda: Agenda) -> Iterator[tuple[str, tuple[int, int]]]:
    if finding.path and finding.in_project:
        yield finding.path, (finding.line or 1, finding.line or 1)
    for citation in answer.citations:
        if citation.verified and f":{citation.line}" in (finding.reason or ""):
            yield citation.path, (citation.line, citation.end_line or citation.line)
    if finding.status != "fixed":
        return
    if finding.id not in agenda.last_seen:
        yield from ((path, span) for path, spans in finding.trail.rests_on.items() for span in spans)
        return
    edits = agenda.diffs[agenda.last_seen[finding.id]]
    if not edits:  # the fix came with the base
        yield from ((path, (first, last)) for path, readings in answer.lines_read.items() for first, last in readings)
    for path, patch in edits.items():
        yield from ((path, (max(first, 1), max(last, 1))) for first, last in parts.outline(patch).edits)


def compare_with_saved(check: Checked, finding: Finding, agenda: Agenda) -> None:
    """Once a checker has told it from an entry, asking again cannot make it that entry's."""
    differs_from = finding.trail.differs_from
    entries = [each for each in agenda.saved_about([finding.path]) if each.saved_as not in differs_from]
    same = next((entry for entry in entries if entry.id == check.same_as), None)
    if same and finding.status not in ("fixed", "rejected"):
        finding.dismiss(same.why, saved_as=same.saved_as)
    else:
        differs_from += [str(entry.saved_as) for entry in entries]


def may_join(one: Finding, other: Finding) -> bool:
    """When a checker calls them the same. A dismissal is of one defect, in one file."""
    for dismissed, joining in ((one, other), (other, one)):
        if dismissed.status == "dismissed":
            is_in_its_file = None in (dismissed.path, joining.path) or dismissed.path == joining.path
            return is_in_its_file and joining.status != "dismissed"
    return True


def join(kept: Finding, absorbed: Finding) -> None:
    """Of two verdicts, the one that keeps a finding open stands."""
    reasons = dict.fromkeys([kept.reason, absorbed.reason])
    amended_in = max(kept.trail.amended_in, absorbed.trail.amended_in)
    is_stronger = CHECKS.index(absorbed.check) < CHECKS.index(kept.check)
    is_more_open = absorbed.status == "open" and (kept.status != "open" or is_stronger)
    if kept.status != "dismissed" and (is_more_open or absorbed.status == "dismissed"):
        if kept.status != "open" and absorbed.code:
            kept.move_to(absorbed)
        for name in ("status", "check", "checker", "reason", "why", "dismissed_by", "saved_as", "in_change", "trail"):
            setattr(kept, name, getattr(absorbed, name))
    elif kept.checker == absorbed.checker and kept.check == absorbed.check:
        kept.reason = paragraphs(*map(closed, filter(None, reasons))) or None
    kept.trail.amended_in = amended_in
    kept.add(absorbed.reports)
