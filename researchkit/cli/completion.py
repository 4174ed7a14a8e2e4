"""What Tab completes in a chat."""

from collections.abc import Callable, Collection, Iterable

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from researchkit.config.vendors import vendors


class ChatCompleter(Completer):
    def __init__(self, commands: Collection[str], seats: Callable[[], list[str]]) -> None:
        self._commands = commands
        self._seats = seats
        self._paths = PathCompleter(expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        command, space, argument = document.text_before_cursor.partition(" ")
        if not space:
            return _starting_with(command, self._commands) if command else []
        if command in ("/file", "/export"):
            return self._paths.get_completions(Document(argument), complete_event)
        if command in ("/only", "/drop"):
            return _starting_with(argument, self._seats())
        if command in ("/add", "/verdict"):
            return _starting_with(argument, vendors())
        return []


def _starting_with(typed: str, choices: Iterable[str]) -> list[Completion]:
    return [Completion(choice, start_position=-len(typed)) for choice in choices if choice.startswith(typed)]
