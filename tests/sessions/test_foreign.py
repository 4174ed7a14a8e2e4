"""The sessions and spellings of Paldom/researchkit."""

import json
import shutil

import pytest

from researchkit.drill.script import Say
from researchkit.drill.world import put

ID = "rks_0123456789ab"
AGY = "agy:Gemini 3.5 Flash (High)"


def write(rig, members, *questions):
    at = f"2026-03-0{len(questions)}T10:00:00+00:00"
    answered = [spec for spec in members if spec != AGY]
    turns = [{"at": at, "question": text, "answered": answered, "failed": {AGY: "no login"}} for text in questions]
    stored = {"id": ID, "cwd": str(rig.project), "preset": "harness", "created_at": at, "updated_at": at}
    return put(rig.sessions / f"{ID}.json", json.dumps(stored | {"members": members, "turns": turns}))


def test_they_are_listed_shown_and_never_changed(rig):
    members = {"claude-opus-4-8@xhigh": "", "grokcli:grok-4.5": "", AGY: ""}
    write(rig, members, "about the retry")
    put(rig.sessions / "rks_ffffffffffff.json", '{"turns": 3}')
    listed = rig.run("sessions", "list", "--search", "retry about", "--json")
    assert [(row["session_id"], row["seats"]) for row in listed.json] == [(ID, ["claude", "grok"])]
    assert "rks_ffffffffffff.json cannot be read" in listed.err
    shown = rig.run("sessions", "show", "0123").out
    assert "stored no answers" in shown
    assert "no login" in shown

    file = write(rig, members, "about the retry", "asked there since")
    before = file.read_bytes()
    assert rig.shown()["turn_count"] == 2
    assert rig.run("sessions", "prune", "--older-than", "1d", "--json").json == {"removed": []}
    assert "yourself" in rig.run("sessions", "rm", ID, code=2).err
    assert rig.run("sessions", "usage", "--json").json["members"] == []
    assert file.read_bytes() == before


@pytest.mark.real
def test_a_follow_up_resumes_what_the_vendor_still_has_and_briefs_the_rest(rig):
    rig.script(Say("only the vendor knows this"))
    opened = rig.ask("the first question", "claude,codex")
    members = {seat: answer["vendor_session_id"] for seat, answer in opened.by_seat.items()}
    shutil.rmtree(rig.sessions / opened.id)
    lost = "00000000-0000-4000-8000-000000000000"
    file = write(rig, members | {"claude:sonnet": lost, "gemini": "", AGY: ""}, "the first question")
    before = file.read_bytes()

    done = rig.follow_up("the second", session=ID)
    assert done.json["turn"] == 2
    assert f"Skipped {AGY}" in done.err
    for seat, vendor_id in members.items():
        assert done.by_seat[seat]["vendor_session_id"] == vendor_id
    assert "only the vendor knows this" in rig.sent("codex")[-1].text
    assert any("Rebuilt" in note for note in done.by_seat["claude-2"]["notes"])
    assert "the first question" in rig.sent("gemini")[-1].text
    assert file.read_bytes() == before
    assert [row["turn_count"] for row in rig.run("sessions", "list", "--json").json] == [2]


def test_its_spellings_are_accepted(rig):
    assert len(rig.plan("--preset", "harness")["members"]) == 5
    done = rig.run("-v", "council", "Is it so?", "--harnesses", "claude", AGY, "--boss", "codex", "--dry-run")
    assert done.err.count("Skipped") == 1
    assert f"Skipped {AGY}:" in done.err
    assert "codex: gets the question" in done.out
