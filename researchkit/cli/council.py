"""`council` and `explore`."""

from typing import Any

import click

from researchkit.cli import asking, options
from researchkit.config.vendors import data
from researchkit.exploring.mode import EXPLORE, ExploreOptions
from researchkit.modes.council import COUNCIL, CouncilOptions


@click.command(cls=options.Asking)
@options.words("[QUESTION]")
@options.of(CouncilOptions)
@options.verbose
@options.output
def council(**flags: Any) -> int:
    """Members read the project and answer apart; a chair gives one verdict, with its dissent.

    \b
      researchkit council "Should retries move into the HTTP client?"
      researchkit council "Is this the right design?" --base main --lenses -v
      researchkit council "And with a queue?" --session last   # follow up
      researchkit council --session last   # judge a conversation's last turn
    """
    return asking.ask(COUNCIL, _with_named_lenses(flags))


@click.command(cls=options.Asking)
@options.words("[TOPIC]")
@options.of(ExploreOptions)
@options.verbose
@options.output
def explore(**flags: Any) -> int:
    """Members search the web, and cannot see the project. Each claim is checked against the page that it cites.

    \b
      researchkit explore "How do large services add jitter to retries?"
      researchkit explore "Which queue suits a small team?" --deep --dry-run
      researchkit explore --session last   # go deeper
    """
    return asking.ask(EXPLORE, _with_named_lenses(flags))


def _with_named_lenses(flags: asking.Flags) -> asking.Flags:
    """`--lenses security,user` means `--lens security,user`."""
    words = flags["words"]
    if not flags["lenses"] or not (len(words) > 1 or flags.get("session")):
        return flags
    named = [word for word in words if " " not in word and word.split(",")[0].lower() in data("lenses")]
    return flags | {"lens": [*flags["lens"], *named], "words": [word for word in words if word not in named]}
