"""Pieces of Markdown that results share."""

from collections.abc import Iterable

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
    bullets = "\n".join("- " + item.replace("\n", "\n  ") for item in items)
    return f"### {heading}\n\n{bullets}" if bullets else None


def quoted(lines: Iterable[str]) -> str:
    return "  \n".join(f"> {line}" for line in lines)


def citation_problems(answer: Answer) -> list[str]:
    """The citations that failed, and then the files that were cited and never opened."""
    lines = []
    unopened: dict[str, None] = {}
    for citation in answer.citations:
        if not citation.verified:
            lines.append(f"Citation failed: {citation.as_failure}.")
        elif citation.opened is False:
            unopened[citation.path] = None
    if unopened:
        lines.append(f"Cited, but never opened: {', '.join(unopened)}.")
    return lines
