"""Finding a quotation in a page. Spacing, case, markup and typography do not count. Words, numbers and signs do."""

import html
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # scripts in which a word can begin at any character
_THOUSANDS = r"[,'\u2019\u00a0\u2009\u202f](?=\d{3}(?!\d))"
_MINUS = r"(?<![\w)%.-])[-\u2212\u2013]"
_NUMBER = rf"(?:{_MINUS})?(?:(?<![\w.])\.)?\d+(?:(?:{_THOUSANDS}|[.,:/])\d+)*"
_WORD = rf"[[\p{{L}}\p{{M}}\u00ad]--[{_UNSPACED}]]+|[{_UNSPACED}]"
_SIGN = r"[%\p{Sc}\p{No}<>=+\u00b1\u2264\u2265\u2260]|!(?==)"
_TOKEN = regex.compile(rf"(?V1)(?P<number>{_NUMBER}|\p{{No}})|{_WORD}|{_SIGN}")
_MARKUP = r"\]\([^()\s]*(?:\([^()\s]*\))?[^()\s]*\)|</?[a-zA-Z][^<>\n]{0,200}>|(?m:^[ \t]*[>+] )"
_FOOTNOTE = r"\[(?:(?:Page|note) )?(?:\d{1,4}|[a-z]|citation needed)\]"
_SPACE_IN_A_NUMBER = regex.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")  # or between two of them
_MOST_PLACES = 200  # of a whole quotation
_OMISSION = regex.compile(r"\[?(?:\.\s?\.\s?\.|\u2026)\]?")
_LONGEST_OMISSION = 600  # characters
_MOST_TRIED = 50  # places of the piece before one
_SHORTEST_PIECE = 4  # words on each side of one


class Span(NamedTuple):
    start: int
    end: int


def tokens(text: str) -> Iterator[tuple[str, Span]]:
    """Each in its plainest spelling. A number is set off, so that 1 and 5 never make 15."""
    for found in _TOKEN.finditer(text):
        token = found[0]
        if found["number"]:
            token = regex.sub(_THOUSANDS, "", token)
        if not token.isascii():
            token = unicodedata.normalize("NFKC", token).translate(_PLAINER)
        if token:
            yield f"({token})" if found["number"] else token.casefold(), Span(*found.span())


_PLAINER = {0xAD: None, 0x2212: "-", 0x2013: "-", 0x2044: "/", 0x2264: "<=", 0x2265: ">=", 0x2260: "!="}


def squeezed(text: str) -> str:
    return "".join(token for token, _ in tokens(text))


class _Index:
    """A text with nothing between its tokens, and where each of them begins and ends in the original."""

    def __init__(self, text: str) -> None:
        self._starts: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        pieces = []
        length = 0
        for token, span in tokens(text):
            self._starts[length] = span.start
            length += len(token)
            self._ends[length] = span.end
            pieces.append(token)
        self._text = "".join(pieces)

    def places(self, wanted: str) -> Iterator[Span]:
        at = self._text.find(wanted) if wanted else -1
        while at >= 0:
            if at in self._starts and at + len(wanted) in self._ends:
                yield Span(self._starts[at], self._ends[at + len(wanted)])
            at = self._text.find(wanted, at + 1)

    def find(self, quote: str) -> list[Span]:
        if whole := list(islice(self.places(squeezed(quote)), _MOST_PLACES)):
            return whole
        pieces = [piece for piece in _OMISSION.split(quote) if squeezed(piece)]
        if len(pieces) < 2 or any(len(list(tokens(piece))) < _SHORTEST_PIECE for piece in pieces):
            return []
        spans = list(islice(self.places(squeezed(pieces[0])), _MOST_TRIED))
        for piece in pieces[1:]:
            spans = [longer for span in spans if (longer := self._extended(span, squeezed(piece)))]
        return spans

    def _extended(self, span: Span, piece: str) -> Span | None:
        near = (each for each in self.places(piece) if 0 <= each.start - span.end <= _LONGEST_OMISSION)
        return next((Span(span.start, each.end) for each in near), None)


class Quotable:
    def __init__(self, text: str) -> None:
        self.text = text
        self._as_it_is = _Index(text)

    @cached_property
    def _without_marks(self) -> _Index:
        return _Index(regex.sub(f"{_MARKUP}|{_FOOTNOTE}", lambda mark: " " * len(mark[0]), self.text))

    def find(self, quote: str) -> list[Span]:
        """The places that have it."""
        bare = html.unescape(regex.sub(_MARKUP, " ", quote))
        spellings = dict.fromkeys([quote, bare, *(_SPACE_IN_A_NUMBER.sub(space, bare) for space in " \u00a0")])
        as_it_is = next(filter(None, map(self._as_it_is.find, spellings)), None)
        return as_it_is or next(filter(None, map(self._without_marks.find, spellings)), [])
