"""Our skills and our standing instruction, among the user's own Markdown. Only an unedited one is ours to change."""

import re

from researchkit.config.prompts import paragraphs, prompt
from researchkit.config.vendors import data
from researchkit.setup import blocks
from researchkit.setup.receipt import Edit, Written, digest

_SKILL_MARK = "installed-by: researchkit"
_BEGIN = "<!-- researchkit -->"
_END = "<!-- /researchkit -->"
_MARKER_LINE = re.compile(rf"^(?:{_BEGIN}|{_END})(?=\r?$)", re.MULTILINE)


def _is_unedited(text: str, *, current: str, written: Written) -> bool:
    """Whether it is what we write now, what the receipt says that we wrote, or what an earlier release wrote."""
    return digest(text) in (digest(current), written.digest, *data("released")["digests"])


def is_our_skill(text: str) -> bool:
    return _SKILL_MARK in text


def with_skill(text: str, written: Written, skill: str, *, wanted: bool) -> Edit:
    if text and not is_our_skill(text):
        remarks = ["is not ours, and was kept."] if wanted else []
        return Edit(text, Written(), remarks)
    if text and not _is_unedited(text, current=skill, written=written):
        return Edit(text, Written(), ["was edited after it was installed, so it was kept as it is."])
    if not wanted:
        return Edit("", Written(created=True))
    now_written = Written(created=written.created, digest=digest(skill))
    if digest(text) == digest(skill):  # it keeps its own line ends
        return Edit(text, now_written)
    return Edit(skill, now_written)


def without_instruction(text: str) -> str:
    return re.sub(f"{_BEGIN}.*?{_END}", "", text, flags=re.DOTALL)


def with_instruction(text: str, written: Written, *, wanted: bool, rules_in: str | None = None) -> Edit:
    """`rules_in` is a file of the team's that an agent might stop reading because of this one."""
    pointer = f"The project's own rules are in {rules_in}. Read and follow them." if rules_in else None
    block = f"{_BEGIN}\n{paragraphs(pointer, prompt('standing-instruction'))}\n{_END}"
    now_written = Written(created=written.created)
    if wanted:
        now_written.digest = digest(block)

    markers = list(_MARKER_LINE.finditer(text))
    if not markers:
        if wanted:
            text = blocks.append(text, block)
        return Edit(text, now_written)
    if [marker[0] for marker in markers] != [_BEGIN, _END]:
        remark = f"was kept as it is: it does not have one {_BEGIN} and then one {_END}. Mend that by hand."
        return Edit(text, written, [remark])
    start = markers[0].start()
    end = markers[1].end()
    if not _is_unedited(text[start:end], current=block, written=written):
        return Edit(text, written, ["was kept as it is, since the text between our markers was edited."])

    if written.digest is None:  # with no receipt, a file that holds nothing else is ours
        now_written.created = True
    if not wanted:
        return Edit(blocks.remove(text, start, end), now_written)
    block = block.replace("\n", blocks.line_end(text))
    return Edit(text[:start] + block + text[end:], now_written)
