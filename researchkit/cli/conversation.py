"""`ask`, which is also called `advise-session`, and `advise`."""

import copy
from typing import Any

import click

from researchkit.cli import options
from researchkit.config.paths import project_dir
from researchkit.sessions import index


@click.command(cls=options.Asking)
@click.argument("words", metavar="[QUESTION]", nargs=-1)
@options.session
@click.option("--list", "listing", is_flag=True, help="List conversations, newest first.")
@click.option("-i", "--interactive", is_flag=True, help="Chat, with line editing and history.")
@options.members
@click.option("--only", metavar="SEAT", multiple=True, help="Ask only this seat; the others are briefed later.")
@click.option("--add", metavar="SPEC", multiple=True, help="Seat another member, briefed on the earlier turns.")
@click.option("--drop", metavar="SEAT", multiple=True, help="Retire a seat.")
@click.option("--share", is_flag=True, help="Show each member the others' last answers, unnamed.")
@options.project
@options.running
@click.pass_context
def ask(ctx: click.Context, /, **flags: Any) -> int:
    """Talk with every member about this project. A question of - is read from standard input.

    \b
      researchkit ask "Is the retry policy sound?"
      researchkit ask "What if I drop the cap?" --session last
      researchkit ask "Review this" --diff --harnesses claude,codex
      researchkit ask --list
    """
    if flags["listing"]:
        from researchkit.cli.sessions import print_listing

        options.refuse_others(ctx, "--list", "listing", "cwd", "as_json")
        return print_listing(index.Query(kind="session", folder=flags["cwd"]), as_json=flags["as_json"])

    from researchkit.cli import asking
    from researchkit.modes import conversation

    if flags["interactive"]:
        from researchkit.cli.chat import Chat

        options.refuse_others(ctx, "-i", *(flags.keys() - {"detach", "dry_run", "as_json", "as_jsonl"}))
        return Chat(asking.mode_options(flags)).run()
    if flags["session"] and (flags["add"] or flags["drop"]) and not flags["words"]:
        options.refuse_others(ctx, "no question", "session", "add", "drop", "as_json")
        return _change_seats(flags)
    return asking.ask(conversation.SESSION, flags)


advise_session = copy.copy(ask)
advise_session.name = "advise-session"


def _change_seats(flags: dict[str, Any]) -> int:
    from researchkit.cli import asking
    from researchkit.display import documents
    from researchkit.modes.conversation import SESSION, change_seats
    from researchkit.sessions.store import Session

    session = Session.find(flags["session"], SESSION.kind, project_dir(None))
    header = change_seats(session, flags["add"], flags["drop"])
    seats = ", ".join(seat.seat for seat in header.active)
    asking.report(documents.header_json(header), f"The next question goes to {seats}.", asking.form_of(flags))
    return 0


@click.command(cls=options.Asking)
@options.words
@options.members
@options.attaching
@options.running
def advise(**flags: Any) -> int:
    """Ask every member one cold question. They see only what you attach, and remember nothing.

    \b
      researchkit advise "When is a retry budget better than a retry count?"
      researchkit advise "Find the flaw" --context-file plan.md --max
    """
    from researchkit.cli import asking
    from researchkit.modes import conversation

    return asking.ask(conversation.ADVISE, flags)
