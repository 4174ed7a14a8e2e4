"""From parsed flags to a turn on the screen: the path that every asking command takes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from researchkit.cli import options
from researchkit.config import members
from researchkit.display import documents, streams
from researchkit.display.screen import Form, Screen, print_document
from researchkit.engine import jobs
from researchkit.engine.jobs import Job
from researchkit.engine.run import started
from researchkit.errors import ResearchKitError
from researchkit.modes import mode_of, worker
from researchkit.modes.mode import MARKDOWN, Mode
from researchkit.process import signals
from researchkit.project.attachments import read_stdin, stdin_has_data
from researchkit.sessions import events
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session

Flags = dict[str, Any]
# Flags that say how the command behaves. Every other is an option of its mode.
_OF_THE_COMMAND = (
    "words",
    "as_json",
    "as_jsonl",
    "verbose",
    "detach",
    "dry_run",
    "relay",
    "listing",
    "interactive",
    "format_name",
)
_EXCLUSIVE = {"verbose": "-v", "detach": "--detach", "dry_run": "--dry-run"}


class Finished(NamedTuple):
    session: Session
    exit_code: int


def ask(mode: Mode[Any, Any], flags: Flags) -> int:
    try:
        with signals.raised():
            job = mode.plan(**mode_options(flags))
    except signals.Stopped as stopped:
        return 128 + stopped.number
    return run(job, flags)


def mode_options(flags: Flags) -> Flags:
    question, harnesses = _question_and_members(flags.get("words", ()), flags.get("harnesses", ()))
    if question == "-":
        question = read_stdin()
    given = {name: value for name, value in flags.items() if name not in _OF_THE_COMMAND}
    return given | {"question": question, "harnesses": harnesses}


def _question_and_members(words: Sequence[str], harnesses: Sequence[str]) -> tuple[str | None, list[str]]:
    """Words beside the question are more values of --harnesses, as in `--harnesses claude codex`."""
    candidates = [word for word in words if " " in word and not (harnesses and members.may_have_spaces(word))]
    if not candidates:
        candidates = [word for word in words if not (harnesses and members.looks_like_spec(word))]
    question = next(iter(candidates), None)
    others = list(words)
    if question is not None:
        others.remove(question)
    if len(candidates) > 1 or (others and not harnesses):
        hint = "Put quotes around it, and repeat a flag for each value."
        raise ResearchKitError("The question is several arguments.", hint)
    return question, [*harnesses, *others]


def form_of(flags: Flags) -> Form:
    if flags["as_json"] and flags["as_jsonl"]:
        raise options.clash("--jsonl", "--json")
    if flags["as_jsonl"]:
        return "jsonl"
    return "json" if flags["as_json"] else "text"


def format_of(kind: str, flags: Flags) -> str:
    name: str | None = flags.get("format_name")
    if name is None:
        return MARKDOWN
    mode_of(kind).require_format(name)
    others = {"as_json": "--json", "as_jsonl": "--jsonl"}
    if name != MARKDOWN:
        others |= _EXCLUSIVE
    for other, flag in others.items():
        if flags.get(other):
            raise options.clash("--format", flag)
    return name


def run(job: Job, flags: Flags) -> int:
    """Preview, detach or run the job, as the flags say. Returns the exit code."""
    form = form_of(flags)
    format_name = format_of(job.kind, flags)
    given = [flag for name, flag in _EXCLUSIVE.items() if flags.get(name)]
    if len(given) > 1:
        raise options.clash(given[0], given[1])
    if stdin_has_data():
        job.notices.append("Standard input was not read. To attach it, add --context-file /dev/stdin.")
    if flags["dry_run"]:
        return _preview(job, form)
    if flags["detach"]:
        return _detach(job, form)
    return run_on_screen(job, form=form, verbose=flags.get("verbose", False), format_name=format_name).exit_code


def _preview(job: Job, form: Form) -> int:
    from researchkit.display import plans
    from researchkit.engine.preview import preview

    plan = preview(job)
    for notice in plan.notices:
        streams.err(notice)
    report(plan.model_dump(), plans.render(plan), form)
    return 0


def _detach(job: Job, form: Form) -> int:
    submitted = worker.detach(job)
    session_id = submitted.session.id
    turn = submitted.turn
    for notice in (*turn.notices, f"Get the answers with: researchkit sessions wait {session_id}"):
        streams.err(notice)
    if form == "text":
        streams.out(f"session_id: {session_id}")
        return 0
    if form == "jsonl":
        streams.out_line(documents.event_json(started(session_id, job.kind, turn)))
        for notice in turn.notices:
            streams.out_line(documents.event_json(events.Notice(text=notice)))
    print_document(documents.turn_json(session_id, job.kind, turn), form)
    return 0


def run_on_screen(
    job: Job,
    *,
    form: Form = "text",
    verbose: bool = False,
    format_name: str = MARKDOWN,
    end: Callable[[Screen, Turn], None] = Screen.conclude,
) -> Finished:
    with signals.deferred() as interrupt:
        submitted = jobs.submit(job)
        screen = Screen(submitted.session.id, job.kind, form=form, verbose=verbose, format_name=format_name)
        turn = worker.run_here(submitted, screen, interrupt)
        end(screen, turn)
        screen.close(interrupt)
    return Finished(submitted.session, exit_code(job.kind, turn, interrupt.number))


def exit_code(kind: str, turn: Turn, signal: int | None) -> int:
    if signal:
        return 128 + signal
    if turn.status == "running":
        return 3
    mode = mode_of(kind)
    if mode.fails_gate(mode.result_of(turn)):
        return 4
    return 0 if mode.succeeded(turn) else 1


def report(document: documents.Json, markdown: str, form: Form) -> None:
    if form != "text":
        print_document(document, form)
        return
    streams.show(markdown)
    if document.get("session_id"):
        streams.out(f"session_id: {document['session_id']}")
