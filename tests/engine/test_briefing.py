import pytest

import researchkit
from researchkit.config.settings import Settings
from researchkit.drill.world import put
from researchkit.engine.plan import calls_to_seats
from researchkit.engine.prompt import brief
from researchkit.engine.submit import submit
from researchkit.engine.workspace import Workspace
from researchkit.modes.ask import ASK, AskOptions
from researchkit.project.secrets import Secrets
from researchkit.sessions.model import Memory


def test_a_transcript_too_long_keeps_the_opening_and_the_newest_and_says_what_is_left_out(project):
    session = None
    for number in range(1, 11):
        options = AskOptions(question=f"question {number}!", harnesses="claude", session=session and session.id)
        session, _, turn, lock = submit(ASK.plan(options))
        session.save_turn(
            turn.with_answer(turn.answers[0].model_copy(update={"status": "answered", "text": "x" * 1000}))
        )
        session.release(number, lock)
    (call,) = calls_to_seats(session.header(), turn)
    prompt, notes, *_ = brief(call, Workspace(turn, session, Settings()), Memory(), limit=5600)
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
