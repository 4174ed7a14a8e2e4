"""`council` and `explore`."""

from typing import Any

import click

from researchkit.cli import options

_chairing = options.together(
    options.members,
    click.option("--chair", metavar="SPEC", help="Who gives the verdict; by default the first member that answered."),
    click.option("--lenses", is_flag=True, help="Give each member a different, labelled viewpoint."),
    options.verbose,
)


@click.command(cls=options.Asking)
@options.words
@_chairing
@options.project
@options.running
def council(**flags: Any) -> int:
    """Members read the project and answer apart; a chair gives one verdict, with its dissent.

    \b
      researchkit council "Should retries move into the HTTP client?"
      researchkit council "Is this the right design?" --base main --lenses -v
    """
    from researchkit.cli import asking
    from researchkit.modes.council import COUNCIL

    return asking.ask(COUNCIL, flags)


@click.command(cls=options.Asking)
@click.argument("words", metavar="TOPIC", nargs=-1)
@_chairing
@options.context
@options.running
def explore(**flags: Any) -> int:
    """A council that searches the web and cannot see the project. It ends with who cited which source.

    \b
      researchkit explore "How do large services add jitter to retries?"
    """
    from researchkit.cli import asking
    from researchkit.modes.council import EXPLORE

    return asking.ask(EXPLORE, flags)
