"""Our skills and our standing instruction, among the user's own Markdown. Only an unedited one is ours to change."""

import os
import re
from pathlib import Path

from researchkit.config.paths import levels_in_repository
from researchkit.config.prompts import prompt
from researchkit.project import listing
from researchkit.setup import blocks
from researchkit.setup.files import ConfigFiles, Edit, Written, digest
from researchkit.text.wording import paragraphs

_SKILL_MARK = "installed-by: researchkit"
_BEGIN = "<!-- researchkit -->"
_END = "<!-- /researchkit -->"
_MARKER_LINE = re.compile(rf"^(?:{_BEGIN}|{_END})(?=\r?$)", re.MULTILINE)


def _is_unedited(text: str, *, current: str, written: Written) -> bool:
    """Whether it is what we write now, or what the receipt says that we wrote."""
    return digest(text) in (digest(current), written.digest)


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


_CLAUDE = "CLAUDE.md"
_AGENTS = "AGENTS.md"


def in_place_of(usual: Path, project: Path) -> Path:
    """Where the instruction can go without putting the team's own rules out of force.

    Claude Code reads AGENTS.md only while there is no CLAUDE.md. Other agents read CLAUDE.md only while there is no
    AGENTS.md. So to create either file can hide the other.
    """
    if usual.name != _CLAUDE:
        return usual
    levels = levels_in_repository(project)
    claudes = [level / folder / _CLAUDE for level in levels for folder in ("", ".claude")]
    if any(map(_has_rules, claudes)):
        return usual
    below = [project / name for name in listing.files_in(project) if os.path.basename(name) == _AGENTS]
    if any(map(_has_rules, [*(level / _AGENTS for level in levels), *below])):
        return project / _AGENTS
    return usual


def hidden_by(guide: Path) -> str | None:
    """The file of rules that this one has to point to."""
    would_hide = guide.name == _AGENTS and not _has_rules(guide) and _has_rules(guide.with_name(_CLAUDE))
    return _CLAUDE if would_hide else None


def _has_rules(guide: Path) -> bool:
    """Whether it holds anything but our instruction."""
    try:
        return bool(without_instruction(ConfigFiles(None).read_text(guide)).strip())
    except (OSError, ValueError):
        return True
