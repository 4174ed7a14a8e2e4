"""A review's findings and its coverage, as they are stored and as `--json` prints them."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field

from researchkit.errors import Problem
from researchkit.sessions.model import Frozen, Stored

Severity = Literal["critical", "high", "medium", "low"]
Status = Literal["open", "fixed", "dismissed", "rejected", "deferred", "preexisting", "gone"]
Check = Literal["confirmed", "unsure", "unchecked", "rejected"]
Outcome = Literal["findings", "clean", "incomplete", "nothing_to_review"]
Judgment = Literal["rethink", "revise", "ready"]  # of a plan

AN_AGENT = "agent"  # one that did not say which it is

# Each of these is in rank order.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
STATUSES: tuple[Status, ...] = get_args(Status)
CHECKS: tuple[Check, ...] = get_args(Check)
JUDGMENTS: tuple[Judgment, ...] = get_args(Judgment)


def is_at_least(severity: Severity, level: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(level)


class Excerpt(Stored):
    first_line: int
    lines: list[str]


class Place(Stored):
    path: str | None = None
    line: int | None = None
    place_problem: str | None = None  # why the place that a member named cannot be shown
    in_project: bool = False  # `path` is a file of the project, or one that the change deletes
    code: Excerpt | None = None

    def move_to(self, other: "Place") -> None:
        for name in Place.model_fields:
            setattr(self, name, getattr(other, name))

    @property
    def own_line(self) -> str:
        """Its text, if that is known."""
        if self.code is None or self.line is None or self.place_problem:
            return ""
        return self.code.lines[self.line - self.code.first_line].strip()

    @property
    def where(self) -> str:
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path or ""


class Report(Stored):
    """What one member said about one defect."""

    seat: str
    title: str
    detail: str
    severity: Severity
    path: str | None = None
    line: int | None = None
    family: str  # of the model. Two seats of one family are one opinion.
    turn: int
    assumes: str | None = None
    failed_citations: list[str] = Field(default_factory=list)

    @property
    def where(self) -> str:
        return Place(path=self.path, line=self.line).where


class Trees(Frozen):
    """One version of a change: git's trees of the project's folder, before it and after it."""

    base: str
    head: str

    @property
    def both(self) -> tuple[str, str]:
        return self.base, self.head


class Anchor(Frozen):
    """The last place at which a finding's line was seen unedited. It is followed from there."""

    tree: str
    path: str
    line: int | None
    text: str


class Trail(Stored):
    """What a later turn needs to know of a finding. It is stored, and never printed."""

    seen_in: Trees | None = None  # when it was found, or last confirmed
    checked_in: Trees | None = None
    anchor: Anchor | None = None
    causes: list[str] | None = None  # the files of the change that can have caused it; None for any
    on_added_line: bool = False
    was_confirmed: bool = False
    rests_on: dict[str, list[tuple[int, int]]] = Field(default_factory=dict)  # the lines that closed it, by file
    is_late: bool = False  # it is below high, and about a line that its finders had covered
    is_deselected: bool = False  # it is gone only because of --path or --exclude
    differs_from: list[str] = Field(default_factory=list)  # the saved dismissals that a checker held to be of others
    amended_in: int = 0  # the turn that last dismissed or reopened it


class Finding(Place):
    id: int
    severity: Severity
    status: Status = "open"
    check: Check = "unchecked"
    title: str
    detail: str
    assumes: str | None = None  # what its finder could not verify
    seats: list[str] = Field(default_factory=list)
    reports: list[Report] = Field(default_factory=list)
    checker: str | None = None  # the seat that checked it
    reason: str | None = None  # what the checker saw
    why: str | None = None  # why it was dismissed
    dismissed_by: str | None = None  # the agent that did it, unless a person did
    saved_as: str | None = None  # the key of the saved dismissal that covers it
    found_in_turn: int
    in_change: bool = True  # otherwise what it was about has left the change
    trail: Trail = Field(default_factory=Trail, exclude=True)

    @property
    def families(self) -> set[str]:
        return {report.family for report in self.reports}

    @property
    def awaits_check(self) -> bool:
        return self.status in ("open", "deferred", "preexisting") and self.check == "unchecked"

    def add(self, reports: Iterable[Report]) -> None:
        """A repeat of the very same words adds nothing."""
        for report in reports:
            said = [(earlier.seat, earlier.title, earlier.detail, earlier.path) for earlier in self.reports]
            if (report.seat, report.title, report.detail, report.path) not in said:
                self.reports.append(report)
            if report.seat not in self.seats:
                self.seats.append(report.seat)
            if self.status == "open" and is_at_least(report.severity, self.severity):
                self.severity = report.severity

    def dismiss(self, why: str | None, *, saved_as: str | None = None, by: str | None = None) -> None:
        self.status = "dismissed"
        self.why = why
        self.dismissed_by = by
        self.saved_as = saved_as

    def reopen(self) -> None:
        if self.status == "fixed" or self.check == "rejected":
            self.forget_check()
        self.status = "open"
        self.why = None
        self.dismissed_by = None
        self.saved_as = None
        self.in_change = True
        self.trail.rests_on = {}

    def forget_check(self) -> None:
        self.check = "unchecked"
        self.checker = None
        self.reason = None


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[int, ...]:
        return (
            STATUSES.index(finding.status),
            SEVERITIES.index(finding.severity),
            CHECKS.index(finding.check),
            -len(finding.families),
            -len(finding.seats),
            finding.id,
        )

    return sorted(findings, key=rank)


class NamedFile(Stored):
    path: str
    reason: str


class Trouble(Stored):
    """A member's work that is missing from the review."""

    seat: str
    role: Literal["finder", "checker"]
    error: Problem


class Coverage(Stored):
    files: int = 0  # that need reviewing
    reviewed: int = 0  # by at least one member, or by the quorum, in this turn or an earlier one
    reviewed_by: dict[str, int] = Field(default_factory=dict)  # how many of them each seat has reviewed
    families: int = 0  # of model, among the seats that have reviewed anything
    opened: int = 0  # how many of them a member also opened in this turn, beyond reading the diff
    unreviewed: list[NamedFile] = Field(default_factory=list)  # any of these makes the review incomplete
    skipped: list[NamedFile] = Field(default_factory=list)  # named, and not meant to be reviewed
    failures: list[Trouble] = Field(default_factory=list)
    unchecked: list[int] = Field(default_factory=list)  # the ids of open findings with no check
    finished: bool = False  # the turn got to its end


class Gate(Stored):
    fail_on: Severity
    blocking: list[int]  # the ids of the open findings at or above it


class Summary(Stored):
    """What a member said of all that it was shown."""

    seat: str
    text: str = ""
    note: str = ""  # what it wrote outside its JSON
    is_of_edits: bool = False  # it had reviewed the rest before
    judgment: Judgment | None = None


class AddedDismissal(Stored):
    """An entry that the change itself adds to the saved dismissals, or edits."""

    path: str | None
    title: str
    why: str
    counts: bool  # a fork's does not


class Review(Stored):
    outcome: Outcome
    findings: list[Finding]
    coverage: Coverage
    summaries: list[Summary] = Field(default_factory=list)
    judgment: Judgment | None = None
    files: dict[str, str] = Field(default_factory=dict)  # with --file, the real path of each
    scope: str  # what was reviewed, in words
    folder: str = ""  # the project's path in its repository, with a slash at the end, if it is not the top
    rules: list[str] = Field(default_factory=list)  # the files that they came from
    added_dismissals: list[AddedDismissal] = Field(default_factory=list)
    first_edit: Place | None = None  # where formats that need a place put what has none
    pull_request: str | None = None  # its address
    posted: str | None = None  # the address of the summary there, once this turn has been posted
    gate: Gate | None = None
    again: str  # the command to re-review

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "open"]


class Result(Stored):
    review: Review | None = None


def outcome_of(findings: list[Finding], coverage: Coverage) -> Outcome:
    if coverage.unreviewed or not coverage.finished:
        return "incomplete"
    if any(finding.status == "open" for finding in findings):
        return "findings"
    return "clean" if coverage.files else "nothing_to_review"


def judgment_of(review: Review) -> Judgment:
    """The gravest of the members', but not that of one whose findings have all been closed since."""
    judgments: list[Judgment] = [
        "revise" if any(is_at_least(each.severity, "high") for each in review.open) else "ready"
    ]
    for summary in review.summaries:
        its_own = [finding for finding in review.findings if summary.seat in finding.seats]
        if summary.judgment and (not its_own or any(finding.status == "open" for finding in its_own)):
            judgments.append(summary.judgment)
    return min(judgments, key=JUDGMENTS.index)


def gate_of(findings: list[Finding], fail_on: Severity | None) -> Gate | None:
    if fail_on is None:
        return None
    blocking = [each.id for each in findings if each.status == "open" and is_at_least(each.severity, fail_on)]
    return Gate(fail_on=fail_on, blocking=blocking)
