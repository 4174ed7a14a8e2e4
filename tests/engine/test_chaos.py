"""Many turns under random faults. CHAOS_ROUNDS and CHAOS_TURNS make the two tests longer, and CHAOS_SEED different."""

import itertools
import os
import random
import re
import shutil
import signal
import time
from collections import Counter

import pytest

from researchkit.config.vendors import vendors
from researchkit.drill import sample
from researchkit.drill.script import Fail, Say
from researchkit.drill.world import DUMMY_KEY, put
from tests.conftest import require_node
from tests.engine.chaos import API_MEMBER, FACES, FAULTS, MODES, PAGE, Trial
from tests.review.panel import SHOP, Panel
from tests.rig import THREE, until

ROUNDS, SEED = int(os.environ.get("CHAOS_ROUNDS", "8")), int(os.environ.get("CHAOS_SEED", "1"))

TURNS = int(os.environ.get("CHAOS_TURNS", len(FAULTS)))
QUICK = ["claude", "codex"]  # for a second seat, and for explore, which several others skip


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
@pytest.mark.parametrize(
    "members",
    [
        pytest.param([*THREE, API_MEMBER], id="default"),
        pytest.param([name for name in vendors() if name not in THREE], id="others", marks=pytest.mark.wide),
    ],
)
def test_no_mode_or_member_loses_an_answer_or_claims_a_success_that_it_did_not_have(rig, members):
    require_node(max(vendors()[name].node for name in members if name in vendors()))
    turns = TURNS if API_MEMBER in members else TURNS // 2
    chance = random.Random(SEED)
    rig.env |= {"OPENAI_BASE_URL": f"{rig.server.url}/openai", "OPENAI_API_KEY": DUMMY_KEY}
    rig.env["http_proxy"] = rig.server.url
    rig.server.pages[PAGE] = "<p>Add jitter to each retry."
    put(rig.project / ".researchkit/config.toml", '[review]\nfail_on = "high"\n')
    panel = Panel(rig, "")
    sample.write("base", rig.project)
    rig.commit()
    sample.write("change", rig.project)
    rig.commit()
    plans = zip(dealt(MODES, chance), dealt(members, chance), dealt(FAULTS, chance), dealt(FACES, chance), strict=True)
    sessions = {}
    tally = Counter()
    for number, (name, member, fault, face) in enumerate(itertools.islice(plans, turns)):
        mode = MODES[name]
        seats = [chance.choice(QUICK) if name == "explore" else member, chance.choice(QUICK)][: mode.seats]
        face = "detached" if face == "mcp" and not mode.tool else face
        earlier = sessions.pop(name, None) if mode.follows_up else None
        panel.write("shop.py", f"{SHOP}VERSION = {number}\n")
        print(number, name, face, earlier or seats, fault)
        trial = Trial(rig, random.Random(f"{SEED}-{number}"), mode, fault)
        trial.run(face, seats, session=earlier)
        if chance.random() < 0.4 and not trial.was_removed:
            sessions[name] = trial.session
        tally.update(
            [
                fault if trial.has_struck else "no fault",
                f"exit {trial.code}",
                name,
                face,
                *(["follow-up"] if earlier else set(seats)),
            ]
        )
    print(dict(sorted(tally.items())))
    assert tally["no fault"] <= turns / 2, "too few faults met their turn"
    assert rig.git("status", "--porcelain") == " M shop.py\n"


def dealt(cards, chance):
    """For ever, as from a pack that is shuffled when it runs out, so that a short run has each."""
    while True:
        yield from chance.sample(list(cards), len(cards))
