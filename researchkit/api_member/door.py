"""The member's tools, which the turn's own process serves."""

import base64
import contextlib
import json
import socket
from pathlib import Path
from typing import Any

from pydantic_ai.messages import BinaryContent, ToolCallPart, ToolReturnPart
from pydantic_ai.tools import ToolDefinition


class DoorClient:
    def __init__(self, folder: Path) -> None:
        connection = socket.socket(socket.AF_UNIX)
        with contextlib.chdir(folder):  # a socket's whole path can be too long for an address
            connection.connect("door")
        self._stream = connection.makefile("rwb")

    def tools(self) -> list[ToolDefinition]:
        return [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["inputSchema"],
                strict=False,
            )
            for tool in self._request("tools/list", {})["tools"]
        ]

    def call(self, call: ToolCallPart) -> ToolReturnPart:
        arguments = _arguments(call)
        if arguments is None:
            call.args = {}  # some servers refuse a history that holds broken JSON
            return ToolReturnPart(
                call.tool_name, "The arguments were not a JSON object. Call again.", call.tool_call_id
            )
        pieces = self._request("tools/call", {"name": call.tool_name, "arguments": arguments})["content"]
        text = "\n\n".join(piece["text"] for piece in pieces if piece["type"] == "text")
        images = [
            BinaryContent(base64.b64decode(piece["data"]), media_type=piece["mimeType"])
            for piece in pieces
            if piece["type"] == "image"
        ]
        content = [text, *images] if images else text
        return ToolReturnPart(call.tool_name, content, call.tool_call_id)

    def _request(self, method: str, params: dict[str, Any]) -> Any:
        self._stream.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
        self._stream.flush()
        return json.loads(self._stream.readline())["result"]


def _arguments(call: ToolCallPart) -> dict[str, Any] | None:
    if not isinstance(call.args, str):
        return call.args or {}
    try:
        arguments = json.loads(call.args or "{}")
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None
