"""Many turns under random kills, errors and concurrent follow-ups. CHAOS_ROUNDS and CHAOS_SEED make it longer."""

import os
import random
import re
import shutil
import signal
import time

import pytest

from researchkit.rehearsal.script import Fail, Say
from tests.rig import until

ROUNDS, SEED = int(os.environ.get("CHAOS_ROUNDS", "8")), int(os.environ.get("CHAOS_SEED", "1"))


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
