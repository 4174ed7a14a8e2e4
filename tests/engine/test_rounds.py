"""The engine, driven directly by a mode that exists only here."""

import os
import threading
from dataclasses import replace

import pytest
from pydantic import ValidationError

from researchkit.config.members import Member
from researchkit.engine import evidence, member
from researchkit.engine.plan import Call
from researchkit.engine.recorder import Recorder
from researchkit.engine.submit import submit
from researchkit.engine.turn import run_turn
from researchkit.errors import ResearchKitError
from researchkit.modes.ask import ADVISE, AdviseOptions
from researchkit.sessions import events
from researchkit.sessions.model import Policy

ECHO = "init(); result('heard ' + json.loads(sys.stdin.readline())['message']['content'])"


@pytest.fixture
def submitted(rig, monkeypatch):
    rig.stub("claude", ECHO)
    rig.configure('sandbox = "off"')  # its probe is cached, and would outlive this world
    monkeypatch.setattr(os, "environ", rig.env)
    return submit(ADVISE.plan(AdviseOptions(question="one", harnesses=["claude"], cwd=rig.project)))


def call(harness, text, **place):
    return Call(
        seat=harness, member=Member(harness), prompt=text, policy=Policy(access="nothing", remember=False), **place
    )


def test_a_seat_that_answers_in_parts_is_announced_once_and_counts_for_the_quorum_when_it_is_whole(submitted):
    async def rounds(turn):
        calls = [call("claude", "a"), call("claude", "b", part=2), call("claude", "c", round="late")]
        await turn.ask(calls, limit=1, quorum=1)
        return "done"

    heard = []
    turn = run_turn(submitted, rounds, heard.append)
    assert [answer.status for answer in turn.answers] == ["answered", "answered", "cancelled"]
    announced = [event.answer for event in heard if isinstance(event, events.AnswerStored)]
    assert [(answer.round, answer.text) for answer in announced] == [("answers", "heard a\n\nheard b"), ("late", "")]


def test_a_member_with_a_lasting_fault_is_not_started_again(submitted):
    async def rounds(turn):
        await turn.ask([call("gemini", "a"), call("gemini", "b", part=2), call("claude", "c")], limit=1)
        return "done"

    heard = []
    turn = run_turn(submitted, rounds, heard.append)
    assert [answer.error and answer.error.kind for answer in turn.answers] == [None, "not_installed", "not_installed"]
    assert [event.seat for event in heard if getattr(event, "doing", None) == "starting"] == ["gemini", "claude"]


def test_a_mode_asks_any_members_anything_any_number_of_times(submitted):
    async def rounds(turn):
        (first,) = await turn.ask(turn.calls_to_seats())
        for part, text in enumerate(("two", "three"), 1):
            calls = [call(name, f"{first.text} {text}", round="critique", part=part) for name in ("claude", "gemini")]
            await turn.ask(calls)
        return "done"

    heard = []
    turn = run_turn(submitted, rounds, heard.append)
    assert turn == submitted.session.turn(1)
    assert [each.text for each in turn.in_round("critique")[::2]] == ["heard heard one two", "heard heard one three"]
    assert [each.error.kind for each in turn.in_round("critique")[1::2]] == ["not_installed"] * 2
    assert [event.answer.round for event in heard if isinstance(event, events.AnswerStored)] == [
        "answers",
        *["critique"] * 4,
    ]
    with pytest.raises(ValidationError):
        turn.answers[0].text = "patched"


def test_an_answer_is_on_disk_before_it_is_announced_and_outlasts_a_failing_mode(submitted):
    on_disk = []

    def listener(event):
        if isinstance(event, events.AnswerStored):
            on_disk.append(submitted.session.turn(1).answers[0].text)
            raise RuntimeError("a listener's own fault")

    async def rounds(turn):
        await turn.ask(turn.calls_to_seats())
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


def test_a_quorum_waits_for_the_check_of_an_answer_that_it_counts(submitted, monkeypatch):
    first_is_being_checked, second_was_announced = threading.Event(), threading.Event()

    def check(text, **served):
        if text == "heard slow":
            first_is_being_checked.set()
            second_was_announced.wait()
        first_is_being_checked.wait()
        return []

    async def rounds(turn):
        slow = Call(seat="claude", member=Member("claude"), prompt="slow", policy=Policy(remember=False))
        await turn.ask([slow, replace(slow, seat="other", prompt="quick")], quorum=2)
        return "done"

    monkeypatch.setattr(evidence, "checked_citations", check)
    monkeypatch.setattr(member, "_CITATION_SECONDS", 600)
    turn = run_turn(submitted, rounds, lambda event: event.type == "answer" and second_was_announced.set())
    assert [answer.notes for answer in turn.answered] == [["It read no file."]] * 2
