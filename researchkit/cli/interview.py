"""`interview`, inline in a terminal or one step at a time for an agent that relays the questions."""

import os
from typing import TYPE_CHECKING, Any

import click

from researchkit.cli import options
from researchkit.config.paths import project_dir
from researchkit.errors import ResearchKitError

if TYPE_CHECKING:
    from researchkit.engine.jobs import Job
    from researchkit.modes.inquiry import Inquiry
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
    from researchkit.display.screen import Screen
    from researchkit.modes import interview as mode
    from researchkit.sessions.store import Session

    inquiry, replying = asking.inquiry(flags), flags["answer"] is not None or flags["stop"]
    for_program = replying or any(flags[name] for name in ("relay", "as_json", "detach", "dry_run"))
    inline = os.isatty(0) and os.isatty(1) and not for_program
    if inquiry.session is None:
        if replying:
            raise ResearchKitError("--answer and --stop go on with an interview.", "Add --session ID.")
        job = mode.open_job(inquiry, flags["report"])
        return _inline(job, None, inquiry) if inline else asking.run(job, flags)
    if inquiry.question is not None:
        raise ResearchKitError("An interview keeps its topic.", "Reply with --answer TEXT.")
    if replying:
        reply = inquiry._replace(question=flags["answer"])
        return asking.run(mode.answer_job(reply, stop=flags["stop"], report=flags["report"]), flags)

    options.refuse_others(ctx, "--session and no --answer", "session", "relay", "as_json")
    session = Session.find(inquiry.session, "interview", project_dir(None))
    if session.live_turns():
        raise ResearchKitError(
            "The adviser is still working.", f"Run: researchkit sessions wait {session.id}", exit_code=3
        )
    if (turn := mode.standing_turn(session)) is None:
        raise ResearchKitError("The adviser has asked nothing yet.", 'Try again with --answer "Go on".', exit_code=1)
    if inline:
        return _inline(None, session, inquiry)
    screen = Screen(session.id, "interview", as_json=flags["as_json"])
    screen.conclude(turn)
    screen.close(bool)
    return 0


def _inline(job: "Job | None", session: "Session | None", inquiry: "Inquiry") -> int:
    from prompt_toolkit import prompt

    from researchkit.cli import asking
    from researchkit.display import streams
    from researchkit.display.screen import Screen
    from researchkit.modes import interview as mode
    from researchkit.modes.inquiry import Inquiry

    code = 0
    while True:
        if job:
            (session, *_), code = asking.conduct(job, end=Screen.trouble)
        assert session
        turn = mode.standing_turn(session)
        if code or turn is None:
            break
        step = turn.result["interview"]
        if step["status"] == "ready":
            streams.show(step["report"])
            streams.out(f"The report is in {step['report_path']}")
            break
        choices = "\n".join(f"{number}. {option}" for number, option in enumerate(step["question"]["options"], 1))
        streams.show(f"{step['question']['question']}\n\n{choices}")
        try:
            while not (answer := prompt("A number, your own words, or /stop for the report now: ").strip()):
                pass
        except EOFError:
            answer = "/stop"
        except KeyboardInterrupt:
            code = 130
            break
        reply = Inquiry(None if answer == "/stop" else answer, session=session.id, timeout=inquiry.timeout)
        try:
            job = mode.answer_job(reply, stop=answer == "/stop")
        except ResearchKitError as error:
            streams.err(str(error))
            job = None
    if code:
        streams.err(f"Go on later with: researchkit interview --session {session.id}")
    streams.out(f"session_id: {session.id}")
    return code
