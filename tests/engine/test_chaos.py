"""Many turns under random kills, errors and concurrent follow-ups. CHAOS_ROUNDS and CHAOS_SEED make it longer."""

import json
import os
import random
import re
import shutil
import signal
import time

import pytest

from researchkit.rehearsal.script import Fail, Say
from tests.modes.replies import fitting
from tests.review.panel import INJECTION, Panel, is_check, verdicts
from tests.rig import saying, until

ROUNDS, SEED = int(os.environ.get("CHAOS_ROUNDS", "8")), int(os.environ.get("CHAOS_SEED", "1"))

SEVERAL = ("--harnesses", "claude,codex")
ONE = ("--harnesses", "claude")
# Each other mode's command, and the field that holds its result.
MODES = [
    (("review", "--fail-on", "high", *SEVERAL), "review"),
    (("council", "q", *SEVERAL), "verdict"),
    (("advise", "q", *SEVERAL), "answers"),
    (("explore", "q", *ONE), "verdict"),
    (("checkpoint", "q", *ONE), "counsel"),
    (("interview", "q", "--relay", *ONE), "interview"),
    (("standing", "ask", "q", "--leaning", "x", *ONE), "counsel"),
    (("persona", "ask", "skeptic", "q", *ONE), "adviser"),
    (("escalate", "q", "--from", "opus@low"), "route"),
]


@pytest.mark.real
def test_the_promises_hold_under_random_faults(rig):
    chance = random.Random(SEED)

    def model(request):
        question = re.findall(r"question-\d+-\d+", request.latest)[-1:]
        fate = random.Random(f"{SEED}{question}{request.vendor}")
        if fate.random() < 0.25:
            return Fail(fate.choice([400, 402, 404]), "scripted fault")
        return Say(f"answer-by-{request.vendor}-to-{''.join(question)}", delay=fate.random())

    session = rig.ask("opening", "claude,codex").id
    rig.script(model)
    shown, acknowledged = set(), set()
    for number in range(ROUNDS):
        questions = [f"question-{number}-{index}" for index in range(chance.choice([1, 1, 2, 3]))]
        owners = [rig.start("advise-session", question, "--session", session) for question in questions]
        for owner in owners:
            if fault := chance.choice([None, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]):
                time.sleep(chance.uniform(0.2, 3))
                owner.send_signal(fault)
        for question, owner in zip(questions, owners, strict=True):
            out = rig.finish(owner, code=None).out
            shown |= set(re.findall(r"answer-by-\S+", out))
            acknowledged |= {question} if session in out else set()
        until(lambda: not rig.processes())
        if chance.random() < 0.2:
            shutil.rmtree(rig.home / ".claude/projects", ignore_errors=True)

    turns = rig.shown(session)["turns"]
    stored = [turn["question"] for turn in turns]
    assert shown
    assert shown <= {answer["text"] for turn in turns for answer in turn["answers"]}
    assert acknowledged <= set(stored)
    assert [turn["turn"] for turn in turns] == list(range(1, len(set(stored)) + 1))
    assert "running" not in {turn["status"] for turn in turns}

    rig.script()
    assert {answer["status"] for answer in rig.follow_up("closing").json["answers"]} == {"answered"}
    for vendor in ("claude", "codex"):
        assert [question for question in stored if question not in rig.sent(vendor)[-1].text] == []


@pytest.mark.real
def test_no_mode_claims_a_success_that_it_did_not_have(rig):
    """The fault comes with a request to the model, so that it falls in any round however slow the machine is."""
    chance = random.Random(SEED)
    Panel(rig, "")
    running = []

    def model(request):
        fate = chance.choice(["answer"] * 4 + ["error", "nonsense", signal.SIGKILL, signal.SIGTERM])
        if isinstance(fate, signal.Signals):
            running[-1].send_signal(fate)
        if fate == "error":
            return Fail(400, "scripted fault")
        if fate == "nonsense":
            return Say("{not what was asked for")
        if is_check(request):
            return verdicts()(request)
        return saying(findings=[INJECTION]) if "<diff>" in request.text else fitting(request)

    rig.script(model)
    for number in range(max(ROUNDS, len(MODES))):
        command, field = MODES[number % len(MODES)]
        running.append(rig.start(*command, "--jsonl"))
        done = rig.finish(running[-1], code=None)
        until(lambda: not rig.processes())
        events = [json.loads(line) for line in done.out.split("\n")[:-1]]
        stored = rig.shown()["turns"][-1]
        assert stored["status"] != "running"
        for event in events:
            if event["type"] == "answer" and event["round"] == "answers" and event["status"] == "answered":
                assert event["text"] in [answer["text"] for answer in stored["answers"]]
        if done.code == 0:
            assert field != "review", "the gate passed, although every review that ends has a critical finding"
            assert stored["status"] == "done"
            assert stored[field]
