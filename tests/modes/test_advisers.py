"""checkpoint and standing."""

import json

import pytest

from researchkit.drill.script import Fail
from researchkit.drill.world import put
from researchkit.modes.advisers import standing
from tests.modes.replies import COUNSEL, STANDING
from tests.rig import in_turn, saying


@pytest.mark.real
def test_a_checkpoint_sends_its_packet_to_the_first_flagship_and_inherits_only_what_is_forwarded(rig):
    rig.script(COUNSEL)
    put(rig.root / "log", "the evidence")
    packet = {"--task": "t-1", "--phase": "p-1", "--tried": "x-1", "--constraint": "c-1", "--want": "w-1"}
    first = rig.run(
        "checkpoint", "q", "--evidence", rig.root / "log", *(f"{k}={v}" for k, v in packet.items()), "--json"
    )
    request = rig.server.requests[-1]
    assert all(part in request.latest for part in ("the evidence", *packet.values()))
    assert "fable" in request.model
    assert request.effort == "max"
    assert first.err == ""
    assert first.json["counsel"] == json.loads(COUNSEL.text)
    assert first.json["adviser"]["model_status"] == "verified"

    second = rig.run("checkpoint", "again")
    assert "advice will be weak" in second.err
    assert "Would change it: A payment call" in second.out
    assert "Bound the loop." not in rig.server.requests[-1].text
    (rig.root / "bin/claude").unlink()
    third = rig.run("checkpoint", "again", "--prior", first.id, "--json")
    assert "Bound the loop." in rig.sent("codex")[-1].latest
    assert third.json["adviser"]["model_status"] == "requested"


@pytest.mark.fake
@pytest.mark.parametrize("reply", [Fail(404, "no such model"), COUNSEL._replace(model="claude-haiku-5-5")])
def test_an_adviser_fails_closed(rig, reply):
    rig.script(reply)
    done = rig.run("checkpoint", "q", "--json", code=1).json
    assert done["counsel"] is None
    assert done["error"]["kind"] == "model"
    assert done["answers"][0]["text"] == ""
    assert done["error"]["message"].startswith("The advice did not happen")
    assert "pick another model" in done["error"]["hint"]
    assert {request.model for request in rig.server.requests} == {rig.server.requests[0].model}


@pytest.mark.fake
def test_a_reply_that_never_parses_is_kept_and_labelled(rig):
    rig.script(saying(prose="Just add a deadline."))
    done = rig.run("checkpoint", "q", code=1)
    assert all(part in done.out for part in ("failed: malformed", "not a finished answer", "Just add a deadline."))


@pytest.mark.fake
def test_a_standing_adviser_is_of_another_family_keeps_its_thread_and_is_reported_on(rig):
    stored_when_asked = []

    def model(request):
        stored_when_asked.append("".join(path.read_text() for path in rig.sessions.glob("*/turns/*")))
        return STANDING

    rig.script(in_turn(saying(status="done"), model))
    rig.env["CLAUDECODE"] = "1"
    first = rig.run("standing", "ask", "How to split?", "--leaning", "by layer", "--json")
    assert list(first.json["counsel"]) == ["status", "result", "evidence", "artifacts", "open"]
    assert all(part in rig.sent("codex")[0].text for part in ("by layer", "Never judge a result"))
    rig.run("standing", "ask", "Merge now?", "--leaning", "secret leaning", "--blind", "--session", "last")
    assert "secret leaning" in stored_when_asked[-1]
    assert "secret leaning" not in rig.sent("codex")[-1].text
    assert "Split by feature." in rig.sent("codex")[-1].text
    assert rig.processes() == []

    rig.run("standing", "record", "last", "--point", "1", "--decision", "by feature", code=2)
    rig.run(
        "standing", "record", "last", "--point", "1", "--decision", "by feature", "--changed", "--why", "fewer merges"
    )
    rig.run("standing", "record", "--session", "last", "--point", "1", "--outcome", "it held")
    report = rig.run("standing", "report", first.id, "--run-turns", "40", "--json").json
    assert report["changed"] == [1]
    assert report["unrecorded"] == [2]
    assert report["points"][0]["outcome"] == "it held"
    assert report["adviser"]["turns"] == 2
    assert report["adviser"]["tokens"] == 360
    assert report["run"]["turns"] == 40
    assert "Never recorded: point 2" in rig.run("standing", "report", "last").out


def test_any_caller_but_claude_gets_claude(rig):
    for caller, adviser in ((["--caller", "codex"], "claude"), ([], "claude"), (["--caller", "claude"], "codex")):
        plan = rig.run("standing", "ask", "q", "--leaning", "x", *caller, "--dry-run", "--json").json
        assert plan["members"][0]["harness"] == adviser


def test_unknown_must_name_the_missing_check():
    assert standing.Recommendation(recommendation="Unknown.", missing_check="a profile").recommendation == "unknown"
    for incomplete in ("unknown", "Do it"):
        with pytest.raises(ValueError, match="needs"):
            standing.Recommendation(recommendation=incomplete)


def test_a_standing_adviser_may_say_unknown_in_its_own_words_and_the_report_has_the_check(rig):
    result = {"recommendation": "Unknown. It depends on the load.", "missing_check": "Measure the peak."}
    reply = {"status": "partial", "result": result, "evidence": [], "artifacts": [], "open": []}
    rig.stub("claude", f"init(); result(json.dumps({reply}))")
    asked = rig.run("standing", "ask", "q", "--leaning", "x", "--harnesses", "claude", "--json")
    assert asked.answer["remarks"] == []
    report = rig.run("standing", "report", "last").out
    assert "- Advice: Unknown. It depends on the load.\n- Missing check: Measure the peak.\n" in report
