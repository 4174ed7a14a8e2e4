"""A model's regular expression: compiled within limits, and matched under a deadline."""

import re
import time

import regex

from researchkit.project.tree import OffLimits

MAX_LENGTH = 5000
_WITHOUT_YIELDING = 0.02  # seconds. Letting other threads run slows a short search, so that is tried first.
_CLASS_OR_BACKSLASH = re.compile(r"\\\\|\[[^\]]*+\]")
MAX_REPEATS = 100_000  # the library writes a counted repeat out, and nested ones multiply
_REPEAT = re.compile(r"(?<!\\)\{\s*(\d+)")
_OUTER_REPEAT = re.compile(r"\)[\s?*+]*\{\s*(\d+)")
# What ripgrep would read in another way, or could not see in a file as we decode it.
_NOT_FOR_RIPGREP = re.compile(r"\\[^\W\dbBdDsSwWt]|\\[\d<>]|\[[^\]]*(\[|&&|--|~~)|\(\?[^:i]|\{[^\d]|[*+?}]\+|\\b\{")


class Expression:
    def __init__(self, pattern: str, *, ignore_case: bool, multiline: bool, seconds: float) -> None:
        self.pattern = pattern
        self.ignore_case = ignore_case
        asks_for_newline = "\\n" in _CLASS_OR_BACKSLASH.sub("", pattern)
        self.multiline = multiline or asks_for_newline
        self._deadline = time.monotonic() + seconds
        self._compiled = _compile(pattern, ignore_case=ignore_case, multiline=multiline)

    @property
    def seconds_left(self) -> float:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left

    @property
    def suits_ripgrep(self) -> bool:
        return not self.multiline and not _NOT_FOR_RIPGREP.search(self.pattern) and self.pattern.isprintable()

    def search(self, text: str, start: int = 0) -> regex.Match[str] | None:
        """Raises TimeoutError. Other threads run meanwhile."""
        try:
            return self._compiled.search(text, start, timeout=min(self.seconds_left, _WITHOUT_YIELDING))
        except TimeoutError:
            return self._compiled.search(text, start, timeout=self.seconds_left, concurrent=True)


def _compile(pattern: str, *, ignore_case: bool, multiline: bool) -> regex.Pattern[str]:
    if len(pattern) > MAX_LENGTH or _repeats(pattern) > MAX_REPEATS:
        raise OffLimits("a regular expression that is too long, or repeats too many times")
    flags = regex.MULTILINE
    if ignore_case:
        flags |= regex.IGNORECASE
    if multiline:
        flags |= regex.DOTALL
    try:
        return regex.compile(pattern, flags, cache_pattern=False)
    except (regex.error, OverflowError, RecursionError, ValueError) as error:
        raise OffLimits(f"not a valid regular expression ({error}). For plain text, set literal") from None


def _repeats(pattern: str) -> int:
    """An upper bound: as if every repeated group were inside the next."""
    without_outer_repeats = _OUTER_REPEAT.sub(")", pattern)
    inner_counts = [int(count[:12]) for count in _REPEAT.findall(without_outer_repeats)]
    total = max(sum(inner_counts), 1)
    for count in _OUTER_REPEAT.findall(pattern):
        total *= max(int(count[:12]), 1)
    return total
