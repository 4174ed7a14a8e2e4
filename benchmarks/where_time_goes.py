"""Where the time of a turn goes: scripts/env python benchmarks/where_time_goes.py [RUNS]"""

import json
import statistics
import sys
import time

from measuring import BY_HAND, PAIRS, QUESTIONS, by_hand, finish, start, two_worlds

from researchkit.rehearsal.world import World

# The command, with its libraries loaded first and one at a time, noting when each step ends.
TRACED = """
import atexit, sys, time
ends = {}
def ended(step): ends[step] = time.time()
import click, json
from researchkit.cli import start_up
start_up.shorten()
ended("Python and click")
from pydantic import BaseModel
class First(BaseModel): field: int
ended("Loading pydantic")
import anyio
anyio.run(anyio.sleep, 0)
ended("Loading asyncio and anyio")
import researchkit.cli.main, researchkit.cli.asking, researchkit.modes.conversation
ended("Loading researchkit")
def on_audit(event, arguments):
    if event == "subprocess.Popen" and "stream-json" in arguments[1]:
        ended("Planning, storing the question and preparing the launch")
sys.addaudithook(on_audit)
atexit.register(lambda: print(json.dumps(ends), file=sys.stderr))
researchkit.cli.main.main()
"""


def steps(stage: World, members: str) -> dict[str, float]:
    began = time.time()
    argv = [sys.executable, "-P", "-c", TRACED, "ask", QUESTIONS[0], "--harnesses", members]
    ends = json.loads(finish(start(stage, argv)))
    ends["The CLIs run, and the answers are stored and shown"] = time.time()
    seconds = {}
    previous = began
    for step, end in ends.items():
        seconds[step] = end - previous
        previous = end
    return seconds | {"The whole turn": previous - began}


def main() -> None:
    columns: dict[str, list[dict[str, float]]] = {"claude": [], "gemini": [], ",".join(BY_HAND): []}
    with two_worlds() as (ours, theirs):
        for _ in range(PAIRS + 1):
            for members, runs in columns.items():
                runs.append(steps(ours, members) | {"The same by hand": by_hand(theirs, members.split(","))})
    print(f"| Step | {' | '.join(columns)} |\n|---|---|---|---|")
    for step in columns["claude"][0]:
        medians = [statistics.median(run[step] for run in runs[1:]) for runs in columns.values()]
        print(f"| {step} | {' | '.join(f'{seconds:.2f} s' for seconds in medians)} |")


if __name__ == "__main__":
    main()
