"""Showing an answer's citations in its text: plain places, and a mark on each that failed. Code is left as it is."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from researchkit.project.citing.commits import split_off_revision
from researchkit.project.citing.forms import Mention, mentions
from researchkit.sessions.model import Citation
from researchkit.text.markdown import CODE_SPAN, in_prose

# A link to lines of a file, such as [the cap](file:///app/retry.py#L3-L5) or [retry.py](retry.py:3:10).
_LABEL = r"(?<!!)\[(?P<label>[^\[\]\n]{0,300})\]"
_LOCAL_PATH = r"(?:file://)?(?![a-z]+://|mailto:)(?P<path>[^()<>#`\n]{1,500}?)"
_COLUMN = r"[:C]\d+"
_LINES = rf"(?:#L|:)(?P<first>\d+)(?:{_COLUMN})?(?:-L?(?P<last>\d+))?"
_LOCAL_LINK = re.compile(rf"{CODE_SPAN}|{_LABEL}\(<?{_LOCAL_PATH}{_LINES}>?\)")  # code matches, to be passed over
# What may follow a cited place and still belong to it: a closing backtick, a link's target, and closing brackets.
_REST_OF_A_LINK_OR_SPAN = re.compile(r"`?(?:\]\([^()\n]*\))?>?\)?")


def with_plain_places(markdown: str, citations: Sequence[Citation]) -> str:
    """A link to a line of a file as `path:line`, from the project's root where that is known."""

    def place(link: re.Match[str]) -> str:
        if link["ticks"]:
            return link[0]
        path = unquote(link["path"])
        known = [citation.path for citation in citations if f"/{path}".endswith(f"/{citation.path}")]
        path = max(known, key=len, default=path)
        lines = f"{link['first']}-{link['last']}" if link["last"] else link["first"]
        label = link["label"]
        only_names_the_file = re.fullmatch(rf"`?\S*{re.escape(path.rpartition('/')[2])}\S*", label)
        return f"`{path}:{lines}`" if only_names_the_file else f"{label} (`{path}:{lines}`)"

    return in_prose(markdown, lambda line: _LOCAL_LINK.sub(place, line))


def with_failures_marked(markdown: str, citations: Sequence[Citation], *, inline: bool) -> str:
    """Without `inline` a mark ends its line, which leaves the member's own sentences whole for a program."""

    def mark(line: str) -> str:
        is_inline = inline or line.lstrip().startswith("|")
        marks: dict[str, tuple[int, str]] = {}
        for mention in mentions(line):
            citation = _citation_meant(mention, citations)
            if citation and citation.has_failed:
                at = _end_of(mention, line) if is_inline else len(line.rstrip())
                which = "citation" if is_inline else citation.where
                marks[citation.where] = (at, f" **[{which} failed: {citation.problem}]**")
        for at, text in sorted(marks.values(), reverse=True):
            line = line[:at] + text + line[at:]
        return line

    return in_prose(markdown, mark)


def _citation_meant(mention: Mention, citations: Sequence[Citation]) -> Citation | None:
    """The one whose path is spelt so, or else the longest that fits."""
    without_revision, revision = split_off_revision(mention)
    if any(citation.commit == revision for citation in citations):
        mention = without_revision
        citations = [citation for citation in citations if citation.commit == revision]
    written = re.split(r"[\s`*\"'(\[<]", mention.before)[-1]
    spelt = "/" + unquote(written).removeprefix("./")
    fitting = []
    for citation in citations:
        cited = f"/{citation.path}"
        has_its_lines = (mention.line, mention.end_line) == (citation.line, citation.end_line)
        if has_its_lines and (spelt.endswith(cited) or cited.endswith((spelt, f" {spelt[1:]}"))):
            fitting.append(citation)
    return max(fitting, key=lambda citation: (f"/{citation.path}" == spelt, len(citation.path)), default=None)


def _end_of(mention: Mention, line: str) -> int:
    """After the link or the span of code that it is in."""
    end = mention.end
    if line.count("`", 0, end) % 2 and (closing := line.find("`", end)) >= 0:
        end = closing
    rest = _REST_OF_A_LINK_OR_SPAN.match(line, end)
    return rest.end() if rest else end
