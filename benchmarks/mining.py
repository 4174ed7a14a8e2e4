"""How `backtest` finds its cases.

scripts/env python benchmarks/mining.py               the time that it takes in 20,000 commits
scripts/env python benchmarks/mining.py REPOSITORY    how often blame names the commit that a Fixes: trailer names
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from researchkit.backtesting.cases import Miner, says_fix
from researchkit.project.git import Git

COMMITS = 20_000
FILES = 200
LINES = 100


def agreement(repository: Path) -> None:
    """Blame is given only the fix's diff, so the trailer is hidden from it."""
    git = Git(repository.resolve())
    miner = Miner(git)
    rows = []
    for fix in miner.commits:
        named = {bug for bug, how in miner.named_by(fix) if how == "trailer"}
        if fix.has_one_parent and len(named) == 1 and miner.is_usable(*named, fix):
            blamed = miner.blamed_by(fix)
            rows.append((says_fix(fix), blamed is not None, blamed in named))
    print(f"{repository.name} at {git.line('rev-parse', '--short', 'HEAD')}")
    for label, chosen in (("fixes with a trailer", rows), ("whose subject says fix", [row for row in rows if row[0]])):
        _, pointed, same = (sum(column) for column in zip(*chosen, strict=True))
        print(f"  {len(chosen)} {label}: blame points at one commit in {pointed}, and at the same one in {same}")


def long_history(folder: Path) -> None:
    """It has no trailers, so each case takes blame. One commit in 50 is a fix."""
    files = [[f"value_{line} = 0" for line in range(LINES)] for _ in range(FILES)]
    stream = []
    for number in range(COMMITS):
        changed = range(FILES) if number == 0 else [number % FILES]
        for file in changed if number else ():
            line = number // FILES % 40
            files[file][line] = f"value_{line} = {number}"
        message = f"Fix value {number}" if number % 50 == 0 else f"Set value {number}"
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.com> {1_600_000_000 + number} +0000\n")
        stream.append(f"data {len(message)}\n{message}\n")
        for file in changed:
            text = "\n".join(files[file]) + "\n"
            stream.append(f"M 100644 inline module_{file}.py\ndata {len(text)}\n{text}\n")
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input="".join(stream).encode(), cwd=folder, check=True)


def speed() -> None:
    with tempfile.TemporaryDirectory() as made:
        long_history(Path(made))
        times = []
        for _ in range(3):
            began = time.perf_counter()
            miner = Miner(Git(Path(made)))
            found = miner.cases(10)
            quiet = miner.quiet(found, 3)
            times.append(time.perf_counter() - began)
    spread = f"{statistics.median(times):.1f} s ({min(times):.1f}-{max(times):.1f})"
    print(f"{len(found)} cases and {len(quiet)} quiet commits in {COMMITS:,} commits: {spread}")


if __name__ == "__main__":
    agreement(Path(sys.argv[1])) if sys.argv[1:] else speed()
