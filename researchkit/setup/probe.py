"""One tiny real question for each member, which it can answer only by reading a file. This spends tokens."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine.plan import Plan
from researchkit.engine.seating import Seating
from researchkit.engine.submit import submit
from researchkit.engine.turn import run_turn
from researchkit.errors import Kind, Problem
from researchkit.modes.ask import ASK
from researchkit.modes.options import AskingOptions
from researchkit.modes.subject import subject_of
from researchkit.sessions import events, removal
from researchkit.sessions.model import Answer, Policy
from researchkit.setup.reports import ProbeResult

_FILE = "probe.txt"
_TIMEOUT = 180.0


def ask(members: Sequence[Member]) -> list[ProbeResult]:
    """The project is a temporary folder, so nothing of the user's is sent. No session is kept."""
    word = f"word{os.urandom(4).hex()}"
    with tempfile.TemporaryDirectory(prefix="researchkit-probe-") as folder:
        (Path(folder) / _FILE).write_text(f"{word}\n")
        options = AskingOptions(question=prompt("probe", file=_FILE), cwd=folder, timeout=_TIMEOUT)
        plan = Plan(
            kind=ASK.kind, subject=subject_of(options), seating=Seating(join=members), policy=Policy(remember=False)
        )
        owned = submit(plan)
        try:
            turn = run_turn(owned, ASK.run, events.ignore)
        finally:
            removal.remove(owned.session.id)
    return [_result(answer, word) for answer in turn.answers]


def _result(answer: Answer, word: str) -> ProbeResult:
    problem = _problem(answer, word)
    return ProbeResult(
        member=answer.member,
        harness=answer.harness,
        ok=problem is None,
        model=answer.model or answer.requested_model,
        seconds=answer.seconds,
        usage=answer.usage,
        layers=answer.layers,
        notes=answer.notes,
        error=problem,
    )


def _problem(answer: Answer, word: str) -> Problem | None:
    if answer.error:
        return answer.error
    if word not in answer.text:
        message = "It answered without the word that is in the file."
        return Problem(kind=Kind.VENDOR, message=message, hint="Try a model that calls tools.")
    return None
