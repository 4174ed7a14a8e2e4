"""One log of events a turn, whoever reads it."""

import json

import pytest

from researchkit.drill.script import Say
from tests.modes.replies import fitting
from tests.rig import in_turn, reading, saying, until

# It writes half of an answer, and the rest once the file that GO names exists.
SLOW_WRITER = """
init()
emit(type="stream_event", event=dict(type="content_block_delta", delta=dict(text="Half \\x1b[2J way")))
while not os.path.exists(os.environ["GO"]): time.sleep(0.02)
result("The whole answer.")
"""


@pytest.fixture
def go(rig):
    rig.stub("claude", SLOW_WRITER)
    rig.env["GO"] = str(rig.root / "go")
    return rig.root / "go"


def parsed(out):
    return [json.loads(line) for line in out.splitlines()]


def up_to(process, kind):
    seen = [json.loads(process.stdout.readline())]
    while seen[-1]["type"] != kind:
        seen.append(json.loads(process.stdout.readline()))
    return seen


@pytest.mark.real
def test_jsonl_has_each_kind_of_event_and_ends_with_what_json_would_print(rig, vendor):
    text = "A long enough answer, which comes in several pieces."
    rig.script(reading(text))
    first, *between, answer, done = parsed(rig.run("advise-session", "q", "--harnesses", vendor, "--jsonl").out)
    assert first["type"] == "started"
    assert first["seats"] == [vendor]
    assert first["session_id"] == done["session_id"]
    assert {"type": "activity", "seat": vendor, "doing": "reading network_retry.py"} in between
    pieces = [event["text"] for event in between if event["type"] == "text"]
    assert "".join(pieces) == text
    assert (len(pieces) > 1) is (vendor not in ("codex", "kimi"))  # those two print only whole messages
    assert answer["type"] == "answer"
    assert answer["text"] == text
    assert done == {"type": "done", **rig.shown()["turns"][0]}


def test_text_reaches_a_waiter_and_show_before_the_answer_and_stays_inert(rig, go):
    rig.run("advise-session", "q", "--harnesses", "claude", "--detach")
    waiter = rig.start("sessions", "wait", "last", "--jsonl")
    seen = up_to(waiter, "text")
    assert seen[0]["type"] == "started"
    assert seen[-1]["text"] == "Half \x1b[2J way"
    assert "Half ␛[2J way" in rig.run("sessions", "show", "last").out
    go.touch()
    assert [event["type"] for event in up_to(waiter, "done")] == ["answer", "done"]
    until(lambda: not list(rig.sessions.glob("*/live/*")))


def test_a_pipe_gets_only_the_whole_answer(rig, go):
    go.touch()
    done = rig.run("advise-session", "q", "--harnesses", "claude")
    assert "The whole answer." in done.out
    assert "Half" not in done.out + done.err


def test_bad_input_is_a_last_event_too(rig):
    (event,) = parsed(rig.run("advise-session", " ", "--jsonl", code=2).out)
    assert event["type"] == "done"
    assert event["error"]["kind"] == "usage"
    assert "does not apply" in rig.run("advise-session", "q", "--jsonl", "--json", code=2).err


@pytest.mark.real
def test_nothing_that_another_model_writes_for_an_adviser_is_shown(rig):
    rig.script(Say("From a cheaper model.", model="claude-haiku-5-5"))
    events = parsed(rig.run("checkpoint", "q", "--harnesses", "claude:opus", "--jsonl", code=1).out)
    assert "claude-haiku-5-5" in json.dumps(events)
    assert "cheaper" not in json.dumps(events)


@pytest.mark.real
def test_every_round_is_stored_as_it_ends(rig):
    stored_when_the_chair_began = []

    def rambling_chair(request):
        stored_when_the_chair_began.extend(answer["text"] for answer in rig.shown()["turns"][0]["answers"])
        return Say("No JSON here.")

    rig.script(in_turn(fitting, rambling_chair, saying(verdict="Yes.")))
    events = parsed(rig.run("council", "q", "--harnesses", "claude", "--jsonl").out)
    assert stored_when_the_chair_began == ["said by claude"]
    assert [event["round"] for event in events if event["type"] == "answer"] == ["answers", "chair"]
    turn = json.loads(next(rig.sessions.glob("*/turns/0001.json")).read_text())
    stored = [(answer["round"], answer["status"], answer["remarks"]) for answer in turn["answers"]]
    assert stored == [("answers", "answered", []), ("chair", "answered", ["No JSON here."])]
