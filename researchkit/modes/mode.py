"""What a mode gives the command line, MCP and Python, which know nothing else about it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from researchkit.config import log
from researchkit.engine import replies
from researchkit.engine.plan import Plan
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, ResearchKitError, suggest
from researchkit.modes.options import AskingOptions
from researchkit.sessions.model import SEATS_ROUND, Answer, ModeData, Policy, Status, Stored, Turn
from researchkit.text.markdown import as_written, fenced, joined
from researchkit.text.wording import paragraphs

OptionsT = TypeVar("OptionsT", bound=AskingOptions)
ResultT = TypeVar("ResultT", bound=Stored)

MARKDOWN = "markdown"


class NoResult(Stored):
    """The answers are all that there is."""


class Credit(NamedTuple):
    """A finding that a seat made, and what became of it."""

    seat: str
    turn: int
    outcome: str
    alone: bool


class Mode(ABC, Generic[OptionsT, ResultT]):
    kind: str
    options: type[OptionsT]
    result: type[ResultT]  # what `run` reports. Every field has a default.

    # The members' answers are the output, or are shown when a result fails to come, or are only JSON for the result.
    answers_are: ClassVar[Literal["output", "fallback", "raw"]] = "raw"
    other_rounds: ClassVar[Mapping[str, str]] = {}  # whose answers are in the JSON too, by their field there
    formats: ClassVar[Sequence[str]] = (MARKDOWN,)  # for --format
    has_drafts: ClassVar[bool] = False  # its result changes until the turn ends, and is null till then
    has_whole_results: ClassVar[bool] = False  # each holds all that the answers and the earlier turns do
    is_for_programs: ClassVar[bool] = False  # `render` gives lines to be printed as they are

    # Asking

    def parse(self, given: Mapping[str, object]) -> OptionsT:
        return self.options.parse(self.kind, given)

    @abstractmethod
    def plan(self, options: OptionsT) -> Plan:
        """It stores and sends nothing, so a dry run ends here."""

    @abstractmethod
    async def run(self, turn: RunningTurn) -> Status:
        """Ask, and report the result. It has only what was stored, since it may be in another process."""

    def policy_for_questions(self, own: Policy, usual: Policy) -> Policy:
        """How its members are asked in a conversation about its result. `own` is how they were asked in it."""
        return usual.model_copy(update={"frozen": own.frozen})

    # Showing. A mode overrides what it has.

    def render(self, result: ResultT, turn: Turn) -> str:
        """As Markdown."""
        return ""

    def render_whole(self, result: ResultT, turn: Turn) -> str:
        """For somebody who looks it up, where the turn itself printed less."""
        return self.render(result, turn)

    def render_as(self, format_name: str, result: ResultT) -> str:
        """In another of its `formats`."""
        return ""

    def readable(self, answer: Answer) -> Answer:
        """A member's own answer as it is shown to a person."""
        return answer

    def render_task(self, task: ModeData) -> str:
        """What a dry run adds."""
        return ""

    def appendix(self, result: ResultT) -> str:
        """For a caller that cannot open the files that the result names."""
        return ""

    def for_questions(self, turn: Turn) -> str:
        """What members are told beside the result, in a conversation about it."""
        return self.appendix(self.result_of(turn))

    def credits(self, result: ResultT) -> list[Credit]:
        return []

    def open_findings(self, turns: Iterable[Turn]) -> int | None:
        """For a list of sessions. `turns` are newest first, and are read only if they are asked for."""
        return None

    def invites_questions(self, turn: Turn) -> bool:
        """Whether its result ends by saying how to ask about it."""
        return turn.status != "running"

    def fails_gate(self, result: ResultT) -> bool:
        return False

    def succeeded(self, turn: Turn) -> bool:
        return turn.status == "done"

    def shows(self, answer: Answer, *, verbose: bool = False) -> bool:
        if answer.status in ("skipped", "running"):
            return False
        return verbose or self.answers_are == "output" or answer.status != "answered"

    # What the faces make of that

    def result_of(self, turn: Turn) -> ResultT:
        return turn.result.read(self.result)

    def require_format(self, name: str) -> None:
        if name not in self.formats:
            raise ResearchKitError(f"{self.kind} has no format {name!r}.", suggest(name, self.formats))

    def in_format(self, name: str, turn: Turn, *, whole: bool = False) -> str:
        """Empty while the turn runs, because a result may change until its end."""
        self.require_format(name)
        if turn.status == "running":
            return ""
        if name != MARKDOWN:
            return self.render_as(name, self.result_of(turn))
        try:
            render = self.render_whole if whole else self.render
            return render(self.result_of(turn), turn)
        except Exception as error:
            return paragraphs(fenced(turn.result.model_dump_json(indent=2)), not_laid_out(error))

    def late_answers(self, turn: Turn, *, verbose: bool = False) -> list[Answer]:
        """Those that were held back for a result that did not come."""
        held_back = [answer for answer in turn.answered if not self.shows(answer, verbose=verbose)]
        if turn.error and turn.error.kind == Kind.INTERNAL:
            unshown = [answer for answer in turn.answers if answer.round != SEATS_ROUND and answer.status == "answered"]
            return [*held_back, *unshown]
        return held_back if self.answers_are == "fallback" and turn.status in ("failed", "cancelled") else []


AnyMode = Mode[Any, Any]


def aside(shape: type[BaseModel], answers: Iterable[Answer]) -> str | None:
    """What the last of them that answered wrote beside its JSON."""
    texts = [answer.text for answer in answers if answer.status == "answered"]
    prose = replies.text_around(shape, texts[-1]) if texts else ""
    return joined("**It also wrote:**", " ", as_written(prose)) if prose else None


def not_laid_out(error: Exception) -> str:
    """The note that goes with a text in place of its rendering."""
    log.debug("it could not be rendered: %r", error)
    return f"> researchkit could not lay this out ({type(error).__name__}), so it is shown as it was stored."
