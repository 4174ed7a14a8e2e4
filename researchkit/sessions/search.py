"""Finding sessions: by id, as `last`, by topic, or by the words in them."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from researchkit.config.paths import levels_in_repository, real_path, repository_root, sessions_dir
from researchkit.errors import Kind, ResearchKitError
from researchkit.sessions import ages, upgrade
from researchkit.sessions.model import Header, Turn
from researchkit.sessions.store import Session
from researchkit.text.wording import one_line

_ID = re.compile(r"rks_[0-9a-f]{12}")
_LIST_HINT = "`researchkit sessions list` shows the stored ones."

_BEFORE = 24  # characters of a snippet before the word
_SNIPPET = 160
_BOILERPLATE = ("notes", "support", "again")  # the parts of a result that are alike in every session


class Query(NamedTuple):
    kind: str | None = None
    folder: Path | str | None = None  # or one inside it
    search: str = ""  # words, in any order
    since: str | None = None  # an age or a date
    limit: int | None = None
    branch: str | None = None  # that one of its turns was on


class Summary(NamedTuple):
    """A session in a list."""

    session_id: str
    kind: str
    cwd: str
    title: str
    created_at: str
    updated_at: str
    turn_count: int
    status: str  # of its newest turn, or worker_lost
    topic: str | None
    seats: list[str]
    about: str | None
    open_findings: int | None = None  # of a review. The faces fill it in.
    snippet: str | None = None  # after a search

    @property
    def session(self) -> Session:
        return Session(sessions_dir() / self.session_id)


def listing(query: Query) -> tuple[list[Summary], list[str]]:
    """The matching sessions, newest first, and a notice for each that could not be read."""
    if query.limit is not None and query.limit < 1:
        raise ResearchKitError(f"--limit cannot be {query.limit}.", "Give 1 or more.")
    start = "" if query.since is None else ages.start_of(query.since)

    found, notices = _all_summaries()
    found = [each for each in found if query.kind in (None, each.kind) and each.updated_at >= start]
    if query.folder:
        folder = real_path(os.path.expanduser(query.folder))
        found = [each for each in found if Path(each.cwd).is_relative_to(folder)]
    found.sort(key=lambda each: each.updated_at, reverse=True)
    if query.branch is not None:
        found = [each for each in found if any(turn.branch == query.branch for turn in newest_first(each))]
    if words := query.search.split():
        return list(islice(_mentioning(found, words), query.limit)), notices
    return found[: query.limit], notices


def newest_first(summary: Summary) -> Iterator[Turn]:
    """Its turns, without those that are damaged."""
    for number in range(summary.turn_count, 0, -1):
        yield from summary.session.readable_turns([number])[0]


def conversations_about(header: Header) -> list[str]:
    """Oldest first. They are looked up, so that the session itself need not change."""
    found = [] if header.kind == "session" else listing(Query())[0]
    return [each.session_id for each in reversed(found) if each.about == header.session_id]


def on_topics(*topics: str) -> Iterator[Session]:
    """Newest first."""
    found, _ = listing(Query())
    return (each.session for each in found if each.topic in topics)


def find(reference: str, kind: str | None, here: Path) -> Session:
    """The session for an id, a unique prefix, or `last`: the newest of this kind for the folder `here`."""
    session = locate(reference, kind, here)
    if upgrade.is_foreign(session.id):
        session.copy_from_foreign_file()
    actual = session.header().kind
    if kind is not None and actual != kind:
        hint = f"Read it with `researchkit sessions show {session.id}`, or leave out --session to start anew."
        raise ResearchKitError(f"{session.id} is of the kind {actual!r}, and this command needs {kind!r}.", hint)
    return session


def locate(reference: str, kind: str | None, here: Path) -> Session:
    """As `find`, but it is not opened, so it may be damaged."""
    wanted = reference.strip().lower()
    if wanted == "last":
        return _last(kind, here)
    digits = wanted.removeprefix("rks_")
    if not re.fullmatch(r"[0-9a-f]{1,12}", digits):
        raise ResearchKitError(f"{reference!r} is not a session id.", "Give rks_ and hex digits, or last.")
    matches = [name for name in _ids_among(_stored_names()) if name.startswith(f"rks_{digits}")]
    if not matches:
        raise ResearchKitError(f"There is no session {reference}.", _LIST_HINT)
    if len(matches) > 1:
        raise ResearchKitError(f"{reference} is ambiguous: {', '.join(matches[:5])}.", "Give more of the id.")
    return Session(sessions_dir() / matches[0])


def _last(kind: str | None, here: Path) -> Session:
    found, _ = listing(Query())
    for folder in map(str, _here_and_above(here)):
        for each in found:
            if each.cwd == folder and kind in (None, each.kind):
                newest = next(other for other in found if other.cwd in (folder, str(here)))
                return Session(each.session.folder, how_found=_about_last(each, newest))
    what = "session" if kind is None else "session of this command"
    raise ResearchKitError(f"There is no {what} for {here} yet.", _LIST_HINT)


def _here_and_above(here: Path) -> list[Path]:
    """Nearest first. A session for the home folder is not that of every project in it."""
    home = real_path(Path.home())
    above = levels_in_repository(here)[1:] if repository_root(here) else here.parents
    return [here, *(folder for folder in above if not home.is_relative_to(folder))]


def _about_last(chosen: Summary, newest: Summary) -> list[str]:
    which = f'Going on with {chosen.session_id}: "{one_line(chosen.title, 40)}"'
    if newest is chosen:
        return [which]
    command = "ask" if newest.kind == "session" else newest.kind
    newer = f"A newer session of `{command}` exists here: {newest.session_id}."
    return [which, f"{newer} To ask about that, give its id instead." if chosen.kind == "session" else newer]


def _stored_names() -> set[str]:
    try:
        return set(os.listdir(sessions_dir()))
    except FileNotFoundError:
        return set()
    except OSError as error:
        hint = "Check its permissions, or set RESEARCHKIT_SESSIONS_DIR."
        raise ResearchKitError(f"Cannot read {sessions_dir()}: {error.strerror}.", hint, kind=Kind.STORAGE) from None


def _ids_among(names: set[str]) -> list[str]:
    return sorted(filter(_ID.fullmatch, {name.removesuffix(upgrade.FOREIGN_SUFFIX) for name in names}))


def _all_summaries() -> tuple[list[Summary], list[str]]:
    root = sessions_dir()
    names = _stored_names()
    found = []
    notices = []
    for session_id in _ids_among(names):
        session = Session(root / session_id)
        try:
            is_foreign = session_id + upgrade.FOREIGN_SUFFIX in names and upgrade.is_foreign(session_id)
            header = upgrade.read_foreign(session_id).header if is_foreign else session.header()
            found.append(_summary(session, header))
        except ResearchKitError as error:
            notices.append(error.message)
    return found, notices


def _summary(session: Session, header: Header) -> Summary:
    return Summary(
        session_id=session.id,
        kind=header.kind,
        cwd=header.cwd,
        title=header.title,
        created_at=header.created_at,
        updated_at=header.updated_at,
        turn_count=header.turn_count,
        status=_true_status(session, header),
        topic=header.topic,
        seats=[seat.seat for seat in header.active],
        about=header.about,
    )


def _true_status(session: Session, header: Header) -> str:
    if header.status != "running" or session.live_turns():
        return header.status
    turns, _ = session.readable_turns([header.turn_count])
    if not turns or (turns[0].error and turns[0].error.kind == Kind.WORKER_LOST):
        return Kind.WORKER_LOST.value
    return turns[0].status


def _mentioning(summaries: list[Summary], words: list[str]) -> Iterator[Summary]:
    for each in summaries:
        if upgrade.is_foreign(each.session_id):
            turns = upgrade.read_foreign(each.session_id).turns
        else:
            turns, _ = each.session.readable_turns()
        snippet = _snippet(turns, words)
        if snippet is not None:
            yield each._replace(snippet=snippet)


def _snippet(turns: list[Turn], words: Sequence[str]) -> str | None:
    """From the text that has the most of the words. None unless each is somewhere in the session."""
    wanted = {word.casefold() for word in words}
    missing = set(wanted)
    best = ""
    most = 0
    for text in (text for turn in turns for text in _texts(turn)):
        folded = text.casefold()
        found = {word for word in wanted if word in folded}
        if len(found) > most:
            best = text
            most = len(found)
        missing -= found
        if not missing:
            return _around(best, words)
    return None


def _texts(turn: Turn) -> Iterator[str]:
    yield turn.question
    yield from (answer.text for answer in turn.seat_answers)
    yield from _sentences(turn.result.model_dump())


def _sentences(value: object) -> Iterator[str]:
    if isinstance(value, str) and " " in value:
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _sentences(item)
    elif isinstance(value, dict):
        yield from _sentences([item for key, item in value.items() if key not in _BOILERPLATE])


def _around(text: str, words: Sequence[str]) -> str:
    found = re.search("|".join(map(re.escape, words)), text, re.IGNORECASE)
    start = max(found.start() - _BEFORE, 0) if found else 0
    excerpt = one_line(text[start : start + 2 * _SNIPPET], _SNIPPET)
    return f"…{excerpt}" if start else excerpt
