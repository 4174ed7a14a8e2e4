"""`interview`, inline in a terminal or one step at a time for an agent that relays the questions."""

import os
from typing import TYPE_CHECKING, Any

import click

from researchkit.cli import options
from researchkit.config.paths import project_dir
from researchkit.errors import ResearchKitError

if TYPE_CHECKING:
    from researchkit.engine.jobs import Job
    from researchkit.sessions.store import Session


@click.command(cls=options.Asking)
@click.argument("words", metavar="[TOPIC]", nargs=-1)
@click.option("--relay", is_flag=True, help="Print one question as JSON and exit. The default without a terminal.")
@options.session
@click.option("--answer", metavar="TEXT", help="Answer the pending question: an option's number, or free text.")
@click.option("--stop", is_flag=True, help="Ask for the report now; gaps become marked assumptions.")
@click.option("--report", metavar="PATH", help="Write the report to this new file; by default in the session.")
@options.adviser
@options.project
@options.running
@click.pass_context
def interview(ctx: click.Context, /, **flags: Any) -> int:
    """The adviser asks one question at a time, has the problem confirmed, then reports. TOPIC may be a URL.

    \b
      researchkit interview "Our retries feel wrong"
      researchkit interview "Our retries feel wrong" --relay
      researchkit interview --session last --answer 2
    """
    from researchkit.cli import asking
    from researchkit.modes.interview import INTERVIEW

    given = asking.mode_options(flags)
    is_replying = flags["answer"] is not None or flags["stop"]
    for_program = is_replying or any(flags[name] for name in ("relay", "as_json", "as_jsonl", "detach", "dry_run"))
    is_inline = os.isatty(0) and os.isatty(1) and not for_program
    if flags["session"] is not None and given["question"] is None and not is_replying:
        options.refuse_others(ctx, "--session and no --answer", "session", "relay", "as_json", "as_jsonl")
        return _take_up(flags, is_inline=is_inline)
    job = INTERVIEW.plan(**given)
    return _inline(job, None, flags["timeout"]) if is_inline else asking.run(job, flags)


def _take_up(flags: dict[str, Any], *, is_inline: bool) -> int:
    """Show the step at which a stored interview stands."""
    from researchkit.cli import asking
    from researchkit.display.screen import Screen
    from researchkit.engine.run import never
    from researchkit.modes.interview import INTERVIEW, newest_step
    from researchkit.sessions.store import Session

    session = Session.find(flags["session"], INTERVIEW.kind, project_dir(None))
    if session.live_turns():
        hint = f"Run: researchkit sessions wait {session.id}"
        raise ResearchKitError("The adviser is still working.", hint, exit_code=3)
    turn = newest_step(session)
    if turn is None:
        raise ResearchKitError("The adviser has asked nothing yet.", 'Try again with --answer "Go on".', exit_code=1)
    if is_inline:
        return _inline(None, session, None)
    screen = Screen(session.id, INTERVIEW.kind, form=asking.form_of(flags))
    screen.conclude(turn)
    screen.close(never)
    return 0


def _inline(job: "Job | None", session: "Session | None", timeout: float | None) -> int:
    from researchkit.cli import asking
    from researchkit.display import streams
    from researchkit.display.screen import Screen
    from researchkit.modes.embedding import as_list, closed
    from researchkit.modes.interview import INTERVIEW, Ready, newest_step

    code = 0
    while True:
        if job:
            session, code = asking.run_on_screen(job, end=Screen.trouble)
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
            job = INTERVIEW.plan(session=session.id, answer=answer, stop=answer is None, timeout=timeout)
        except KeyboardInterrupt:
            code = 130
            break
        except ResearchKitError as error:
            streams.err(str(error))
            job = None
    if code:
        streams.err(f"Go on later with: researchkit interview --session {session.id}")
    streams.out(f"session_id: {session.id}")
    return code


def _read_answer() -> str | None:
    """None asks for the report now."""
    from prompt_toolkit import prompt

    answer = ""
    try:
        while not answer:
            answer = prompt("A number, your own words, or /stop for the report now: ").strip()
    except EOFError:
        return None
    return None if answer == "/stop" else answer
