"""A scripted model API on loopback. It keeps every request, so a check can see what a CLI really sent."""

import json
import re
import sys
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

from researchkit.drill import dialects
from researchkit.drill.dialects import Dialect
from researchkit.drill.dialects.utterance import TOKENS_IN, utterance_of
from researchkit.drill.script import Fail, Json, Reply, Request, Say, Script

_PAGE = {"title": "Retries", "url": "https://example.com/retries", "snippet": "Add jitter."}
# What the CLIs ask for beside completions. The first ending that matches wins.
_FIXED: dict[str, Any] = {
    "count_tokens": {"input_tokens": TOKENS_IN},
    ":countTokens": {"totalTokens": TOKENS_IN},
    "/alpha/search": {"output": json.dumps(_PAGE), "encrypted_output": "-"},
    "/search": {"search_results": [_PAGE]},
}
_ROUTING = {"complexity_reasoning": "-", "complexity_score": 90, "reasoning": "-", "model_choice": "pro"}


def frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _housekeeping(request: Request) -> Reply | None:
    """A CLI's own side calls, for routing and titles, which a script never sees."""
    if request.body.get("generationConfig", {}).get("responseMimeType") == "application/json":
        return Say(json.dumps(_ROUTING))
    if request.tools == ["session_title"]:
        return Say("title")
    return None


class ModelServer(ThreadingHTTPServer):
    """A context manager. `script` may be replaced at any time."""

    daemon_threads = True

    def __init__(self, handler: type["Handler"] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), handler or Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: Script = lambda request: Say("ok")
        self.requests: list[Request] = []
        self.paths: list[str] = []  # of every request of any kind
        self.fixed = dict(_FIXED)  # by the ending of a path
        self.closing = threading.Event()

    def server_bind(self) -> None:
        # The base class looks up its own host name, which can take seconds with no network.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a killed CLI hangs up
            super().handle_error(request, client_address)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ModelServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.server.paths.append(self.path)
        self._send(426 if self.headers.get("upgrade") else 404, "{}")  # 426 makes codex give up its WebSocket at once

    def do_POST(self) -> None:
        raw = self._body()
        path = urlsplit(self.path).path
        self.server.paths.append(path)
        if fixed := self._fixed_reply(path):
            return self._send(200, json.dumps(fixed))
        dialect = dialects.spoken_at(path)
        if dialect is None:
            return self._send(404, "{}")
        body = json.loads(raw) if raw.startswith(b"{") else {}  # codex compresses under a ChatGPT login
        request, reply = self._consult(dialect, body, size=len(raw))
        return self._reply(dialect, request, reply)

    def _fixed_reply(self, path: str) -> Any:
        for ending, reply in self.server.fixed.items():
            if path.endswith(ending):
                return reply
        return None

    def _request(self, body: Json, size: int) -> Request:
        path = urlsplit(self.path).path
        model_in_path = re.search(r"models/([^:]+):", path)
        return Request(
            vendor=path.split("/")[1],
            model=model_in_path[1] if model_in_path else body.get("model", ""),
            body=body,
            headers={name.lower(): value for name, value in self.headers.items()},
            size=size,
            path=path,
            query=urlsplit(self.path).query,
        )

    def _consult(self, dialect: Dialect, body: Json, size: int) -> tuple[Request, Reply]:
        request = self._request(body, size)
        reply = _housekeeping(request)
        if reply is None:
            self.server.requests.append(request)
            reply = self.server.script(request)
        self.server.closing.wait(reply.delay)
        return request, reply

    def _reply(self, dialect: Dialect, request: Request, reply: Reply) -> None:
        if isinstance(reply, Fail):
            return self._send(reply.status, json.dumps(dialect.error(reply)), headers=reply.headers)
        said = utterance_of(reply, request.model)
        if not request.wants_stream:
            return self._send(200, json.dumps(dialect.whole(said)))
        frames = [frame(event) for event in dialect.stream(said)]
        return self._send(200, "".join(frames) + dialect.last_frame, "text/event-stream")

    def _body(self) -> bytes:
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            chunk = self.rfile.read(size + 2)
            body += chunk[:-2]  # without its CRLF
        self.rfile.readline()
        return body

    def _send(
        self, status: int, text: str | bytes, kind: str = "application/json", headers: Mapping[str, str] = {}
    ) -> None:
        data = text.encode() if isinstance(text, str) else text
        self.send_response(status)
        all_headers = {"content-type": kind, "content-length": str(len(data)), **headers}
        for name, value in all_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
