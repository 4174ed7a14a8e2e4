"""`review`."""

from typing import Any

import click

from researchkit.cli import options


@click.command(cls=options.Asking)
@click.argument("words", metavar="[FOCUS]", nargs=-1)
@click.option("--base", metavar="REF", help="Review the commits since the merge base with REF.")
@click.option("--diff", is_flag=True, help="Review uncommitted work, untracked files included.")
@click.option("--staged", is_flag=True, help="Review what is staged.")
@click.option("--commit", metavar="REV", help="Review a commit, or a range such as main..HEAD.")
@click.option("--path", "paths", metavar="PATH", multiple=True, help="Only this file, folder or glob; repeatable.")
@click.option(
    "--fail-on", metavar="SEVERITY", help="Exit 4 on an open finding this grave: critical, high, medium, low."
)
@options.format_name
@options.session
@click.option("--continue", "resume", is_flag=True, help="Go on with this branch's review, or start one.")
@click.option("--dismiss", metavar="N", multiple=True, help="Set this finding aside in this review; repeatable.")
@click.option("--why", metavar="TEXT", help="The reason for --dismiss.")
@click.option("--reopen", metavar="N", multiple=True, help="Make this finding open again; repeatable.")
@options.members
@click.option("--add", metavar="SPEC", multiple=True, help="Add this member to a review that goes on.")
@click.option("--drop", metavar="SEAT", multiple=True, help="Retire this member from it.")
@click.option("--checker", metavar="SPEC", help="Who checks; by default a member of another vendor than the finder.")
@click.option("--no-check", is_flag=True, help="Leave the findings unchecked.")
@click.option("--jobs", metavar="N", type=int, help="How many members may run at once; by default 6.")
@options.verbose
@options.cwd
@options.add_dir
@options.context
@options.running
def review(**flags: Any) -> int:
    """Members find defects in a change, apart, and another checks each against the code.

    By default the change is this branch, with its uncommitted work. FOCUS says what to look at hardest.

    \b
      researchkit review
      researchkit review "the retry logic" --staged --fail-on high
      researchkit review --session last
      researchkit review --session last --dismiss 2 --why "Callers never pass None"
    """
    from researchkit.cli import asking
    from researchkit.modes.review.mode import REVIEW

    return asking.ask(REVIEW, flags)
