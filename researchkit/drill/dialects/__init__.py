"""The four wire formats that the CLIs speak. Each module turns what a model says into that API's stream."""

from collections.abc import Callable
from typing import NamedTuple

from researchkit.drill.dialects import anthropic, chat, gemini, responses
from researchkit.drill.dialects.utterance import Utterance
from researchkit.drill.script import Fail, Json


class Dialect(NamedTuple):
    path_ending: str
    stream: Callable[[Utterance], list[Json]]
    whole: Callable[[Utterance], Json]  # for a request that does not ask for a stream
    error: Callable[[Fail], Json]
    last_frame: str = ""


ANTHROPIC = Dialect(
    path_ending="/messages",
    stream=anthropic.stream,
    whole=anthropic.whole,
    error=anthropic.error,
)
RESPONSES = Dialect(
    path_ending="/responses",
    stream=responses.stream,
    whole=responses.whole,
    error=responses.error,
)
CHAT = Dialect(
    path_ending="/chat/completions",
    stream=chat.stream,
    whole=chat.whole,
    error=responses.error,
    last_frame="data: [DONE]\n\n",
)
GEMINI = Dialect(
    path_ending="enerateContent",  # generateContent and streamGenerateContent
    stream=gemini.stream,
    whole=gemini.whole,
    error=gemini.error,
)


def spoken_at(path: str) -> Dialect | None:
    for dialect in (ANTHROPIC, RESPONSES, CHAT, GEMINI):
        if path.endswith(dialect.path_ending):
            return dialect
    return None
