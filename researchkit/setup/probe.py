"""One tiny real question for each member, which it can answer only by reading a file. This spends tokens."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine import jobs
from researchkit.engine.run import never
from researchkit.modes import worker
from researchkit.modes.conversation import SESSION
from researchkit.modes.drafting import CommonOptions, draft
from researchkit.sessions import events, removal
from researchkit.sessions.model import Answer, Policy, Problem
from researchkit.setup.reports import ProbeResult

_FILE = "probe.txt"
_TIMEOUT = 180.0


def ask(members: Sequence[Member]) -> list[ProbeResult]:
    """The project is a temporary folder, so nothing of the user's is sent. No session is kept."""
    word = f"word{os.urandom(4).hex()}"
    with tempfile.TemporaryDirectory(prefix="researchkit-probe-") as folder:
        (Path(folder) / _FILE).write_text(f"{word}\n")
        common = CommonOptions(question=prompt("probe", file=_FILE), cwd=folder, timeout=_TIMEOUT)
        job = draft(SESSION.kind, common, Policy(remember=False))
        job.join = members
        submitted = jobs.submit(job)
        try:
            turn = worker.run_here(submitted, events.ignore, never)
        finally:
            removal.remove(submitted.session.id)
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
        return Problem(kind="vendor", message=message, hint="Try a model that calls tools.")
    return None
