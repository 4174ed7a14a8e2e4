"""While a CLI runs, its private home holds settings with keys in them. This clears them, also after a `kill -9`.

A running turn has a marker beside the sessions, so that any later command finds a dead one without opening them all.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import sessions_dir
from researchkit.config.vendors import vendors
from researchkit.sessions import locks

_MARKER = ".running-"


def marker(session_folder: Path, number: int) -> Path:
    return session_folder.with_name(f"{_MARKER}{session_folder.name}-{number}")


def mark(session_folder: Path, number: int) -> None:
    private.write(marker(session_folder, number), "", durable=False)


def clear_home(home: Path, patterns: Iterable[str]) -> None:
    for pattern in patterns:
        for path in home.glob(pattern):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)
            else:
                with contextlib.suppress(OSError):
                    path.unlink()


def _clear_session(folder: Path) -> bool:
    """Whether it was done: a session that is running needs its files."""
    with locks.holding(folder / "lock"):
        if locks.live_turns(folder):
            return False
        for copies in (folder / "live").glob("*.files"):  # of the source that members were reading
            shutil.rmtree(copies, ignore_errors=True)
        for seat in (folder / "vendor").glob("*"):
            if not (folder / "seats" / f"{seat.name}.json").exists():  # it was never going to be resumed
                shutil.rmtree(seat, ignore_errors=True)
            shutil.rmtree(seat / "run", ignore_errors=True)
            for vendor in vendors().values():
                clear_home(seat / "home", vendor.transient)
    return True


def sweep() -> None:
    """Clear up after every turn whose owner died."""
    root = sessions_dir()
    try:
        markers = [name for name in os.listdir(root) if name.startswith(_MARKER)]
    except OSError:
        return
    for name in markers:
        folder = root / name.removeprefix(_MARKER).rpartition("-")[0]
        with contextlib.suppress(OSError):
            if not folder.is_dir() or _clear_session(folder):
                (root / name).unlink()
