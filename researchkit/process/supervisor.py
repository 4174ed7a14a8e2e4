"""Runs one vendor CLI: feeds it, hands on its lines, and leaves nothing of it behind."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import anyio
from anyio.abc import ByteReceiveStream, Process

from researchkit.process.lines import Lines
from researchkit.process.programs import signal_group

MAX_LINE = 32 * 1024 * 1024  # one event; the largest seen in use is a 20 MB tool result
MAX_OUTPUT = 128 * 1024 * 1024
_TERM_WAIT = 0.4  # with the longest grace, this keeps an interrupt under two seconds
_KILL_WAIT = 0.3
_DRAIN_WAIT = 1.0  # a grandchild that left the group can hold a pipe open for ever
_FILE_POLL = 0.01

# A shell in the member's own process group waits on a pipe whose other end only the owner holds. However the
# owner dies, the pipe closes and the shell kills the group. Linux's parent-death signal would miss grandchildren.
_LIFELINE = """(trap '' TERM; read _ </dev/fd/{fd}; kill -KILL 0) </dev/null >/dev/null 2>&1 & exec "$@" """


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdin: bytes = b""
    stdout_file: Path | None = None  # for a CLI that does not flush a pipe before it exits


class Child:
    """`run` it once. The callbacks may call `stop`."""

    def __init__(self, command: Command, on_stdout: Callable[[str], None], on_stderr: Callable[[str], None]) -> None:
        self._command = command
        self._on_stdout = on_stdout
        self._on_stderr = on_stderr
        self._over = anyio.Event()
        self._ended = False
        self._grace = 0.0
        self._received = 0
        self.overflowed = False

    def stop(self, grace: float = 0.0) -> None:
        """End the process, after `grace` seconds in which it may save its session and exit by itself."""
        self._grace = grace
        self._over.set()

    async def run(self) -> int | None:
        """The exit code. Cancelling ends the whole process group first."""
        with contextlib.ExitStack() as stack:
            watched, held = os.pipe()
            stack.callback(os.close, held)
            stack.callback(os.close, watched)
            path = self._command.stdout_file
            sink = stack.enter_context(open(path, "wb", opener=_owner_only)) if path else None
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    ["/bin/sh", "-c", _LIFELINE.format(fd=watched), "sh", *self._command.argv],
                    cwd=self._command.cwd,
                    env=self._command.env,
                    stdout=sink or subprocess.PIPE,
                    pass_fds=[watched],
                    start_new_session=True,
                    umask=0o077,
                )
            try:
                await self._pump(process, stack.enter_context(path.open("rb")) if path else None)
            finally:
                with anyio.move_on_after(_KILL_WAIT, shield=True):
                    await process.aclose()
            return process.returncode

    async def _pump(self, process: Process, stdout_file: BinaryIO | None) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._feed, process)
            tasks.start_soon(self._await_exit, process)
            for stream, deliver in ((process.stdout, self._on_stdout), (process.stderr, self._on_stderr)):
                if stream:
                    tasks.start_soon(self._read_pipe, stream, deliver)
            if stdout_file:
                tasks.start_soon(self._read_file, stdout_file)
            try:
                await self._over.wait()
            finally:
                with anyio.CancelScope(shield=True):
                    await self._end(process)
            tasks.cancel_scope.deadline = anyio.current_time() + _DRAIN_WAIT

    async def _end(self, process: Process) -> None:
        for wait, number in ((self._grace, signal.SIGTERM), (_TERM_WAIT, signal.SIGKILL)):
            with anyio.move_on_after(wait):
                await process.wait()
            signal_group(process.pid, number)
        self._ended = True

    async def _await_exit(self, process: Process) -> None:
        await process.wait()
        self._over.set()

    async def _feed(self, process: Process) -> None:
        assert process.stdin
        with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
            await process.stdin.send(self._command.stdin)
            await process.stdin.aclose()

    async def _read_pipe(self, stream: ByteReceiveStream, deliver: Callable[[str], None]) -> None:
        lines = Lines()
        try:
            async for chunk in stream:
                self._take(chunk, lines, deliver)
        finally:
            for line in lines.flush():
                deliver(line)

    async def _read_file(self, file: BinaryIO) -> None:
        lines = Lines()
        while not self.overflowed:
            ended = self._ended
            chunk = file.read(1024 * 1024)
            if ended and not chunk:
                break
            self._take(chunk, lines, self._on_stdout)
            await anyio.sleep(0 if chunk else _FILE_POLL)
        for line in lines.flush():
            self._on_stdout(line)

    def _take(self, chunk: bytes, lines: Lines, deliver: Callable[[str], None]) -> None:
        self._received += len(chunk)
        if self.overflowed or self._received > MAX_OUTPUT or lines.pending > MAX_LINE:
            self.overflowed = True
            lines.flush()
            self.stop()
            return
        for line in lines.feed(chunk):
            deliver(line)


def _owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
