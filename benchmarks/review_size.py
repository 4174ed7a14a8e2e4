"""Time and memory of a review of many files, and of a second turn on a long one. Linux only.

Usage: scripts/env python benchmarks/review_size.py
"""

import json
import re
import resource
import sys
import time

from researchkit.drill import offline, pinned
from researchkit.drill.script import Reply, Request, Say
from researchkit.drill.world import World, put, world
from researchkit.process import programs

SIZES = (200, 2000)
LINES = 60  # of each file
LONG = 60_000  # lines
FINDINGS = 5  # in each part
MEASURED = """
import atexit, resource, sys
usage = lambda: resource.getrusage(resource.RUSAGE_SELF)
peak = lambda: next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
atexit.register(lambda: print(peak(), usage().ru_utime + usage().ru_stime, file=sys.stderr))
from researchkit.cli.main import main
main()
"""


def script(request: Request) -> Reply:
    if "<to_check>" in request.text:
        ids = re.findall(r'\{"id": (\d+)', request.text)
        return Say(json.dumps({"checks": [{"id": int(number), "verdict": "confirmed"} for number in ids]}))
    paths = re.findall(r"diff --git a/(\S+)", request.text)[:FINDINGS]
    findings = [{"severity": "low", "title": f"A wrong total in {path}", "path": path, "line": 3} for path in paths]
    return Say(json.dumps({"findings": findings}))


def second_turn(stage: World) -> float:
    """The CPU time of planning it, with git's, on repetitive YAML in which a key has been renamed throughout."""
    stage.server.script = script
    stage.git("add", "--all")
    stage.git("commit", "--message", "Begin")
    text = "".join(f"- name: job{number}\n  image: base\n  retries: 3\n" for number in range(LONG // 3))
    argv = [sys.executable, "-m", "researchkit", "review", "--harnesses", "claude", "--json"]
    put(stage.project / "jobs.yaml", text)
    first = programs.capture(argv, cwd=stage.project, env=stage.env, timeout=1800)
    put(stage.project / "jobs.yaml", text.replace("retries", "attempts"))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    second = programs.capture([*argv, "--dry-run"], cwd=stage.project, env=stage.env, timeout=1800)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if first.code or second.code or json.loads(second.text)["turn"] != 2:
        sys.exit((first.stderr + second.stderr).decode())
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    clis = pinned.with_tools({"claude": pinned.fetch("claude")})
    offline.go_offline()
    print("| Files | Model calls | Time | Own CPU time | Own peak memory |\n|---|---|---|---|---|")
    for size in SIZES:
        with world(clis) as stage:
            stage.server.script = script
            stage.git("add", "--all")
            stage.git("commit", "--message", "Begin")
            for number in range(size):
                text = "".join(f"total_{number}_{line} = compute({line}, limit={number})\n" for line in range(LINES))
                put(stage.project / f"package_{number // 50}/module_{number}.py", text)
            argv = [sys.executable, "-c", MEASURED, "review", "--harnesses", "claude,claude,claude", "--json"]
            began = time.monotonic()
            done = programs.capture(argv, cwd=stage.project, env=stage.env, timeout=1800)
            seconds = time.monotonic() - began
            if done.code or json.loads(done.text)["review"]["coverage"]["reviewed"] != size:
                sys.exit(done.stderr.decode())
            kilobytes, cpu = map(float, done.stderr.split()[-2:])
            calls = len(stage.server.requests)
            print(f"| {size:,} | {calls} | {seconds:.0f} s | {cpu:.1f} s | {kilobytes / 1024:.0f} MB |")
    with world(clis) as stage:
        print(f"\nPlanning a second turn on {LONG:,} lines: {second_turn(stage):.1f} s of CPU")


if __name__ == "__main__":
    main()
