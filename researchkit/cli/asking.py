"""From parsed flags to a turn on the screen: the path that every asking command takes."""

from collections.abc import Callable, Sequence
from typing import Any

from researchkit.cli import options
from researchkit.config import members
from researchkit.display import documents, results, streams
from researchkit.display.screen import Screen
from researchkit.engine import jobs
from researchkit.engine.jobs import Job, Ticket
from researchkit.errors import ResearchKitError
from researchkit.modes import recipes
from researchkit.modes.inquiry import Inquiry
from researchkit.process import signals
from researchkit.project.attachments import read_stdin, stdin_has_data
from researchkit.sessions.model import Turn


def inquiry(flags: dict[str, Any]) -> Inquiry:
    """Words after the question are more values of --harnesses."""
    words, harnesses = list(flags.get("words", ())), list(flags.get("harnesses", ()))
    sentences = [word for word in words if " " in word]
    candidates = sentences or [word for word in words if not (harnesses and members.looks_like_spec(word))]
    question = next(iter(candidates), None)
    if question is not None:
        words.remove(question)
    if candidates[1:] or (words and not harnesses):
        raise ResearchKitError(
            "The question is several arguments.", "Put quotes around it, and repeat a flag for each value."
        )
    known: dict[str, Any] = {name: flags[name] for name in Inquiry._fields if name in flags}
    return Inquiry(**known)._replace(
        question=read_stdin() if question == "-" else question, harnesses=harnesses + words
    )


def run(job: Job, flags: dict[str, Any]) -> int:
    """Preview, detach or conduct the job, as the flags say. Returns the exit code."""
    as_json = flags["as_json"]
    names = {"verbose": "-v", "detach": "--detach", "dry_run": "--dry-run"}
    if len(given := [name for key, name in names.items() if flags.get(key)]) > 1:
        raise options.clash(given[0], given[1])
    if stdin_has_data():
        job.notices.append("Standard input was not read. To attach it, add --context-file /dev/stdin.")
    if flags["dry_run"]:
        from researchkit.engine.preview import preview

        plan = preview(job)
        report(plan, results.preview, as_json=as_json, notices=plan["notices"])
        return 0
    if flags["detach"]:
        session, kind, turn, _ = recipes.detach(job)
        for notice in (*turn.notices, f"Get the answers with: researchkit sessions wait {session.id}"):
            streams.err(notice)
        if as_json:
            streams.out_json(documents.turn_json(session.id, kind, turn))
        else:
            streams.out(f"session_id: {session.id}")
        return 0
    return conduct(job, as_json=as_json, verbose=flags.get("verbose", False))[1]


def conduct(
    job: Job, *, as_json: bool = False, verbose: bool = False, end: Callable[[Screen, Turn], None] = Screen.conclude
) -> tuple[Ticket, int]:
    """The ticket, whose turn is then over, and the exit code."""
    with signals.deferred() as interrupt:
        ticket = jobs.submit(job)
        screen = Screen(ticket.session.id, job.kind, as_json=as_json, verbose=verbose)
        for notice in ticket.turn.notices:
            screen.notice(notice)
        end(screen, recipes.conduct(ticket, screen, interrupt))
        screen.close(interrupt)
    return ticket, exit_code(job.kind, ticket.turn, interrupt.number)


def exit_code(kind: str, turn: Turn, signal: int | None) -> int:
    if signal:
        return 128 + signal
    return 3 if turn.status == "running" else 0 if documents.has_result(kind, turn) else 1


def report(
    value: dict[str, Any], markdown: Callable[[dict[str, Any]], str], *, as_json: bool, notices: Sequence[str] = ()
) -> None:
    for notice in notices:
        streams.err(notice)
    if as_json:
        return streams.out_json(value)
    streams.show(markdown(value))
    return streams.out(f"session_id: {value['session_id']}") if value.get("session_id") else None
