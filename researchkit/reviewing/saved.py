"""What the saved dismissals mean for one turn. Each stands as a dismissed finding that has no number in the review."""

import contextlib
import io
from collections.abc import Collection

from researchkit.errors import ResearchKitError
from researchkit.project.frozen.store import Store
from researchkit.reviewing import merging
from researchkit.reviewing.dismissed_file import FILE, MAX_SIZE, Entry, entries_in
from researchkit.reviewing.findings import AddedDismissal, Excerpt, Finding, Report
from researchkit.reviewing.places import Locator
from researchkit.reviewing.version import FrozenChange
from researchkit.text import decoding

_FIRST_ID = 900_001  # for a checker to name them by


class Saved:
    def __init__(self, store: Store, frozen: FrozenChange, trusted_commit: str | None) -> None:
        """Those of the reviewed version count, unless only those of `trusted_commit` may."""
        counting: list[Entry] = []
        at_the_head: list[Entry] = []
        before: list[Entry] = []
        with contextlib.suppress(ResearchKitError):  # the change may be what mends it
            before = _entries_at(store, frozen.whole.base)
        if trusted_commit is None:
            counting = at_the_head = _entries_at(store, frozen.whole.head)
        else:
            counting = _entries_at(store, trusted_commit)
            with contextlib.suppress(ResearchKitError):
                at_the_head = _entries_at(store, frozen.whole.head)

        self._folder = frozen.folder
        self._entries = {
            entry.key: entry for entry in counting if (entry.path or self._folder).startswith(self._folder)
        }
        self.keys = set(self._entries)
        self.added = [
            AddedDismissal(path=entry.path, title=entry.title, why=entry.why, counts=entry in counting)
            for entry in at_the_head
            if entry not in before
        ]

    def as_findings(self, locator: Locator, changed: Collection[str]) -> list[Finding]:
        findings = []
        for number, entry in enumerate(self._entries.values(), _FIRST_ID):
            finding = _as_finding(entry, number, self._folder)
            if finding.path in changed:
                finding.line = locator.nearest_alike(finding).line
            findings.append(finding)
        return findings

    def release(self, findings: list[Finding]) -> None:
        """A finding is open again when its entry is gone."""
        for finding in findings:
            if finding.saved_as in self._entries:
                finding.why = self._entries[finding.saved_as].why
            elif finding.saved_as:
                finding.reopen()


def cover(findings: list[Finding], entries: list[Finding]) -> None:
    """Code dismisses only what an entry repeats word for word. Of any other in its file, a checker has to say."""
    for finding in (each for each in findings if each.status == "open"):
        in_its_file = [entry for entry in entries if entry.path == finding.path]
        as_of_now = [each.model_copy(update={"path": finding.path, "line": finding.line}) for each in finding.reports]
        repeated = [merging.repeated_word_for_word(report, in_its_file) for report in as_of_now]
        if all(repeated) and repeated[0]:
            finding.dismiss(repeated[0].why, saved_as=repeated[0].saved_as)
        elif any(entry.saved_as not in finding.trail.differs_from for entry in in_its_file):
            finding.forget_check()


def _entries_at(store: Store, version: str) -> list[Entry]:
    if store.reader.attempt("cat-file", "-e", f"{version}:{FILE}").code:
        return []
    content = store.reader.blob(f"{version}:{FILE}", most=MAX_SIZE)
    if content is None:
        raise ResearchKitError(f"{FILE} is over 1 MiB.", "Delete the entries whose code is gone.")
    return entries_in(decoding.read_stream(io.BytesIO(content), FILE, MAX_SIZE).text)


def _as_finding(entry: Entry, number: int, folder: str) -> Finding:
    severity = entry.severity or "critical"
    finding = Finding(id=number, severity=severity, title=entry.title, detail=entry.detail, found_in_turn=0)
    finding.dismiss(entry.why, saved_as=entry.key)
    finding.path = entry.path and entry.path.removeprefix(folder)
    finding.line = entry.line
    if entry.line and entry.code:
        finding.code = Excerpt(first_line=entry.line, lines=[entry.code])
    for wording in (f"{entry.title}\n{entry.detail}", *entry.also_put_as):
        title, _, detail = wording.partition("\n")
        finding.reports.append(Report(seat="", family="", turn=0, title=title, detail=detail, severity=severity))
    return finding
