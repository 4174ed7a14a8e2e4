"""Which files differ between two versions of one repository, and git's patch for each."""

import os
import re
import tempfile
from collections.abc import Iterator
from typing import IO, NamedTuple

from researchkit.project.diff.span import Span
from researchkit.project.git import SUBMODULE, Git, names
from researchkit.text import decoding

MAX_PATCH = 2_000_000  # bytes of one file's patch that are kept in memory
# Nothing here may depend on the user's or the repository's settings, or run a program that they name.
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", f"-O{os.devnull}"),
    *("--find-renames", "-l2000", "--submodule=short", "--ignore-submodules=dirty"),
)
_ESCAPES = {"\t": "\\t", "\n": "\\n", "\r": "\\r", "\a": "\\a", "\b": "\\b", "\f": "\\f", "\v": "\\v"}
_NEEDS_QUOTES = re.compile(r'[\x00-\x1f\x7f"\\]')


class Change(NamedTuple):
    """Paths are from the top of the repository."""

    status: str  # git's letter: A, D, M, R, T or U; ? for an untracked file
    path: str
    old_path: str
    old_mode: str = ""
    new_mode: str = ""
    old_id: str = ""
    new_id: str = ""  # zeros for a working file

    @property
    def is_submodule(self) -> bool:
        return SUBMODULE in (self.old_mode, self.new_mode)

    @property
    def is_new(self) -> bool:
        return self.status in ("A", "R", "?")


class Patch(NamedTuple):
    content: bytes
    is_too_large: bool = False


def tracked(git: Git, span: Span, *options: str) -> list[Change]:
    """A working file that was only touched is listed too. It has no patch."""
    return parse_raw(git.run(*_DIFF, *options, "--raw", "--no-abbrev", "-z", *span.arguments, "--"))


def differing_paths(git: Git, span: Span) -> list[str]:
    """Unlike `tracked`, this compares contents. A rename gives both of its names."""
    counts = git.listing(*_DIFF, "--no-renames", "--numstat", "-z", *span.arguments, "--")
    return [entry.split("\t", 2)[2] for entry in counts]


def untracked(git: Git) -> list[Change]:
    return [Change("?", name, name) for name in git.untracked()]


def parse_raw(output: bytes) -> list[Change]:
    changes = []
    fields = iter(names(output))
    for field in fields:
        old_mode, new_mode, old_id, new_id, status = field.lstrip("\n:").split(" ")
        old_path = next(fields)
        path = next(fields) if status[0] in "RC" else old_path
        changes.append(Change(status[0], path, old_path, old_mode, new_mode, old_id, new_id))
    return changes


class Patches:
    """Every patch of a span, kept on disk. Each is found by its own first line, so none can come with another."""

    def __init__(
        self, git: Git, span: Span, *, folder: str = "", prefix: str = "", context: str = "--unified=3"
    ) -> None:
        """Only what is in `folder` is compared, and `prefix` takes its place at the start of each name."""
        self._folder = folder
        self._prefix = prefix
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - `close` does it
        naming = [f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}", context]
        if folder:
            naming.append(f"--relative={folder}")
        git.run(*_DIFF, *naming, *span.arguments, "--", into=self._file)
        self._places: dict[bytes, list[tuple[int, int]]] = {}
        for header, start, end in _sections(self._file):
            self._places.setdefault(header, []).append((start, end))

    def shown(self, path: str) -> str:
        return self._prefix + path.removeprefix(self._folder)

    def of(self, change: Change) -> Patch:
        header = first_line(self.shown(change.old_path), self.shown(change.path))
        places = self._places.get(os.fsencode(header), [])  # a file that changes its type has two
        if sum(end - start for start, end in places) > MAX_PATCH:
            return Patch(b"", is_too_large=True)
        pieces = []
        for start, end in places:
            self._file.seek(start)
            pieces.append(self._file.read(end - start))
        content = b"".join(pieces)
        if change.status == "R" and self._prefix:  # git leaves a prefix out of these two lines
            for label, path in ((b"\nrename from ", change.old_path), (b"\nrename to ", change.path)):
                as_git_has_it = label + os.fsencode(quoted(path))
                content = content.replace(as_git_has_it, label + os.fsencode(quoted(self.shown(path))), 1)
        return Patch(content)

    def close(self) -> None:
        self._file.close()


def _sections(file: IO[bytes]) -> Iterator[tuple[bytes, int, int]]:
    file.seek(0)
    header = None
    start = position = 0
    at_line_start = True
    while piece := file.readline(decoding.MIB):
        if at_line_start and piece.startswith(b"diff --git "):
            if header:
                yield header, start, position
            header, start = piece, position
        position += len(piece)
        at_line_start = piece.endswith(b"\n")
    if header:
        yield header, start, position


def first_line(old_name: str, new_name: str) -> str:
    return f"diff --git {quoted(f'a/{old_name}')} {quoted(f'b/{new_name}')}\n"


def quoted(name: str, *, always: bool = False) -> str:
    """As git writes a name that has a control character, a quote or a backslash in it."""
    if not always and not _NEEDS_QUOTES.search(name):
        return name
    return '"' + _NEEDS_QUOTES.sub(_escaped, name) + '"'


def _escaped(found: re.Match[str]) -> str:
    character = found[0]
    if character in '"\\':
        return f"\\{character}"
    return _ESCAPES.get(character, f"\\{ord(character):03o}")


def new_file_patch(name: str, mode: str, content: str) -> str:
    """What git would show for an untracked file, once it was added."""
    head = f"{first_line(name, name)}new file mode {mode}\n"
    if not content:
        return head
    lines = content.removesuffix("\n").split("\n")
    ending = "" if content.endswith("\n") else "\\ No newline at end of file\n"
    tab = "\t" if " " in name else ""
    body = "".join(f"+{line}\n" for line in lines)
    return f"{head}--- /dev/null\n+++ {quoted(f'b/{name}')}{tab}\n@@ -0,0 +1,{len(lines)} @@\n{body}{ending}"
