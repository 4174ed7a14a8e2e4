"""An exported session as one HTML file. It has no script and loads nothing, and its policy forbids both."""

from html import escape
from string import Template

from markdown_it import MarkdownIt

from researchkit.config.paths import bundled_dir
from researchkit.display import literals
from researchkit.display.export import Card, Chapter, Document


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


_RENDERER = _Renderer("commonmark", {"html": False}).enable("table").disable("image")


def render(document: Document) -> str:
    page = Template((bundled_dir() / "data" / "export.html").read_text(encoding="utf-8"))
    chapters = "\n".join(map(_chapter, document.chapters))
    return page.substitute(title=escape(document.title), facts=escape(document.facts), chapters=chapters)


def _html(markdown: str) -> str:
    return literals.restored(_RENDERER.render(literals.protected(markdown)), spelt=escape)


def _chapter(chapter: Chapter) -> str:
    cards = "\n".join(_card(card, is_raw=chapter.cards_are_raw) for card in chapter.cards)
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


def _card(card: Card, *, is_raw: bool) -> str:
    body = f"<pre>{escape(card.body)}</pre>" if is_raw and not card.failed else _html(card.body)
    notes = "<br>".join(map(escape, card.notes))
    style = "failed" if card.failed else "answered"
    return f'<article class="{style}">\n<h3>{escape(card.title)}</h3>\n{body}<p class="facts">{notes}</p>\n</article>'
