"""What the benchmarks share: starting commands in a throwaway world, timing them in pairs, and printing rows."""

import compileall
import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import psutil

import researchkit
from researchkit.drill import calls, pinned
from researchkit.drill.script import Reply, Request, Say
from researchkit.drill.world import World, put, world
from researchkit.process import network

sys.path.append(str(Path(__file__).parents[1]))  # for the scripted model of the tests, which can stall
from tests.model.server import BrokenOff as BrokenOff
from tests.model.server import StrictServer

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
QUESTIONS = ("What is the cap?", "Why?")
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


def row(measure: str, result: str, detail: str = "") -> None:
    print(f"| {measure} | {result} | {detail} |", flush=True)


def ratio(measure: str, pairs: Sequence[tuple[float, float]], unit: str = "s") -> None:
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    row(measure, spread([a / b for a, b in pairs], "x"), f"{ours:.3g} {unit} against {theirs:.3g} {unit}")


def leftovers(stage: World) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if str(stage.root) in process.environ().get("TMPDIR", "") and process.status() != psutil.STATUS_ZOMBIE:
                yield process


@contextlib.contextmanager
def two_worlds() -> Iterator[tuple[World, World]]:
    """One for researchkit, and one for the CLIs by hand."""
    compileall.compile_dir(Path(researchkit.__file__).parent, quiet=1)  # as an installed wheel is
    clis = pinned.with_tools({name: pinned.fetch(name) for name in BY_HAND})
    if not network.leave():
        sys.exit("The benchmark needs network namespaces, to keep the CLIs on loopback. Allow user namespaces.")
    with world(clis, model=StrictServer) as ours, world(clis) as theirs:
        ours.server.script = read_then_answer
        theirs.server.script = read_by_hand_then_answer
        for stage in (ours, theirs):
            # With no network the dead-end proxy guards nothing, and it would be timed too.
            stage.env = {name: value for name, value in stage.env.items() if not name.upper().endswith("_PROXY")}
        yield ours, theirs


def by_hand(stage: World, names: Iterable[str], turn: int = 0) -> float:
    """The seconds that these CLIs take in parallel, for a first question or for a follow-up."""
    began = time.perf_counter()
    for process in [start(stage, BY_HAND[name][turn].split(), QUESTIONS[turn]) for name in names]:
        finish(process)
    return time.perf_counter() - began
