"""Ollama drops the start of a conversation that does not fit its context, and says nothing. This notices."""

import json
import re
from urllib.request import urlopen

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart

from researchkit.api_member.order import Order

# Characters for one token: no English or code has fewer, or more.
_DENSEST = 2.5
_SPARSEST = 7
_A_TOKEN_EACH = re.compile(r"[^\x00-\x7f]|\d")  # or about that


class ContextFull(Exception):
    pass


def check_context(order: Order, sent: list[ModelMessage], reply: ModelResponse, *, has_shrunk: bool) -> str | None:
    """Raises ContextFull where the prompt was plainly cut. Returns a warning where it may have been."""
    limit = _context_length(order)
    if limit is None:
        return "Ollama did not say how large its context is, so a prompt that it cut would go unnoticed."
    known_tokens = 0
    new_text = order.system
    for message in sent:
        if isinstance(message, ModelResponse) and message.usage.input_tokens and not has_shrunk:
            known_tokens = message.usage.input_tokens
            new_text = ""
        new_text += _text_of(message)
    rest, dense = _A_TOKEN_EACH.subn("", new_text)
    read = reply.usage.input_tokens
    if read < limit - 1 and known_tokens + dense + len(rest) / _DENSEST < limit:
        return None
    if read >= limit - 1 or read < known_tokens + len(new_text) / _SPARSEST:
        raise ContextFull(f"Ollama runs this model with {limit:,} tokens, and would have left out part of the prompt.")
    return (
        f"Its context in Ollama is nearly full ({read:,} of {limit:,} tokens), so it may have lost part of the prompt."
    )


def _text_of(message: ModelMessage) -> str:
    text = ""
    for part in message.parts:
        if isinstance(part, UserPromptPart | TextPart | ToolReturnPart) and isinstance(part.content, str):
            text += " ".join(part.content.split())
        elif isinstance(part, ToolCallPart):
            text += part.args_as_json_str()
    return text


def _context_length(order: Order) -> int | None:
    """Of the model as it is loaded now."""
    try:
        with urlopen(f"{order.base_url.removesuffix('/v1')}/api/ps", timeout=10) as response:
            loaded = json.load(response)["models"]
        lengths = {model["name"].lower(): int(model["context_length"]) for model in loaded}
    except (OSError, ValueError, LookupError, TypeError):
        return None
    name = order.model.lower()
    return lengths.get(name) or lengths.get(f"{name}:latest")
