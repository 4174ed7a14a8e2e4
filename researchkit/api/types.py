"""The types of the Python API. Every result is a plain dict, the same that `--json` prints."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

Texts = str | Sequence[str]
Paths = str | Path | Sequence[str | Path]
Severity = Literal["critical", "high", "medium", "low"]


class Running(TypedDict, total=False):
    context_files: Paths
    cwd: str | Path | None
    timeout: float | None
    detach: bool  # return at once, with the turn still running
    dry_run: bool  # return what `--dry-run --json` prints instead


class Changes(Running, total=False):
    diff: bool
    base: str | None


class InProject(Changes, total=False):
    add_dirs: Paths


class OneAdviser(TypedDict, total=False):
    harnesses: Texts
    max: bool


class Members(OneAdviser, total=False):
    preset: str | None
    quorum: int | None


class Chaired(Members, total=False):
    chair: str | None
    lenses: bool | Texts  # every lens in order, or those named


class AskOptions(InProject, Members, total=False):
    session: str | None
    only: Texts
    add: Texts
    drop: Texts
    share: bool


class AdviseOptions(Changes, Members):
    pass


class CouncilOptions(InProject, Chaired, total=False):
    session: str | None


class ReviewOptions(InProject, Members, total=False):
    staged: bool
    commit: str | None
    paths: Paths
    fail_on: Severity | None
    session: str | None
    resume: bool  # --continue
    dismiss: int | Sequence[int]
    why: str | None
    reopen: int | Sequence[int]
    add: Texts
    drop: Texts
    checker: str | None
    no_check: bool
    jobs: int | None


class ExploreOptions(Running, Chaired):
    pass


class CheckpointOptions(InProject, OneAdviser, total=False):
    task: str | None
    phase: str | None
    evidence: Paths
    tried: Texts
    constraint: Texts
    want: str | None
    prior: Texts


class InterviewOptions(InProject, OneAdviser, total=False):
    session: str | None
    answer: str | None
    stop: bool
    report: str | None


class StandingOptions(InProject, OneAdviser, total=False):
    session: str | None
    evidence: Texts | None
    blind: bool
    caller: str | None


class PersonaOptions(InProject, OneAdviser, total=False):
    fresh: bool


class EscalateOptions(Running, total=False):
    caller: str | None


class Error(TypedDict):
    kind: str
    message: str
    hint: str


class Usage(TypedDict):
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class Citation(TypedDict):
    path: str
    line: int
    end_line: int | None
    verified: bool
    problem: str | None
    opened: bool | None
    checked: bool
    commit: str | None


class Answer(TypedDict):
    seat: str
    member: str
    harness: str | None
    status: Literal["running", "answered", "failed", "skipped", "cancelled"]
    text: str
    remarks: list[str]
    error: Error | None
    model: str | None
    requested_model: str | None
    vendor_session_id: str | None
    seconds: float | None
    usage: Usage
    files_read: list[str]
    citations: list[Citation]
    notes: list[str]
    layers: list[str]
    lens: str | None


class Point(TypedDict):
    point: str
    evidence: str
    seats: list[str]
    vendors: int
    support: str


class Verdict(TypedDict):
    verdict: str
    agreements: list[Point]
    dissents: list[Point]
    lone_findings: list[Point]
    refuted: NotRequired[list[Point]]  # not in what release 0.1.0 stored
    would_settle: list[str]
    answer_ids: dict[str, str]
    chair: str


class Source(TypedDict):
    url: str
    cited_by: list[str]


class Adviser(TypedDict):
    member: str
    model: str | None
    model_status: Literal["verified", "requested"]


class Report(TypedDict):
    seat: str
    title: str
    detail: str
    severity: Severity
    path: str | None
    line: int | None
    family: str
    turn: int
    failed_citations: list[str]


class Excerpt(TypedDict):
    first_line: int
    lines: list[str]


class Finding(TypedDict):
    id: int
    severity: Severity
    status: Literal["open", "fixed", "dismissed", "rejected", "deferred"]
    check: Literal["confirmed", "rejected", "unsure", "unchecked"]
    title: str
    detail: str
    path: str | None
    line: int | None
    place_problem: str | None
    in_project: bool
    code: Excerpt | None
    seats: list[str]
    reports: list[Report]
    checker: str | None
    reason: str | None
    why: str | None
    found_in_turn: int


class NamedFile(TypedDict):
    path: str
    reason: str


class Failure(TypedDict):
    seat: str
    role: Literal["finder", "checker"]
    error: Error


class Coverage(TypedDict):
    files: int
    reviewed: int
    reviewed_by: dict[str, int]
    families: int
    opened: int
    unreviewed: list[NamedFile]
    skipped: list[NamedFile]
    failures: list[Failure]
    unchecked: list[int]
    finished: bool


class Gate(TypedDict):
    fail_on: Severity
    blocking: list[int]


class Review(TypedDict):
    outcome: Literal["findings", "clean", "incomplete", "nothing_to_review"]
    findings: list[Finding]
    coverage: Coverage
    scope: str
    folder: str
    rules: list[str]
    gate: Gate | None
    again: str


class Turn(TypedDict):
    """The keys that are not required come from the turn's mode."""

    session_id: str
    kind: str
    turn: int
    question: str
    cwd: str
    status: Literal["running", "done", "failed", "cancelled"]
    started_at: str
    finished_at: str | None
    answers: list[Answer]
    error: Error | None
    notices: list[str]
    attachments: list[str]
    verdict: NotRequired[Verdict | None]
    review: NotRequired[Review | None]
    checkers: NotRequired[list[Answer]]
    chairs: NotRequired[list[Answer]]
    sources: NotRequired[list[Source] | None]
    adviser: NotRequired[Adviser | None]
    counsel: NotRequired[dict[str, Any] | None]
    interview: NotRequired[dict[str, Any] | None]
    route: NotRequired[dict[str, Any] | None]
    leaning: NotRequired[str]
    persona: NotRequired[str]


class Session(TypedDict):
    session_id: str
    kind: str
    cwd: str
    created_at: str
    updated_at: str
    turn_count: int
    seats: list[dict[str, Any]]
    turns: list[Turn]
