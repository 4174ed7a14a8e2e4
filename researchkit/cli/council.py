"""`council` and `explore`."""

from typing import Any

import click

from researchkit.cli import options
from researchkit.config.vendors import data

_chairing = options.together(
    options.members,
    click.option("--chair", metavar="SPEC", help="Who gives the verdict; by default the first member that answered."),
    click.option("--boss", hidden=True),  # what Paldom/researchkit calls the chair
    click.option("--lenses", is_flag=True, help="Give each member a different, labelled viewpoint."),
    click.option("--lens", metavar="NAMES", multiple=True, help="These viewpoints, in the order of the members."),
    options.verbose,
)


def _in_the_modes_terms(flags: dict[str, Any]) -> dict[str, Any]:
    boss = flags.pop("boss")
    if boss and flags["chair"]:
        raise options.clash("--boss", "--chair")
    named = list(flags.pop("lens"))
    words = list(flags["words"])
    if flags["lenses"] and (len(words) > 1 or flags.get("session")):  # as in `--lenses security,user`
        named += [word for word in words if " " not in word and word.split(",")[0].lower() in data("lenses")]
        words = [word for word in words if word not in named]
    return flags | {"chair": flags["chair"] or boss, "lenses": named or flags["lenses"], "words": words}


@click.command(cls=options.Asking)
@click.argument("words", metavar="[QUESTION]", nargs=-1)
@options.session
@_chairing
@options.project
@options.running
def council(**flags: Any) -> int:
    """Members read the project and answer apart; a chair gives one verdict, with its dissent.

    \b
      researchkit council "Should retries move into the HTTP client?"
      researchkit council "Is this the right design?" --base main --lenses -v
      researchkit council "And with a queue?" --session last   # follow up
      researchkit council --session last   # judge a conversation's last turn
    """
    from researchkit.cli import asking
    from researchkit.modes.council import COUNCIL

    return asking.ask(COUNCIL, _in_the_modes_terms(flags))


@click.command(cls=options.Asking)
@click.argument("words", metavar="TOPIC", nargs=-1)
@_chairing
@options.cwd
@options.context
@options.running
def explore(**flags: Any) -> int:
    """A council that searches the web and cannot see the project. It ends with who cited which source.

    \b
      researchkit explore "How do large services add jitter to retries?"
    """
    from researchkit.cli import asking
    from researchkit.modes.council import EXPLORE

    return asking.ask(EXPLORE, _in_the_modes_terms(flags))
