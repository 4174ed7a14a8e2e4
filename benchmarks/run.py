"""Measures researchkit on the real CLIs and the scripted model: scripts/env python benchmarks/run.py [PAIRS]

Each figure is a median with its range. The two sides of a ratio are run in turn, in alternating order, so that
load on the machine falls on both alike. It prints the table in docs/performance.md.
"""

import compileall
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import psutil

import researchkit
from researchkit.config.settings import Settings
from researchkit.door.record import Record
from researchkit.door.tools import Tools
from researchkit.door.view import View
from researchkit.process import network, sandbox
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Tree
from researchkit.rehearsal import calls
from researchkit.rehearsal.script import Fail, Reply, Request, Say
from researchkit.rehearsal.world import World, put, world
from researchkit.setup import pinned

T = TypeVar("T")
PAIRS = int(sys.argv[1]) if sys.argv[1:] else 7
COMMAND = str(Path(sys.executable).with_name("researchkit"))
# The commonly published way to ask each CLI, and to follow up.
BY_HAND = {
    "claude": ("claude -p --allowedTools Read,Glob,Grep", "claude -p --continue --allowedTools Read,Glob,Grep"),
    "codex": ("codex exec -s read-only -", "codex exec -s read-only resume --last -"),
    "gemini": (
        "gemini -m pro --approval-mode plan --skip-trust",
        "gemini -m pro --approval-mode plan --skip-trust --resume latest",
    ),
}
# The command, reporting at exit its own CPU seconds and peak memory, without those of the CLIs.
MEASURED = """
import atexit, re, sys, time
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
atexit.register(lambda: print(time.process_time(), peak(), file=sys.stderr))
from researchkit.cli.main import main
main()
"""


def read_then_answer(request: Request) -> Reply:
    return calls.read(request) if request.tool_result is None else Say("The cap is at network_retry.py:3.")


def read_by_hand_then_answer(request: Request) -> Reply:
    return calls.read_with_own_tool(request) if request.tool_result is None else read_then_answer(request)


def start(stage: World, argv: Sequence[str], stdin: str = "") -> "subprocess.Popen[str]":
    with put(stage.root / "stdin", stdin).open() as question:
        pipes: dict[str, Any] = {"stdin": question, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(argv, cwd=stage.project, env=stage.env, text=True, **pipes)


def finish(process: "subprocess.Popen[str]") -> str:
    out, err = process.communicate()
    if process.returncode or "*failed" in out[:2000]:
        sys.exit(f"{process.args!r} failed:\n{out[:2000]}\n{err[-2000:]}")
    return err


def timed(stage: World, *argv: str) -> float:
    began = time.perf_counter()
    finish(start(stage, argv))
    return time.perf_counter() - began


def own_cost(stage: World, *args: str) -> tuple[float, float]:
    seconds, megabytes = finish(start(stage, [sys.executable, "-P", "-c", MEASURED, *args])).split()[-2:]
    return float(seconds), float(megabytes)


def paired(ours: Callable[[], T], theirs: Callable[[], T], pairs: int = PAIRS) -> list[tuple[T, T]]:
    """The first pair only warms the caches."""
    results = [(ours(), theirs()) if index % 2 else (theirs(), ours())[::-1] for index in range(pairs + 1)]
    return results[1:]


def spread(values: Sequence[float], unit: str, digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f}{unit} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def row(measure: str, target: str, result: str, detail: str = "") -> None:
    print(f"| {measure} | {target} | {result} | {detail} |", flush=True)


def ratio(measure: str, target: str, pairs: Sequence[tuple[float, float]], unit: str = "s") -> None:
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    row(measure, target, spread([a / b for a, b in pairs], "x"), f"{ours:.3g} {unit} against {theirs:.3g} {unit}")


def first_request_bytes(stage: World) -> float:
    return sum(next(r.size for r in stage.server.requests if r.vendor == name) for name in BY_HAND) / 1000


def leftovers(stage: World) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if str(stage.root) in process.environ().get("TMPDIR", "") and process.status() != psutil.STATUS_ZOMBIE:
                yield process


def turns(ours: World, theirs: World) -> None:
    def through_researchkit() -> dict[str, float]:
        ours.server.requests.clear()
        began = time.perf_counter()
        process = start(ours, [COMMAND, "advise-session", "What is the cap?"])
        assert process.stdout
        process.stdout.readline()
        shown = time.perf_counter() - began
        finish(process)
        first = time.perf_counter() - began
        second = timed(ours, COMMAND, "advise-session", "Why?", "--session", "last")
        left = len(list(leftovers(ours)))
        return {"first": first, "second": second, "shown": shown, "bytes": first_request_bytes(ours), "left": left}

    def by_hand() -> dict[str, float]:
        theirs.server.requests.clear()
        seconds = []
        for turn, question in enumerate(["What is the cap?", "Why?"]):
            began = time.perf_counter()
            for process in [start(theirs, commands[turn].split(), question) for commands in BY_HAND.values()]:
                finish(process)
            seconds.append(time.perf_counter() - began)
        return {"first": seconds[0], "second": seconds[1], "shown": seconds[0], "bytes": first_request_bytes(theirs)}

    pairs = paired(through_researchkit, by_hand)
    for key, measure, target, unit in (
        ("first", "First turn, three members, against by hand", "0.70x", "s"),
        ("second", "Follow-up, likewise", "0.70x", "s"),
        ("shown", "First answer on screen, against the whole by-hand turn", "0.35x", "s"),
        ("bytes", "Bytes in the first model requests, against by hand", "0.60x", "kB"),
    ):
        ratio(measure, target, [(a[key], b[key]) for a, b in pairs], unit)
    row("Processes left after a turn", "0", spread([a["left"] for a, _ in pairs], "", 0))


def memory(stage: World) -> None:
    answers = (("", "60 MB", "short"), (", with three 5 MB answers", "150 MB", "A line of the answer.\n" * 230_000))
    for case, target, text in answers:
        stage.server.script = lambda request, text=text: Say(text)  # type: ignore[misc]
        peaks = [own_cost(stage, "advise-session", "q")[1] for _ in range(min(PAIRS, 3))]
        row(f"Peak memory of researchkit in a turn{case}", target, spread(peaks, " MB", 0))
        stage.server.requests.clear()


def long_session(stage: World) -> None:
    """The earlier turns are stored copies of the first: what matters here is the work that researchkit does."""
    sessions = stage.home / ".researchkit/sessions"
    stage.server.script = lambda request: Say("A line of the answer.\n" * 200)

    def follow_up(turn: int) -> float:
        shutil.rmtree(sessions, ignore_errors=True)
        timed(stage, COMMAND, "advise-session", "q", "--harnesses", "claude,codex")
        (folder,) = sessions.iterdir()
        first = json.loads((folder / "turns/0001.json").read_text())
        for number in range(2, turn):
            put(folder / f"turns/{number:04}.json", first | {"turn": number})
        for path in (folder / "session.json", *folder.glob("seats/*.json")):
            put(path, re.sub(r'"(turn_count|last_turn)": 1\b', rf'"\1": {turn - 1}', path.read_text()))
        return own_cost(stage, "advise-session", "q", "--session", "last")[0]

    ratio("Own CPU time on turn 200, against turn 2", "1.5x", paired(lambda: follow_up(200), lambda: follow_up(2)))


def start_up(stage: World) -> None:
    def with_sessions(count: int) -> Callable[[], float]:
        folder = stage.root / f"sessions-{count}"
        for number in range(count):
            put(folder / f"rks_{number:012x}/session.json", header)

        def listing() -> float:
            stage.env["RESEARCHKIT_SESSIONS_DIR"] = str(folder)
            return timed(stage, COMMAND, "advise-session", "--list")

        return listing

    def click_alone() -> float:
        return timed(stage, sys.executable, "-c", "import click")

    header = next(stage.home.glob(".researchkit/sessions/*/session.json")).read_text()
    ratio(
        "`--help`, against importing click",
        "1.5x",
        paired(lambda: timed(stage, COMMAND, "--help"), click_alone, 3 * PAIRS),
    )
    ratio("`--list` of 100 sessions, likewise", "3x", paired(with_sessions(100), click_alone, 3 * PAIRS))
    most = with_sessions(10_000)
    ratio("`--list` of 10,000 sessions, against 1,000", "10x", paired(most, with_sessions(1000)))
    most()
    row(
        "Peak memory of that `--list`",
        "100 MB",
        spread([own_cost(stage, "advise-session", "--list")[1] for _ in range(3)], " MB", 0),
    )


def faults(stage: World) -> None:
    def refused() -> float:
        began = time.perf_counter()
        start(stage, [COMMAND, "advise-session", "q"]).communicate()
        return time.perf_counter() - began

    def ended_by(number: int) -> float:
        stage.server.requests.clear()
        process = start(stage, [COMMAND, "advise-session", "q"])
        while len(stage.server.requests) < len(BY_HAND):
            time.sleep(0.05)
        began = time.perf_counter()
        process.send_signal(number)
        process.communicate()
        while any(leftovers(stage)):
            time.sleep(0.01)
        return time.perf_counter() - began

    stage.server.script = lambda request: Fail(401, "Invalid API key", "authentication_error")
    row("A 401 from all three members, to the exit", "10 s", spread([refused() for _ in range(3)], " s"))
    stage.server.script = lambda request: Say("late", delay=600)
    for number, target in ((signal.SIGINT, "2 s"), (signal.SIGKILL, "5 s")):
        row(f"{number.name}, to the last process gone", target, spread([ended_by(number) for _ in range(3)], " s"))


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
    ratio("A search of 10,000 sessions with three 4 KB answers, against 1,000", "10x", paired(most, among(1000)))
    most()
    row("Peak memory of that search", "100 MB", spread([own_cost(stage, *command)[1] for _ in range(3)], " MB", 0))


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
    ratio("`grep` of 50,000 files, against `rg`", "1.5x", paired(lambda: grep(listed), ripgrep))
    ratio("The same, with the listing that a turn makes once", "", paired(lambda: grep(new_tools()), ripgrep))


def main() -> None:
    compileall.compile_dir(Path(researchkit.__file__).parent, quiet=1)  # as an installed wheel is
    clis = pinned.with_tools({name: pinned.fetch(name) for name in BY_HAND})
    if not network.leave():
        sys.exit("The benchmark needs network namespaces, to keep the CLIs on loopback. Allow user namespaces.")
    print(f"{os.cpu_count()} cores. OS layer: {sandbox.probe().problem or 'on'}.\n")
    print("| Measure | At most | Median (range) | Medians |\n|---|---|---|---|")
    with world(clis) as ours, world(clis) as theirs:
        ours.server.script = read_then_answer
        theirs.server.script = read_by_hand_then_answer
        for stage in (ours, theirs):
            # With no network the dead-end proxy guards nothing, and it would be timed too.
            stage.env = {name: value for name, value in stage.env.items() if not name.upper().endswith("_PROXY")}
        turns(ours, theirs)
        memory(ours)
        long_session(ours)
        faults(ours)
        start_up(ours)
        search(ours)
        large_project(ours)


if __name__ == "__main__":
    main()
