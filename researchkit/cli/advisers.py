"""`checkpoint`, `standing` and `escalate`."""

import os
from typing import Any

import click

from researchkit.cli import asking, options
from researchkit.config.paths import project_dir
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers import decisions
from researchkit.modes.advisers.checkpoint import CHECKPOINT, CheckpointOptions
from researchkit.modes.advisers.decisions import RecordOptions
from researchkit.modes.advisers.escalate import ESCALATE, EscalateOptions
from researchkit.modes.advisers.standing import STANDING, StandingOptions
from researchkit.sessions import search


@click.command(cls=options.Asking)
@options.words("QUESTION")
@options.of(CheckpointOptions)
@options.output
def checkpoint(**flags: Any) -> int:
    """One reply from a fresh adviser, by default the first installed flagship. It may read the project.

    \b
      researchkit checkpoint "Why does the test still flake?" \\
        --evidence failure.log --tried "a longer timeout" --want "the next check"
    """
    return asking.ask(CHECKPOINT, flags)


@click.command(cls=options.Asking)
@options.words("[PACKET]")
@options.of(EscalateOptions)
@options.output
def escalate(**flags: Any) -> int:
    """Send a packet, in quotes, piped or as a file, to a stronger model than the caller. It has no tools.

    \b
      researchkit escalate --from opus@high --context-file packet.md
    """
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
@options.words("QUESTION")
@options.of(StandingOptions)
@options.output
def ask(**flags: Any) -> int:
    """Put a decision point to the adviser. Without --session, a new run begins."""
    return asking.ask(STANDING, flags)


@standing.command()
@options.session_id
@options.of(RecordOptions)
@options.as_json
def record(reference: str, cwd: str | None, as_json: bool, **entry: object) -> None:
    """Store the final decision at a point, and later its outcome."""
    found = search.find(reference, STANDING.kind, project_dir(cwd))
    stored = decisions.record(found, RecordOptions.parse("record", entry))
    asking.report(stored.as_json(), f"Recorded point {stored.point}.", "json" if as_json else "text")


@standing.command()
@options.session_id
@click.option("--run-turns", metavar="N", type=click.IntRange(0), help="The run's own turns, for comparison.")
@click.option("--run-tokens", metavar="N", type=click.IntRange(0), help="The run's own tokens, for comparison.")
@options.as_json
def report(reference: str, cwd: str | None, run_turns: int | None, run_tokens: int | None, as_json: bool) -> None:
    """List the decision points, what changed, and the cost."""

    found = search.find(reference, STANDING.kind, project_dir(cwd))
    value = decisions.report(found, run_turns, run_tokens)
    asking.report(value.model_dump(), decisions.render(value), "json" if as_json else "text")
