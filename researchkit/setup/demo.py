"""A question, a follow-up and a review through the real CLIs, against a scripted model, in a throwaway home."""

import json
import os
import shlex
from collections.abc import Callable
from pathlib import Path

from researchkit.config.settings import Settings
from researchkit.engine.installed import Installed
from researchkit.errors import ResearchKitError
from researchkit.harnesses.contract import CannotLaunch
from researchkit.process import programs
from researchkit.rehearsal import calls
from researchkit.rehearsal.script import Json, Reply, Request, Say
from researchkit.rehearsal.world import SAMPLE_CODE, World, put, world
from researchkit.setup import offline, pinned

QUESTION = "Is the retry policy in network_retry.py sound?"
FOLLOW_UP = "What breaks if I drop the delay cap?"
_TERMINAL = ("TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "TZ")
# Each member's seconds of pretended thought, its answer, and its answer to the follow-up.
_LINES = {
    "claude": (
        0.4,
        "**No: it never gives up.** `while True:` (network_retry.py:12) has no limit on attempts, so a permanent "
        "failure hangs the caller for ever. Add a deadline and re-raise the last error.",
        "The wait doubles without end: attempt 10 sleeps 17 minutes, and attempt 17 more than a day.",
    ),
    "codex": (
        1.2,
        "The backoff is fine; the catch is not. network_retry.py:15 `except Exception:` also retries bugs such as "
        "`TypeError`. Catch only timeouts and connection errors.",
        "Recovery. A service that is back after an hour may not be tried again for another hour.",
    ),
    "gemini": (
        0.8,
        "There is no jitter at network_retry.py:7, so clients that fail together retry together. "
        "The helper in backoff.py:12 would fix that.",
        "Nothing at first, which is the danger: only a long outage reaches the cap at network_retry.py:3.",
    ),
}


_CHANGE = SAMPLE_CODE.replace("    while True:", "    while attempt < 5:").replace("2**attempt", "2 ** (attempt - 1)")
_GIVES_UP = {"severity": "high", "path": calls.SAMPLE, "line": 12}
# Two members agree on one defect, one finds another alone, and one reports a defect that is not there.
_FINDINGS = {
    "claude": [
        _GIVES_UP
        | {
            "title": "retry() returns None after its last attempt",
            "detail": "When the fifth attempt fails the loop just ends, so the caller gets None and no error.",
        },
    ],
    "codex": [
        _GIVES_UP
        | {
            "title": "The last error is swallowed and None is returned",
            "detail": "After five failed attempts nothing raises, and the caller takes None for a result.",
        },
        {
            "severity": "medium",
            "title": "A negative exponent raises ValueError",
            "detail": "delay(0) computes 2 ** -1.",
            "path": calls.SAMPLE,
            "line": 7,
        },
    ],
    "gemini": [
        {
            "severity": "low",
            "title": "It sleeps once more before giving up",
            "detail": "A call that always fails waits 8 s for nothing.",
            "path": calls.SAMPLE,
            "line": 16,
        },
    ],
}
_CHECKS = {
    1: ("confirmed", "Nothing follows the loop at network_retry.py:12, so the function falls off its end."),
    2: ("rejected", "2 ** -1 is 0.5 in Python, which time.sleep accepts."),
    3: ("confirmed", "network_retry.py:16 runs before the loop's condition is tested again."),
}


def script(request: Request) -> Reply:
    if "<to_check>" in request.text:
        return _check(request)
    if "<diff>" in request.text:
        return Say(json.dumps({"findings": _FINDINGS[request.vendor]}), _LINES[request.vendor][0])
    return _answer(request)


def _check(request: Request) -> Reply:
    if request.tool_result is None:
        return calls.read(request)
    checks = [{"id": number, "verdict": verdict, "reason": reason} for number, (verdict, reason) in _CHECKS.items()]
    return Say(json.dumps({"checks": checks}))


def _answer(request: Request) -> Reply:
    delay, first, second = _LINES[request.vendor]
    if request.tool_result is None:
        return calls.read(request)
    if FOLLOW_UP in request.text:
        return Say(second if first in request.text else "The earlier turn is missing from my history.", delay)
    return Say(first if "MAX_DELAY = 30" in request.tool_result else "I could not read the file.", delay)


def _program(name: str, say: Callable[[str], None]) -> Path:
    try:
        installed = Installed(name, Settings())
        installed.require_safe_version()
    except CannotLaunch:
        return pinned.fetch(name, say=say)
    return pinned.for_another_home(name, installed.program, say)


def _last_turns(stage: World) -> list[Json]:
    argv = [*programs.helper("researchkit.cli.main"), "sessions", "show", "last", "--json"]
    return list(json.loads(programs.capture(argv, cwd=stage.project, env=stage.env).text)["turns"])


def _show(stage: World, say: Callable[[str], None], *args: str) -> None:
    say(f"\n$ researchkit {shlex.join(args)}\n")
    env = stage.env | {key: os.environ[key] for key in _TERMINAL if key in os.environ}
    if code := programs.attend([*programs.helper("researchkit.cli.main"), *args], cwd=stage.project, env=env):
        raise _failed("a command did not succeed", exit_code=code)


def _failed(reason: str, exit_code: int = 1) -> ResearchKitError:
    return ResearchKitError(
        f"The demo failed: {reason}.", "Run `researchkit doctor`.", kind="vendor", exit_code=exit_code
    )


def _converse(stage: World, say: Callable[[str], None]) -> None:
    """A turn exits 0 when any member answers, so the session is read."""
    _show(stage, say, "ask", QUESTION)
    _show(stage, say, "ask", FOLLOW_UP, "--session", "last")
    answers = [answer for turn in _last_turns(stage) for answer in turn["answers"]]
    failed = sorted({answer["seat"] for answer in answers if answer["text"] not in _LINES[answer["harness"]]})
    if failed:
        raise _failed(f"{', '.join(failed)} did not answer as scripted")


def make_the_change(stage: World) -> None:
    stage.git("add", "--all")
    stage.git("commit", "--message", "Retry failed calls")
    put(stage.project / calls.SAMPLE, _CHANGE)


def _review(stage: World, say: Callable[[str], None]) -> None:
    make_the_change(stage)
    say("\nNow the loop is changed to stop after five attempts, and that change is reviewed.")
    _show(stage, say, "review")
    findings = _last_turns(stage)[0]["review"]["findings"]
    if {finding["id"]: finding["check"] for finding in findings} != {key: _CHECKS[key][0] for key in _CHECKS}:
        raise _failed("the review did not go as scripted")


def run(say: Callable[[str], None]) -> int:
    clis = pinned.with_tools({name: _program(name, say) for name in _LINES})
    say("The model in this demo is SCRIPTED: its answers are canned, and one cites a file that does not exist.")
    say(f"The CLIs are real, in a throwaway home with no account. {offline.go_offline()}")
    with world(clis) as stage:
        stage.server.script = script
        _converse(stage, say)
        _review(stage, say)
    say("\nThose sessions went with their home. For real answers, run `researchkit doctor`, then ask in your project.")
    return 0
