"""`review`."""

import os
from dataclasses import replace
from typing import Any

import click

from researchkit.cli import asking, options, streams
from researchkit.errors import ResearchKitError
from researchkit.process import signals
from researchkit.project.attachments import read_stdin
from researchkit.project.git import repository_of
from researchkit.reviewing import choosing, pushes
from researchkit.reviewing.mode import REVIEW
from researchkit.reviewing.options import ReviewOptions

_NOT_IN_A_PUSH = ("files", "base", "diff", "staged", "commit", "pr", "post", "session", "detach")
_IF_IT_HANGS_UP = "If the remote hangs up meanwhile, push again: this review is kept, so that costs nothing."


@click.command(cls=options.Asking)
@options.words("[FOCUS]")
@options.of(ReviewOptions)
@click.option("--pre-push", is_flag=True, help="As git's hook: review the refs on standard input, failing on high.")
@options.format_name
@options.verbose
@options.output
def review(**flags: Any) -> int:
    """Members find defects in a change, apart, and another checks each against the code.

    By default the change is this branch, with its uncommitted work. Run it again after fixing: it goes on with the
    branch's review. FOCUS says what to look at hardest.

    \b
      researchkit review
      researchkit review "the retry logic" --staged --fail-on high
      researchkit review --file plan.md
      researchkit review --pr 42 --post
      researchkit review --dismiss 2 --why "Callers never pass None"
    """
    return _before_a_push(flags) if flags["pre_push"] else asking.ask(REVIEW, flags)


def _before_a_push(flags: asking.Flags) -> int:
    """Every ref is reviewed, and the gravest exit is given."""
    words = flags["words"]
    remote = words[0] if len(words) == 2 else None  # git gives its hook the remote's name and address
    chosen = asking.options_from(REVIEW, flags | {"words": () if remote else words})
    chosen.refuse("--pre-push", *_NOT_IN_A_PUSH, "dismiss", "why", "save", "reopen")
    output = asking.output_from(REVIEW, flags)
    if os.isatty(0):
        hint = "Install it as the hook with `researchkit install --git-hook`."
        raise ResearchKitError("--pre-push reads the refs that git gives its hook on standard input.", hint)

    gravest = 0
    for push in pushes.pushes(repository_of(choosing.project_for(chosen)), read_stdin(), remote):
        try:
            with signals.raised():
                plan = REVIEW.plan_push(chosen, push)
        except signals.Stopped as stopped:
            return 128 + stopped.number
        streams.err(f"Reviewing {push.scope.words}.")
        if plan.seating.only:
            plan = replace(plan, notices=[*plan.notices, _IF_IT_HANGS_UP])
        gravest = max(gravest, asking.carry_out(plan, chosen, output))
        if gravest > 128:
            break
    return gravest
