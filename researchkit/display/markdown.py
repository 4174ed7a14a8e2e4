"""Answers and turns as Markdown."""

from collections.abc import Callable, Iterator

from researchkit.display import markup
from researchkit.modes.mode import MARKDOWN, not_laid_out
from researchkit.modes.registry import mode_of
from researchkit.sessions.events import Busy
from researchkit.sessions.model import Answer, Turn
from researchkit.text.markdown import closed, fitted
from researchkit.text.wording import counted, dollars, duration, one_line, paragraphs

_FILES_NAMED = 6


def title(answer: Answer) -> str:
    text = answer.member
    if answer.seat != answer.harness:
        text += f" ({answer.seat})"
    if answer.lens:
        text += f", {answer.lens} lens"
    return text


def footnotes(answer: Answer) -> list[str]:
    """The facts of an answer on one line, then its notes and each citation that failed."""
    lines = [" · ".join(_facts(answer)), *answer.notes, *answer.citation_problems]
    return [one_line(line, 600) for line in lines if line]


def _facts(answer: Answer) -> Iterator[str]:
    if answer.model:
        yield answer.model
    elif answer.requested_model and answer.text:
        yield f"{answer.requested_model} (requested)"
    if answer.seconds is not None:
        yield duration(answer.seconds)
    usage = answer.usage
    if usage.input_tokens:
        yield f"{usage.input_tokens:,} tokens in, {usage.output_tokens or 0:,} out"
    if usage.cost_usd:
        yield dollars(usage.cost_usd)
    if answer.files_read:
        yield f"read {_some_of(answer.files_read)}"
    if checked := answer.checked_citations:
        found = sum(citation.verified for citation in checked)
        yield f"{found} of {counted(len(checked), 'citation')} found"


def _some_of(files: list[str]) -> str:
    named = ", ".join(files[:_FILES_NAMED])
    others = len(files) - _FILES_NAMED
    return f"{named} and {others} more" if others > 0 else named


def body(answer: Answer) -> str:
    if answer.status == "answered":
        return answer.text
    kept = paragraphs("What it had written, which is not a finished answer:", answer.text) if answer.text else None
    if answer.error is None:
        return paragraphs(f"*{answer.status}*", kept)
    return paragraphs(f"*failed: {answer.error.kind}: {answer.error.message}*", answer.error.hint, kept)


def fitted_body(answer: Answer, *, below: int) -> str:
    """For a person to read, under a heading of that level."""

    def fit() -> str:
        text = markup.with_plain_places(body(answer), answer.citations)
        if answer.failed_citations:
            text = markup.with_failures_marked(text, answer.citations, inline=True)
        return fitted(text, below=below)

    return _or_as_written(fit, answer)


def section(answer: Answer) -> str:
    def mark() -> str:
        text = body(answer)
        if answer.failed_citations:
            text = markup.with_failures_marked(text, answer.citations, inline=False)
        return closed(text)

    notes = "\n".join(f"> {line}" for line in footnotes(answer))
    return paragraphs(f"## {title(answer)}", _or_as_written(mark, answer), notes)


def _or_as_written(render: Callable[[], str], answer: Answer) -> str:
    try:
        return render()
    except Exception as error:
        return paragraphs(body(answer), not_laid_out(error))


def unfinished(seat: str, busy: Busy) -> str:
    text = closed(busy.text)
    so_far = f"The end of what it has written so far:\n\n{text}" if busy.text.strip() else None
    return paragraphs(f"## {seat}", f"*running: {busy.doing}*", so_far)


def whole_turn(kind: str, turn: Turn, *, verbose: bool = False) -> str:
    mode = mode_of(kind)
    answers = [answer for answer in turn.seat_answers if mode.shows(answer, verbose=verbose)]
    answers += mode.late_answers(turn, verbose=verbose)
    error = str(turn.error) if turn.error else None
    return paragraphs(
        *(section(mode.readable(answer)) for answer in answers),
        mode.in_format(MARKDOWN, turn),
        error,
        mode.appendix(mode.result_of(turn)),
    )


def question(turn: Turn) -> str:
    attached = ", ".join(f"`{item.name}`" for item in turn.attachments)
    status = "" if turn.status == "done" else f" ({turn.status})"
    return paragraphs(
        f"# Turn {turn.turn}{status}", closed(turn.question), f"Attached: {attached}" if attached else None
    )
