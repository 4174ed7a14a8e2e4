"""Stored sessions, starting from one of format 1 that every later release must open whole."""

import json
import shutil
from pathlib import Path

import pytest

from researchkit.drill.world import put
from researchkit.sessions.model import FORMAT

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
ID = "rks_0123456789ab"


@pytest.fixture
def stored(rig):
    shutil.copytree(FORMAT_1, rig.sessions)
    return rig.sessions / ID


def copy(stored, session_id, **changes):
    path = shutil.copytree(stored, stored.with_name(session_id)) / "session.json"
    return put(path, json.loads(path.read_text()) | {"session_id": session_id} | changes)


def test_format_1_opens_whole(rig, stored):
    shown = rig.shown(ID)
    assert [turn["question"] for turn in shown["turns"]] == ["Is the retry policy sound?", "Why?"]
    for turn, path in zip(shown["turns"], sorted(stored.glob("turns/*")), strict=True):
        for answer, original in zip(turn["answers"], json.loads(path.read_text())["answers"], strict=True):
            for citation in answer["citations"]:
                assert [citation.pop(added) for added in ("opened", "checked", "commit")] == [None, True, None]
            assert answer.items() >= original.items()
    one = rig.run("sessions", "show", "0123", "--turn", "1", "--member", "codex").out
    assert "## codex" in one
    assert "## claude" not in one
    assert "Why?" not in one


@pytest.mark.real
def test_format_1_can_be_followed_up(rig, stored):
    assert rig.follow_up("And?", "--cwd", rig.project, session=ID).json["turn"] == 3
    assert all(part in rig.sent("codex")[-1].latest for part in ("Is the retry policy sound?", "the incident log"))


def test_damaged_and_newer_sessions_hide_nothing_and_are_never_overwritten(rig, stored):
    newer = copy(stored, "rks_aaaaaaaaaaaa", format=FORMAT + 1)
    broken = put(copy(stored, "rks_abbbbbbbbbbb"), '{"format": 1, "ki')
    before = newer.read_bytes(), broken.read_bytes()
    listed = rig.run("advise-session", "--list", "--json")
    assert [row["session_id"] for row in listed.json] == [ID]
    assert listed.err.count("\n") == 2
    assert "Upgrade researchkit" in rig.follow_up("q", session="rks_aa", code=2).err
    assert "damaged" in rig.follow_up("q", session="rks_ab", code=2).err
    assert "ambiguous" in rig.follow_up("q", session="rks_a", code=2).err
    rig.run("sessions", "prune", "--older-than", "0s")
    assert (newer.read_bytes(), broken.read_bytes()) == before
    rig.run("sessions", "rm", "rks_ab")
    assert [path.name for path in rig.sessions.iterdir()] == ["rks_aaaaaaaaaaaa"]


def test_a_damaged_turn_does_not_hide_the_others_or_stop_a_follow_up(rig, stored):
    put(stored / "turns/0002.json", "{")
    assert len(rig.run("sessions", "show", ID, "--json", code=1).json["turns"]) == 1
    rig.stub("claude", "init(); result(sys.stdin.read())")
    answer = rig.follow_up("q", "--cwd", rig.project, "--only", "claude", session=ID).answer
    assert "turn 2, which is damaged" in answer["text"]
    assert (stored / "turns/0002.json").read_text() == "{"


def test_a_crash_between_the_turn_and_its_header_loses_nothing(rig, stored):
    put(stored / "session.json", json.loads((stored / "session.json").read_text()) | {"turn_count": 1})
    assert rig.follow_up("q", "--cwd", rig.project, session=ID, code=1).json["turn"] == 3


def test_listing_searches_filters_and_prunes(rig, stored):
    copy(stored, "rks_ffffffffffff", cwd=str(rig.project), updated_at="2099-01-01T00:00:00.000000Z", kind="council")
    put(stored / "vendor/gemini/home/chat", "x")

    def ids(*args):
        return [row["session_id"][4] for row in rig.run(*args, "--json").json]

    assert ids("sessions", "list") == ids("sessions", "list", "--search", "NEVER GIVES UP") == ["f", "0"]
    assert ids("sessions", "list", "--search", "zebra") == []
    assert ids("sessions", "list", "--cwd", ".") == ["f"]
    assert ids("advise-session", "--list") == ["0"]
    heading, _, row = rig.run("sessions", "prune", "--older-than", "1s", "--dry-run").out.splitlines()
    assert heading == "Would remove:"
    assert row.split()[0] == ID
    assert row.endswith(json.loads((stored / "session.json").read_text())["title"])
    rig.run("sessions", "prune", "--older-than", "1M", code=2)
    assert stored.exists()
    rig.run("sessions", "prune", "--older-than", "1s")
    assert not stored.exists()


def test_the_shell_completes_ids(rig, stored):
    rig.env |= {
        "_RESEARCHKIT_COMPLETE": "bash_complete",
        "COMP_WORDS": "researchkit advise-session --session rks_0",
        "COMP_CWORD": "3",
    }
    assert rig.run().out.strip() == f"plain,{ID}"
