"""Ages and dates, as the stamps that sessions are stored with. Those sort as text."""

import re
from datetime import UTC, datetime, timedelta

from researchkit.errors import ResearchKitError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d{1,4}(?:\.\d+)?) ?([shdw]|minutes?|min|days?|hours?|weeks?)?")


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def ago(age: str) -> str:
    """A bare `m` is refused: somebody who meant months would prune nearly everything."""
    parsed = _AGE.fullmatch(age.strip().lower())
    if parsed is None:
        raise ResearchKitError(f"{age!r} is not an age.", "Give hours, days or weeks, such as 12h, 30d or 8w.")
    unit = (parsed[2] or "d")[0]
    return stamp(datetime.now(UTC) - timedelta(seconds=float(parsed[1]) * _UNITS[unit]))


def start_of(period: str) -> str:
    """An age, or a date in local time."""
    if not re.match(r"\d{4}-", period):
        return ago(period)
    try:
        return stamp(datetime.fromisoformat(period))
    except (ValueError, OverflowError):
        raise ResearchKitError(f"{period!r} is not a date.", "Write it as 2026-01-31, or give an age: 7d.") from None
