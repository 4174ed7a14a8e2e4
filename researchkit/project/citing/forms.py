"""The ways in which models cite a place in a file, in any language. Nothing here looks at the project."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_REACH = 400  # characters before a line number in which its path is looked for
_LOOKAHEAD = 4000  # characters after it in which a quotation is looked for

_TO = r"(?:[-\u2010-\u2015~\u301c\uff5e]|\.\.)"
_NUMBER = r"\d{1,9}"
_LINE_WORD = (
    r"(?:lines?|ll?\.|ln\.?|zeilen?|lignes?|l[ií]neas?|linhas?|rig(?:a|he)|regels?|lini[aie]|rad|řádek|sat\u0131r|baris"
    r"|dòng|строк[аеиу]?|ряд(?:ок|ки|ку)|γραμμή|שורה|السطر|سطر|पंक्ति|บรรทัด|第|行|줄|라인)"
)
_SPAN_IN_WORDS = rf"(?P<first>{_NUMBER})(?:(?: ?{_TO} ?| (?:to|through|bis|à|a) )(?P<last>{_NUMBER}))?"
_NOT_PART_OF_A_WORD = r"(?![A-Za-z\d]|\.\d)"
_CLOSERS = r"""[`*_"'\u201d\u2019\u00bb\u300d>]{0,4}"""
# Each form begins where its path ends.
_AFTER_PATH = [
    re.compile(form + _NOT_PART_OF_A_WORD, re.IGNORECASE)
    for form in (
        rf"{_CLOSERS}(?:[:\uff1a]L?|#L|\u2020L|#lines?-)(?P<first>{_NUMBER})(?:C\d+|:\d+(?!{_TO}\d))?"
        rf"(?:{_TO}L?(?P<last>{_NUMBER})(?:C\d+)?)?(?P<more>(?:,{_NUMBER}(?:{_TO}{_NUMBER})?){{0,20}})",
        rf"{_CLOSERS}[,:\uff0c]? ?[(\uff08]?(?:(?:at|on|in|en|à la|na|в|на) |的 ?)?{_LINE_WORD} ?{_SPAN_IN_WORDS}",
        rf"{_CLOSERS},? \(?L(?P<first>{_NUMBER})(?:{_TO}L?(?P<last>{_NUMBER}))?",
        rf"{_CLOSERS} ?[の의(\uff08]? ?{_SPAN_IN_WORDS} ?(?:行|행|번째 줄)",
        rf"\((?P<first>{_NUMBER}),\d+\)(?=:)",  # as compilers write it
    )
]
_BEFORE_PATH = re.compile(
    rf"(?<!\w){_LINE_WORD} {_SPAN_IN_WORDS} (?:of|in|von|de|du|do|di|van|w|в|файла) (?:the file )?"
    r"(?:`(?P<quoted>[^`\n]{1,300})`|\**(?P<plain>[\w./@-]{1,300}\w))",
    re.IGNORECASE,
)
_URL_END = re.compile(r"\b(?!file:)[a-z][a-z0-9+]{0,20}://[^\s)\]]*\Z")
_LINK_TO_THE_WEB = re.compile(r"`?\]\(https?:")


class Mention(NamedTuple):
    """A line number, with the text around it. `before` ends in the path, if this is a citation at all."""

    position: int
    end: int
    before: str
    after: str
    line: int
    end_line: int | None
    is_terse: bool  # `name:5`, which could also be a host and its port


def mentions(answer: str) -> list[Mention]:
    """In the order written."""
    return sorted((*_after_paths(answer), *_before_paths(answer)), key=lambda mention: mention.position)


def _after_paths(answer: str) -> Iterator[Mention]:
    for form in _AFTER_PATH:
        for found in form.finditer(answer):
            within_reach = answer[max(found.start() - _REACH, 0) : found.start()]
            before = within_reach.rpartition("\n")[2]
            if not before or before[-1].isspace() or _URL_END.search(before):
                continue
            if _LINK_TO_THE_WEB.match(answer, found.end()):
                continue
            is_terse = form is _AFTER_PATH[0]
            spans = [(found["first"], found.groupdict().get("last"))]
            if is_terse:  # it may list more, as in `name:5,9-12`
                spans += re.findall(rf"({_NUMBER})(?:{_TO}({_NUMBER}))?", found["more"])
            after = answer[found.end() : found.end() + _LOOKAHEAD] if len(spans) == 1 else ""
            for first, last in spans:
                yield Mention(
                    position=found.start(),
                    end=found.end(),
                    before=before,
                    after=after,
                    line=int(first),
                    end_line=_number(last),
                    is_terse=is_terse,
                )


def _before_paths(answer: str) -> Iterator[Mention]:
    for found in _BEFORE_PATH.finditer(answer):
        before = f"`{found['quoted']}" if found["quoted"] else found["plain"]
        yield Mention(
            position=found.start(),
            end=found.end(),
            before=before,
            after="",
            line=int(found["first"]),
            end_line=_number(found["last"]),
            is_terse=False,
        )


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None
