"""Remembering until when a harness's quota is exhausted, where its error said so, for `doctor` to show."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from researchkit.config import private
from researchkit.config.paths import cache_dir
from researchkit.sessions.model import Answer

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_AMOUNT = r"(\d{1,6}(?:\.\d+)?) ?(d|h|m(?!s)|s)(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_LEAD = r"(?:resets?|try again|retry|renews?|refreshe[sd])"
_AFTER = re.compile(rf"{_LEAD} (?:in|after) ((?:{_AMOUNT}[, ]*(?:and )?)+)", re.IGNORECASE)
_STAMP = re.compile(
    rf"{_LEAD} (?:at |on )?(\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)", re.IGNORECASE
)
_EPOCH = re.compile(r"\|(\d{10})\b")
_CLOCK = re.compile(
    rf"{_LEAD} (?:at |on )?(?:(?P<month>[a-z]{{3}})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? "
    r"(?:(?P<year>\d{4}),? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m(?: \((?P<zone>[\w/+-]+)\))?",
    re.IGNORECASE,
)


def reset_time(message: str, now: datetime) -> datetime | None:
    """`now` is in the local time zone."""
    with contextlib.suppress(ValueError, LookupError, OverflowError, OSError):
        if after := _AFTER.search(message):
            amounts = re.findall(_AMOUNT, after[1].lower())
            return now + timedelta(seconds=sum(float(number) * _SECONDS[unit] for number, unit in amounts))
        if stamp := _STAMP.search(message):
            return datetime.fromisoformat(stamp[1]).astimezone()
        if epoch := _EPOCH.search(message):
            return datetime.fromtimestamp(int(epoch[1]), UTC)
        if clock := _CLOCK.search(message):
            return _next_time(clock, now)
    return None


def _next_time(clock: re.Match[str], now: datetime) -> datetime:
    zone: tzinfo | None = ZoneInfo(clock["zone"]) if clock["zone"] else now.tzinfo
    hour = int(clock["hour"]) % 12 + (12 if clock["half"].lower() == "p" else 0)
    moment = now.astimezone(zone).replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if clock["month"] is None:
        return moment if moment > now else moment + timedelta(days=1)
    moment = moment.replace(month=datetime.strptime(clock["month"], "%b").month, day=int(clock["day"]))
    if clock["year"]:
        return moment.replace(year=int(clock["year"]))
    has_only_just_passed = moment > now - timedelta(days=1)
    return moment if has_only_just_passed else moment.replace(year=moment.year + 1)


def _record(harness: str) -> Path:
    return cache_dir() / "quotas" / harness


def note(answer: Answer) -> None:
    """An answer shows that the quota is back."""
    if answer.harness is None:
        return
    with contextlib.suppress(OSError):
        if answer.status == "answered":
            _record(answer.harness).unlink()
        elif answer.error and answer.error.kind == "quota":
            until = reset_time(answer.error.message, datetime.now().astimezone())
            if until:
                private.make_dir(_record(answer.harness).parent)
                private.write(_record(answer.harness), until.isoformat(timespec="seconds"), durable=False)


def exhausted_until(harness: str) -> str | None:
    """In ISO 8601, if that is still to come."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        until = _record(harness).read_text()
        if datetime.fromisoformat(until) > datetime.now(UTC):
            return until
    return None
