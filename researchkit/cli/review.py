"""`review`."""

from typing import Any

import click

from researchkit.cli import asking, options
from researchkit.reviewing.mode import REVIEW
from researchkit.reviewing.options import ReviewOptions


@click.command(cls=options.Asking)
@options.words("[FOCUS]")
@options.of(ReviewOptions)
@options.format_name
@options.verbose
@options.output
def review(**flags: Any) -> int:
    """Members find defects in a change, apart, and another checks each against the code.

    By default the change is this branch, with its uncommitted work. FOCUS says what to look at hardest.

    \b
      researchkit review
      researchkit review "the retry logic" --staged --fail-on high
      researchkit review --session last
      researchkit review --session last --dismiss 2 --why "Callers never pass None"
    """
    return asking.ask(REVIEW, flags)
