"""The rows about how long a turn takes."""

import json
import select
import sys
import time

import pexpect
from measuring import (
    BY_HAND,
    COMMAND,
    PAIRS,
    QUESTIONS,
    BrokenOff,
    by_hand,
    finish,
    leftovers,
    paired,
    ratio,
    row,
    spread,
    start,
    timed,
)

from researchkit.drill import calls
from researchkit.drill.script import Reply, Request, Say
from researchkit.drill.world import World


def first_request_bytes(stage: World) -> float:
    return sum(next(r.size for r in stage.server.requests if r.vendor == name) for name in BY_HAND) / 1000


def three_members(ours: World, theirs: World) -> None:
    def through_researchkit() -> dict[str, float]:
        ours.server.requests.clear()
        began = time.perf_counter()
        process = start(ours, [COMMAND, "ask", QUESTIONS[0]])
        assert process.stdout
        select.select([process.stdout], [], [])
        shown = time.perf_counter() - began
        finish(process)
        first = time.perf_counter() - began
        second = timed(ours, COMMAND, "ask", QUESTIONS[1], "--session", "last")
        left = len(list(leftovers(ours)))
        return {"first": first, "second": second, "shown": shown, "bytes": first_request_bytes(ours), "left": left}

    def without_it() -> dict[str, float]:
        theirs.server.requests.clear()
        seconds = [by_hand(theirs, BY_HAND, turn) for turn in (0, 1)]
        return {"first": seconds[0], "second": seconds[1], "shown": seconds[0], "bytes": first_request_bytes(theirs)}

    pairs = paired(through_researchkit, without_it)
    for key, measure, unit in (
        ("first", "First turn, three members, against by hand", "s"),
        ("second", "Follow-up, likewise", "s"),
        ("shown", "First answer on screen, against the whole by-hand turn", "s"),
        ("bytes", "Bytes in the first model requests, against by hand", "kB"),
    ):
        ratio(measure, [(a[key], b[key]) for a, b in pairs], unit)
    row("Processes left after a turn", spread([a["left"] for a, _ in pairs], "", 0))


def one_member(ours: World, theirs: World) -> None:
    def through_researchkit() -> float:
        return timed(ours, COMMAND, "ask", QUESTIONS[0], "--harnesses", "claude")

    pairs = paired(through_researchkit, lambda: by_hand(theirs, ["claude"]), 3 * PAIRS)
    ratio("A turn of claude alone, against `claude -p`", pairs)


def review(stage: World) -> None:
    """Each member reads the project's one file and reports the same defect, and a checker confirms it."""

    def model(request: Request) -> Reply:
        if request.tool_result is None:
            return calls.read(request)
        if "<to_check>" in request.text:
            return Say(json.dumps({"checks": [{"id": 1, "verdict": "confirmed"}]}))
        finding = {"severity": "high", "title": "The retry loop never ends", "path": calls.SAMPLE, "line": 12}
        return Say(json.dumps({"findings": [finding]}))

    stage.server.script = model
    pairs = paired(lambda: timed(stage, COMMAND, "review", "--fresh"), lambda: timed(stage, COMMAND, "ask", "q"))
    if sum("<to_check>" in request.text for request in stage.server.requests) < 2 * len(pairs):
        sys.exit("A review checked no finding.")
    ratio("A review by three members with its check, against their `ask`", pairs)


def text_on_screen(stage: World) -> None:
    """From the moment that the model begins to send. It then stalls, so the text cannot be a finished answer."""
    sent: list[float] = []

    def model(request: Request) -> Reply:
        time.sleep(1 + len(sent) % 10 / 100)  # the view has started by then, and is met at each point of its cycle
        sent.append(time.perf_counter())
        return BrokenOff("Firstword and then some more", end="stalled")

    def delay(member: str, *flags: str) -> float:
        arguments = ["ask", "q", "--harnesses", member, *flags]
        with pexpect.spawn(COMMAND, arguments, cwd=stage.project, env=stage.env | {"TERM": "xterm"}) as terminal:
            terminal.expect("Firs")
            shown = time.perf_counter()
            terminal.sendintr()
            terminal.expect(pexpect.EOF)
        return shown - sent[-1]

    stage.server.script = model
    for member, where, flags in (
        ("claude", "the screen", ()),
        ("gemini", "the screen", ()),
        ("claude", "`--jsonl`", ["--jsonl"]),
    ):
        delays = [1000 * delay(member, *flags) for _ in range(PAIRS)]
        row(f"From the model's text to {where}, through {member}", spread(delays, " ms", 0))
