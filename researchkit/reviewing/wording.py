"""The terms of a finding's text: what is left when spelling, grammar and filler are taken away."""

import re
from collections import Counter
from functools import cache, lru_cache
from typing import NamedTuple

from researchkit.config.vendors import data

_PART_OF_A_NAME = 0.5  # the weight of `retry` in `max_retry_delay`
_WORD = re.compile(r"\w+")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNSPACED_SCRIPT = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,}")
_ENDINGS = ("ations", "ation", "ings", "ing", "ies", "ed", "es", "ly", "s", "e", "y")
_SHORTEST_STEM = 3
_MOST_READ = 4000  # characters


class Terms(NamedTuple):
    counts: dict[str, float]
    whole: frozenset[str]  # without the parts of names
    names: frozenset[str]  # those of several parts, such as find_user


@lru_cache(maxsize=4096)
def terms_of(text: str) -> Terms:
    counts: dict[str, float] = Counter()  # type: ignore[assignment]
    whole = set()
    names = set()
    for word in _words(text[:_MOST_READ]):
        parts = [part.lower() for part in _PARTS.findall(word)] if word.isascii() else []
        if len(parts) > 1 and word.lower() not in _synonyms():
            term = "".join(parts)  # so that maxDelay is max_delay
            names.add(term)
            for part in filter(None, map(_term, parts)):
                counts[part] += _PART_OF_A_NAME
        else:
            term = _term(word.lower().strip("_"))
        if term:
            counts[term] += 1
            whole.add(term)
    return Terms(counts, frozenset(whole), frozenset(names))


def _words(text: str) -> list[str]:
    """A script that is written without spaces is cut into pairs of characters."""
    words = _WORD.findall(_UNSPACED_SCRIPT.sub(" ", text))
    for run in _UNSPACED_SCRIPT.findall(text):
        words += [run[at : at + 2] for at in range(len(run) - 1)]
    return words


def _term(word: str) -> str:
    """Empty for a word that says nothing."""
    if word in _filler():
        return ""
    return _stem(_synonyms().get(word, word))


def _stem(word: str) -> str:
    if word.endswith("ss"):
        return word
    for ending in _ENDINGS:
        if word.endswith(ending) and len(word) - len(ending) >= _SHORTEST_STEM:
            return word.removesuffix(ending)
    return word


@cache
def _filler() -> frozenset[str]:
    return frozenset(data("wording")["filler"].split())


@cache
def _synonyms() -> dict[str, str]:
    lines = [line.split() for line in data("wording")["synonyms"]]
    return {word: words[0] for words in lines for word in words}
