"""The engine, driven directly by a mode that exists only here."""

import os
import threading

import pytest
from pydantic import ValidationError

from researchkit.config.members import Member
from researchkit.engine import jobs
from researchkit.engine.question import Question
from researchkit.engine.recorder import Recorder
from researchkit.engine.run import run_turn
from researchkit.errors import ResearchKitError
from researchkit.modes import mode_of
from researchkit.sessions import events
from researchkit.sessions.model import Policy

ECHO = "init(); result('heard ' + json.loads(sys.stdin.readline())['message']['content'])"


@pytest.fixture
def submitted(rig, monkeypatch):
    rig.stub("claude", ECHO)
    rig.configure('sandbox = "off"')  # its probe is cached, and would outlive this world
    monkeypatch.setattr(os, "environ", rig.env)
    return jobs.submit(mode_of("advise").plan(question="one", harnesses=["claude"], cwd=rig.project))


def asking(text):
    return Question(text, Policy(access="nothing", remember=False))


def test_a_mode_asks_any_members_anything_any_number_of_times(submitted):
    async def rounds(run):
        (first,) = await run.ask_seats()
        for text in ("two", "three"):
            await run.ask("critique", {"a": Member("claude"), "b": Member("gemini")}, asking(f"{first.text} {text}"))

    heard = []
    turn = run_turn(submitted, rounds, heard.append)
    assert turn == submitted.session.turn(1)
    assert [each.answers[0].text for each in turn.rounds] == ["heard heard one two", "heard heard one three"]
    assert [each.answers[1].error.kind for each in turn.rounds] == ["not_installed"] * 2
    assert [event.round for event in heard if isinstance(event, events.Answered)] == ["answers", *["critique"] * 4]
    with pytest.raises(ValidationError):
        turn.answers[0].text = "patched"


def test_an_answer_is_on_disk_before_it_is_announced_and_outlasts_a_failing_mode(submitted):
    on_disk = []

    def listener(event):
        if isinstance(event, events.Answered):
            on_disk.append(submitted.session.turn(1).answers[0].text)
            raise RuntimeError("a listener's own fault")

    async def rounds(run):
        await run.ask_seats()
        raise ResearchKitError("It went wrong.", "Try again.")

    turn = run_turn(submitted, rounds, listener)
    assert on_disk == ["heard one"]
    assert turn.status == "failed"
    assert turn.answers[0].text == "heard one"


def test_a_slow_disk_does_not_hold_up_whoever_stores(submitted):
    disk_is_ready, order = threading.Event(), []
    recorder = Recorder(submitted.session, 1, lambda event: order.append(event.text))
    recorder.store(lambda: (disk_is_ready.wait(), order.append("stored")))
    recorder.announce(events.Notice(text="announced"))
    order.append("went on")
    disk_is_ready.set()
    recorder.close()
    submitted.session.release(1, submitted.lock)
    assert order == ["went on", "stored", "announced"]
