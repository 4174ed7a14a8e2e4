"""Comparing answers, and going on from a verdict."""

import re

import pytest

from researchkit.drill.script import Say
from tests.rig import saying

TWO = "claude:one,claude:two"
SAID = {"one": "## View\n\nKeep the cap. It is at network_retry.py:2.", "two": "Drop a | b. See network_retry.py:900."}


def is_chair(request):
    return "You chair a council" in request.text


def chair(request):
    letter = re.search(r'<answer id="(\w)">\n(?:Drop|## View)', request.text)[1]
    wrong = {"point": "There is no cap", "answers": [letter], "evidence": f"Answer {letter} misread it"}
    return saying(verdict=f"KEEP IT, unlike answer {letter}'s view.", lone_findings=[wrong], refuted=[wrong])


@pytest.fixture(autouse=True)
def members(rig):
    rig.fake_clis(others=[])
    rig.script(lambda request: chair(request) if is_chair(request) else Say(SAID.get(request.model, "Drop it.")))


def last_to(rig, model):
    return [request.latest for request in rig.server.requests if request.model == model and not is_chair(request)][-1]


def test_several_answers_end_in_a_table_and_a_failed_citation_is_marked_and_told(rig):
    done = rig.run("advise-session", "q", "--harnesses", TWO)
    *_, first, second, _, last = done.out.splitlines()
    assert first.startswith("| claude | Keep the cap. | 1 of 1 | 0 | ")
    assert second.startswith("| claude-2 | Drop a \\| b. See network_retry.py:900. | 0 of 1 | 0 | ")
    assert last.startswith("session_id: ")
    assert f"{SAID['two']} **[network_retry.py:900 failed: the file has" in done.out
    assert rig.shown()["turns"][0]["answers"][1]["text"] == SAID["two"]
    assert "one plain sentence" in last_to(rig, "one")

    rig.follow_up("again")
    assert "- network_retry.py:900 (the file has" in last_to(rig, "two")
    assert "did not hold" not in last_to(rig, "one")
    rig.script(Say("Answer A is wrong, and plan B is not."))
    shared = rig.follow_up("and?", "--share", "--only", "claude")
    assert "Failed: network_retry.py:900" in last_to(rig, "one")
    assert shared.answer["text"] == "claude-2 is wrong, and plan B is not."
    assert "Bottom line" not in rig.run("sessions", "wait", "last").out


def test_the_chair_gets_the_citations_and_what_it_refutes_stands_apart_under_seats(rig):
    verdict = rig.run("council", "q", "--harnesses", TWO, "--json").json["verdict"]
    assert "Failed: network_retry.py:900" in rig.server.requests[-1].text
    (seat,) = verdict["refuted"][0]["seats"]
    assert verdict["lone_findings"] == []
    assert verdict["verdict"] == f"KEEP IT, unlike {seat}'s view."
    assert verdict["refuted"][0]["evidence"] == f"{seat} misread it"
    alone = rig.run("council", "q", "--harnesses", "claude:one", "--boss", "claude:boss").out
    assert "Refuted by the chair" in alone
    assert "Chaired by claude:boss" in alone
    assert not re.search(r"1 of 1|[Aa]nswer A", alone)


def test_a_council_is_followed_up_by_members_and_a_chair_who_know_the_verdict(rig):
    first = rig.run("council", "the first", "--harnesses", TWO, "--chair", "claude:boss", "--lens", "user", "--json")
    second = rig.run("council", "the second", "--session", "last", "--json")
    assert second.id == first.id
    assert second.json["question"] == "the second"
    assert second.json["verdict"]["chair"] == "claude:boss"
    assert [answer["lens"] for answer in second.json["answers"]] == ["user", None]
    for request in rig.server.requests[-3:]:
        assert re.search("the first.*KEEP IT.*the second", request.text, re.DOTALL)
    assert "cannot change" in rig.run("council", "q", "--session", "last", "--harnesses", "claude:other", code=2).err


def test_a_verdict_on_a_conversation_asks_only_the_chair_and_its_members_are_told_once(rig):
    talk = rig.ask("q", TWO)
    assert "does not apply" in rig.run("council", "--session", "last", "--diff", code=2).err
    judged = rig.run("council", "--session", talk.id, "--json")
    assert [is_chair(request) for request in rig.server.requests] == [False, False, True]
    usage = rig.run("sessions", "usage", "--json").json["members"]
    assert [(entry["member"], entry["turns"]) for entry in usage] == [("claude:one", 2), ("claude:two", 1)]

    following = rig.follow_up("so?")
    assert "KEEP IT" in last_to(rig, "two")
    assert f"Going on with {talk.id}" in following.err
    assert f"of `council` exists here: {judged.id}" in " ".join(following.err.split())
    rig.follow_up("and then?")
    assert "KEEP IT" not in last_to(rig, "two")
    assert len(rig.run("council", "why?", "--session", judged.id, "--json").json["answers"]) == 2


def test_a_chair_is_told_whether_the_members_have_seen_each_other(rig):
    talk = rig.ask("q", TWO)
    rig.run("council", "--session", talk.id)
    assert "without seeing each other" in rig.server.requests[-1].latest

    rig.run("ask", "and?", "--session", talk.id, "--share")
    rig.run("ask", "so?", "--session", talk.id)
    rig.run("council", "--session", talk.id)
    assert "shown each other's earlier answers" in rig.server.requests[-1].latest


def test_last_is_found_from_a_subfolder_but_not_from_another_project(rig):
    talk = rig.ask("q", "claude:one")
    for folder in (rig.project / "deep/er", rig.project / "vendored/.git"):
        folder.mkdir(parents=True)
    assert rig.follow_up("q", cwd=rig.project / "deep/er").id == talk.id
    rig.follow_up("q", cwd=rig.project / "vendored", code=2)


@pytest.mark.parametrize(
    ("flags", "lenses"),
    [
        (["--lenses"], ["correctness", "simplicity", "security"]),
        (["--lenses", "security,user"], ["security", "user", None]),
        (["--lens", "User", "--lens", "operations"], ["user", "operations", None]),
        (["--lens", "secruity"], "Did you mean security?"),
        (["--lens", "user,user"], "Name each once"),
    ],
)
def test_lenses_are_chosen_by_name(rig, flags, lenses):
    done = rig.run("council", "Is it good?", "--harnesses", f"{TWO},claude:three", *flags, "--json", code=None)
    if isinstance(lenses, str):
        assert lenses in done.json["error"]["hint"]
    else:
        assert [answer["lens"] for answer in done.json["answers"]] == lenses
