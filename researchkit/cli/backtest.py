"""`backtest`."""

import os
from typing import Any

import click

from researchkit.backtesting.mode import BACKTEST, BacktestOptions, Task
from researchkit.cli import asking, options, streams
from researchkit.process import signals
from researchkit.sessions.model import ModeData


@click.command()
@options.of(BacktestOptions)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.output
def backtest(**flags: Any) -> int:
    """Measure members on your own history: they review commits that were later fixed, and cannot see the fixes.

    It spends real quota. Run it again after a kill or an exhausted quota, and it asks only for what is missing.

    \b
      researchkit backtest --dry-run
      researchkit backtest --harnesses claude,claude,codex --limit 20
      researchkit backtest --case 1a2b3c4:5d6e7f8
    """
    try:
        with signals.raised():
            chosen = BACKTEST.parse({name: flags[name] for name in BacktestOptions.flags()})
            output = asking.output_from(BACKTEST, flags)
            plan = BACKTEST.plan(chosen)
    except signals.Stopped as stopped:
        return 128 + stopped.number

    task = plan.task
    assert isinstance(task, Task)
    if os.isatty(0) and task.review_calls + task.judge_calls and not (flags["yes"] or chosen.dry_run):
        streams.err(BACKTEST.render_task(ModeData.of(task)) + "\n")
        if not click.confirm("Make these calls?", err=True):
            return 1
    return asking.carry_out(plan, chosen, output)
