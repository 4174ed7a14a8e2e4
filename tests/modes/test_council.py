import re

import pytest

from researchkit.drill.script import Fail, Say
from tests.modes.replies import fitting
from tests.rig import in_turn, saying

VIEWS = {"claude": "Keep the cap.", "codex": "Drop the cap.", "gemini": "Keep the cap."}


def is_chair(request):
    return "You chair a council" in request.text


def chair(request):
    answers = re.findall(r'<answer id="(\w)">\n(\w+)', request.text)
    keep, drop = ([letter for letter, word in answers if word == view] for view in ("Keep", "Drop"))
    return saying(
        verdict="Keep it.",
        agreements=[{"point": "It bounds the wait", "answers": [*keep, "Z"]}],
        dissents=[{"point": "It is arbitrary", "answers": drop, "evidence": "nowhere.py:9"}],
        would_settle=["Time an outage"],
    )


def convene(rig, chairing=chair):
    rig.script(lambda request: chairing(request) if is_chair(request) else Say(VIEWS[request.vendor]))


@pytest.mark.fake
def test_members_answer_apart_and_an_unknowing_chair_gives_a_verdict_counted_in_vendors(rig):
    convene(rig)
    done = rig.run(
        "council", "Keep it?", "--harnesses", "claude,claude,codex,gemini", "--chair", "codex@high", "--json"
    )
    *members, chaired = rig.server.requests
    assert not any(view in request.text for request in members for view in VIEWS.values())
    assert chaired.vendor == "codex"
    assert chaired.effort == "high"
    assert chaired.latest.count("<answer id=") == 4
    assert not re.search("claude|gemini", chaired.latest.partition("You chair")[2], re.IGNORECASE)
    agreed, dissent = done.json["verdict"]["agreements"][0], done.json["verdict"]["dissents"][0]
    assert agreed["support"] == "2 of 3 vendors"
    assert agreed["seats"] == ["claude", "claude-2", "gemini"]
    assert dissent["support"] == "1 of 3 vendors"
    assert dissent["seats"] == ["codex"]


@pytest.mark.fake
def test_lenses_differ_and_are_labelled_and_only_verbose_shows_the_answers(rig):
    convene(rig)
    brief = rig.run("council", "q", "--harnesses", "claude,codex").out
    assert all(
        part in brief for part in ("## Verdict", "1 of 2 vendors", "Time an outage", "Citation failed: nowhere.py:9")
    )
    assert "Drop the cap." not in brief
    assert not any("viewpoint" in request.latest for request in rig.server.requests)
    full = rig.run("council", "q", "--harnesses", "claude,codex", "--lenses", "-v").out
    assert "## codex, simplicity lens\n\nDrop the cap." in full
    assert "what could be removed" in rig.sent("codex")[-1].latest


@pytest.mark.fake
def test_when_the_chair_fails_another_chairs_and_that_is_said(rig):
    convene(rig, lambda request: Fail(402, "no credit") if request.vendor == "claude" else chair(request))
    done = rig.run("council", "q", "--harnesses", "claude,codex", "--json")
    assert done.json["verdict"]["chair"] == "codex"
    assert "claude failed as chair, so codex chairs" in done.err


@pytest.mark.fake
def test_when_none_can_chair_the_answers_are_shown_and_the_exit_is_1(rig):
    convene(rig, lambda request: Say("I would rather not."))
    done = rig.run("council", "q", "--harnesses", "claude", code=1)
    assert "Keep the cap." in done.out
    assert "Verdict" not in done.out
    assert sum(map(is_chair, rig.server.requests)) == 2  # one repair, and no more


@pytest.mark.fake
def test_a_reply_that_does_not_parse_is_repaired_once(rig):
    convene(rig, in_turn(Say('{"verdit": 1}'), Say('Here {it} is:\n```json\n{"verdict": "Mended."}\n```')))
    assert rig.run("council", "q", "--harnesses", "claude", "--json").json["verdict"]["verdict"] == "Mended."
    assert "verdict: Field required" in rig.server.requests[-1].latest


@pytest.mark.fake
@pytest.mark.parametrize(
    "command", [("council",), ("explore",), ("checkpoint",), ("standing", "ask", "--leaning=x"), ("interview",)]
)
def test_what_a_chair_or_an_adviser_writes_beside_its_json_is_shown(rig, command):
    def reply(request):
        is_a_researcher = "One unbroken passage" in request.text
        return fitting(request) if is_a_researcher else Say(f"I could not confirm this.\n\n{fitting(request).text}")

    rig.script(reply)
    done = rig.run(*command, "q", "--harnesses", "claude")
    assert "**It also wrote:** I could not confirm this." in done.out + done.err
