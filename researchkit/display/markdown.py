"""Answers and turns as Markdown."""

from researchkit.config.prompts import paragraphs
from researchkit.config.text import counted, one_line
from researchkit.display import results
from researchkit.sessions.model import Answer, Turn

_IN_OWN_WORDS = ("session", "advise", "persona", "escalate")


def shows(kind: str, answer: Answer, *, verbose: bool = False) -> bool:
    """Whether an answer is output in itself, rather than material for the mode's result."""
    if answer.status in ("skipped", "running"):
        return False
    return verbose or kind in _IN_OWN_WORDS or answer.status != "answered"


def title(answer: Answer) -> str:
    seat = f" ({answer.seat})" if answer.seat != answer.harness else ""
    return answer.member + seat + (f", {answer.lens} lens" if answer.lens else "")


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"


def footnotes(answer: Answer) -> list[str]:
    """The facts of an answer on one line, then its notes and each citation that failed."""
    usage, files = answer.usage, answer.files_read
    requested = f"{answer.requested_model} (requested)" if answer.requested_model and answer.text else None
    good = sum(citation.verified for citation in answer.citations)
    facts = [
        answer.model or requested,
        None if answer.seconds is None else duration(answer.seconds),
        f"{usage.input_tokens:,} tokens in, {usage.output_tokens or 0:,} out" if usage.input_tokens else None,
        f"${usage.cost_usd:.{2 if usage.cost_usd >= 0.1 else 4}f}" if usage.cost_usd else None,
        "read " + ", ".join(files[:6]) + (f" and {len(files) - 6} more" if files[6:] else "") if files else None,
        f"{good} of {counted(len(answer.citations), 'citation')} found" if answer.citations else None,
    ]
    lines = [
        " · ".join(filter(None, facts)),
        *answer.notes,
        *results.failed_citations(answer.model_dump()["citations"]),
    ]
    return [one_line(line, 600) for line in lines if line]


def body(answer: Answer) -> str:
    if answer.status == "answered":
        return answer.text
    if answer.error is None:
        return f"*{answer.status}*"
    kept = paragraphs("What it had written, which is not a finished answer:", answer.text) if answer.text else None
    return paragraphs(f"*failed: {answer.error.kind}: {answer.error.message}*", answer.error.hint, kept)


def section(answer: Answer) -> str:
    return paragraphs(f"## {title(answer)}", body(answer), "\n".join(f"> {line}" for line in footnotes(answer)))


def late_answers(kind: str, turn: Turn, *, verbose: bool) -> list[Answer]:
    """A council with no verdict still shows what its members said."""
    held_back = [answer for answer in turn.answered if not shows(kind, answer, verbose=verbose)]
    return held_back if kind in ("council", "explore") and turn.status in ("failed", "cancelled") else []


def whole_turn(kind: str, turn: Turn, *, verbose: bool = False) -> str:
    answers = [answer for answer in turn.answers if shows(kind, answer, verbose=verbose)]
    answers += late_answers(kind, turn, verbose=verbose)
    error = f"{turn.error.message} {turn.error.hint}" if turn.error else None
    return paragraphs(*map(section, answers), results.of(kind, turn), error)


def question(turn: Turn) -> str:
    attached = ", ".join(f"`{item.name}`" for item in turn.attachments)
    status = "" if turn.status == "done" else f" ({turn.status})"
    return paragraphs(f"# Turn {turn.turn}{status}", turn.question, f"Attached: {attached}" if attached else None)
