"""What a judge is shown of a page: the text around a quotation."""

from researchkit.exploring.quotations import Span, tokens

_AROUND = 900  # characters on each side of a quotation
_NEAR = 150  # characters on each side, in which the claim's words are looked for
_LONGEST = 6000  # characters for one place
_MOST_SHOWN = 3  # places


def around(text: str, places: list[Span], claim: str) -> str:
    """Words such as "Deprecated in 3.0" stand in many places. Those where the claim's words are near are shown."""
    claimed = _words(claim)

    def shared(place: Span) -> int:
        return len(claimed & _words(text[max(place.start - _NEAR, 0) : place.end + _NEAR]))

    likeliest = sorted(places, key=shared, reverse=True)[:_MOST_SHOWN]
    stretches: list[Span] = []
    for place in sorted(likeliest):
        start = max(place.start - _AROUND, 0)
        end = min(place.end + _AROUND, start + _LONGEST)
        if stretches and start <= stretches[-1].end:
            start = stretches.pop().start
        stretches.append(Span(start, end))
    return "\n\n".join(_marked_if_cut(text, stretch) for stretch in stretches)


def _words(text: str) -> set[str]:
    return {token for token, _ in tokens(text)}


def _marked_if_cut(text: str, stretch: Span) -> str:
    before = "…" if stretch.start else ""
    after = "…" if stretch.end < len(text) else ""
    return before + text[stretch.start : stretch.end] + after
