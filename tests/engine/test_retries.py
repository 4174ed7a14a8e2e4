"""The rules for giving up, on a clock that the test moves."""

import sys

import anyio
import pytest

from researchkit.drill.script import Fail, Say
from researchkit.engine import attempt, member, retries
from researchkit.engine.retries import Retries
from researchkit.errors import Problem
from researchkit.harnesses.failures import classify
from tests.rig import in_turn

OVERLOADED = classify("claude", "Overloaded", 529)
BROKEN = classify("codex", "stream disconnected before completion: idle timeout waiting for SSE")
# The command, with the engine's clock and pauses a hundred times as fast.
FAST_CLOCK = """
import anyio
real_time, real_sleep = anyio.current_time, anyio.sleep
from researchkit.engine import attempt, dialogue
class Fast:
    current_time = staticmethod(lambda: real_time() * 100)
    sleep = staticmethod(lambda seconds: real_sleep(seconds / 100))
    def __getattr__(self, name): return getattr(anyio, name)
attempt.anyio = dialogue.anyio = Fast()
from researchkit.cli.main import main
main()
"""


def ask_on_a_fast_clock(rig, harness, **options):
    arguments = ("advise-session", "q", "--harnesses", harness, "--json")
    return rig.run("-c", FAST_CLOCK, *arguments, program=sys.executable, **options)


def test_a_cli_may_retry_until_the_next_wait_would_pass_the_budget():
    policy = Retries(now=0)
    assert [policy.cli_retries(OVERLOADED, 20, now) for now in (1, 21, 41, 61)] == [None] * 4
    final = policy.cli_retries(OVERLOADED, 20, now=81)
    assert final.message == "Overloaded", "a back-off is no reset time"
    assert not final.is_transient


def test_progress_gives_a_new_budget():
    policy = Retries(now=0)
    for now in range(0, 1000, 50):
        assert policy.cli_retries(OVERLOADED, 40, now) is None
        policy.progressed(now + 45)


@pytest.mark.parametrize("gap", [300, 600])
def test_a_stream_that_stalls_again_and_again_is_given_up(gap):
    policy = Retries(now=0)
    assert policy.cli_retries(BROKEN, 0, now=gap) is None
    assert f"stalled 2 times, the last for {gap} s" in policy.cli_retries(BROKEN, 0, now=2 * gap).message


def test_a_fault_after_long_thought_is_still_retried():
    assert Retries(now=0).cli_gave_up(BROKEN, now=900) == 2


def test_our_own_pauses_grow_and_run_out():
    policy = Retries(now=0)
    now = 0
    pauses = []
    while not isinstance(pause := policy.cli_gave_up(OVERLOADED, now), Problem):
        pauses.append(pause)
        now += pause + 1
    assert pauses == [2, 8, 20, 30]
    assert pause == OVERLOADED


def test_a_cli_that_did_its_own_retrying_is_not_started_again():
    policy = Retries(now=0)
    policy.cli_retries(OVERLOADED, 1, now=1)
    assert policy.cli_gave_up(OVERLOADED, now=40) == OVERLOADED


def test_a_401_gets_one_more_try_and_an_empty_balance_none():
    policy = Retries(now=0)
    expired = classify("claude", "Unauthorized", 401)
    assert [policy.cli_retries(expired, 1, now) for now in (1, 2)] == [None, expired]
    assert Retries(now=0).cli_retries(classify("claude", "No", 402), 1, now=1).kind == "quota"


async def test_time_in_which_the_process_was_stopped_is_not_counted(monkeypatch):
    clock = [0.0]
    jumps = [1000.0]

    async def sleep(seconds):
        clock[0] += jumps.pop() if jumps else seconds

    monkeypatch.setattr(anyio, "current_time", lambda: clock[0])
    monkeypatch.setattr(anyio, "sleep", sleep)
    await member.countdown(10)
    assert clock[0] == 1009.75


@pytest.mark.real
@pytest.mark.parametrize("status", [500, 503])
def test_a_server_error_and_then_a_good_reply_is_an_answer(rig, vendor, status):
    rig.script(in_turn(Fail(status, "Internal server error"), Say("recovered")))
    assert rig.ask("q", vendor).answer["text"] == "recovered"


@pytest.mark.real
def test_a_lasting_server_error_runs_the_budget_out(rig, vendor):
    rig.script(Fail(500, "Internal server error"))
    done = ask_on_a_fast_clock(rig, vendor, code=1)
    assert done.answer["error"]["kind"] == "vendor"
    assert "retrying" in done.err
    assert len(rig.sent(vendor)) > 1


def test_silence_and_retries_are_shown_and_repeated_stalls_end_the_member(rig):
    rig.stub(
        "claude",
        f"""
        init()
        while True:
            time.sleep({max(retries.STALL, attempt.SILENCE)} * 3 / 100)
            emit(type="system", subtype="api_retry", retry_delay_ms=500)
        """,
    )
    done = ask_on_a_fast_clock(rig, "claude", code=1)
    assert "claude: silent for 1 min" in done.err
    assert "claude: retrying: network" in done.err
    assert "stalled 2 times" in done.answer["error"]["message"]
