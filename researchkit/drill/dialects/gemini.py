"""Google's generateContent."""

from researchkit.drill.dialects.utterance import SIGNATURE, THOUGHT, TOKENS_IN, TOKENS_OUT, Utterance, deltas
from researchkit.drill.script import Fail, Json

_USAGE = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT, "totalTokenCount": TOKENS_IN + TOKENS_OUT}


def whole(said: Utterance) -> Json:
    parts: list[Json] = [{"text": said.text}] if said.text else []
    return _last_chunk(said, [*parts, *_call_parts(said)])


def stream(said: Utterance) -> list[Json]:
    parts: list[Json] = [{"text": THOUGHT, "thought": True}] if said.thinks else []
    parts += [{"text": piece} for piece in deltas(said.text)]
    chunks = [_chunk(said, [part]) for part in parts]
    return [*chunks, _last_chunk(said, _call_parts(said))]


def error(fail: Fail) -> Json:
    return {"error": {"code": fail.status, "status": fail.code, "message": fail.message, **fail.fields}}


def _call_parts(said: Utterance) -> list[Json]:
    """Of calls made together, only the first is signed."""
    parts: list[Json] = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in said.calls]
    if parts:
        parts[0]["thoughtSignature"] = SIGNATURE
    return parts


def _chunk(said: Utterance, parts: list[Json]) -> Json:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    return {"candidates": [candidate], "modelVersion": said.model, "usageMetadata": _USAGE}  # as Google's do


def _last_chunk(said: Utterance, parts: list[Json]) -> Json:
    chunk = _chunk(said, parts or [{"text": ""}])
    chunk["candidates"][0]["finishReason"] = "MAX_TOKENS" if said.capped else "STOP"
    return chunk
