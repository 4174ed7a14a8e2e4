"""What is stored. To rename or move a field takes a new `FORMAT`, and a step in `upgrade.py`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from researchkit.config.members import Member
from researchkit.config.vendors import family_of
from researchkit.errors import Problem
from researchkit.harnesses.contract import READ_TOOLS, Access, Tool
from researchkit.sessions import ages
from researchkit.text.wording import paragraphs

FORMAT = 2
SEATS_ROUND = "answers"  # the round in which the session's own members answer

Status = Literal["running", "done", "failed", "cancelled"]
AnswerStatus = Literal["running", "answered", "failed", "skipped", "cancelled"]
M = TypeVar("M", bound=BaseModel)


def now() -> str:
    return ages.stamp(datetime.now(UTC))


class Stored(BaseModel):
    # Fields that a later release of the same format added survive a rewrite by this one.
    model_config = ConfigDict(extra="allow", defer_build=True)


class Frozen(Stored):
    model_config = ConfigDict(frozen=True)


class ModeData(Frozen):
    """A copy of one of a mode's own models. The store keeps it whole, and knows none of its fields."""

    @classmethod
    def of(cls, value: BaseModel | None) -> Self:
        return cls.model_validate(value.model_dump(mode="json") if value else {})

    def read(self, model: type[M]) -> M:
        return model.model_validate(self.model_dump())


class Usage(Frozen):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        total = cls()
        for usage in usages:
            total = total.plus(usage)
        return total

    def plus(self, other: "Usage") -> "Usage":
        total = {}
        for name in Usage.model_fields:
            reported = [value for value in (getattr(self, name), getattr(other, name)) if value is not None]
            total[name] = sum(reported) if reported else None
        return Usage.model_validate(total)

    def since(self, earlier: "Usage") -> "Usage":
        """The growth of a running total. One that fell has been reset, and counts from zero."""
        growth = {}
        for name in Usage.model_fields:
            current = getattr(self, name)
            before = getattr(earlier, name) or 0
            has_grown = current is not None and current >= before
            growth[name] = current - before if has_grown else current
        return Usage.model_validate(growth)


class Citation(Frozen):
    path: str
    line: int
    verified: bool
    end_line: int | None = None
    problem: str | None = None
    opened: bool | None = None  # the member was shown that file, if that is known
    checked: bool = True  # otherwise it may well be true, and `problem` says why that could not be seen
    commit: str | None = None  # where it cites an earlier version

    @property
    def has_failed(self) -> bool:
        return self.checked and not self.verified

    @property
    def where(self) -> str:
        version = f"@{self.commit}" if self.commit else ""
        return f"{self.path}{version}:{self.line}"

    @property
    def with_problem(self) -> str:
        return f"{self.where} ({self.problem})"


class Answer(Frozen):
    """How one call ended. Until it has, a `running` one holds its place."""

    seat: str
    member: str
    harness: str | None
    round: str = SEATS_ROUND
    part: int = 1  # which of this seat's calls in that round it is
    borrowed: bool = False  # it repeats what was answered, and paid for, in another call
    status: AnswerStatus = "running"
    text: str = ""
    remarks: list[str] = []  # what else it wrote: between tool calls, or before a repair
    error: Problem | None = None
    model: str | None = None  # as the vendor reported it
    requested_model: str | None = None
    vendor_session_id: str | None = None
    seconds: float | None = None
    usage: Usage = Usage()
    files_read: list[str] = []
    lines_read: dict[str, list[list[int]]] = {}  # of each of them, the first and the last line of each reading
    searches: int = 0  # of the web
    citations: list[Citation] = []
    notes: list[str] = []
    layers: list[str] = []  # what held it read-only: "vendor", "os"
    lens: str | None = None

    @property
    def place(self) -> tuple[str, str, int]:
        """What tells it from the turn's other answers."""
        return self.round, self.seat, self.part

    @property
    def family(self) -> str:
        return family_of(self.harness or self.seat, self.model or self.requested_model)

    @property
    def failed_citations(self) -> list[str]:
        return [citation.with_problem for citation in self.citations if citation.has_failed]

    @property
    def checked_citations(self) -> list[Citation]:
        return [citation for citation in self.citations if citation.checked]

    @property
    def unopened_files(self) -> list[str]:
        """Those that it cites truly, and was never shown."""
        paths = (citation.path for citation in self.citations if citation.verified and citation.opened is False)
        return list(dict.fromkeys(paths))

    @property
    def citation_problems(self) -> list[str]:
        """As sentences."""
        lines = [f"Citation failed: {citation}." for citation in self.failed_citations]
        lines += [f"Not checked: {citation.with_problem}." for citation in self.citations if not citation.checked]
        if self.unopened_files:
            lines.append(f"Cited, but never opened: {', '.join(self.unopened_files)}.")
        return lines


def _as_one(parts: list[Answer]) -> Answer:
    """A seat's answers to several calls. It has answered only when each of them has."""
    if len(parts) == 1:
        return parts[0]
    running = [part for part in parts if part.status == "running"]
    failed = [part for part in parts if part.error]
    cancelled = [part for part in parts if part.status == "cancelled"]
    lead = (running or failed or cancelled or parts)[0]
    sums = {
        "part": 1,
        "text": paragraphs(*(part.text for part in parts)),
        "remarks": [remark for part in parts for remark in part.remarks],
        "seconds": round(sum(part.seconds or 0 for part in parts), 2),
        "usage": Usage.total(part.usage for part in parts),
        "files_read": list(dict.fromkeys(path for part in parts for path in part.files_read)),
        "lines_read": {path: lines for part in parts for path, lines in part.lines_read.items()},
        "searches": sum(part.searches for part in parts),
        "citations": [citation for part in parts for citation in part.citations],
        "notes": list(dict.fromkeys(note for part in parts for note in part.notes)),
    }
    return lead.model_copy(update=sums)


class Attached(Frozen):
    name: str
    text: str  # empty when it is offered as a file
    file: str | None = None  # its name in the session's attachments folder
    media_type: str | None = None  # of an image or a PDF
    size: int | None = None

    @property
    def is_image(self) -> bool:
        return (self.media_type or "").startswith("image/")


class FrozenProject(Frozen):
    tree: str  # of the project's folder. The session's materials have what the repository lacks of it.
    commit: str | None  # that it is of, or that was checked out
    checks_history: bool  # it is not the working tree, so a file is also hidden by what it once was
    hide: dict[str, list[str]] = {}  # patterns by folder, which hold whatever is checked out meanwhile
    is_sealed: bool = False  # its history ends at `commit`


class Policy(Frozen):
    """How a member is asked: its instructions, what it may read, and its caps."""

    system: str = ""
    replace_system: bool = False
    lenses: dict[str, str] = {}  # by label, in the order of the seats
    access: Access = "project"
    tools: list[Tool] = list(READ_TOOLS)
    history: bool = True  # also log, blame and show
    extra_dirs: list[str] = []  # that the mode grants, beside those that the caller added
    root: str | None = None  # the whole project, where members work in a part of it
    frozen: FrozenProject | None = None  # members read this in place of the working tree
    points_to_guides: bool = True  # members are told which files hold the project's conventions
    remember: bool = True  # keep a vendor session to resume
    adviser: bool = False  # one voice: no other model may stand in, and every earlier answer is its own
    share: bool = False
    compared: bool = False  # each answer's first sentence is set beside the others
    max_turns: int | None = None
    budget_usd: float | None = None


class Background(Frozen):
    """What a conversation's members are told of the session that it is about. It is a copy, and outlasts that."""

    kind: str
    result: str  # with the questions that led to it
    said: dict[str, str]  # by each seat itself


class Turn(Frozen):
    format: int = FORMAT
    turn: int
    question: str
    prompt: str | None = None  # sent in place of the question, where a mode words it differently
    background: Background | None = None
    retry_of: int | None = None  # the turn whose question it puts again
    cwd: str
    status: Status = "running"
    started_at: str
    finished_at: str | None = None
    branch: str | None = None  # that was reviewed, or else checked out when the question was asked
    commit: str | None = None
    imported: bool = False  # from another program, so it has no answers' text and no usage
    attachments: list[Attached] = []
    added_dirs: list[str] = []
    timeout: float = 1800  # seconds for each call
    quorum: int | None = None
    policy: Policy = Policy()
    task: ModeData = ModeData()  # what the mode planned to do
    answers: list[Answer] = []  # of every call, in every round
    result: ModeData = ModeData()  # the mode's own fields of the JSON output
    state: ModeData = ModeData()  # what else the mode keeps for its next turn
    error: Problem | None = None
    notices: list[str] = []

    @property
    def seconds(self) -> float | None:
        if self.finished_at is None:
            return None
        return (datetime.fromisoformat(self.finished_at) - datetime.fromisoformat(self.started_at)).total_seconds()

    def in_round(self, name: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.round == name]

    @property
    def seat_answers(self) -> list[Answer]:
        """One for each of the session's members that the turn is for."""
        by_seat: dict[str, list[Answer]] = {}
        for answer in self.in_round(SEATS_ROUND):
            by_seat.setdefault(answer.seat, []).append(answer)
        return [_as_one(parts) for parts in by_seat.values()]

    @property
    def answered(self) -> list[Answer]:
        return [answer for answer in self.seat_answers if answer.status == "answered"]

    @property
    def finished_answers(self) -> list[Answer]:
        """As they are announced: each seat's own as one, and then those of the other rounds."""
        others = [answer for answer in self.answers if answer.round != SEATS_ROUND]
        return [answer for answer in (*self.seat_answers, *others) if answer.status != "running"]

    @property
    def extra_dirs(self) -> list[str]:
        """The folders beside the project that its members may read."""
        if self.policy.access != "project":
            return []
        return list(dict.fromkeys([*self.policy.extra_dirs, *self.added_dirs]))

    def with_answer(self, answer: Answer) -> "Turn":
        """It takes the place that was held for it, or else a new one."""
        answers = [answer if held.place == answer.place else held for held in self.answers]
        if all(held.place != answer.place for held in self.answers):
            answers.append(answer)
        return self.model_copy(update={"answers": answers})

    def ended(self, status: Status, error: Problem | None = None) -> "Turn":
        """Whoever was still running has failed with `error`, or else was cancelled."""
        ending = {"status": "failed" if error else "cancelled", "error": error}
        answers = [each.model_copy(update=ending) if each.status == "running" else each for each in self.answers]
        return self.model_copy(update={"status": status, "error": error or self.error, "answers": answers})


class Seat(Frozen):
    seat: str
    harness: str
    model: str | None = None
    effort: str | None = None
    retired: bool = False

    @property
    def member(self) -> Member:
        return Member(self.harness, self.model, self.effort)


class Header(Frozen):
    format: int = FORMAT
    session_id: str
    kind: str
    cwd: str
    title: str
    topic: str | None = None  # what a mode finds its sessions by, such as a persona's name
    about: str | None = None  # the session whose result this conversation began from
    created_at: str
    updated_at: str
    turn_count: int = 0
    status: Status = "running"  # of the newest turn
    seats: list[Seat] = []
    added_dirs: list[str] = []  # from --add-dir
    unseated: list[str] = []  # the members of an imported session that cannot be asked here

    @property
    def active(self) -> list[Seat]:
        return [seat for seat in self.seats if not seat.retired]


class Memory(Stored):
    """Where a seat's vendor session stands. It is a cache: the transcript can rebuild all but the pinned model."""

    format: int = FORMAT
    model: str | None = None
    effort: str | None = None
    vendor_id: str | None = None
    last_turn: int = 0  # the vendor session knows every turn up to this one
    setting: str = ""  # a digest of what a vendor freezes when its session opens; empty if we did not open it
    totals: Usage = Usage()  # for a vendor that reports running totals
    files: dict[str, str] = {}  # a digest of each file that it has read
    failed_citations: list[str] = []  # of its last answer
