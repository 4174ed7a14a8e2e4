"""Shows a turn as it happens. It writes from its own thread, so a slow reader of stdout never holds up a member."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from researchkit.cli import streams
from researchkit.config import log
from researchkit.config.vendors import vendors
from researchkit.display import documents, going_on, markdown
from researchkit.engine import follow
from researchkit.errors import Kind
from researchkit.modes.mode import MARKDOWN
from researchkit.modes.registry import mode_of
from researchkit.process import signals
from researchkit.sessions import events
from researchkit.sessions.events import Event
from researchkit.sessions.model import SEATS_ROUND, Answer, Turn, now
from researchkit.sessions.store import Session

if TYPE_CHECKING:
    from researchkit.cli.terminal import Rows

Form = Literal["text", "json", "jsonl"]
HEARTBEAT = 30.0  # seconds; an agent's shell gives up on a command that stays silent
LONG_TURN = 30.0  # seconds
_FRAME = 0.1
_LAST_WORDS = 0.4  # how long an interrupted command waits for a reader that has stopped reading


class Output(NamedTuple):
    form: Form = "text"
    verbose: bool = False
    format_name: str = MARKDOWN  # with another, standard output gets only the result, in that format


def print_answer(answer: Answer) -> None:
    if not streams.is_terminal(streams.STDOUT):
        return streams.out(markdown.section(answer) + "\n")
    from researchkit.cli import terminal

    body = markdown.fitted_body(answer, below=2)
    footnotes = markdown.footnotes(answer)
    return terminal.answer(markdown.title(answer), body, footnotes, good=answer.status == "answered")


def print_result(kind: str, turn: Turn, *, whole: bool = False) -> None:
    mode = mode_of(kind)
    text = mode.in_format(MARKDOWN, turn, whole=whole)
    if text and mode.is_for_programs:
        streams.out(text)
    elif text:
        streams.show(text)


class Screen:
    """A listener. Its public methods only queue work, and may be called from any thread."""

    def __init__(self, session: Session, kind: str, output: Output) -> None:
        self._session = session
        self._id = session.id
        self._opened_at = now()
        self._turn = 0
        self._seats: list[str] = []
        self._has_an_answer = False
        self._has_a_key = False
        self._kind = kind
        self._mode = mode_of(kind)
        self._form = output.form
        self._verbose = output.verbose
        self._format = output.format_name
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._progress = events.Progress()
        self._began: dict[str, float] = {}
        self._rows: Rows | None = None
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __call__(self, event: Event) -> None:
        self._tasks.put(partial(self._track, event, time.monotonic()))
        if self._form == "jsonl":
            self._print(partial(streams.out_line, documents.event_json(event)))
        if isinstance(event, events.Notice):
            self.notice(event.text)
        elif isinstance(event, events.AnswerStored) and event.answer.round == SEATS_ROUND:
            self._answer(event.answer)

    def notice(self, text: str) -> None:
        self._print(partial(streams.err, text))

    def conclude(self, turn: Turn) -> None:
        """The result, and then the id, which is always the last line."""
        if self._format != MARKDOWN:
            if document := self._mode.in_format(self._format, turn):
                self._print(partial(streams.write, streams.STDOUT, f"{document}\n"))
            self.trouble(turn)
            self.notice(f"session_id: {self._id}")
        elif self._form == "text":
            self.result(turn)
            for line in going_on.commands(self._session, self._kind, turn):
                self._print(partial(streams.err if self._mode.is_for_programs else streams.out, line))
            self._print(partial(streams.out, f"session_id: {self._id}"))
        else:
            self._print(partial(print_document, documents.turn_json(self._id, self._kind, turn), self._form))

    def result(self, turn: Turn) -> None:
        for answer in self._mode.late_answers(turn, verbose=self._verbose):
            self._print(partial(print_answer, self._mode.readable(answer)))
        self._print(partial(print_result, self._kind, turn))
        self.trouble(turn)

    def trouble(self, turn: Turn) -> None:
        if turn.error:
            self.notice(str(turn.error))
        elif turn.status == "cancelled" and self._mode.answers_are != "output":
            self.notice("It was cancelled before it had its result.")
        if advice := _about_missing_clis(turn):
            self.notice(advice)

    def with_its_key(self) -> AbstractContextManager[None]:
        """In a pipeline or a hook, the key would also end the other programs."""
        self._has_a_key = all(map(streams.is_terminal, (0, streams.STDOUT, streams.STDERR)))
        return signals.on_quit(lambda: self._tasks.put(self._let_go)) if self._has_a_key else nullcontext()

    def _slow_seats(self) -> list[str]:
        """Those that the turn can go on without."""
        still_answering = [seat for seat in self._progress.busy if seat in self._seats]
        return still_answering if self._has_a_key and self._has_an_answer else []

    def _let_go(self) -> None:
        follow.ask_to_let_go(self._session, self._turn, self._slow_seats())

    def notify_if_long(self, turn: Turn) -> None:
        """Whoever waits that long has turned to something else."""
        if turn.finished_at and turn.finished_at >= self._opened_at and (turn.seconds or 0) > LONG_TURN:
            self._print(partial(streams.notify, f"researchkit: {self._id} has ended"))

    def close(self, interrupted: Callable[[], bool]) -> None:
        self._tasks.put(None)
        while self._thread.is_alive() and not interrupted():
            self._thread.join(_FRAME)
        self._thread.join(_LAST_WORDS)

    def _answer(self, answer: Answer) -> None:
        if answer.status == "skipped" and answer.harness and answer.error:
            self.notice(f"Skipped {answer.member}: {answer.error}")
        elif self._is_merely_missing(answer):
            self.notice(f"{answer.member} is not installed: {vendors()[str(answer.harness)].install}")
        elif self._form == "text" and self._mode.shows(answer, verbose=self._verbose):
            self._print(partial(print_answer, self._mode.readable(answer)))

    def _is_merely_missing(self, answer: Answer) -> bool:
        """In a terminal that takes one line. A pipe keeps its section for each member."""
        return _is_a_missing_cli(answer) and self._form == "text" and streams.is_terminal(streams.STDOUT)

    def _print(self, task: Callable[[], None]) -> None:
        self._tasks.put(self._clear)
        self._tasks.put(task)

    def _clear(self) -> None:
        if self._rows:
            self._rows.clear()

    def _track(self, event: Event, at: float) -> None:
        if isinstance(event, events.Activity | events.Text):
            before = self._progress.busy.get(event.seat)
            if before is None:
                self._began[event.seat] = at
            if isinstance(event, events.Activity) and (before is None or before.doing != event.doing):
                self._tell_a_pipe_of_trouble(event)
        elif isinstance(event, events.Started):
            self._turn = event.turn
            self._seats = event.seats
        elif isinstance(event, events.AnswerStored) and event.answer.status == "answered":
            self._has_an_answer = True
        self._progress(event)

    def _tell_a_pipe_of_trouble(self, event: events.Activity) -> None:
        if self._rows is None and event.doing.startswith(("retrying", "silent")):
            streams.err(f"{event.seat}: {event.doing}")

    def _serve(self) -> None:
        if streams.is_terminal(streams.STDERR) and not (self._form == "jsonl" and streams.is_terminal(streams.STDOUT)):
            from researchkit.cli.terminal import Rows

            self._rows = Rows()
        interval = _FRAME if self._rows else HEARTBEAT
        due = time.monotonic() + interval
        while True:
            try:
                task = self._tasks.get(timeout=max(due - time.monotonic(), 0))
            except queue.Empty:
                self._show_progress()
                due = time.monotonic() + interval
                continue
            if task is None:
                return self._clear()
            try:
                task()
            except Exception as error:  # what is still to be printed must not go with it
                log.debug("something could not be shown: %r", error)
                streams.err(f"Part of this could not be shown. See: researchkit sessions show {self._id} --json")

    def _show_progress(self) -> None:
        moment = time.monotonic()
        rows = {seat: (moment - self._began[seat], busy) for seat, busy in self._progress.busy.items()}
        if self._rows is None:
            doings = [f"{seat} {busy.doing} ({seconds:.0f} s)" for seat, (seconds, busy) in rows.items()]
            streams.err(f"{self._id} is still running: {'; '.join(doings) or 'waiting'}")
        elif rows:
            slow = self._slow_seats()
            self._rows.draw(rows, hint=f"Ctrl-\\ goes on without {', '.join(slow)}" if slow else "")


def _about_missing_clis(turn: Turn) -> str | None:
    asked = [answer for answer in turn.seat_answers if answer.harness]
    missing = [answer for answer in asked if _is_a_missing_cli(answer)]
    if not missing:
        return None
    if len(missing) == len(asked):
        ways_on = "Install one as shown, seat an API model with --harnesses, or try `researchkit demo`."
        return f"No CLI that was asked is installed. {ways_on}"
    if turn.turn == 1:
        return "To ask only the CLIs that you have from now on, run: researchkit doctor --save"
    return None


def _is_a_missing_cli(answer: Answer) -> bool:
    return answer.error is not None and answer.error.kind == Kind.NOT_INSTALLED and answer.harness in vendors()


def print_document(document: documents.Json, form: Form) -> None:
    """What `--json` prints, which is also the last event of `--jsonl`."""
    if form == "jsonl":
        streams.out_line(documents.done_json(document))
    else:
        streams.out_json(document)
