"""From click's flags to a turn on the screen: the path that every asking command takes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from researchkit import worker
from researchkit.cli import options, plans, streams
from researchkit.cli.screen import Form, Output, Screen, print_document
from researchkit.config import members
from researchkit.display import documents
from researchkit.engine.plan import Plan
from researchkit.engine.preview import preview
from researchkit.engine.submit import submit
from researchkit.errors import ResearchKitError
from researchkit.modes.mode import MARKDOWN, AnyMode, Mode, OptionsT
from researchkit.modes.options import AskingOptions
from researchkit.modes.registry import mode_of
from researchkit.process import signals
from researchkit.project.attachments import read_stdin, stdin_has_data
from researchkit.sessions import events
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session

Flags = dict[str, Any]


class Finished(NamedTuple):
    session: Session
    exit_code: int


def ask(mode: AnyMode, flags: Flags) -> int:
    """Plan the turn, and then preview, detach or run it. Returns the exit code."""
    try:
        with signals.raised():
            chosen = options_from(mode, flags)
            output = output_from(mode, flags)
            plan = mode.plan(chosen)
    except signals.Stopped as stopped:
        return 128 + stopped.number

    if stdin_has_data():
        unread = "Standard input was not read. To attach it, add --context-file /dev/stdin."
        plan = replace(plan, notices=[*plan.notices, unread])
    return carry_out(plan, chosen, output)


def carry_out(plan: Plan, chosen: AskingOptions, output: Output) -> int:
    if chosen.dry_run:
        return _preview(plan, output)
    if chosen.detach:
        return _detach(plan, output)
    return run_on_screen(plan, output).exit_code


def options_from(mode: Mode[OptionsT, Any], flags: Flags) -> OptionsT:
    given = {name: value for name, value in flags.items() if name in mode.options.model_fields}
    question, harnesses = _question_and_members(flags["words"], flags.get("harnesses", ()))
    if question == "-":
        question = read_stdin()
    return mode.parse(given | {"question": question, "harnesses": harnesses})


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


def output_from(mode: AnyMode, flags: Flags) -> Output:
    format_name = flags.get("format_name")
    if format_name is not None:
        mode.require_format(format_name)
    at_most_one_of = [
        {"--jsonl": flags["as_jsonl"], "--json": flags["as_json"], "--format": format_name},
        {
            "--format": format_name not in (None, MARKDOWN),
            "-v": flags.get("verbose"),
            "--detach": flags.get("detach"),
            "--dry-run": flags.get("dry_run"),
        },
    ]
    for group in at_most_one_of:
        given = [flag for flag, value in group.items() if value]
        if len(given) > 1:
            raise options.clash(given[0], given[1])

    if flags["as_jsonl"]:
        return Output(form="jsonl")
    form: Form = "json" if flags["as_json"] else "text"
    return Output(form=form, verbose=flags.get("verbose", False), format_name=format_name or MARKDOWN)


def _preview(plan: Plan, output: Output) -> int:
    previewed = preview(plan)
    for notice in previewed.notices:
        streams.err(notice)
    report(previewed.model_dump(mode="json"), plans.render(previewed), output.form)
    return 0


def _detach(plan: Plan, output: Output) -> int:
    session, kind, turn, _ = worker.detach(plan)
    for notice in (*turn.notices, f"Get the answers with: researchkit sessions wait {session.id}"):
        streams.err(notice)
    if output.form == "text":
        streams.out(f"session_id: {session.id}")
        return 0
    if output.form == "jsonl":
        for event in events.opening(session.id, kind, turn):
            streams.out_line(documents.event_json(event))
    print_document(documents.turn_json(session.id, kind, turn), output.form)
    return 0


def run_on_screen(plan: Plan, output: Output, end: Callable[[Screen, Turn], None] = Screen.conclude) -> Finished:
    with signals.deferred() as interrupt:
        owned = submit(plan)
        screen = Screen(owned.session, plan.kind, output)
        with screen.with_its_key():
            turn = worker.run_here(owned, screen, interrupt)
        if not interrupt():
            screen.notify_if_long(turn)
        end(screen, turn)
        screen.close(interrupt)
    return Finished(owned.session, exit_code(plan.kind, turn, interrupt.number))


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
