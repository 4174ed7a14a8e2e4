"""`ask -i`: one turn for each line."""

import contextlib
import os
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.history import InMemoryHistory

from researchkit.cli import asking, sharing
from researchkit.cli.completion import ChatCompleter
from researchkit.display import streams, usage_text
from researchkit.display.screen import Screen
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes import council, usage
from researchkit.modes.conversation import SESSION, change_seats
from researchkit.sessions.store import Session

_COMMANDS = {
    "/only": "SEAT QUESTION   ask one member",
    "/share": "[QUESTION]     show members each other's last answers",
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
    def __init__(self, options: dict[str, Any]) -> None:
        if not (os.isatty(0) and os.isatty(1)):
            raise ResearchKitError("-i needs a terminal.", "Ask one question at a time with --session.")
        self._next = dict(options)  # what the next question goes out with
        self._first_question = self._next.pop("question")
        self._session = SESSION.plan(question="?", **self._next).session  # bad flags fail before the chat
        # History comes from the transcript, so no second copy of the questions is stored.
        history = InMemoryHistory()
        if self._session:
            self._next["session"] = self._session.id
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
            case "/file":
                self._attach(context_files=[*self._next["context_files"], rest.strip("'\"")])
            case "/diff":
                self._attach(diff=not rest, base=rest or None)
            case "/verdict":
                job = council.verdict_job(self._opened(), rest or None, self._next["timeout"])
                finished = asking.run_on_screen(job, end=Screen.result)
                self._councils.append(finished.session)
                return finished.exit_code
            case "/add" | "/drop" if not rest:
                raise ResearchKitError(f"{command} needs a name.", f"Write {command} codex, for example.")
            case "/add":
                self._change_seats(add=[rest], drop=[])
            case "/drop":
                self._change_seats(add=[], drop=[rest])
            case "/usage":
                streams.out(usage_text.render(usage.of_sessions([self._opened(), *self._councils])))
            case "/export":
                sharing.save_export(self._opened(), rest.strip("'\"") or f"{self._opened().id}.md")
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
        change_seats(self._opened(), add, drop)
        streams.err(f"The next question goes to {', '.join(self._seats())}.")

    def _attach(self, **more: Any) -> None:
        """Tried at once, so that a bad path is known before the question is typed."""
        wanted = self._next | more
        names = [item.name for item in SESSION.plan(question="?", **wanted).attachments]
        self._next = wanted
        streams.err(f"The next question will carry: {', '.join(names)}")

    def _ask(self, question: str, **seating: Any) -> int:
        job = SESSION.plan(question=question, **self._next | seating)
        finished = asking.run_on_screen(job, end=Screen.result)
        self._session = finished.session
        # A quorum could exceed the members of a later /only, so it lasts one turn like the attachments.
        self._next = {"session": finished.session.id, "timeout": self._next["timeout"], "context_files": ()}
        return finished.exit_code
