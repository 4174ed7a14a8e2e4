"""The Responses API over a WebSocket, which codex's built-in provider tries before HTTPS."""

import json
import socket
from collections.abc import Callable, Iterable, Iterator

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, CloseConnection, TextMessage

from researchkit.drill.script import Json

_WARMED_UP: list[Json] = [
    {"type": "response.created", "response": {"id": "warm"}},
    {"type": "response.completed", "response": {"id": "warm"}},
]


def converse(
    connection: socket.socket, path: str, headers: Iterable[tuple[str, str]], reply: Callable[[Json], list[Json]]
) -> None:
    """`reply` gets each request whole. On the wire, one that continues another carries only what is new."""
    websocket = _WebSocket(connection)
    websocket.accept(path, headers)
    history: list[Json] = []
    for body in websocket.messages():
        is_continuation = bool(body.get("previous_response_id"))
        history = [*history, *body["input"]] if is_continuation else body["input"]
        is_warm_up = body.get("generate") is False
        frames = _WARMED_UP if is_warm_up else reply(body | {"input": history})
        history = [*history, *_output_items(frames)]
        for frame in frames:
            websocket.send(frame)


def _output_items(frames: list[Json]) -> list[Json]:
    return [frame["item"] for frame in frames if frame["type"] == "response.output_item.done"]


class _WebSocket:
    """The server's end, carrying JSON."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._protocol = WSConnection(ConnectionType.SERVER)

    def accept(self, path: str, headers: Iterable[tuple[str, str]]) -> None:
        raw_headers = [(name.encode(), value.encode()) for name, value in headers]
        self._protocol.initiate_upgrade_connection(raw_headers, path)
        next(self._protocol.events())  # the request to upgrade
        self._connection.sendall(self._protocol.send(AcceptConnection()))

    def messages(self) -> Iterator[Json]:
        text = ""
        while data := self._connection.recv(65536):
            self._protocol.receive_data(data)
            for event in self._protocol.events():
                if isinstance(event, CloseConnection):
                    return
                if isinstance(event, TextMessage):
                    text += event.data
                    if event.message_finished:
                        yield json.loads(text)
                        text = ""

    def send(self, frame: Json) -> None:
        message = TextMessage(json.dumps(frame))
        self._connection.sendall(self._protocol.send(message))
