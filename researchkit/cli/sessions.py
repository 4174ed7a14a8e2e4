"""`sessions`."""

from pathlib import Path
from typing import Any

import click

from researchkit.cli import asking, options, screen, streams
from researchkit.cli.screen import Screen
from researchkit.config.paths import project_dir
from researchkit.display import documents, markdown, tables, usage
from researchkit.display.export import exported
from researchkit.display.listing import listed
from researchkit.display.usage import of_all_sessions
from researchkit.engine import follow
from researchkit.engine.vendor_copies import remove_sessions
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes.registry import mode_of
from researchkit.process import signals
from researchkit.sessions import removal, search
from researchkit.sessions.events import Progress
from researchkit.sessions.model import ModeData, Turn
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


def print_listing(query: search.Query, *, as_json: bool) -> int:
    rows, notices = listed(query)
    for notice in notices:
        streams.err(notice)
    if as_json:
        streams.out_json(documents.listing_json(rows))
    elif rows:
        streams.out(tables.sessions(rows, with_kind=query.kind is None, width=streams.terminal_width()))
    else:
        streams.err(
            "No session matches."
            if query._replace(kind=None, limit=None) != search.Query() or query.kind not in (None, "session")
            else 'No sessions yet. Start one: researchkit ask "QUESTION"'
        )
    return 0


def _open(reference: str, cwd: str | None) -> Session:

    return search.find(reference, None, project_dir(cwd))


@sessions.command("list")
@click.option("--search", "words", metavar="TEXT", default="", help="Only those with all of these words, in any order.")
@click.option("--kind", metavar="KIND", help="Only those of this command, such as review, ask or council.")
@click.option("--branch", metavar="NAME", help="Only those that were on this branch.")
@options.since
@click.option("--limit", metavar="N", type=int, help="Only the newest N.")
@options.within
@options.as_json
def list_sessions(
    *,
    words: str,
    kind: str | None,
    branch: str | None,
    since: str | None,
    limit: int | None,
    cwd: str | None,
    as_json: bool,
) -> int:
    """List sessions of every kind, newest first."""
    return print_listing(
        search.Query(kind=kind, folder=cwd, search=words, since=since, limit=limit, branch=branch), as_json=as_json
    )


@sessions.command()
@options.session_id
@_turn
@click.option("--member", "--only", "member", metavar="SEAT", help="One member's answers.")
@options.as_json
@options.format_name
@click.option("-v", "--verbose", is_flag=True, help="Of a review, every turn and each member's own reply.")
def show(
    *,
    reference: str,
    cwd: str | None,
    number: int | None,
    member: str | None,
    as_json: bool,
    format_name: str | None,
    verbose: bool,
) -> int:
    """Print a session's questions and answers, or a review's report."""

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
    with_a_result = [turn for turn in turns if turn.status != "running" and turn.result.model_dump()]
    if mode_of(header.kind).has_whole_results and with_a_result and not verbose:
        screen.print_result(header.kind, with_a_result[-1], whole=True)
        turns = [turn for turn in turns if turn.turn > with_a_result[-1].turn]
    for turn in turns:
        _print_turn(session, header.kind, turn, member)
    if header.about:
        streams.out(f"This conversation is about {header.about}.")
    if conversations := search.conversations_about(header):
        streams.out(f"It was asked about in {', '.join(conversations)}.")
    streams.out(f"session_id: {session.id}")
    return 1 if damage else 0


def _print_in_format(session: Session, number: int, name: str) -> int:

    turn = session.turn(number)
    document = mode_of(session.header().kind).in_format(name, turn)
    if turn.status == "running":
        hint = f"Run: researchkit sessions wait {session.id} --format {name}"
        raise ResearchKitError(f"Turn {number} is still running.", hint, exit_code=3)
    if not document and turn.status != "done":
        raise ResearchKitError(f"Turn {number} ended before it had a result.", "Run the review again.", exit_code=1)
    if document:
        streams.write(streams.STDOUT, f"{document}\n")
    return 0


def _print_turn(session: Session, kind: str, turn: Turn, only_seat: str | None) -> None:

    streams.show(markdown.question(turn))
    for answer in turn.seat_answers:
        if mode_of(kind).shows(answer, verbose=True):
            screen.print_answer(mode_of(kind).readable(answer))
    if turn.status == "running":
        _print_progress(session, turn.turn, only_seat)
    screen.print_result(kind, turn)


def _of_one_member(turn: Turn, seat: str) -> Turn:
    answers = [answer for answer in turn.seat_answers if answer.seat == seat]
    return turn.model_copy(update={"answers": answers, "result": ModeData()})


def _print_progress(session: Session, number: int, only_seat: str | None) -> None:

    progress = Progress()
    follow.follow(session, number, progress, timeout=0)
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

    session = _open(reference, cwd)
    header = session.header()
    number = session.turn_number(number)
    with signals.deferred() as interrupt:
        screen = Screen(session, header.kind, asking.output_from(mode_of(header.kind), flags))
        with screen.with_its_key():
            turn = follow.follow(session, number, screen, timeout, interrupt)
        screen.notify_if_long(turn)
        if turn.status == "running":
            screen.notice(f"Still running. Wait again, or end it with: researchkit sessions cancel {session.id}")
        screen.conclude(turn)
        screen.close(interrupt)
    return asking.exit_code(header.kind, turn, interrupt.number)


@sessions.command()
@options.session_id
@click.option("--member", metavar="SEAT", help="Let go of only this member. The turn goes on without it.")
@options.as_json
def cancel(reference: str, cwd: str | None, member: str | None, as_json: bool) -> None:
    """End a session's running and queued turns. Finished answers are kept."""

    session = _open(reference, cwd)
    numbers = follow.cancel(session) if member is None else follow.let_go(session, member)
    if as_json:
        return streams.out_json({"session_id": session.id, "cancelled": numbers})
    if member is None:
        streams.err(f"Cancelled {', '.join(f'turn {n}' for n in numbers)}." if numbers else "Nothing was running.")
    else:
        streams.err(f"Turn {numbers[0]} goes on without {member}." if numbers else f"{member} was not running.")
    return streams.out(f"session_id: {session.id}")


@sessions.command()
@click.argument("references", metavar="ID...", nargs=-1, shell_complete=options.complete_ids)
@click.option("--session", metavar="ID", multiple=True, shell_complete=options.complete_ids, help="The same as an ID.")
@options.last_of
@click.option("--dry-run", is_flag=True, help="Name them and remove nothing.")
@options.as_json
def rm(references: tuple[str, ...], session: tuple[str, ...], cwd: str | None, dry_run: bool, as_json: bool) -> None:
    """Remove sessions, with the vendors' copies of their conversations."""

    if not references and not session:
        raise ResearchKitError("Say which sessions to remove.", "Give their ids, or last.")
    found = [search.locate(reference, None, project_dir(cwd)) for reference in (*references, *session)]
    ids = list(dict.fromkeys(each.id for each in found))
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

    rows = removal.older_than(older_than, cwd)
    ids = [row.session_id for row in rows]
    if not dry_run:
        _remove(ids)
        removal.sweep()
    if as_json:
        streams.out_json({"would_remove" if dry_run else "removed": ids})
    elif rows:
        streams.out("Would remove:" if dry_run else "Removed:")
        streams.out(tables.sessions(rows, with_kind=True, width=streams.terminal_width()))
    else:
        streams.out("No session is that old.")


def _remove(ids: list[str]) -> None:

    for notice in remove_sessions(ids):
        streams.err(notice)


@sessions.command()
@options.session_id
@click.option(
    "--format", "format_name", type=click.Choice(["md", "markdown", "html"]), help="By default md, or as FILE ends."
)
@click.option("-o", "--output", metavar="FILE", help="Write this new file, in place of standard output.")
def export(reference: str, cwd: str | None, format_name: str | None, output: str | None) -> None:
    """Print a session as a document to send, without the paths of your project and your home."""

    session = search.find(reference, None, project_dir(cwd))
    if output:
        save_export(session, output, format_name)
    else:
        streams.out(exported(session, format_name or "md").removesuffix("\n"))


def save_export(session: Session, file: str, format_name: str | None = None) -> None:

    path = Path(file).expanduser()
    is_a_page = path.suffix.lower() in (".html", ".htm")
    document = exported(session, format_name or ("html" if is_a_page else "md"))
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(document)
    except OSError as error:
        raise ResearchKitError(f"Cannot write {file}: {error.strerror}.", "Name another file.") from None
    streams.err(f"Wrote {file}.")


@sessions.command("usage")
@options.since
@options.within
@options.as_json
def count_usage(since: str | None, cwd: str | None, as_json: bool) -> None:
    """Count each member's turns, failures, time, tokens, reported cost and findings."""

    report = of_all_sessions(search.Query(folder=cwd, since=since))
    for notice in report.notices:
        streams.err(notice)
    if as_json:
        streams.out_json(report.model_dump())
    else:
        streams.out(usage.render(report))
