"""The project's own rules for reviewers. They are read at the base, so a change cannot rewrite its own."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from researchkit.config.prompts import tagged
from researchkit.config.vendors import data
from researchkit.project.snapshot import Snapshot
from researchkit.reviewing.places import text_in
from researchkit.text.wording import cut, paragraphs

MAX_RULES = 60_000  # characters, in all
_OWN_FILE = "REVIEW.md"


class Rules(NamedTuple):
    files: list[str]
    text: str
    notices: list[str]


def at_the_base(base: Snapshot, changed: Iterable[str]) -> Rules:
    """Those of the project, and of each folder that has a changed file in it or below it."""
    folders = {PurePosixPath(), *(folder for name in changed for folder in PurePosixPath(name).parents)}
    outermost_first = sorted(folders, key=lambda folder: (len(folder.parts), folder))
    names = (_OWN_FILE, *data("harnesses")["guides"])
    texts: dict[str, str] = {}
    for path in (str(folder / name) for name in names for folder in outermost_first):
        text = _text_of(base, path)
        if text.strip() and text not in texts.values():
            texts[path] = text

    sections = []
    notices = []
    room = MAX_RULES
    for path, text in texts.items():
        if len(text) > room:
            notices.append(f"The rules are over {MAX_RULES:,} characters, so {path} is cut short.")
        sections.append(tagged("rules", cut(text, room), file=path))
        room = max(room - len(text), 0)
    return Rules(files=list(texts), text=paragraphs(*sections), notices=notices)


def _text_of(base: Snapshot, path: str) -> str:
    """In a commit, a link is a file that holds the name of its target."""
    if not base.has(path):
        return ""
    text = text_in(base, path) or ""
    target = base.shown(str(Path(path).parent / text))
    if "\n" not in text and base.has(target):
        return text_in(base, target) or ""
    return text
