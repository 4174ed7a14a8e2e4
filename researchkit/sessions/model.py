"""What is stored. Every field here is part of the format: add fields with defaults, and never rename one."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from researchkit.config.families import family_of
from researchkit.config.members import Member
from researchkit.harnesses.contract import READ_TOOLS, Access, Tool
from researchkit.harnesses.failures import Failure
from researchkit.sessions import ages
from researchkit.sessions.index import FORMAT

Status = Literal["running", "done", "failed", "cancelled"]
SEATS_ROUND = "answers"  # the round of the session's own members, which is `Turn.answers`


def now() -> str:
    return ages.stamp(datetime.now(UTC))


class Stored(BaseModel):
    # Fields that a later release of the same format added survive a rewrite by this one.
    model_config = ConfigDict(extra="allow", defer_build=True)


class Problem(Stored):
    kind: str
    message: str
    hint: str = ""

    @classmethod
    def from_failure(cls, failure: Failure) -> "Problem":
        return cls(kind=failure.kind, message=failure.message, hint=failure.hint)


class Usage(Stored):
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


class Citation(Stored):
    path: str
    line: int
    verified: bool
    end_line: int | None = None
    problem: str | None = None
    opened: bool | None = None  # the member was shown that file; None in what release 0.1.0 stored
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


class Answer(Stored):
    """How one member's part in a round ended. Until it has, a `running` one holds its place."""

    model_config = ConfigDict(frozen=True)

    seat: str
    member: str
    harness: str | None
    status: Literal["running", "answered", "failed", "skipped", "cancelled"] = "running"
    text: str = ""
    remarks: list[str] = []  # what else it wrote: between tool calls, or before a repair
    error: Problem | None = None
    model: str | None = None  # as the vendor reported it
    requested_model: str | None = None
    vendor_session_id: str | None = None
    seconds: float | None = None
    usage: Usage = Usage()
    files_read: list[str] = []
    citations: list[Citation] = []
    notes: list[str] = []
    layers: list[str] = []  # what held it read-only: "vendor", "os"
    lens: str | None = None

    @property
    def family(self) -> str:
        return family_of(self.harness or self.seat, self.model or self.requested_model)

    @property
    def failed_citations(self) -> list[str]:
        return [citation.with_problem for citation in self.citations if citation.has_failed]

    @property
    def checked_citations(self) -> list[Citation]:
        return [citation for citation in self.citations if citation.checked]


class Attached(Stored):
    name: str
    text: str  # empty when it is offered as a file
    file: str | None = None  # its name in the session's attachments folder
    media_type: str | None = None  # of an image or a PDF
    size: int | None = None

    @property
    def is_image(self) -> bool:
        return (self.media_type or "").startswith("image/")


class Policy(Stored):
    """How members are asked: their instructions, what they may read, and their limits."""

    system: str = ""
    replace_system: bool = False
    prompt: str | None = None  # sent in place of the question, where a mode words it differently
    lenses: dict[str, str] = {}  # by label
    access: Access = "project"
    tools: list[Tool] = list(READ_TOOLS)
    history: bool = True  # also log, blame and show
    extra_dirs: list[str] = []
    root: str | None = None  # the whole project, where members work in a part of it
    version: str | None = None  # members read this commit, or "index", in place of the working tree
    index: str | None = None  # the session's material that is a copy of that index
    points_to_guides: bool = True  # members are told which files hold the project's conventions
    remember: bool = True  # keep a vendor session to resume
    adviser: bool = False  # one voice: no other model may stand in, and every earlier answer is its own
    share: bool = False
    compared: bool = False  # each answer's first sentence is set beside the others
    timeout: float = 1800
    quorum: int | None = None
    max_turns: int | None = None
    budget_usd: float | None = None


class Round(Stored):
    name: str
    answers: list[Answer]
    replaced: bool = False  # a reply in the wrong form, for which a repair was asked


class Turn(Stored):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    turn: int
    question: str
    cwd: str
    status: Status = "running"
    started_at: str
    finished_at: str | None = None
    branch: str | None = None  # that was checked out when the question was asked
    commit: str | None = None
    imported: bool = False  # from Paldom/researchkit, so it has no answers' text and no usage
    attachments: list[Attached] = []
    policy: Policy = Field(default_factory=Policy, validation_alias="terms", serialization_alias="terms")
    options: dict[str, Any] = {}  # the mode's own input
    answers: list[Answer] = []
    rounds: list[Round] = []  # every other round, in order
    result: dict[str, Any] = {}  # the mode's own fields of the JSON output
    state: dict[str, Any] = {}  # what else the mode keeps for its next turn
    error: Problem | None = None
    notices: list[str] = []

    @property
    def answered(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.status == "answered"]

    def replaced_answers(self, round_name: str) -> list[Answer]:
        """Those for which a repair was asked."""
        return [answer for each in self.rounds if each.replaced and each.name == round_name for answer in each.answers]

    def with_answer(self, round_name: str, answer: Answer) -> "Turn":
        """`answer` takes its seat's place in the newest round of that name, or else joins that round."""
        if round_name == SEATS_ROUND:
            return self.model_copy(update={"answers": _placed(answer, self.answers)})
        rounds = list(self.rounds)
        for position, held in reversed(list(enumerate(rounds))):
            if held.name == round_name and not held.replaced:
                rounds[position] = held.model_copy(update={"answers": _placed(answer, held.answers)})
                return self.model_copy(update={"rounds": rounds})
        return self.with_round(Round(name=round_name, answers=[answer]))

    def with_round(self, added: Round) -> "Turn":
        return self.model_copy(update={"rounds": [*self.rounds, added]})

    def ended(self, status: Status, error: Problem | None = None) -> "Turn":
        """Whoever was still running has failed with `error`, or else was cancelled."""
        ending = {"status": "failed" if error else "cancelled", "error": error}

        def closed(answers: list[Answer]) -> list[Answer]:
            return [each.model_copy(update=ending) if each.status == "running" else each for each in answers]

        rounds = [each.model_copy(update={"answers": closed(each.answers)}) for each in self.rounds]
        changes = {"status": status, "error": error or self.error, "answers": closed(self.answers), "rounds": rounds}
        return self.model_copy(update=changes)


def _placed(answer: Answer, answers: list[Answer]) -> list[Answer]:
    if all(held.seat != answer.seat for held in answers):
        return [*answers, answer]
    return [answer if held.seat == answer.seat else held for held in answers]


class Seat(Stored):
    seat: str
    harness: str
    model: str | None = None
    effort: str | None = None
    retired: bool = False

    @property
    def member(self) -> Member:
        return Member(self.harness, self.model, self.effort)


class Header(Stored):
    format: int = FORMAT
    session_id: str
    kind: str
    cwd: str
    title: str
    topic: str | None = None  # what a mode finds its sessions by, such as a persona's name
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

    model: str | None = None
    effort: str | None = None
    vendor_id: str | None = None
    opened_in_project: bool = True  # as release 0.1.0 did, which stored no such field
    last_turn: int = 0  # the vendor session knows every turn up to this one
    setting: str = ""  # a digest of what a vendor freezes when its session opens
    totals: Usage = Usage()  # for a vendor that reports running totals
    files: dict[str, str] = {}  # a digest of each file that it has read
    failed_citations: list[str] = []  # of its last answer
