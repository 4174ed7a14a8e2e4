"""Why a request failed, in the kinds that researchkit reports."""

import contextlib
import json
from typing import NamedTuple

from pydantic_ai import exceptions

from researchkit.api_member.ollama import ContextFull

# The first that fits wins: its kind, and whether a retry may cure it.
_KINDS: list[tuple[type[Exception] | tuple[type[Exception], ...], str, bool]] = [
    ((ContextFull, exceptions.ModelContextWindowExceededError), "too_large", False),
    (exceptions.ModelQuotaExceededError, "quota", False),
    (exceptions.ModelRateLimitError, "quota", True),
    (exceptions.ModelAuthenticationError, "auth", False),
    (exceptions.ModelNotFoundError, "model", False),
    (exceptions.ModelEmptyResponseError, "empty", False),
    (exceptions.ContentFilterError, "refused", False),
    (exceptions.ModelConnectionError, "network", True),
    ((exceptions.ModelUnavailableError, exceptions.ModelServerError), "vendor", True),
]
# How servers put it that pydantic-ai does not know.
_TOO_LONG = ("context length", "context size", "context window", "too long", "too many tokens")


class Fault(NamedTuple):
    kind: str | None  # None where only its words can tell
    message: str
    status: int | None
    is_transient: bool
    retry_after: float | None
    is_refused: bool  # nothing listens there

    def fields(self) -> dict[str, object]:
        fields = self._asdict()
        del fields["is_transient"]
        return fields


def of(error: Exception) -> Fault:
    message = _message(error)
    status = getattr(error, "status_code", None)
    kind, is_transient = _kind(error)
    if status in (400, 413) and any(words in message.lower() for words in _TOO_LONG):
        kind = "too_large"
    if status == 500 and "--jinja" in message:  # llama.cpp, started without tools
        is_transient = False
    return Fault(
        kind=kind,
        message=message,
        status=status,
        is_transient=is_transient,
        retry_after=getattr(error, "retry_after", None),
        is_refused=_is_refused(error),
    )


def _kind(error: Exception) -> tuple[str | None, bool]:
    for types, kind, is_transient in _KINDS:
        if isinstance(error, types):
            return kind, is_transient
    return None, False


def _message(error: Exception) -> str:
    return _words(getattr(error, "body", None)) or str(error) or type(error).__name__


def _words(body: object) -> str:
    """OpenRouter's own message is "Provider returned error". The provider's is under `metadata.raw`."""
    if isinstance(body, str) and body.startswith("{"):
        with contextlib.suppress(ValueError):
            body = json.loads(body)
    if not isinstance(body, dict):
        return str(body or "")
    metadata = body.get("metadata")
    inner = metadata.get("raw") if isinstance(metadata, dict) else None
    inner = inner or body.get("error") or body.get("message")
    return _words(inner) if inner else json.dumps(body, default=str)


def _is_refused(error: BaseException | None) -> bool:
    while error:
        if isinstance(error, ConnectionRefusedError) or "All connection attempts failed" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False
