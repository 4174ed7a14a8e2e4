"""Finding, in a vendor's error, the time at which a quota comes back."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

_LEAD = r"(?:resets?|try again|retry|renews?|refreshe[sd])"

# "try again in 2 hours and 5 min", "resets in 1h30m"
_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"\d{1,6}(?:\.\d+)?"
_UNIT = r"d|h|m(?!s)|s"
_REST_OF_UNIT = r"(?:ays?|ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?(?![a-z])"
_AMOUNT = rf"({_NUMBER}) ?({_UNIT}){_REST_OF_UNIT}"
_AFTER = re.compile(rf"{_LEAD} (?:in|after) ((?:{_AMOUNT}[, ]*(?:and )?)+)", re.IGNORECASE)

# "resets at 2026-01-31T09:00:00Z"
_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?"
_STAMP = re.compile(rf"{_LEAD} (?:at |on )?({_ISO_TIME})", re.IGNORECASE)

# "usage limit reached|1769850000"
_EPOCH = re.compile(r"\|(\d{10})\b")

# "resets 3pm (Europe/Paris)", "try again at Jan 31st, 2026 9:05 AM"
_DATE = r"(?P<month>[a-z]{3})[a-z]* (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?:(?P<year>\d{4}),? )?(?:at )?"
_TIME = r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap])m"
_ZONE = r" \((?P<zone>[\w/+-]+)\)"
_CLOCK = re.compile(rf"{_LEAD} (?:at |on )?(?:{_DATE})?{_TIME}(?:{_ZONE})?", re.IGNORECASE)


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
