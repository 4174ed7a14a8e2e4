"""The sessions that a list shows, with what only their modes can say of them."""

from researchkit.errors import ResearchKitError, suggest
from researchkit.modes.registry import MODES, mode_of
from researchkit.sessions import search
from researchkit.sessions.search import Query, Summary

_KINDS = {"ask": "session", "advise-session": "session"}  # by the command, where that has another name


def listed(query: Query) -> tuple[list[Summary], list[str]]:
    """And a notice for each that could not be read."""
    if query.kind is not None:
        kind = _KINDS.get(query.kind.lower(), query.kind.lower())
        if kind not in MODES:
            raise ResearchKitError(f"There is no kind of session {query.kind!r}.", suggest(kind, ["ask", *MODES]))
        query = query._replace(kind=kind)
    rows, notices = search.listing(query)
    counts = (mode_of(row.kind).open_findings(search.newest_first(row)) for row in rows)
    return [row._replace(open_findings=count) for row, count in zip(rows, counts, strict=True)], notices
