"""The scripted model as the tests need it. It refuses what the real APIs refuse, and can break off a reply."""

import json
import re
from typing import Literal

from researchkit.drill import dialects
from researchkit.drill.dialects.utterance import utterance_of
from researchkit.drill.script import Fail, Say
from researchkit.drill.server import Handler, ModelServer, frame
from tests.model import rules, websocket

RULES = {
    dialects.ANTHROPIC: rules.anthropic,
    dialects.RESPONSES: rules.responses,
    dialects.CHAT: rules.chat,
    dialects.GEMINI: rules.gemini,
}
_SETTLE = 0.2  # seconds in which a client reads what was sent, before its connection is broken
_TEXT_FRAME = re.compile(r"""text_delta|output_text\.delta|"delta": \{"content"|"parts": \[\{"text": "[^"]""")


class BrokenOff(Say):
    """After the text the connection is dropped or closed, or nothing more comes."""

    def __new__(cls, text, end: Literal["dropped", "closed", "stalled"]):
        reply = super().__new__(cls, text)
        reply.end = end
        return reply


class StrictServer(ModelServer):
    def __init__(self):
        super().__init__(_StrictHandler)
        self.refusals = []  # why requests got a 400, as they would from the real API
        self.pages = {}  # by path: HTML, or bytes and their content type
        self.upgrade_status = 426  # the answer to a WebSocket: 101 accepts it, and 426 makes codex fall back at once


class _StrictHandler(Handler):
    def do_GET(self):
        if page := self.server.pages.get(self.path):
            self.server.paths.append(self.path)
            return self._send(200, page, "text/html") if isinstance(page, str) else self._send(200, *page)
        if not self.headers.get("upgrade") or self.server.upgrade_status == 426:
            return super().do_GET()
        self.server.paths.append(self.path)
        if self.server.upgrade_status != 101:
            return self._send(self.server.upgrade_status, "{}")
        self.close_connection = True
        return websocket.converse(self.connection, self.path, self.headers.items(), self._frames)

    def _frames(self, body):
        request, reply = self._consult(dialects.RESPONSES, body, size=len(json.dumps(body)))
        if isinstance(reply, Fail):
            return [{"type": "error", "status": reply.status, **dialects.RESPONSES.error(reply)}]
        return dialects.RESPONSES.stream(utterance_of(reply, request.model))

    def _consult(self, dialect, body, size):
        fault = next(RULES[dialect](body), None) if body else None
        if fault is None:
            return super()._consult(dialect, body, size)
        request = self._request(body, size)
        self.server.refusals.append(f"{request.vendor}: {fault}")
        return request, Fail(400, fault, code="invalid_request_error")

    def _reply(self, dialect, request, reply):
        if not isinstance(reply, BrokenOff) or not request.wants_stream:
            return super()._reply(dialect, request, reply)
        frames = [frame(event) for event in dialect.stream(utterance_of(reply, request.model))]
        while frames and not _TEXT_FRAME.search(frames[-1]):  # those that say that it is complete
            frames.pop()
        data = "".join(frames).encode() or b":\n\n"
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.server.closing.wait(None if reply.end == "stalled" else _SETTLE)
        if reply.end == "closed":
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection = True
        return None
