"""One tiny real question for each member, which it can answer only by reading a file. This spends tokens."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.engine import jobs
from researchkit.engine.run import never
from researchkit.harnesses.failures import Failure
from researchkit.modes import worker
from researchkit.modes.conversation import SESSION
from researchkit.modes.drafting import CommonOptions, draft
from researchkit.sessions import events, removal
from researchkit.sessions.model import Answer, Policy

Json = dict[str, Any]
_FILE = "probe.txt"
_TIMEOUT = 180.0
_DID_NOT_READ = Failure("vendor", "It answered without the word that is in the file.", "Try a model that calls tools.")


def ask(members: Sequence[Member]) -> list[Json]:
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
            removal.remove([submitted.session.id])
    return [_outcome(answer, word) for answer in turn.answers]


def _outcome(answer: Answer, word: str) -> Json:
    fault = answer.error or (None if word in answer.text else _DID_NOT_READ)
    return {
        "member": answer.member,
        "harness": answer.harness,
        "ok": fault is None,
        "model": answer.model or answer.requested_model,
        "seconds": answer.seconds,
        "usage": answer.usage.model_dump(),
        "layers": answer.layers,
        "notes": answer.notes,
        "error": fault and {"kind": fault.kind, "message": fault.message, "hint": fault.hint},
    }
