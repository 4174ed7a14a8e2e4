"""`advise-session`, whose short name is `ask`, and `advise`."""

import copy
from typing import Any

import click

from researchkit.cli import asking, options
from researchkit.cli.sessions import print_listing
from researchkit.config.paths import project_dir
from researchkit.display import documents
from researchkit.modes.ask import ADVISE, ASK, AdviseOptions, AskOptions, change_seats_of
from researchkit.sessions import search


@click.command(cls=options.Asking)
@options.words("[QUESTION]")
@click.option("--list", "listing", is_flag=True, help="List conversations, newest first.")
@click.option("-i", "--interactive", is_flag=True, help="Chat, with line editing and history.")
@options.of(AskOptions)
@options.output
@click.pass_context
def ask(ctx: click.Context, /, **flags: Any) -> int:
    """Talk with every member about this project. A question of - is read from standard input.

    \b
      researchkit ask "Is the retry policy sound?"
      researchkit ask "What if I drop the cap?" --session last
      researchkit ask "Why is finding 2 high?" --session rks_3f9a --only codex
      researchkit ask --retry
      researchkit ask "Review this" --diff --harnesses claude,codex
      researchkit ask --list
    """
    if flags["listing"]:
        options.refuse_others(ctx, "--list", "listing", "cwd", "as_json")
        return print_listing(search.Query(kind=ASK.kind, folder=flags["cwd"]), as_json=flags["as_json"])
    if flags["interactive"]:
        from researchkit.cli.chat import Chat  # a command of its own, which needs a line editor

        options.refuse_others(ctx, "-i", *(flags.keys() - {"retry", "detach", "dry_run", "as_json", "as_jsonl"}))
        return Chat(asking.options_from(ASK, flags)).run()
    if flags["session"] and (flags["add"] or flags["drop"]) and not (flags["words"] or flags["retry"]):
        options.refuse_others(ctx, "no question", "session", "add", "drop", "as_json")
        return _change_seats(flags)
    return asking.ask(ASK, flags)


advise_session = copy.copy(ask)
advise_session.name = "advise-session"


def _change_seats(flags: asking.Flags) -> int:
    session = search.find(flags["session"], ASK.kind, project_dir(None))
    header = change_seats_of(session, flags["add"], flags["drop"])
    seats = ", ".join(seat.seat for seat in header.active)
    form = asking.output_from(ASK, flags).form
    asking.report(documents.header_json(header), f"The next question goes to {seats}.", form)
    return 0


@click.command(cls=options.Asking)
@options.words("QUESTION")
@options.of(AdviseOptions)
@options.output
def advise(**flags: Any) -> int:
    """Ask every member one cold question. They see only what you attach, and remember nothing.

    \b
      researchkit advise "When is a retry budget better than a retry count?"
      researchkit advise "Find the flaw" --context-file plan.md --max
    """
    return asking.ask(ADVISE, flags)
