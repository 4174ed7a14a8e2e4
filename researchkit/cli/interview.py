"""`interview`, inline in a terminal or one step at a time for an agent that relays the questions."""

import os
from typing import Any

import click
from prompt_toolkit import prompt

from researchkit.cli import asking, options, streams
from researchkit.cli.screen import Output, Screen
from researchkit.config.paths import project_dir
from researchkit.engine.plan import Plan
from researchkit.engine.turn import never
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers.interview import INTERVIEW, InterviewOptions, Ready, newest_step
from researchkit.sessions import search
from researchkit.sessions.store import Session
from researchkit.text.markdown import as_list, closed


@click.command(cls=options.Asking)
@options.words("[TOPIC]")
@click.option("--relay", is_flag=True, help="Print one question as JSON and exit. The default without a terminal.")
@options.of(InterviewOptions)
@options.output
@click.pass_context
def interview(ctx: click.Context, /, **flags: Any) -> int:
    """The adviser asks one question at a time, has the problem confirmed, then reports. TOPIC may be a URL.

    \b
      researchkit interview "Our retries feel wrong"
      researchkit interview "Our retries feel wrong" --relay
      researchkit interview --session last --answer 2
    """
    is_replying = flags["answer"] is not None or flags["stop"]
    for_program = is_replying or any(flags[name] for name in ("relay", "as_json", "as_jsonl", "detach", "dry_run"))
    is_inline = os.isatty(0) and os.isatty(1) and not for_program
    if flags["session"] is not None and not flags["words"] and not is_replying:
        options.refuse_others(ctx, "--session and no --answer", "session", "relay", "as_json", "as_jsonl")
        return _take_up(flags, is_inline=is_inline)
    if not is_inline:
        return asking.ask(INTERVIEW, flags)
    chosen = asking.options_from(INTERVIEW, flags)
    return _inline(INTERVIEW.plan(chosen), None, chosen.timeout)


def _take_up(flags: asking.Flags, *, is_inline: bool) -> int:
    """Show the step at which a stored interview stands."""

    session = search.find(flags["session"], INTERVIEW.kind, project_dir(None))
    if session.live_turns():
        hint = f"Run: researchkit sessions wait {session.id}"
        raise ResearchKitError("The adviser is still working.", hint, exit_code=3)
    turn = newest_step(session)
    if turn is None:
        raise ResearchKitError("The adviser has asked nothing yet.", 'Try again with --answer "Go on".', exit_code=1)
    if is_inline:
        return _inline(None, session, None)
    screen = Screen(session, INTERVIEW.kind, asking.output_from(INTERVIEW, flags))
    screen.conclude(turn)
    screen.close(never)
    return 0


def _inline(plan: Plan | None, session: Session | None, timeout: float | None) -> int:

    code = 0
    while True:
        if plan:
            session, code = asking.run_on_screen(plan, Output(), end=Screen.trouble)
        assert session
        turn = newest_step(session)
        step = INTERVIEW.result_of(turn).interview if turn else None
        if code or step is None:
            break
        if isinstance(step, Ready):
            streams.show(step.report)
            streams.out(f"The report is in {step.report_path}")
            break
        choices = as_list(f"{number}. {option}" for number, option in enumerate(step.question.options, 1))
        streams.show(f"{closed(step.question.question)}\n\n{choices}")
        try:
            answer = _read_answer()
            plan = INTERVIEW.plan(
                InterviewOptions(session=session.id, answer=answer, stop=answer is None, timeout=timeout)
            )
        except KeyboardInterrupt:
            code = 130
            break
        except ResearchKitError as error:
            streams.err(str(error))
            plan = None
    if code:
        streams.err(f"Go on later with: researchkit interview --session {session.id}")
    streams.out(f"session_id: {session.id}")
    return code


def _read_answer() -> str | None:
    """None asks for the report now."""

    answer = ""
    try:
        while not answer:
            answer = prompt("A number, your own words, or /stop for the report now: ").strip()
    except EOFError:
        return None
    return None if answer == "/stop" else answer
