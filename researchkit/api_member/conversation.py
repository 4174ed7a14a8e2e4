"""One turn: ask, serve the tools that the model calls, and ask again until it answers."""

import asyncio
import itertools
import re
from typing import cast

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from researchkit.api_member import faults, history, models, ollama
from researchkit.api_member.door import DoorClient
from researchkit.api_member.order import Order, emit
from researchkit.text.escaping import well_formed

MAX_STEPS = 100  # replies in one turn, since each is paid for and a small model can call tools for ever
_PAUSES = (1.0, 4.0, 10.0, 20.0)  # seconds; the turn's owner decides when to give up
_WITHOUT_TOOLS = "You have no tools, so you cannot read the project. Answer from what you are shown, and say so."
_NO_TOOLS = re.compile(
    r"(not|n't) support (tool|function)|support tool use|tool choice requires|tools.* requires"
    r"|(tool|function) calling\W* is not (supported|enabled)|'tools' is not supported",
    re.IGNORECASE,
)
_NO_EFFORT = re.compile(r"reasoning|thinking|effort", re.IGNORECASE)
_NO_IMAGES = re.compile(r"image|multimodal|vision", re.IGNORECASE)


class Conversation:
    def __init__(self, order: Order, earlier: list[ModelMessage], door: DoorClient | None) -> None:
        self._order = order
        self._door = door
        self._tools = door.tools() if door else []
        self._model = models.model_for(order)
        self._system = order.system
        self._messages = [*earlier, ModelRequest([UserPromptPart(order.prompt)])]
        self._earlier = len(earlier)
        self._has_shrunk = False
        self._notes: set[str] = set()
        self._input_tokens = 0
        self._output_tokens = 0
        self._cost: float | None = None
        effort = models.effort_settings(order, self._model)
        if effort is None:
            self._note(f"The effort {order.effort} was not sent: {order.model} is not known to take one.")
        self._effort = effort or {}

    async def run(self) -> str:
        """Returns why it ended."""
        for number in range(1, (self._order.max_turns or MAX_STEPS) + 1):
            reply = await self._reply()
            self._messages.append(reply)
            self._report(reply, number)
            if reply.finish_reason in ("length", "content_filter"):
                return reply.finish_reason
            if reply.finish_reason == "error":  # such as a tool call that the provider could not parse
                return str((reply.provider_details or {}).get("finish_reason") or "error")
            if not reply.tool_calls:
                if (reply.text or "").strip():
                    history.save(self._order.history, self._messages)
                return "stop"
            self._messages.append(ModelRequest([self._result_of(call) for call in reply.tool_calls]))
        return "turns"

    def _result_of(self, call: ToolCallPart) -> ToolReturnPart:
        if self._door is None:
            return ToolReturnPart(call.tool_name, "You have no tools.", call.tool_call_id)
        return self._door.call(call)

    async def _reply(self) -> ModelResponse:
        pauses = itertools.chain(_PAUSES, itertools.repeat(_PAUSES[-1]))
        while True:
            try:
                return await self._request()
            except Exception as error:
                fault = faults.of(error)
                if fault.is_transient:
                    delay = fault.retry_after or next(pauses)
                    emit("retrying", delay=delay, **fault.fields())
                    await asyncio.sleep(delay)
                elif not self._make_do(fault):
                    raise

    async def _request(self) -> ModelResponse:
        last = self._messages[-1]
        assert isinstance(last, ModelRequest)
        last.instructions = self._system or None
        settings = cast(ModelSettings, models.usual_settings(self._order) | self._effort)
        parameters = ModelRequestParameters(function_tools=self._tools)
        async with model_request_stream(
            self._model, self._messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                if text := _text_in(event):
                    emit("delta", text=text)
        reply = stream.get()
        _join_split_characters(reply)
        if reply.finish_reason is None:
            raise exceptions.ModelConnectionError(self._order.model, "The connection closed before the reply ended.")
        if self._order.protocol == "ollama":
            self._note(ollama.check_context(self._order, self._messages, reply, has_shrunk=self._has_shrunk))
        return reply

    def _make_do(self, fault: faults.Fault) -> bool:
        """Leave out what the model cannot take, and say so. Returns whether there is anything new to try."""
        if fault.kind == "too_large":
            return self._make_room()
        if fault.status not in (400, 404, 422, 500):
            return False
        if self._tools and _NO_TOOLS.search(fault.message):
            self._tools = []
            self._system = f"{self._system}\n\n{_WITHOUT_TOOLS}"
            self._note("Its model cannot use tools, so it answers without seeing the project.")
        elif self._effort and _NO_EFFORT.search(fault.message):
            self._effort = {}
            self._note(f"The effort {self._order.effort} was not accepted, so it answers without: {fault.message}")
        elif _NO_IMAGES.search(fault.message) and history.drop_images(self._messages):
            self._note("It could not see an image: its model takes none.")
        else:
            return False
        return True

    def _make_room(self) -> bool:
        if not history.drop_results(self._messages[: self._earlier]):
            return False
        self._has_shrunk = True
        self._note(
            "Its context was full, so what it had read on earlier turns was dropped. Questions and answers stay."
        )
        return True

    def _note(self, text: str | None) -> None:
        topic = (text or "").partition("(")[0]
        if text and topic not in self._notes:
            self._notes.add(topic)
            emit("note", text=text)

    def _report(self, reply: ModelResponse, number: int) -> None:
        """The cost is only ever what the provider itself reports."""
        self._input_tokens += reply.usage.input_tokens
        self._output_tokens += reply.usage.output_tokens
        cost = (reply.provider_details or {}).get("cost")
        if isinstance(cost, int | float):
            self._cost = (self._cost or 0) + cost
        emit(
            "reply",
            number=number,
            model=reply.model_name,
            text=reply.text or "",
            calls=[call.tool_call_id for call in reply.tool_calls],
            input_tokens=self._input_tokens or None,
            output_tokens=self._output_tokens or None,
            cost_usd=self._cost,
        )


def _join_split_characters(reply: ModelResponse) -> None:
    """A stream may cut an emoji in two, and its halves cannot be stored or sent on."""
    for part in reply.parts:
        if isinstance(part, TextPart | ThinkingPart):
            part.content = well_formed(part.content)
        elif isinstance(part, ToolCallPart) and isinstance(part.args, str):
            part.args = well_formed(part.args)


def _text_in(event: ModelResponseStreamEvent) -> str:
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
        return event.delta.content_delta
    return ""
