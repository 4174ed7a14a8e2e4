"""`ask -i`: one turn for each line."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import InMemoryHistory

from researchkit.cli import asking, sessions, streams
from researchkit.cli.screen import Output, Screen
from researchkit.config.vendors import vendors
from researchkit.display import usage
from researchkit.engine.plan import Plan
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes.ask import ASK, AskOptions, change_seats_of
from researchkit.modes.council import COUNCIL, CouncilOptions
from researchkit.sessions.store import Session

_COMMANDS = {
    "/only": "SEAT QUESTION   ask one member",
    "/share": "[QUESTION]     show members each other's last answers",
    "/retry": "               put the last question again to those who did not answer",
    "/file": "PATH            attach a file to the next question",
    "/diff": "[REF]           attach uncommitted work, or the branch since REF",
    "/verdict": "[CHAIR]      have a chair judge the last turn",
    "/add": "SPEC             seat another member",
    "/drop": "SEAT            retire a seat",
    "/usage": "               what each member has cost in this session",
    "/export": "[FILE]        write the session as .md or .html",
    "/help": "                show this",
    "/quit": "                leave; so does Ctrl-D",
}
_CROSS_EXAMINE = "Where are the other answers wrong, and where do they change yours?"
_INTERRUPTED = 130


class Chat:
    def __init__(self, options: AskOptions) -> None:
        if not (os.isatty(0) and os.isatty(1)):
            raise ResearchKitError("-i needs a terminal.", "Ask one question at a time with --session.")
        self._next = options  # what the next question goes out with
        self._first_question = options.question
        self._session = self._plan(question="?").subject.session  # bad flags fail before the chat
        # History comes from the transcript, so no second copy of the questions is stored.
        history = InMemoryHistory()
        if self._session:
            self._next = self._with(session=self._session.id)
            for notice in self._session.how_found:
                streams.err(notice)
            for turn in self._session.readable_turns()[0]:
                history.append_string(turn.question)
        completer = ChatCompleter(_COMMANDS, self._seats)
        self._councils: list[Session] = []
        self._editor: PromptSession[str] = PromptSession(
            history=history, completer=completer, complete_while_typing=False
        )

    def run(self) -> int:
        streams.err("Ask a question, or /help. Ctrl-C cancels a turn; Ctrl-D leaves.")
        line, code = self._first_question, 0
        with contextlib.suppress(EOFError):
            while code <= 128 or code == _INTERRUPTED:
                try:
                    code = self._handle((line or self._editor.prompt("> ")).strip())
                except KeyboardInterrupt:
                    pass
                except ResearchKitError as error:
                    streams.err(f"error: {error}")
                line = None
        if self._session:
            streams.out(f"session_id: {self._session.id}")
        return code if code > 128 and code != _INTERRUPTED else 0

    def _handle(self, line: str) -> int:
        command, _, rest = line.partition(" ")
        rest = rest.strip()
        match command:
            case "":
                pass
            case "/quit" | "/exit" | "quit" | "exit" if not rest:
                raise EOFError
            case "/help":
                streams.out("\n".join(f"{name} {use}" for name, use in _COMMANDS.items()))
                streams.out("Start with // to send a line that begins with a slash.")
            case "/only":
                seat, _, question = rest.partition(" ")
                self._opened()
                return self._ask(question, only=[seat])
            case "/share":
                self._opened()
                return self._ask(rest or _CROSS_EXAMINE, share=True)
            case "/retry":
                again = AskOptions(session=self._opened().id, retry=True, timeout=self._next.timeout)
                return asking.run_on_screen(ASK.plan(again), Output(), end=Screen.result).exit_code
            case "/file":
                self._attach(context_files=[*self._next.context_files, rest.strip("'\"")])
            case "/diff":
                self._attach(diff=not rest, base=rest or None)
            case "/verdict":
                judging = CouncilOptions(chair=rest or None, timeout=self._next.timeout)
                finished = asking.run_on_screen(
                    COUNCIL.plan_verdict(judging, self._opened()), Output(), end=Screen.result
                )
                self._councils.append(finished.session)
                return finished.exit_code
            case "/add" | "/drop" if not rest:
                raise ResearchKitError(f"{command} needs a name.", f"Write {command} codex, for example.")
            case "/add":
                self._change_seats(add=[rest], drop=[])
            case "/drop":
                self._change_seats(add=[], drop=[rest])
            case "/usage":
                streams.out(usage.render(usage.of_sessions([self._opened(), *self._councils])))
            case "/export":
                sessions.save_export(self._opened(), rest.strip("'\"") or f"{self._opened().id}.md")
            case _ if command.startswith("/") and command[1:].isalpha():
                raise ResearchKitError(f"There is no command {command}.", suggest(command, _COMMANDS))
            case _:
                return self._ask(line[1:] if line.startswith("//") else line)
        return 0

    def _opened(self) -> Session:
        if self._session is None:
            raise ResearchKitError("That needs an earlier turn.", "Ask a question first.")
        return self._session

    def _seats(self) -> list[str]:
        return [seat.seat for seat in self._session.header().active] if self._session else []

    def _change_seats(self, *, add: list[str], drop: list[str]) -> None:
        change_seats_of(self._opened(), add, drop)
        streams.err(f"The next question goes to {', '.join(self._seats())}.")

    def _with(self, **changes: object) -> AskOptions:
        return ASK.parse(dict(self._next) | changes)

    def _plan(self, **changes: object) -> Plan:
        return ASK.plan(self._with(**changes))

    def _attach(self, **more: object) -> None:
        """Tried at once, so that a bad path is known before the question is typed."""
        names = [item.name for item in self._plan(question="?", **more).subject.attachments]
        self._next = self._with(**more)
        streams.err(f"The next question will carry: {', '.join(names)}")

    def _ask(self, question: str, **seating: object) -> int:
        finished = asking.run_on_screen(self._plan(question=question, **seating), Output(), end=Screen.result)
        self._session = finished.session
        # A quorum could exceed the members of a later /only, so it lasts one turn like the attachments.
        self._next = AskOptions(session=finished.session.id, timeout=self._next.timeout)
        return finished.exit_code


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
