"""Working files that git would pass through a filter before storing them.

A filter is a program that the repository names, so it is never run. Since it may encrypt, the working file could be
the plain text of a secret.
"""

import os
from collections.abc import Sequence

from researchkit.project.git import Git

_SAMPLE = 20  # files compared, to learn what a filter does
_REGULAR_FILE = "100"  # how its mode starts


def unlike_what_is_stored(git: Git, paths: Sequence[str]) -> set[str]:
    """Those of `paths` whose filter is not seen to leave most files as they are."""
    if not git.filters:
        return set()
    named_drivers = git.attribute("filter", paths)
    drivers = {path: driver for path, driver in named_drivers.items() if driver in git.filters}
    if not drivers:
        return set()
    stored = {entry.path: entry.id for entry in git.index() if entry.mode.startswith(_REGULAR_FILE)}
    drivers_of_stored = git.attribute("filter", list(stored))
    harmless = set()
    for driver in set(drivers.values()):
        files = [path for path, used in drivers_of_stored.items() if used == driver and _has_content(git, path)]
        sample = {path: stored[path] for path in files[:_SAMPLE]}
        if _are_mostly_as_stored(git, sample):
            harmless.add(driver)
    return {path for path, driver in drivers.items() if driver not in harmless}


def _has_content(git: Git, path: str) -> bool:
    return os.path.isfile(git.folder / path) and os.path.getsize(git.folder / path) > 0


def _are_mostly_as_stored(git: Git, stored: dict[str, str]) -> bool:
    if not stored:
        return False
    working = git.line("hash-object", "--no-filters", "--", *stored).split("\n")
    same = sum(one == other for one, other in zip(working, stored.values(), strict=True))
    return 2 * same >= len(stored)
