"""What in a repository's history is a hidden file's content, under whatever name it had then."""

import os
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.config.paths import real_path
from researchkit.project import secret_lines
from researchkit.project.diff.changes import parse_raw
from researchkit.project.git import SUBMODULE, Git, GitError
from researchkit.project.secrets import Secrets
from researchkit.text.decoding import MIB

_SMALLEST = 8  # bytes; files smaller than this are equal by chance
_MOST_PRESENT = 500
_LARGEST_COMPARED = 64 * 1024  # bytes
_MOST_COMPARED = 3000  # of the newest deletions
_RAW = ("--raw", "--no-abbrev", "-z", "--no-relative", "--no-color")


class _LogEntry(NamedTuple):
    commit: str
    status: str
    name: str
    blob: str  # what the name held afterwards, or what it had held if it was deleted


class _Rename(NamedTuple):
    old_name: str
    new_name: str


class _History(NamedTuple):
    blobs_of: dict[str, set[str]]  # all that each name ever held, in a commit or in the index
    added_or_deleted_in: dict[str, set[str]]  # the commits that added or deleted each name
    deleted: dict[str, str]  # the name of each blob that was deleted, newest first

    def blobs_held_by(self, names: Iterable[str]) -> list[str]:
        return [blob for name in names for blob in self.blobs_of.get(name, ())]

    def names_that_held(self, blobs: set[str]) -> set[str]:
        return {name for name, held in self.blobs_of.items() if not held.isdisjoint(blobs)}

    def commits_that_added_or_deleted(self, names: Iterable[str]) -> set[str]:
        return {commit for name in names for commit in self.added_or_deleted_in.get(name, ())}


class HistorySecrets:
    """A name is hidden if it ever held what a hidden name held, was renamed to or from one, or was
    deleted while most of its lines live on in one.
    """

    def __init__(self, root: Path, secrets: Secrets) -> None:
        self._root = root
        self._secrets = secrets
        self._reading = threading.Lock()
        self._top: Path | None = None
        self._names: set[str] = set()  # from the top of the repository
        self._blobs: set[str] = set()

    def hides(self, relative: str, blob: str | None = None) -> bool:
        """`relative` is from the project's root. The whole history is read once. Raises GitError if it cannot be."""
        with self._reading:
            if self._top is None:
                self._top = self._read()
        name = os.path.relpath(self._root / relative, self._top)
        return name in self._names or blob in self._blobs

    def _read(self) -> Path:
        """Finds the hidden names and blobs. Returns the top of the repository."""
        self._names = set()  # an earlier try may have failed halfway
        self._blobs = set()
        top = real_path(Git(self._root).line("rev-parse", "--show-toplevel"))
        git = Git(top)
        history = _read_history(git)

        hidden_names = {name for name in history.blobs_of if self._secrets.names(top / name)}
        hidden_names -= self._plain_code_among(git, history, hidden_names)
        past_blobs = history.blobs_held_by(hidden_names)
        present_files = list(islice(self._present_files(top), _MOST_PRESENT))
        present_blobs = set(_hashes(git, present_files))
        public_blobs = self._still_readable(git, present_blobs.union(past_blobs))
        hidden_names |= _moved_and_edited(git, history.deleted, present=present_files, hidden=past_blobs)

        self._hide_all_linked(git, history, new_names=hidden_names, new_blobs=present_blobs, public_blobs=public_blobs)
        return top

    def _plain_code_among(self, git: Git, history: _History, names: set[str]) -> set[str]:
        """A script that lay in a folder of credentials is hidden there, and nowhere else."""
        candidates = [name for name in names if not self._secrets.hides_by_choice(git.folder / name)]
        contents = _small_blobs(git, history.blobs_held_by(candidates)[:_MOST_COMPARED])
        plain = {blob for blob, content in contents if secret_lines.is_plain_code(content)}
        return {name for name in candidates if history.blobs_of[name] <= plain}

    def _hide_all_linked(
        self, git: Git, history: _History, *, new_names: set[str], new_blobs: set[str], public_blobs: set[str]
    ) -> None:
        """Hides these, then each name that shares a blob or a rename with what is hidden, until no more are found."""
        renames = _staged_renames(git)
        searched_commits: set[str] = set()
        while new_names or new_blobs:
            self._names |= new_names
            blobs = new_blobs.union(history.blobs_held_by(new_names))
            self._blobs |= _not_tiny(git, blobs - self._blobs - public_blobs)

            commits = history.commits_that_added_or_deleted(new_names) - searched_commits
            searched_commits |= commits
            renames += _renames_in(git, commits)

            linked_names = history.names_that_held(self._blobs)
            for old_name, new_name in renames:
                if old_name in self._names or new_name in self._names:
                    linked_names |= {old_name, new_name}
            new_names = linked_names - self._names
            new_blobs = set()

    def _present_files(self, top: Path) -> Iterator[Path]:
        """A hidden file that git ignores today may have been tracked under another name."""
        for place in self._secrets.in_folder(top).found():
            if ".git" in place.parts:
                continue
            inside = islice(place.rglob("*"), _MOST_PRESENT // 10) if place.is_dir() else [place]
            yield from (path for path in inside if path.is_file() and os.access(path, os.R_OK))

    def _still_readable(self, git: Git, blobs: set[str]) -> set[str]:
        """A template that was copied to a hidden name is no secret: `read` serves it."""
        paths = [git.folder / entry.path for entry in git.index() if entry.id in blobs]
        readable = [path for path in paths if path.is_file() and not self._secrets.in_folder(git.folder).hides(path)]
        return set(_hashes(git, readable[:_MOST_PRESENT]))


def _read_history(git: Git) -> _History:
    history = _History(blobs_of=defaultdict(set), added_or_deleted_in=defaultdict(set), deleted={})
    options = ("--all", "--reflog", "--no-renames", "--diff-merges=first-parent", "--root", "--format=%H")
    with tempfile.TemporaryFile() as log:
        git.run("log", *options, *_RAW, into=log)
        for commit, status, name, blob in _entries(log):
            history.blobs_of[name].add(blob)
            if status in ("A", "D"):
                history.added_or_deleted_in[name].add(commit)
            if status == "D":
                history.deleted.setdefault(blob, name)
    for entry in git.index():
        history.blobs_of[entry.path].add(entry.id)
    return history


def _hashes(git: Git, files: list[Path]) -> list[str]:
    if not files:
        return []
    return git.line("hash-object", "--no-filters", "--", *map(str, files)).split("\n")


def _moved_and_edited(git: Git, deleted: dict[str, str], present: list[Path], hidden: list[str]) -> set[str]:
    """Git sees no rename to a file that it ignores, nor one that took two commits."""
    if not deleted or not (present or hidden):
        return set()
    secret_lines: set[bytes] = set()
    for path in present:
        if path.stat().st_size <= _LARGEST_COMPARED:
            secret_lines |= _telling_lines(path.read_bytes())
    for _, content in _small_blobs(git, hidden[:_MOST_PRESENT]):
        secret_lines |= _telling_lines(content)
    names = set()
    newest_deleted = list(deleted)[:_MOST_COMPARED]
    for blob, content in _small_blobs(git, newest_deleted):
        lines = _telling_lines(content)
        shared = lines & secret_lines
        if lines and 2 * len(shared) >= len(lines):
            names.add(deleted[blob])
    return names


def _telling_lines(content: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, content.split(b"\n")) if len(line) >= _SMALLEST}


def _small_blobs(git: Git, blobs: list[str]) -> Iterator[tuple[str, bytes]]:
    sizes = git.sizes(blobs)
    wanted = [blob for blob, size in sizes.items() if size is not None and size <= _LARGEST_COMPARED]
    with tempfile.TemporaryFile() as batch:
        git.run("cat-file", "--batch", stdin=_one_per_line(wanted), into=batch)
        batch.seek(0)
        for blob in wanted:
            header = batch.readline()
            size = int(header.split()[-1])
            yield blob, batch.read(size + 1)  # git adds a newline


def _entries(log: IO[bytes]) -> Iterator[_LogEntry]:
    commit = ""
    fields = _fields(log)
    for field in fields:
        if not field.lstrip("\n").startswith(":"):
            commit = field.strip()
            continue
        old_mode, new_mode, old_id, new_id, status = field.lstrip("\n:").split(" ")
        name = next(fields)
        if SUBMODULE not in (old_mode, new_mode):
            blob = old_id if status == "D" else new_id
            yield _LogEntry(commit, status, name, blob)


def _fields(file: IO[bytes]) -> Iterator[str]:
    file.seek(0)
    rest = b""
    while piece := file.read(MIB):
        *whole, rest = (rest + piece).split(b"\0")
        yield from map(os.fsdecode, whole)


def _staged_renames(git: Git) -> list[_Rename]:
    return _renames(git, ["diff", "--cached"])


def _renames_in(git: Git, commits: set[str]) -> list[_Rename]:
    if not commits:
        return []
    command = ["log", "--no-walk", "--stdin", "--format=", "--diff-merges=first-parent"]
    return _renames(git, command, stdin=_one_per_line(commits))


def _renames(git: Git, command: list[str], stdin: bytes = b"") -> list[_Rename]:
    try:
        output = git.run(*command, *_RAW, "--find-renames=30%", "--diff-filter=R", stdin=stdin)
    except GitError as error:
        if not error.lacks_objects:
            raise
        # A partial clone cannot compare the contents that it lacks, and cannot serve them either.
        output = git.run(*command, *_RAW, "--find-renames=100%", "--diff-filter=R", stdin=stdin)
    changes = parse_raw(output)
    large_enough = _not_tiny(git, {change.old_id for change in changes})
    return [_Rename(change.old_path, change.path) for change in changes if change.old_id in large_enough]


def _not_tiny(git: Git, blobs: set[str]) -> set[str]:
    return {blob for blob, size in git.sizes(blobs).items() if size is None or size >= _SMALLEST}


def _one_per_line(ids: Iterable[str]) -> bytes:
    return "".join(f"{object_id}\n" for object_id in ids).encode()
