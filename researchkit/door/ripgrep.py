"""ripgrep, where it is installed, says which files can match. The matching itself is the same with it or without."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from researchkit.door.expressions import Expression
from researchkit.process import programs
from researchkit.project import git, masking

_FIRST_BATCH = 200  # files. A common word fills a page from these, and the rest is never searched.
_BATCH = 5000
_MOST_BYTES = 400_000  # of names: well within what any system lets a command have
_RUNS_AT_ONCE = 3
# ripgrep reads bytes as UTF-8. A pattern that can match more than ASCII must also be tried on files that are not that.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]|(?<!\\)\.|\[\^|\\[wWsSDB]")
_NOT_UTF8 = r"(?-u:[\xc0-\xff](?:[^\x80-\xbf]|$)|(?:^|[\x00-\x7f])[\x80-\xbf])"


def candidates(folder: Path, names: list[str], expression: Expression) -> Iterator[str]:
    """Those of `names` that may hold a match, in the same order."""
    program = programs.find("rg")
    if program is None or not expression.suits_ripgrep:
        yield from names
        return
    options = _options(expression)

    def search(batch: list[str]) -> list[str]:
        paths = ["./-" if name == "-" else name for name in batch]
        argv = [str(program), *options, "--", *paths]
        done = programs.capture(argv, cwd=folder, env={}, timeout=expression.seconds_left)
        # 2 with nothing on stderr is a file that has gone. Anything else means that it did not search.
        if done.code in (0, 1) or (done.code == 2 and not done.stderr):
            return sorted(os.path.normpath(name) for name in git.names(done.stdout))
        return batch

    if names:
        yield from search(names[:_FIRST_BATCH])
    # Much of a run is spent on one core, taking in the names, so several runs overlap.
    pool = ThreadPoolExecutor(_RUNS_AT_ONCE)
    try:
        for found in pool.map(search, _batches(names[_FIRST_BATCH:])):
            yield from found
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _options(expression: Expression) -> list[str]:
    options = ["--no-config", "--files-with-matches", "--null", "--no-messages", "--crlf", "--no-mmap"]
    if expression.ignore_case:
        options.append("--ignore-case")
    if _BEYOND_ASCII.search(expression.pattern):
        options += ["--regexp", _NOT_UTF8]
    # A file with a credential is searched as it is masked, whatever it holds. Or a search could tell its letters.
    for sign in masking.signs():
        options += ["--regexp", f"(?-iu:{sign.replace('?P<label>', '')})"]
    return [*options, "--regexp", expression.pattern]


def _batches(names: list[str]) -> Iterator[list[str]]:
    for start in range(0, len(names), _BATCH):
        batch = names[start : start + _BATCH]
        if len(os.fsencode("".join(batch))) <= _MOST_BYTES:
            yield batch
        else:
            yield from (batch[at : at + _FIRST_BATCH] for at in range(0, len(batch), _FIRST_BATCH))
