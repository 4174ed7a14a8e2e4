"""What a job would send, and to whom. Nothing is started or stored."""

import contextlib
from typing import Any

from researchkit.config.settings import load_settings
from researchkit.engine import briefing
from researchkit.engine.confinement import Grounds
from researchkit.engine.installed import host_for, settled
from researchkit.engine.jobs import Job
from researchkit.engine.member import prompt_limit
from researchkit.harnesses.contract import Unable
from researchkit.process import programs
from researchkit.sessions.model import Memory


def preview(job: Job) -> dict[str, Any]:
    header = job.header()
    turn = job.turn(header)
    terms = turn.terms
    tree = Grounds(turn).tree
    seats = {seat.seat: seat.member for seat in header.seats}
    members = []
    for answer in (answer for answer in turn.answers if answer.status == "running"):
        member = seats[answer.seat]
        memory = job.session.memory(answer.seat) if job.session else Memory()
        if memory.model:
            member = member._replace(model=memory.model, effort=memory.effort)
        else:
            with contextlib.suppress(Unable):
                member = settled(member, host_for(member.harness, load_settings()))
        sent = briefing.brief(job.session, turn, answer, memory, tree, prompt_limit(member.harness))
        program = programs.find(member.harness)
        row = {"seat": answer.seat, "member": answer.member, **member._asdict(), "program": program and str(program)}
        members.append(row | {"resumes": memory.vendor_id, "prompt": sent.prompt, "notes": sent.notes})
    return {
        "dry_run": True,
        "session_id": job.session.id if job.session else None,
        "kind": job.kind,
        "turn": turn.turn,
        "question": turn.question,
        "cwd": turn.cwd,
        "access": terms.access,
        "timeout": terms.timeout,
        "system": briefing.system_prompt(terms, tree),
        "attachments": [{"name": item.name, "characters": len(item.text)} for item in turn.attachments],
        "members": members,
        "options": turn.options,
        "notices": turn.notices,
    }
