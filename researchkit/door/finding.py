"""The `glob` tool, and choosing the files that a search looks at."""

import os
import re
from typing import NamedTuple

from researchkit.door import arguments, pages
from researchkit.door.view import View
from researchkit.project import listing
from researchkit.project.tree import OffLimits, Tree, lies_in
from researchkit.text.patterns import MAX_LENGTH, Patterns
from researchkit.text.wording import counted

DEFAULT_FILES = 300
_MOST_ALTERNATIVES = 200
_PLACEHOLDERS = ("/.gitkeep", "/.keep", "/.gitignore")
_LAST_IS_WILD = re.compile(r"[*?][^/]*\Z")
_BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")


class FileSet(NamedTuple):
    tree: Tree  # the project, or the added folder that holds the files
    names: list[str]  # in that tree
    prefix: str  # what makes a name one that the member can open


def glob(view: View, call: arguments.Glob) -> str:
    if not view.has_project:
        return "\n".join(view.attachments)
    selection = select(view.tree, call.path, [call.pattern])
    tree = selection.tree
    names = [name for name in selection.names if not tree.secrets.names(f"{tree.root}/{name}") and tree.has(name)]
    absent = about_absent_files(view.tree, call.path)
    if not names:
        return f"No file matches. Ignored files are listed only when path names their folder.{absent}"
    rows = (selection.prefix + name for name in names)
    page = pages.page_from(rows, offset=call.offset, limit=call.limit or DEFAULT_FILES)
    listed = page.text(when_empty="None are left at that offset.")
    return f"{counted(len(names), 'file')}\n{listed}{absent}"


def about_absent_files(project: Tree, path: str) -> str:
    """A line to end a search with, where finding nothing would not show that there is nothing."""
    tree, relative = project.locate(path)
    absent = [name for name in tree.absent if lies_in(name, relative) and not tree.secrets.names(tree.root / name)]
    if not absent:
        return ""
    count = counted(len(absent), "tracked path")
    return (
        f"\n[Not searched, because they are absent from this checkout: {count}, such as {absent[0]}. "
        "It is sparse or partial, or lacks a submodule. show with revision HEAD:PATH may have such a file.]"
    )


def select(project: Tree, path: str, patterns: list[str]) -> FileSet:
    """The files under `path` that match. A pattern that starts with ! leaves files out."""
    if not path and patterns and patterns[0].startswith(("/", "../", "~/")):
        path, first_pattern = _split_at_wildcard(patterns[0])
        patterns = [first_pattern, *patterns[1:]]
    tree, relative = project.locate(path)
    prefix = "" if tree is project else f"{tree.root}/"
    if not tree.is_folder(relative):
        tree.content_of(relative)  # raises if there is no such file
        return FileSet(tree, names=[relative], prefix=prefix)
    wanted = [_from_the_root(pattern, tree) for pattern in patterns if pattern]
    return FileSet(tree, names=_matching_in_folder(tree, relative, wanted), prefix=prefix)


def _from_the_root(pattern: str, tree: Tree) -> str:
    """Without the root's own path, and with `./a` spelt `/a`, as in a `.gitignore`."""
    relative = pattern.removeprefix(f"{tree.root}/")
    return re.sub(r"\A\./", "/", relative)


def _matching_in_folder(tree: Tree, relative: str, patterns: list[str]) -> list[str]:
    if not relative:
        return matching(tree.names, folder="", patterns=patterns)
    folder = f"{relative}/"
    listed = [name for name in tree.names if name.startswith(folder)]
    names = matching(listed, folder, patterns)
    # An ignored folder, such as a dependency's or one for logs, may be searched by naming it.
    if tree.folder == tree.root and all(name.endswith(_PLACEHOLDERS) for name in names):
        on_disk = [folder + name for name in listing.even_ignored(tree.root / relative)]
        return matching(on_disk, folder, patterns)
    return names


def matching(names: list[str], folder: str, patterns: list[str]) -> list[str]:
    """A pattern may be written from `folder` or from the root."""
    if patterns in ([], ["*"], ["**"], ["**/*"]):
        return names
    if any(len(pattern) > MAX_LENGTH for pattern in patterns):
        raise OffLimits(f"a pattern of over {MAX_LENGTH:,} characters")
    included: list[str] = []
    excluded: list[str] = []
    for pattern in patterns:
        if pattern.startswith("!"):
            excluded += _readings(pattern[1:])
        else:
            included += _readings(pattern)
    folders = Patterns([pattern for pattern in included if not _LAST_IS_WILD.search(pattern)])
    wanted = Patterns(included or ["*"])
    unwanted = Patterns(excluded)

    def matches(name: str) -> bool:
        spellings = (name[len(folder) :], name) if folder else (name,)
        if excluded and any(map(unwanted.covers, spellings)):
            return False
        return any(wanted.verdict(spelling) or folders.covers(spelling) for spelling in spellings)

    return [name for name in names if matches(name)]


def _readings(pattern: str) -> list[str]:
    """`*.py, *.js` is also two patterns, and the brackets of `app/[id]/*` are also a folder's name."""
    whole = _alternatives(pattern)
    parts = []
    for alternative in whole:
        pieces = re.split(r"[,\s]+", alternative)
        parts += [piece for piece in pieces if piece != alternative and "*" in piece]
    literal = [each.replace("[", "\\[") for each in (*whole, *parts) if "[" in each]
    return [*whole, *parts, *literal]


def _alternatives(pattern: str) -> list[str]:
    """`*.{c,h}` as `*.c` and `*.h`."""
    finished: list[str] = []
    waiting = [pattern]
    while waiting:
        current = waiting.pop()
        braces = _BRACES.search(current)
        if braces is None:
            finished.append(current)
        else:
            before = current[: braces.start()]
            after = current[braces.end() :]
            waiting += [before + word + after for word in braces[1].split(",")]
        if len(finished) + len(waiting) > _MOST_ALTERNATIVES:
            raise OffLimits(f"a pattern with over {_MOST_ALTERNATIVES} alternatives")
    return finished


def _split_at_wildcard(pattern: str) -> tuple[str, str]:
    """`/a/b/*.py` as the folder `/a/b` and the pattern `/*.py` in it."""
    before_wildcard = re.split(r"[*?\[{]", pattern)[0]
    folder = os.path.dirname(before_wildcard)
    return folder, pattern.removeprefix(folder)
