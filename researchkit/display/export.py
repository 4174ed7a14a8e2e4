"""A session as a document to send to somebody: its parts, and those as Markdown."""

import re
from pathlib import Path
from typing import NamedTuple

from researchkit.config.paths import sessions_dir
from researchkit.config.prompts import paragraphs
from researchkit.config.text import counted, inert, one_line
from researchkit.display import markdown, tables
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes import embedding, mode_of
from researchkit.modes.prose import quoted
from researchkit.sessions.model import Answer, Header, Turn
from researchkit.sessions.store import Session

FORMATS = ("md", "html")


class Card(NamedTuple):
    title: str
    body: str  # Markdown
    notes: list[str]
    failed: bool


class Chapter(NamedTuple):
    title: str
    facts: str
    question: str  # Markdown
    result: str  # Markdown
    cards: list[Card]
    cards_are_raw: bool  # they are the JSON from which the result was made


class Document(NamedTuple):
    title: str
    facts: str
    chapters: list[Chapter]


def exported(session: Session, format_name: str) -> str:
    if format_name == "markdown":  # as a review's format is called
        format_name = "md"
    if format_name not in FORMATS:
        raise ResearchKitError(f"There is no format {format_name!r}.", suggest(format_name, FORMATS))
    turns, damage = session.readable_turns()
    document = _document(session.header(), turns, damaged=len(damage))
    if format_name == "md":
        return _as_markdown(document)
    from researchkit.display import html_page

    return html_page.render(document)


class _Scrubber:
    """Takes this machine's folders out of a text."""

    def __init__(self, header: Header, turns: list[Turn]) -> None:
        added = [*header.added_dirs, *(folder for turn in turns for folder in turn.policy.extra_dirs)]
        names = {str(Path.home()): "~", str(sessions_dir()): "sessions"}
        names |= {folder: Path(folder).name for folder in added}
        names |= dict.fromkeys([header.cwd, *(turn.cwd for turn in turns)], ".")
        self._names = {folder: name for folder, name in names.items() if folder != "/"}
        longest_first = "|".join(map(_pattern_for, sorted(self._names, key=len, reverse=True)))
        self._folder = re.compile(rf"(?:file://)?({longest_first})(/|(?![\w-]|\.\w))")

    def __call__(self, text: str) -> str:
        return inert(self._folder.sub(self._relative, text))

    def _relative(self, found: re.Match[str]) -> str:
        relative = self._names[found[1]] + found[2]
        names_something_in_it = found.string[found.end() : found.end() + 1].strip() not in ("", "`")
        return relative.removeprefix("./") if names_something_in_it else relative


def _pattern_for(folder: str) -> str:
    """One as short as /app could also be the end of src/app."""
    is_short = folder.count("/") == 1
    return rf"(?<![\w.]){re.escape(folder)}" if is_short else re.escape(folder)


def _document(header: Header, turns: list[Turn], *, damaged: int) -> Document:
    scrub = _Scrubber(header, turns)
    facts = [header.kind, Path(header.cwd).name, tables.local_time(header.created_at), header.session_id]
    if damaged:
        facts.append(f"{counted(damaged, 'damaged turn')} left out")
    title = scrub(turns[0].question) if turns else ""
    chapters = [_chapter(header.kind, turn, scrub) for turn in turns]
    return Document(one_line(title, 120) or header.session_id, scrub(" · ".join(facts)), chapters)


def _chapter(kind: str, turn: Turn, scrub: _Scrubber) -> Chapter:
    mode = mode_of(kind)
    result = mode.result_of(turn)
    facts = [tables.local_time(turn.started_at)]
    if turn.branch:
        facts.append(f"branch {turn.branch}")
    if turn.commit:
        facts.append(f"commit {turn.commit[:12]}")
    if turn.attachments:
        facts.append("attached: " + ", ".join(Path(item.name).name for item in turn.attachments))
    if turn.status != "done":
        facts.append(turn.status)
    error = turn.error.message if turn.error else None
    answers = [*turn.answers, *(answer for answers in mode.helpers_of(turn).values() for answer in answers)]
    return Chapter(
        title=f"Turn {turn.turn}",
        facts=scrub(" · ".join(facts)),
        question=embedding.fitted(scrub(turn.question), below=3),
        result=embedding.fitted(scrub(paragraphs(mode.markdown(turn), mode.appendix(result), error)), below=2),
        cards=[_card(answer, scrub) for answer in answers if answer.status != "skipped"],
        cards_are_raw=not (mode.answers_are_output or mode.answers_stand_in),
    )


def _card(answer: Answer, scrub: _Scrubber) -> Card:
    return Card(
        title=scrub(markdown.title(answer)),
        body=scrub(markdown.fitted_body(answer, below=3)),
        notes=[scrub(line) for line in markdown.footnotes(answer)],
        failed=answer.status != "answered",
    )


def _as_markdown(document: Document) -> str:
    parts = [f"# {document.title}", document.facts]
    for chapter in document.chapters:
        parts += [f"## {chapter.title}", chapter.facts, chapter.question, chapter.result]
        for card in chapter.cards:
            if card.failed or not chapter.cards_are_raw:
                parts += [f"### {card.title}", card.body, quoted(card.notes)]
    return paragraphs(*map(embedding.harmless, parts)) + "\n"
