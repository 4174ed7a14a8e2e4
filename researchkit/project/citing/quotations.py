"""Code that an answer sets beside a citation, and whether it proves that citation false.

Such code may be a quotation, a paraphrase or a proposal, and nothing in the text says which for certain. So code that
is merely not there proves nothing, and a block of code is never judged.
"""

import re
from typing import NamedTuple

_CODE = r"`(?P<code>[^`\n]*[ =][^`\n]*)`"  # more than a name
_SAID_TO_BE_THERE = re.compile(rf"`?\)? (?:reads|says|has|contains):? {_CODE}(?=[.,;)]|\n|\Z)")
_JUST_AFTER = re.compile(rf"`?\)? \(?{_CODE}")
_JUST_BEFORE = re.compile(rf"(?:^|[\s(]){_CODE} \(`?\Z")
_LEADS_TO_EDIT = re.compile(
    r"\b(change|replace|add|fix|use|rewrite|move|insert|put|instead|should|could|would|try|suggest)", re.IGNORECASE
)
_ANOTHER_CITATION = re.compile(r"\.\w+(:|#L)\d")
_NAME = re.compile(r"[^\W\d]\w{2,}")
_NUMBER = re.compile(r"\b\d+\b")


class Quotation(NamedTuple):
    code: str
    is_asserted: bool  # the answer says in words that the place holds it

    def is_in(self, text: str) -> bool:
        return _squeezed(self.code) in _squeezed(text)

    def problem(self, nearby: str, found_at: int | None) -> str | None:
        """`nearby` is the code around the place cited, and `found_at` the first line that has this code exactly."""
        if self.is_in(nearby):
            return None
        if self.is_asserted and _without_numbers(self.code) in _without_numbers(nearby):
            return "the quoted code has another value there"
        names = set(_NAME.findall(self.code))
        if not names or not names.isdisjoint(_NAME.findall(nearby)):
            return None
        if found_at:
            return f"the quoted code is at line {found_at}"
        return "the quoted code is not in the file" if self.is_asserted else None


def beside(before: str, after: str) -> Quotation | None:
    """`before` and `after` are the text around a citation."""
    sentence = before.rpartition(". ")[2]
    if _LEADS_TO_EDIT.search(sentence):
        return None
    asserted = _SAID_TO_BE_THERE.match(after)
    found = asserted or _JUST_AFTER.match(after) or _JUST_BEFORE.search(before)
    if found is None or _ANOTHER_CITATION.search(found["code"]):
        return None
    return Quotation(found["code"], is_asserted=asserted is not None)


def _squeezed(code: str) -> str:
    return "".join(code.split())


def _without_numbers(code: str) -> str:
    return _squeezed(_NUMBER.sub("0", code))
