"""The changes that `install` plans, as text for the user to approve."""

import re
from collections.abc import Sequence
from difflib import unified_diff

from researchkit.setup import receipt
from researchkit.setup.scope import Change

_SHOWN_BY_NAME_ONLY = ("SKILL.md", receipt.NAME)
_PASSED_ON_VARIABLE = re.compile(r'[+-]\s*"(\w+)": "\$(?:\1|\{env:\1\})",?')


def describe(changes: Sequence[Change]) -> str:
    if not changes:
        return "Nothing to change."
    lines = []
    for change in changes:
        lines.append(f"{change.action} {change.path}")
        if change.action == "delete" or change.path.name in _SHOWN_BY_NAME_ONLY:
            continue
        for line in _with_variables_folded(_changed_lines(change)):
            lines.append(f"    {line}")
    return "\n".join(lines)


def _changed_lines(change: Change) -> list[str]:
    """An edit is shown without context lines, which could hold the user's secrets."""
    before = (change.before or b"").decode().splitlines()
    after = (change.after or b"").decode().splitlines()
    diff = list(unified_diff(before, after, n=0, lineterm=""))
    hunks = diff[2:]  # the first two lines name the files
    return [line for line in hunks if not line.startswith("@@")]


def _with_variables_folded(lines: list[str]) -> list[str]:
    """Each variable that is passed on takes a line of JSON, and there are dozens."""
    kept = []
    variables = []
    for line in lines:
        if match := _PASSED_ON_VARIABLE.fullmatch(line):
            variables.append(match[1])
        else:
            kept.append(line)
    if variables:
        kept.append(f"  env passes on, by name: {', '.join(dict.fromkeys(variables))}")
    return kept
