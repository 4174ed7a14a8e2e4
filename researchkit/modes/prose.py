"""Pieces of Markdown that results share."""

from collections.abc import Iterable

from researchkit.config import log
from researchkit.modes.embedding import as_list, fitted, joined
from researchkit.sessions.model import Answer


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s"


def dollars(amount: float) -> str:
    digits = 2 if amount >= 0.1 else 4
    return f"${amount:.{digits}f}"


def listed(heading: str, items: Iterable[str]) -> str | None:
    bullets = as_list(items)
    return f"### {heading}\n\n{bullets}" if bullets else None


def labelled(label: str, markdown: str) -> str:
    return joined(label, " ", fitted(markdown))


def not_laid_out(error: Exception) -> str:
    """The note that goes with a text in place of its rendering."""
    log.debug("it could not be rendered: %r", error)
    return f"> researchkit could not lay this out ({type(error).__name__}), so it is shown as it was stored."


def quoted(lines: Iterable[str]) -> str:
    return "  \n".join(f"> {line}" for line in lines)


def citation_problems(answer: Answer) -> list[str]:
    """The citations that failed or could not be checked, and then the files that were cited and never opened."""
    lines = []
    unopened: dict[str, None] = {}
    for citation in answer.citations:
        if citation.has_failed:
            lines.append(f"Citation failed: {citation.with_problem}.")
        elif not citation.checked:
            lines.append(f"Not checked: {citation.with_problem}.")
        elif citation.opened is False:
            unopened[citation.path] = None
    if unopened:
        lines.append(f"Cited, but never opened: {', '.join(unopened)}.")
    return lines
