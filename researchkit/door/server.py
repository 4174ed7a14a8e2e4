"""Serves one member's tools over MCP, from the turn's own process, on a socket in that member's private folder.

The CLI starts `relay`, which only copies bytes. So the tools run outside the sandbox, which hides the project.
This does without the `mcp` package, whose import takes a second.
"""

import contextlib
import json
import os
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import anyio
from anyio.abc import SocketStream, TaskGroup, UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from researchkit.config import log
from researchkit.door.tools import Json, Tools, ToolUse, text_part
from researchkit.process.threads import in_thread
from researchkit.text.decoding import MIB

_SOCKET = "door"
_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # of MCP, that open with `initialize`
_LONGEST_ADDRESS = 100  # bytes; the system's limit is 104 or 108
_MAX_MESSAGE = 4 * MIB
_CALLS_AT_ONCE = 8
_OTHERS_START = 0.05  # seconds in which the other members are started, which warming up would slow
_GONE = (anyio.EndOfStream, anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, OSError)
_RELAY = f"""
import _socket, _thread, os, sys
os.chdir(sys.argv[1])
door = _socket.socket(_socket.AF_UNIX)
door.connect("{_SOCKET}")
def send():
    while data := os.read(0, 65536):
        door.sendall(data)
    os._exit(0)
_thread.start_new_thread(send, ())
while data := door.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
"""


def relay(folder: Path) -> list[str]:
    """The command that a CLI runs as its MCP server. It needs no virtualenv, which may be in the project."""
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", _RELAY, str(folder)]


class Door:
    def __init__(self, tools: Tools, folder: Path, on_call: Callable[[ToolUse], Awaitable[str | None]]) -> None:
        """It listens from now on. `on_call` hears of each call, and may give a sentence to add to its reply."""
        self._tools = tools
        self._on_call = on_call
        self._socket = _listening_in(folder)
        self._limiter = anyio.Semaphore(_CALLS_AT_ONCE)
        self.was_listed = False  # the CLI has asked what the tools are
        self.calls_received = 0
        self.replies_delivered = 0  # to calls
        self.is_cut_off = False  # the CLI's latest call got no reply, because the relay was gone
        self._connections = 0

    async def serve(self) -> None:
        """Until it is cancelled."""
        with self._socket:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._warm_up)
                while True:
                    await anyio.wait_readable(self._socket)
                    with contextlib.suppress(BlockingIOError, ConnectionError):
                        connection, _ = self._socket.accept()
                        tasks.start_soon(self._converse, connection, tasks)

    def expect_calls(self, count: int) -> None:
        """The CLI says that it has made so many."""
        if count > self.calls_received and not self._connections:
            self.is_cut_off = True

    async def _warm_up(self) -> None:
        await anyio.sleep(_OTHERS_START)
        try:
            await in_thread(self._tools.warm_up)
        except Exception as error:  # a call that meets the same fault reports it
            log.debug("the project could not be listed: %r", error)

    async def _converse(self, connection: socket.socket, tasks: TaskGroup) -> None:
        sending = anyio.Lock()

        async def answer(message: Json) -> None:
            outcome = await self._reply(message)
            reply = {"jsonrpc": "2.0", "id": message["id"], **outcome}
            was_delivered = False
            with contextlib.suppress(*_GONE, anyio.ClosedResourceError):
                async with sending:
                    await stream.send(json.dumps(reply).encode() + b"\n")
                was_delivered = True
            if message["method"] == "tools/call":
                self.replies_delivered += was_delivered
                self.is_cut_off = not was_delivered

        async with await UNIXSocketStream.from_socket(connection) as stream:
            self._connections += 1
            with contextlib.suppress(*_GONE):
                async for message in _requests(stream):
                    tasks.start_soon(answer, message)
            self._connections -= 1

    async def _reply(self, message: Json) -> Json:
        params = _object_at(message, "params")
        match message["method"]:
            case "initialize":
                offered = params.get("protocolVersion")
                version = offered if offered in _VERSIONS else _VERSIONS[-1]
                info = {"name": "project", "version": "1"}
                return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                self.was_listed = True
                return {"result": {"tools": self._tools.listed()}}
            case "tools/call":
                given = _object_at(params, "arguments")
                return {"result": await self._call(str(params.get("name")), given)}
        return {"error": {"code": -32601, "message": "Method not found"}}

    async def _call(self, name: str, given: Json) -> Json:
        self.calls_received += 1
        advice = await self._on_call(self._tools.activity(name, given))
        async with self._limiter:
            result = await in_thread(lambda: self._tools.call(name, given))
        if advice:
            result["content"].append(text_part(advice))
        return result


def _object_at(parent: Json, key: str) -> Json:
    """Empty when it is missing, or is not an object."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


async def _requests(stream: SocketStream) -> AsyncIterator[Json]:
    lines = BufferedByteReceiveStream(stream)
    while True:
        line = await lines.receive_until(b"\n", _MAX_MESSAGE)
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(message, dict) and "id" in message and "method" in message:
            yield message


def _listening_in(folder: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        if len(os.fsencode(folder / _SOCKET)) <= _LONGEST_ADDRESS:
            listener.bind(str(folder / _SOCKET))
        else:
            parent = "/tmp" if os.access("/tmp", os.W_OK) else None
            with tempfile.TemporaryDirectory(dir=parent) as short:
                os.symlink(folder, f"{short}/to")
                listener.bind(f"{short}/to/{_SOCKET}")
        listener.listen()
        listener.setblocking(False)
    except OSError:
        listener.close()
        raise
    return listener
