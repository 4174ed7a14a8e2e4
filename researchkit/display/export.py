"""A session as a document to send to somebody: Markdown, or one HTML file that has no script and loads nothing."""

import re
from html import escape
from pathlib import Path
from string import Template
from typing import NamedTuple

from markdown_it import MarkdownIt

from researchkit.config.paths import bundled_dir, sessions_dir
from researchkit.display import literals, markdown, tables
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes.mode import MARKDOWN
from researchkit.modes.registry import mode_of
from researchkit.sessions.model import Answer, Header, Turn
from researchkit.sessions.store import Session
from researchkit.text.escaping import inert
from researchkit.text.markdown import fitted, harmless, quoted
from researchkit.text.wording import counted, one_line, paragraphs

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

    return _as_html(document)


class _Scrubber:
    """Takes this machine's folders out of a text."""

    def __init__(self, header: Header, turns: list[Turn]) -> None:
        added = [*header.added_dirs, *(folder for turn in turns for folder in turn.extra_dirs)]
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
    answers = [mode.readable(answer) for answer in turn.seat_answers]
    if mode.answers_are == "raw":
        answers += [answer for name in mode.other_rounds.values() for answer in turn.in_round(name)]
    return Chapter(
        title=f"Turn {turn.turn}",
        facts=scrub(" · ".join(facts)),
        question=fitted(scrub(turn.question), below=3),
        result=fitted(scrub(paragraphs(mode.in_format(MARKDOWN, turn), mode.appendix(result), error)), below=2),
        cards=[_card(answer, scrub) for answer in answers if answer.status != "skipped"],
        cards_are_raw=mode.answers_are == "raw",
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
    return paragraphs(*map(harmless, parts)) + "\n"


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


_RENDERER = _Renderer("commonmark", {"html": False}).enable("table").disable("image")


def _as_html(document: Document) -> str:
    page = Template((bundled_dir() / "data" / "export.html").read_text(encoding="utf-8"))
    chapters = "\n".join(map(_chapter_html, document.chapters))
    return page.substitute(title=escape(document.title), facts=escape(document.facts), chapters=chapters)


def _html(markdown: str) -> str:
    return literals.restored(_RENDERER.render(literals.protected(markdown)), spelt=escape)


def _chapter_html(chapter: Chapter) -> str:
    cards = "\n".join(_card_html(card, is_raw=chapter.cards_are_raw) for card in chapter.cards)
    answers = f'<div class="answers">\n{cards}\n</div>'
    if chapter.cards_are_raw and chapter.cards:
        answers = f"<details><summary>What each member replied</summary>\n{answers}\n</details>"
    parts = [
        f"<section>\n<h2>{escape(chapter.title)}</h2>",
        f'<p class="facts">{escape(chapter.facts)}</p>',
        f'<div class="question">{_html(chapter.question)}</div>',
        f'<div class="result">{_html(chapter.result)}</div>',
        answers,
        "</section>",
    ]
    return "\n".join(parts)


def _card_html(card: Card, *, is_raw: bool) -> str:
    body = f"<pre>{escape(card.body)}</pre>" if is_raw and not card.failed else _html(card.body)
    notes = "<br>".join(map(escape, card.notes))
    style = "failed" if card.failed else "answered"
    return f'<article class="{style}">\n<h3>{escape(card.title)}</h3>\n{body}<p class="facts">{notes}</p>\n</article>'
