"""What a mode gives the command line, MCP and Python, which know nothing else about it."""

import dataclasses
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from researchkit.config.prompts import paragraphs
from researchkit.engine.jobs import Job
from researchkit.engine.run import Rounds
from researchkit.errors import ResearchKitError, closest, suggest
from researchkit.modes.drafting import CommonOptions
from researchkit.modes.embedding import fenced
from researchkit.modes.prose import not_laid_out
from researchkit.sessions.model import Answer, Stored, Turn

OptionsT = TypeVar("OptionsT")
ResultT = TypeVar("ResultT", bound=Stored)

MARKDOWN = "markdown"

# Groups of the fields of `CommonOptions`.
ALWAYS = ("question", "cwd", "context_files", "timeout", "by_model")
ONE_ADVISER = ("harnesses", "flagship")
SEVERAL_MEMBERS = (*ONE_ADVISER, "preset", "quorum")
CHANGES = ("diff", "base")
PROJECT = (*CHANGES, "add_dirs")


@dataclasses.dataclass(frozen=True)
class NoOptions:
    pass


class NoResult(Stored):
    pass


class Credit(NamedTuple):
    """A finding that a seat made, and what became of it."""

    seat: str
    turn: int
    outcome: str
    alone: bool


def further_calls(turn: Turn) -> list[Answer]:
    """A reply that was repaired is counted in its repair."""
    return [answer for each in turn.rounds if not each.replaced for answer in each.answers]


def every_call(turn: Turn) -> list[Answer]:
    return [*turn.answers, *further_calls(turn)]


def nothing(*given: object) -> str:
    return ""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mode(Generic[OptionsT, ResultT]):
    kind: str
    takes: Collection[str]  # the fields of `CommonOptions` that apply
    options: type[OptionsT]  # a dataclass of its own options
    job: Callable[[CommonOptions, OptionsT], Job]
    rounds: Rounds
    result: type[ResultT]  # what `rounds` gives to `Run.report`. Every field has a default.
    render: Callable[[ResultT, Turn], str] = nothing  # as Markdown
    appendix: Callable[[ResultT], str] = nothing  # for a caller that cannot open the files that the result names
    render_plan: Callable[[Mapping[str, Any]], str] = nothing  # what a dry run adds, given the job's options
    formats: Mapping[str, Callable[[ResultT, Turn], str]] = dataclasses.field(default_factory=dict)  # for --format
    fails_gate: Callable[[ResultT], bool] = lambda result: False
    calls: Callable[[Turn], list[Answer]] = every_call  # what members were asked in a turn, each once
    credits: Callable[[ResultT], list[Credit]] = lambda result: []
    helpers: Mapping[str, str] = dataclasses.field(default_factory=dict)  # rounds to show too, by their JSON field
    provisional: Collection[str] = ()  # fields of the result that are drafts until the turn ends, and null till then
    result_has_failures: bool = False  # it names the members that failed, so their answers need not be shown
    answers_are_output: bool = False  # rather than material for its result
    answers_stand_in: bool = False  # they are shown when there is no result
    any_answer_succeeds: bool = False  # even in a turn that was cancelled
    is_for_programs: bool = False  # `render` gives lines to be printed as they are

    def plan(self, **given: Any) -> Job:
        """The job for these options. One that is set and cannot apply is an error, never ignored."""
        own_names = {field.name for field in dataclasses.fields(self.options)}  # type: ignore[arg-type]
        if given.get("by_model") and "add_dirs" not in self.takes:  # the server was started with those
            given.pop("add_dirs", None)
        own = {}
        common = {}
        for name, value in given.items():
            if value is None:
                continue
            if name in own_names:
                own[name] = value
            elif name in self.takes:
                common[name] = value
            elif name in CommonOptions._fields and value:
                raise _does_not_apply(name, self.kind)
            elif value:
                raise _does_not_apply(name, self.kind, meant=closest(name, {*self.takes, *own_names}))
        return self.job(CommonOptions(**common), self.options(**own))

    def result_of(self, turn: Turn) -> ResultT:
        return self.result.model_validate(turn.result)

    def helpers_of(self, turn: Turn) -> dict[str, list[Answer]]:
        rounds = [each for each in turn.rounds if not each.replaced]
        return {
            field: [answer for each in rounds if each.name == name for answer in each.answers]
            for field, name in self.helpers.items()
        }

    def require_format(self, name: str) -> None:
        if name not in (MARKDOWN, *self.formats):
            raise ResearchKitError(f"{self.kind} has no format {name!r}.", suggest(name, (MARKDOWN, *self.formats)))

    def in_format(self, name: str, turn: Turn) -> str:
        """Empty while the turn runs, because a result may change until its end."""
        self.require_format(name)
        if name == MARKDOWN:
            return self.markdown(turn)
        return "" if turn.status == "running" else self.formats[name](self.result_of(turn), turn)

    def markdown(self, turn: Turn) -> str:
        if turn.status == "running":
            return ""
        try:
            return self.render(self.result_of(turn), turn)
        except Exception as error:
            stored = json.dumps(turn.result, indent=2, ensure_ascii=False)
            return paragraphs(fenced(stored), not_laid_out(error))

    def succeeded(self, turn: Turn) -> bool:
        return bool(turn.answered) if self.any_answer_succeeds else turn.status == "done"

    def shows(self, answer: Answer, *, verbose: bool = False) -> bool:
        if answer.status in ("skipped", "running"):
            return False
        is_unreported_failure = answer.status != "answered" and not self.result_has_failures
        return verbose or self.answers_are_output or is_unreported_failure

    def late_answers(self, turn: Turn, *, verbose: bool = False) -> list[Answer]:
        """Those that were held back for a result that did not come."""
        held_back = [answer for answer in turn.answered if not self.shows(answer, verbose=verbose)]
        if turn.error and turn.error.kind == "internal":
            replies = [answer for answer in self.calls(turn) if answer.status == "answered"]
            return [answer for answer in replies if answer in held_back or answer not in turn.answers]
        return held_back if self.answers_stand_in and turn.status in ("failed", "cancelled") else []


def refuse(what: str, **given: object) -> None:
    if name := next((name for name, value in given.items() if value), None):
        raise _does_not_apply(name, what)


def _does_not_apply(name: str, what: str, meant: str | None = None) -> ResearchKitError:
    hint = f"Did you mean {meant}?" if meant else "Leave it out."
    return ResearchKitError(f"{name} does not apply to {what}.", hint)
