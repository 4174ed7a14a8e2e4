"""A private temporary folder that does not outlast this process, however that ends."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_WHEN_THE_PIPE_CLOSES = 'read -r _; exec rm -rf -- "$1"'


@contextmanager
def folder() -> Iterator[Path]:
    """A shell waits on a pipe that only this process holds, and removes the folder when the pipe closes."""
    path = tempfile.mkdtemp(prefix="researchkit-")
    with subprocess.Popen(
        ["/bin/sh", "-c", _WHEN_THE_PIPE_CLOSES, "sh", path],
        cwd="/",
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ):
        yield Path(path)
