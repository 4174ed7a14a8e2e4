"""The web pages that answers cite, each once, with who cited it."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from researchkit.sessions.model import Answer

_URL = re.compile(r"""https?://(?:[^\s<>()\[\]"`|]|\([^\s()]*\))+""", re.IGNORECASE)
_TRACKING = re.compile(r"utm_.*|fbclid|gclid|ref_src")


def sources(answers: Iterable[Answer]) -> list[dict[str, Any]]:
    """The most widely cited first."""
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    for answer in answers:
        for match in _URL.finditer(answer.text):
            try:
                url = urlsplit(match[0].rstrip(".,;:!?*_'"))
            except ValueError:
                continue
            pairs = parse_qsl(url.query, keep_blank_values=True)
            query = urlencode(sorted(pair for pair in pairs if not _TRACKING.fullmatch(pair[0])))
            page = (url.netloc.lower().removeprefix("www."), url.path.rstrip("/"), query)
            source = found.setdefault(page, {"url": url._replace(query=query, fragment="").geturl(), "cited_by": []})
            if answer.seat not in source["cited_by"]:
                source["cited_by"].append(answer.seat)
    return sorted(found.values(), key=lambda source: -len(source["cited_by"]))
