"""Seats, briefings and what members are told about each other and the project."""

import shutil
import threading

import pytest

from researchkit.drill.script import Fail, Say
from researchkit.drill.world import put
from tests.rig import FOR_EVER, in_turn, reading

pytestmark = pytest.mark.real


def test_members_run_in_parallel_and_one_that_fails_does_so_alone(rig):
    together = threading.Barrier(3, timeout=120)

    def after_all_arrive(reply):
        return lambda request: (together.wait(), reply)[1]

    rig.script(after_all_arrive(Say("an answer")), gemini=after_all_arrive(Fail(401, "API key not valid")))
    done = rig.run("advise-session", "q")
    assert "## claude\n\nan answer\n" in done.out
    assert "## codex\n\nan answer\n" in done.out
    assert "## gemini\n\n*failed: auth: " in done.out
    assert done.out.endswith(f"\nsession_id: {done.id}\n")


def test_only_add_and_drop_change_who_is_asked_and_latecomers_are_briefed_with_the_context(rig):
    rig.script(claude=Say("said by claude"), codex=Say("said by codex"))
    rig.ask("opening", "claude,codex")
    put(rig.root / "log.txt", "the log")
    assert list(rig.follow_up("private", "--only", "claude", "--context-file", rig.root / "log.txt").by_seat) == [
        "claude"
    ]
    third = rig.follow_up("why?", "--drop", "claude", "--add", "claude:sonnet")
    assert list(third.by_seat) == ["codex", "claude-2"]
    to_codex, to_newcomer = rig.sent("codex")[-1], rig.sent("claude")[-1]
    assert all(part in to_codex.latest for part in ("private", "the log"))
    assert "opening" not in to_codex.latest
    assert all(part in to_newcomer.latest for part in ("opening", "private", "the log"))
    assert "said by claude" not in to_codex.text + to_newcomer.text

    rig.follow_up("and now?", "--share")
    assert "said by claude" in rig.sent("codex")[-1].latest
    assert "said by codex" not in rig.sent("codex")[-1].latest
    assert "claude-2" not in rig.sent("codex")[-1].latest


def test_a_quorum_cancels_the_rest_who_are_briefed_next_turn(rig):
    rig.script(codex=Say("late", delay=FOR_EVER))
    done = rig.ask("the first", "claude,codex", "--quorum", "1")
    assert [done.json["status"], *(answer["status"] for answer in done.json["answers"])] == [
        "done",
        "answered",
        "cancelled",
    ]
    assert rig.processes() == []
    rig.script()
    assert "Briefed on 1 earlier turn" in rig.follow_up("next").by_seat["codex"]["notes"][0]
    assert "the first" in rig.sent("codex")[-1].latest


def test_a_moved_project_is_an_error_that_names_cwd_which_works(rig):
    session = rig.ask("opening", "claude").id
    moved = rig.project.rename(rig.root / "moved")
    assert "--cwd" in rig.follow_up("q", session=session, cwd=rig.home, code=2).json["error"]["hint"]
    rig.script(reading("found"))
    done = rig.follow_up("q", "--cwd", moved, session=session, cwd=rig.home)
    assert "Rebuilt" in done.answer["notes"][0]
    assert "2**attempt" in rig.sent("claude")[-1].tool_result
    assert rig.follow_up("and it stays there", cwd=moved).answer["notes"] == []


def test_a_sessions_folder_copied_elsewhere_goes_on(rig):
    rig.ask("opening", "claude")
    shutil.copytree(rig.sessions, rig.root / "copy")
    shutil.rmtree(rig.home / ".claude")
    rig.env["RESEARCHKIT_SESSIONS_DIR"] = str(rig.root / "copy")
    assert rig.follow_up("again").json["turn"] == 2
    assert "opening" in rig.sent("claude")[-1].latest


def test_members_are_pointed_at_the_guide_and_told_once_which_files_changed(rig):
    put(rig.project / "AGENTS.md", "conventions")
    rig.script(in_turn(reading("x"), Say("See nowhere.py:3.")))
    first = rig.run("advise-session", "q", "--harnesses", "claude")
    assert "conventions in AGENTS.md" in rig.sent("claude")[0].text
    assert "Citation failed: nowhere.py:3 (no such file)." in first.out
    put(rig.project / "network_retry.py", "edited")
    rig.follow_up("now?")
    assert "- network_retry.py" in rig.sent("claude")[-1].latest
    rig.follow_up("and now?")
    assert "network_retry.py" not in rig.sent("claude")[-1].latest


def test_an_answer_from_another_model_says_so(rig):
    rig.script(Say("cheap", model="claude-haiku-5-5"))
    assert "claude-haiku-5-5 was used in place of opus." in rig.ask("q", "claude:opus").answer["notes"]


def test_a_member_with_a_lower_cap_fails_alone_and_can_go_on(rig):
    done = rig.ask("-", "claude,codex", stdin="word " * 250_000).by_seat
    assert done["claude"]["status"] == "answered"
    assert done["codex"]["error"]["kind"] == "too_large"
    notes = rig.follow_up("why?", "--only", "codex").answer["notes"]
    assert "Left out of its briefing: the attachments or the end of turn 1." in notes
