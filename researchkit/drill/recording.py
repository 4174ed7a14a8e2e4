"""Conversations that a model really had about the sample project, and a script that plays them again."""

from pathlib import Path

from pydantic import BaseModel

from researchkit.drill import calls
from researchkit.drill.sample import Version
from researchkit.drill.script import Calls, Fail, Json, Reply, Request, Say


class ToolCall(BaseModel):
    tool: str
    arguments: Json


class RecordedRun(BaseModel):
    """One run of one CLI. What the tools returned is not kept: they are really called again."""

    harness: str
    rounds: list[list[ToolCall]] = []  # the calls of each reply before the last
    reply: str = ""


class Step(BaseModel):
    version: Version  # of the sample project
    command: list[str]  # researchkit's arguments
    conversations: list[RecordedRun] = []


class Recording(BaseModel):
    written_by: str
    steps: list[Step]


def load(path: Path) -> Recording:
    return Recording.model_validate_json(path.read_bytes())


class Replay:
    """The script for one step. Each CLI gets the replies that were recorded for it, in their order."""

    def __init__(self, step: Step) -> None:
        self._left: dict[str, list[list[ToolCall] | str]] = {}
        for conversation in step.conversations:
            self._left.setdefault(conversation.harness, []).extend([*conversation.rounds, conversation.reply])

    @property
    def is_over(self) -> bool:
        return not any(self._left.values())

    def __call__(self, request: Request) -> Reply:
        left = self._left.get(request.vendor)
        if not left:
            return Fail(400, f"The recording has no more replies for {request.vendor}.")
        return reply_of(left.pop(0), request)


def reply_of(move: list[ToolCall] | str, request: Request) -> Reply:
    if isinstance(move, str):
        return Say(move)
    return Calls([calls.through_door(request, call.tool, **call.arguments) for call in move])
