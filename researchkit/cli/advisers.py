"""`checkpoint`, `standing` and `escalate`."""

import os
from typing import Any

import click

from researchkit.cli import options
from researchkit.config.paths import project_dir
from researchkit.errors import ResearchKitError


@click.command(cls=options.Asking)
@options.words
@click.option("--task", metavar="TEXT", help="What you are trying to get done.")
@click.option("--phase", metavar="TEXT", help="Where you are in it.")
@click.option("--evidence", metavar="FILE", multiple=True, help="A log, test output or note; repeatable.")
@click.option("--tried", metavar="TEXT", multiple=True, help="What you tried, and what happened; repeatable.")
@click.option("--constraint", metavar="TEXT", multiple=True, help="What must hold; repeatable.")
@click.option("--want", metavar="TEXT", help="The kind of answer that would help.")
@click.option(
    "--prior",
    metavar="ID",
    multiple=True,
    shell_complete=options.complete_ids,
    help="Forward that session's counsel; repeatable.",
)
@options.adviser
@options.project
@options.running
def checkpoint(**flags: Any) -> int:
    """One reply from a fresh adviser, by default the first installed flagship. It may read the project.

    \b
      researchkit checkpoint "Why does the test still flake?" \\
        --evidence failure.log --tried "a longer timeout" --want "the next check"
    """
    from researchkit.cli import asking
    from researchkit.modes.checkpoint import CHECKPOINT

    return asking.ask(CHECKPOINT, flags)


@click.command(cls=options.Asking)
@click.argument("words", metavar="[PACKET]", nargs=-1)
@click.option(
    "--from", "--caller", "caller", metavar="MODEL@EFFORT", help="Who is asking; found by itself inside Claude Code."
)
@options.cwd
@options.context
@options.running
def escalate(**flags: Any) -> int:
    """Send a packet, in quotes, piped or as a file, to a stronger model than the caller. It has no tools.

    \b
      researchkit escalate --from opus@high --context-file packet.md
    """
    from researchkit.cli import asking
    from researchkit.modes.escalate import ESCALATE

    if flags["words"] or flags["context_files"]:
        return asking.ask(ESCALATE, flags)
    if os.isatty(0):
        raise ResearchKitError("There is no packet.", "Give it in quotes, pipe it in, or name it with --context-file.")
    return asking.ask(ESCALATE, flags | {"words": ("-",)})


@click.group(cls=options.WithAsk)
def standing() -> None:
    """Keep one adviser for a run, and record which decisions it changed.

    \b
      researchkit standing ask "Split by layer?" --leaning "Yes, by layer"
      researchkit standing record last --decision "By layer" --unchanged
      researchkit standing report last
    """


@standing.command(cls=options.Asking)
@options.words
@click.option("--leaning", metavar="TEXT", required=True, help="What you would decide without advice. Stored first.")
@click.option("--evidence", metavar="TEXT|FILE", multiple=True, help="What you know that bears on it; repeatable.")
@click.option("--blind", is_flag=True, help="Keep the leaning from the adviser.")
@click.option(
    "--from",
    "--caller",
    "caller",
    metavar="SPEC",
    help="Who you are, so that the adviser is of another family.",
)
@options.session
@options.adviser
@options.project
@options.running
def ask(**flags: Any) -> int:
    """Put a decision point to the adviser. Without --session, a new run begins."""
    from researchkit.cli import asking
    from researchkit.modes.standing import STANDING

    return asking.ask(STANDING, flags)


@standing.command()
@options.session_id
@click.option("--point", metavar="N", type=int, help="Which decision point; by default the newest.")
@click.option("--decision", metavar="TEXT", help="What you decided.")
@click.option("--changed/--unchanged", default=None, help="Whether the advice changed your leaning.")
@click.option("--why", metavar="TEXT", help="Why it did or did not.")
@click.option("--outcome", metavar="TEXT", help="How it turned out; can be added later.")
@options.as_json
def record(reference: str, cwd: str | None, as_json: bool, **entry: Any) -> None:
    """Store the final decision at a point, and later its outcome."""
    from researchkit.cli import asking
    from researchkit.modes import decisions
    from researchkit.sessions.store import Session

    found = Session.find(reference, decisions.KIND, project_dir(cwd))
    stored = decisions.record(found, decisions.Entry(**entry))
    asking.report(stored.as_json(), f"Recorded point {stored.point}.", "json" if as_json else "text")


@standing.command()
@options.session_id
@click.option("--run-turns", metavar="N", type=click.IntRange(0), help="The run's own turns, for comparison.")
@click.option("--run-tokens", metavar="N", type=click.IntRange(0), help="The run's own tokens, for comparison.")
@options.as_json
def report(reference: str, cwd: str | None, run_turns: int | None, run_tokens: int | None, as_json: bool) -> None:
    """List the decision points, what changed, and the cost."""
    from researchkit.cli import asking
    from researchkit.modes import decisions
    from researchkit.sessions.store import Session

    found = Session.find(reference, decisions.KIND, project_dir(cwd))
    value = decisions.report(found, run_turns, run_tokens)
    asking.report(value.model_dump(), decisions.render(value), "json" if as_json else "text")
