import pytest

import researchkit
from researchkit.config.members import Member
from researchkit.engine import briefing, jobs
from researchkit.engine.jobs import Job
from researchkit.engine.question import Question
from researchkit.project.secrets import Secrets
from researchkit.rehearsal.world import put
from researchkit.sessions.model import SEATS_ROUND, Memory, Policy
from tests.rig import tree_of


def test_a_transcript_too_long_keeps_the_opening_and_the_newest_and_says_what_is_left_out(project):
    session = None
    for number in range(1, 11):
        job = Job(
            "session", f"question {number}!", project, Policy(), session, join=[] if session else [Member("claude")]
        )
        session, _, turn, lock = jobs.submit(job)
        answer = turn.answers[0].model_copy(update={"status": "answered", "text": "x" * 1000})
        session.save(turn.with_answer(SEATS_ROUND, answer))
        session.release(number, lock)
    prompt, notes, *_ = briefing.brief(
        Question.of(turn),
        session=session,
        turn_number=10,
        placeholder=answer,
        memory=Memory(),
        tree=tree_of(project),
        limit=5600,
    )
    assert [number for number in range(1, 11) if f"question {number}!" in prompt] == [1, 8, 9, 10]
    assert "Left out here: turns 2 to 7." in prompt
    assert notes[1] == "Left out of its briefing: turns 2 to 7."
    assert len(prompt) <= 5600


def test_a_turn_starts_without_searching_the_project_for_links_to_secrets(project, monkeypatch):
    put(project / "AGENTS.md", "rules")
    put(project / ".env", "KEY=1")
    (project / "CLAUDE.md").symlink_to(".env")
    monkeypatch.setattr(Secrets, "aliases", lambda self: pytest.fail("it searched"))
    system = researchkit.ask("q", harnesses="claude", dry_run=True)["system"]
    assert "AGENTS.md" in system
    assert "CLAUDE.md" not in system
