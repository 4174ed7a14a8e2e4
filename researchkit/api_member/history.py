"""The conversation, kept between turns with the model's reasoning as it came."""

from pathlib import Path

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelRequest, ToolReturnPart

from researchkit.config import private

_DROPPED = "[This result was dropped to make room. Call the tool again if you need it.]"
_NO_IMAGE = "[This is an image, which you cannot be shown. Say so if it matters to your answer.]"


def load(path: Path | None) -> list[ModelMessage]:
    """Raises ValueError for a file that is damaged."""
    if path is None or not path.exists():
        return []
    return ModelMessagesTypeAdapter.validate_json(path.read_bytes())


def save(path: Path | None, messages: list[ModelMessage]) -> None:
    if path is not None:
        private.write(path, ModelMessagesTypeAdapter.dump_json(messages), durable=False)


def _results(messages: list[ModelMessage]) -> list[ToolReturnPart]:
    requests = [message for message in messages if isinstance(message, ModelRequest)]
    return [part for request in requests for part in request.parts if isinstance(part, ToolReturnPart)]


def drop_results(messages: list[ModelMessage]) -> bool:
    """Whether there was any to drop. Questions and answers stay."""
    results = [part for part in _results(messages) if len(str(part.content)) > len(_DROPPED)]
    for part in results:
        part.content = _DROPPED
    return bool(results)


def drop_images(messages: list[ModelMessage]) -> bool:
    """Whether there was any to drop."""
    results = [part for part in _results(messages) if not isinstance(part.content, str)]
    for part in results:
        part.content = _NO_IMAGE
    return bool(results)
