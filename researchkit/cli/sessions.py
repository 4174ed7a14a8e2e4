"""`sessions`."""

from typing import TYPE_CHECKING, Any

import click

from researchkit.cli import options, sharing
from researchkit.config.paths import project_dir
from researchkit.display import streams, tables
from researchkit.errors import ResearchKitError, suggest
from researchkit.sessions import index

if TYPE_CHECKING:
    from researchkit.sessions.model import Turn
    from researchkit.sessions.store import Session

_turn = click.option("--turn", "number", metavar="N", type=int, help="One turn, counted from 1.")


@click.group()
def sessions() -> None:
    """What is stored or running. An ID may be a unique prefix, or last: the newest for this folder.

    \b
      researchkit sessions list --search retry
      researchkit sessions wait last --timeout 100
      researchkit sessions prune --older-than 30d
    """


sessions.add_command(sharing.export)
sessions.add_command(sharing.usage)


def print_listing(query: index.Query, *, as_json: bool) -> int:
    rows, notices = index.listing(query)
    for notice in notices:
        streams.err(notice)
    if as_json:
        streams.out_json(rows)
    elif rows:
        streams.out(tables.sessions(rows, with_kind=query.kind is None, width=tables.terminal_width()))
    else:
        streams.err(
            "No session matches."
            if query.search or query.folder or query.since
            else 'No sessions yet. Start one: researchkit ask "QUESTION"'
        )
    return 0


def _open(reference: str, cwd: str | None) -> "Session":
    from researchkit.sessions.store import Session

    return Session.find(reference, None, project_dir(cwd))


@sessions.command("list")
@click.option("--search", metavar="TEXT", default="", help="Only those with all of these words, in any order.")
@options.since
@click.option("--limit", metavar="N", type=int, help="Only the newest N.")
@options.within
@options.as_json
def list_sessions(search: str, since: str | None, limit: int | None, cwd: str | None, as_json: bool) -> int:
    """List sessions of every kind, newest first."""
    return print_listing(index.Query(folder=cwd, search=search, since=since, limit=limit), as_json=as_json)


@sessions.command()
@options.session_id
@_turn
@click.option("--member", "--only", "member", metavar="SEAT", help="One member's answers.")
@options.as_json
@options.format_name
def show(
    reference: str, cwd: str | None, number: int | None, member: str | None, as_json: bool, format_name: str | None
) -> int:
    """Print a session's questions and answers."""
    from researchkit.display import documents

    session = _open(reference, cwd)
    header = session.header()
    if format_name and as_json:
        raise options.clash("--format", "--json")
    if format_name not in (None, "markdown"):
        if member is not None:
            raise options.clash("--format", "--member")
        return _print_in_format(session, session.turn_number(number), str(format_name))
    seats = [seat.seat for seat in header.seats]
    if member is not None and member not in seats:
        raise ResearchKitError(f"There is no seat {member!r} in this session.", suggest(member, seats))
    turns, damage = session.readable_turns(None if number is None else [session.turn_number(number)])
    for error in damage:
        streams.err(str(error))
    if member:
        turns = [_of_one_member(turn, member) for turn in turns]
    if as_json:
        streams.out_json(documents.session_json(header, turns))
        return 1 if damage else 0
    for turn in turns:
        _print_turn(session, header.kind, turn, member)
    streams.out(f"session_id: {session.id}")
    return 1 if damage else 0


def _print_in_format(session: "Session", number: int, name: str) -> int:
    from researchkit.modes import mode_of

    turn = session.turn(number)
    document = mode_of(session.header_as_found.kind).in_format(name, turn)
    if turn.status == "running":
        hint = f"Run: researchkit sessions wait {session.id} --format {name}"
        raise ResearchKitError(f"Turn {number} is still running.", hint, exit_code=3)
    if not document and turn.status != "done":
        raise ResearchKitError(f"Turn {number} ended before it had a result.", "Run the review again.", exit_code=1)
    if document:
        streams.write(streams.STDOUT, f"{document}\n")
    return 0


def _print_turn(session: "Session", kind: str, turn: "Turn", only_seat: str | None) -> None:
    from researchkit.display import markdown, screen
    from researchkit.modes import mode_of

    streams.show(markdown.question(turn))
    for answer in turn.answers:
        if mode_of(kind).shows(answer, verbose=True):
            screen.print_answer(answer)
    if turn.status == "running":
        _print_progress(session, turn.turn, only_seat)
    screen.print_result(kind, turn)


def _of_one_member(turn: "Turn", seat: str) -> "Turn":
    answers = [answer for answer in turn.answers if answer.seat == seat]
    return turn.model_copy(update={"answers": answers, "result": {}})


def _print_progress(session: "Session", number: int, only_seat: str | None) -> None:
    from researchkit.display import markdown
    from researchkit.engine.follow import follow
    from researchkit.sessions.events import Progress

    progress = Progress()
    follow(session, number, progress, timeout=0)
    for seat, busy in progress.busy.items():
        if only_seat in (None, seat):
            streams.show(markdown.unfinished(seat, busy))


@sessions.command()
@options.session_id
@_turn
@click.option(
    "--timeout", metavar="SECONDS", type=click.FloatRange(0), help="Stop waiting, with exit 3. The turn goes on."
)
@options.verbose
@options.as_json
@options.as_jsonl
@options.format_name
def wait(reference: str, cwd: str | None, number: int | None, timeout: float | None, **flags: Any) -> int:
    """Print the newest turn's answers as they come."""
    from researchkit.cli.asking import exit_code, form_of, format_of
    from researchkit.display.screen import Screen
    from researchkit.engine.follow import follow
    from researchkit.process import signals

    session = _open(reference, cwd)
    header = session.header()
    number = session.turn_number(number)
    with signals.deferred() as interrupt:
        format_name = format_of(header.kind, flags)
        screen = Screen(session.id, header.kind, form=form_of(flags), verbose=flags["verbose"], format_name=format_name)
        turn = follow(session, number, screen, timeout, interrupt)
        if turn.status == "running":
            screen.notice(f"Still running. Wait again, or end it with: researchkit sessions cancel {session.id}")
        screen.conclude(turn)
        screen.close(interrupt)
    return exit_code(header.kind, turn, interrupt.number)


@sessions.command()
@options.session_id
@options.as_json
def cancel(reference: str, cwd: str | None, as_json: bool) -> None:
    """End a session's running and queued turns. Finished answers are kept."""
    from researchkit.engine import follow

    session = _open(reference, cwd)
    numbers = follow.cancel(session)
    if as_json:
        return streams.out_json({"session_id": session.id, "cancelled": numbers})
    streams.err(f"Cancelled {', '.join(f'turn {n}' for n in numbers)}." if numbers else "Nothing was running.")
    return streams.out(f"session_id: {session.id}")


@sessions.command()
@click.argument("references", metavar="ID...", nargs=-1, shell_complete=options.complete_ids)
@click.option("--session", metavar="ID", multiple=True, shell_complete=options.complete_ids, help="The same as an ID.")
@options.last_of
@click.option("--dry-run", is_flag=True, help="Name them and remove nothing.")
@options.as_json
def rm(references: tuple[str, ...], session: tuple[str, ...], cwd: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove sessions, with the vendors' copies of their conversations."""
    from researchkit.sessions import removal

    if not references and not session:
        raise ResearchKitError("Say which sessions to remove.", "Give their ids, or last.")
    found = [index.resolve(reference, None, project_dir(cwd)) for reference in (*references, *session)]
    ids = list(dict.fromkeys(each.session_id for each in found))
    if dry_run:
        removal.require_removable(ids)
    else:
        _remove(ids)
    if as_json:
        return streams.out_json({"would_remove" if dry_run else "removed": ids})
    done = "Would remove" if dry_run else "Removed"
    return streams.out("\n".join(f"{done} {session_id}" for session_id in ids))


@sessions.command()
@click.option("--older-than", metavar="AGE", required=True, help="Since its last turn: such as 12h, 30d or 8w.")
@click.option("--dry-run", is_flag=True, help="List them and remove nothing.")
@options.within
@options.as_json
def prune(older_than: str, cwd: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove old sessions. Running, damaged and newer-format ones are left."""
    from researchkit.sessions import removal

    rows = removal.older_than(older_than, cwd)
    ids = [row["session_id"] for row in rows]
    if not dry_run:
        _remove(ids)
        removal.sweep()
    if as_json:
        streams.out_json({"would_remove" if dry_run else "removed": ids})
    elif rows:
        streams.out("Would remove:" if dry_run else "Removed:")
        streams.out(tables.sessions(rows, with_kind=True, width=tables.terminal_width()))
    else:
        streams.out("No session is that old.")


def _remove(ids: list[str]) -> None:
    from researchkit.engine.vendor_copies import remove_sessions

    for notice in remove_sessions(ids):
        streams.err(notice)
