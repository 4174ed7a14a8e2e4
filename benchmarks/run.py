"""Measures researchkit on the real CLIs and the scripted model: scripts/env python benchmarks/run.py [PAIRS]

Each figure is a median with its range. The two sides of a ratio are run in turn, in alternating order, so that
load on the machine falls on both alike. It prints the table in docs/performance.md.
"""

import json
import os
import re
import shutil
import signal
import sys
import time
from collections.abc import Callable

import turns
from measuring import BY_HAND, COMMAND, PAIRS, leftovers, own_cost, paired, ratio, row, spread, start, timed, two_worlds

from researchkit.config.settings import Settings
from researchkit.door.record import Record
from researchkit.door.tools import Tools
from researchkit.door.view import View
from researchkit.drill.script import Fail, Say
from researchkit.drill.world import World, put
from researchkit.process import sandbox
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Tree


def memory(stage: World) -> None:
    answers = (("", "short"), (", with three 5 MB answers", "A line of the answer.\n" * 230_000))
    for case, text in answers:
        stage.server.script = lambda request, text=text: Say(text)  # type: ignore[misc]
        peaks = [own_cost(stage, "ask", "q")[1] for _ in range(min(PAIRS, 3))]
        row(f"Peak memory of researchkit in a turn{case}", spread(peaks, " MB", 0))
        stage.server.requests.clear()


def long_session(stage: World) -> None:
    """The earlier turns are stored copies of the first: what matters here is the work that researchkit does."""
    sessions = stage.home / ".researchkit/sessions"
    stage.server.script = lambda request: Say("A line of the answer.\n" * 200)

    def follow_up(turn: int) -> float:
        shutil.rmtree(sessions, ignore_errors=True)
        timed(stage, COMMAND, "ask", "q", "--harnesses", "claude,codex")
        (folder,) = sessions.iterdir()
        first = json.loads((folder / "turns/0001.json").read_text())
        for number in range(2, turn):
            put(folder / f"turns/{number:04}.json", first | {"turn": number})
        for path in (folder / "session.json", *folder.glob("seats/*.json")):
            put(path, re.sub(r'"(turn_count|last_turn)": 1\b', rf'"\1": {turn - 1}', path.read_text()))
        return own_cost(stage, "ask", "q", "--session", "last")[0]

    ratio("Own CPU time on turn 200, against turn 2", paired(lambda: follow_up(200), lambda: follow_up(2)))


def start_up(stage: World) -> None:
    def with_sessions(count: int) -> Callable[[], float]:
        folder = stage.root / f"sessions-{count}"
        for number in range(count):
            put(folder / f"rks_{number:012x}/session.json", header)

        def listing() -> float:
            stage.env["RESEARCHKIT_SESSIONS_DIR"] = str(folder)
            return timed(stage, COMMAND, "ask", "--list")

        return listing

    def click_alone() -> float:
        return timed(stage, sys.executable, "-c", "import click")

    header = next(stage.home.glob(".researchkit/sessions/*/session.json")).read_text()
    ratio(
        "`--help`, against importing click",
        paired(lambda: timed(stage, COMMAND, "--help"), click_alone, 3 * PAIRS),
    )
    ratio("`--list` of 100 sessions, likewise", paired(with_sessions(100), click_alone, 3 * PAIRS))
    most = with_sessions(10_000)
    ratio("`--list` of 10,000 sessions, against 1,000", paired(most, with_sessions(1000)))
    most()
    row(
        "Peak memory of that `--list`",
        spread([own_cost(stage, "ask", "--list")[1] for _ in range(3)], " MB", 0),
    )


def faults(stage: World) -> None:
    def refused() -> float:
        began = time.perf_counter()
        start(stage, [COMMAND, "ask", "q"]).communicate()
        return time.perf_counter() - began

    def ended_by(number: int) -> float:
        stage.server.requests.clear()
        process = start(stage, [COMMAND, "ask", "q"])
        while len(stage.server.requests) < len(BY_HAND):
            time.sleep(0.05)
        began = time.perf_counter()
        process.send_signal(number)
        process.communicate()
        while any(leftovers(stage)):
            time.sleep(0.01)
        return time.perf_counter() - began

    stage.server.script = lambda request: Fail(401, "Invalid API key", "authentication_error")
    row("A 401 from all three members, to the exit", spread([refused() for _ in range(3)], " s"))
    stage.server.script = lambda request: Say("late", delay=600)
    for number in (signal.SIGINT, signal.SIGKILL):
        row(f"{number.name}, to the last process gone", spread([ended_by(number) for _ in range(3)], " s"))


def search(stage: World) -> None:
    """For a word that no session has, so that every turn is read."""
    stored = next(stage.home.glob(".researchkit/sessions/*"))
    header = json.loads((stored / "session.json").read_text()) | {"turn_count": 1}
    turn = json.loads((stored / "turns/0001.json").read_text())
    turn["answers"] = [turn["answers"][0] | {"text": "The cap bounds the wait. " * 160}] * 3
    command = ("sessions", "list", "--search", "cap absent")

    def among(count: int) -> Callable[[], float]:
        folder = stage.root / f"searched-{count}"
        for number in range(count):
            put(folder / f"rks_{number:012x}/session.json", json.dumps(header))
            put(folder / f"rks_{number:012x}/turns/0001.json", json.dumps(turn))

        def searching() -> float:
            stage.env["RESEARCHKIT_SESSIONS_DIR"] = str(folder)
            return timed(stage, COMMAND, *command)

        return searching

    most = among(10_000)
    ratio("A search of 10,000 sessions with three 4 KB answers, against 1,000", paired(most, among(1000)))
    most()
    row("Peak memory of that search", spread([own_cost(stage, *command)[1] for _ in range(3)], " MB", 0))


def large_project(stage: World) -> None:
    pattern = r"def f4999\d\b"

    def new_tools() -> Tools:
        tree = Tree(stage.project, Secrets.of([stage.project], Settings()))
        return Tools(View(tree), ["grep"], Record(), sees_images=False)

    def grep(tools: Tools) -> float:
        began = time.perf_counter()
        found = tools.call("grep", {"pattern": pattern})["content"][0]["text"]
        seconds = time.perf_counter() - began
        if found.count("\n") != 9:
            sys.exit(f"grep found the wrong lines:\n{found}")
        return seconds

    def ripgrep() -> float:
        return timed(stage, "rg", "--line-number", pattern, ".")

    for number in range(50_000):
        filler = f"def helper_{number}(value):\n    return value\n" * 60
        put(stage.project / f"p{number % 50}/m{number % 1000}/f{number}.py", f"{filler}def f{number}(): ...\n")
    timed(stage, "git", "add", "-A")
    listed = new_tools()
    ratio("`grep` of 50,000 files, against `rg`", paired(lambda: grep(listed), ripgrep))
    ratio("The same, with the listing that a turn makes once", paired(lambda: grep(new_tools()), ripgrep))


def main() -> None:
    with two_worlds() as (ours, theirs):
        print(f"{os.cpu_count()} cores. OS layer: {sandbox.probe().problem or 'on'}.\n")
        print("| Measure | Median (range) | Medians |\n|---|---|---|")
        turns.three_members(ours, theirs)
        turns.one_member(ours, theirs)
        turns.review(ours)
        turns.text_on_screen(ours)
        memory(ours)
        long_session(ours)
        faults(ours)
        start_up(ours)
        search(ours)
        large_project(ours)


if __name__ == "__main__":
    main()
