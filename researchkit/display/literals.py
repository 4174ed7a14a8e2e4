"""Keeping a Markdown renderer from swallowing what a model meant literally.

Rich drops anything that looks like HTML, which would lose the <T> of List<T>. It decodes entities, which could spell
an escape, and reads __init__.py as a bold init. Each of those characters is swapped for a stand-in while it renders.
"""

import re
from collections.abc import Callable
from urllib.parse import quote

from researchkit.text.markdown import code_lines

_STAND_INS = {"<": "\ufdd0", "&": "\ufdd1", "_": "\ufdd2"}  # noncharacters, which Unicode keeps for such use
_TO_STAND_INS = str.maketrans(_STAND_INS)
_ANY_STAND_IN = re.compile(f"[{''.join(_STAND_INS.values())}]")
_SWALLOWED = re.compile(r"\\.|<|&(?=#?\w+;)|__\w+__(?=[./]\w)")


def protected(markdown: str) -> str:
    lines = _ANY_STAND_IN.sub("\ufffd", markdown).split("\n")
    code = code_lines(markdown)  # nothing is swallowed there, and a stand-in would spoil its colours
    return "\n".join(line if number in code else _SWALLOWED.sub(_swap, line) for number, line in enumerate(lines))


def restored(rendered: str, spelt: Callable[[str], str] = str) -> str:
    for character, stand_in in _STAND_INS.items():
        rendered = rendered.replace(stand_in, spelt(character))
        rendered = rendered.replace(quote(stand_in), spelt(character))  # in the address of a link
    return rendered


def _swap(found: re.Match[str]) -> str:
    is_escaped = found[0].startswith("\\")
    return found[0] if is_escaped else found[0].translate(_TO_STAND_INS)
