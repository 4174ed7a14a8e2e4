"""Git, kept from running any program that the repository names and from writing to it."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.config.paths import real_path, repository_root
from researchkit.errors import ResearchKitError
from researchkit.process import programs
from researchkit.process.programs import Captured
from researchkit.text.decoding import MIB
from researchkit.text.wording import one_line

SUBMODULE = "160000"
LINK = "120000"
_GIT = ("git", "--literal-pathspecs", "--no-pager")
_INERT = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.splitIndex": "false",
    "diff.autoRefreshIndex": "false",
    "log.showSignature": "false",
    "protocol.allow": "never",  # an older git would fetch what a partial clone lacks
}
# These say where git and the user's config are. The rest, set when we run from a hook, point at a repository.
_KEPT_VARIABLES = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_FOR_REMOTES = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_PROXY", "GIT_ALLOW_PROTOCOL")
_FETCH_TIMEOUT = 1800  # seconds
_TOO_MANY_WILDCARDS = re.compile(rb"^(?!#)(?:[^*\n]*+\*++){9}", re.MULTILINE)
_PLAIN_OUTPUT = {"core.quotePath": "false", "diff.suppressBlankEmpty": "false", "i18n.logOutputEncoding": "UTF-8"}


class IndexEntry(NamedTuple):
    path: str
    mode: str
    id: str


class GitError(ResearchKitError):
    def __init__(self, folder: Path, stderr: bytes) -> None:
        self.reason = one_line(stderr.decode(errors="replace"), 300).rstrip(".") or "it gave no reason"
        super().__init__(f"Git cannot read {folder}: {self.reason}.", "Attach files with --context-file instead.")

    @property
    def lacks_objects(self) -> bool:
        return bool(re.search(r"promisor|lazy fetch|could not fetch|unable to read [0-9a-f]{7}", self.reason))


def _environment(overrides: dict[str, str]) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in _KEPT_VARIABLES}
    env |= {
        "PATH": programs.search_path(),
        "LC_ALL": "C",
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_CONFIG_COUNT": str(len(overrides)),
    }
    for index, (key, value) in enumerate(overrides.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def _look_up(folder: Path, *arguments: str) -> Captured:
    """For a command that reads no working file, so that the repository's filters need not be found first."""
    return programs.capture([*_GIT, *arguments], cwd=folder, env=_environment(_INERT))


class Git:
    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        """`variables` are git's own, such as another index."""
        self.folder = folder
        self.variables = dict(variables or {})
        self._index: list[IndexEntry] | None = None

    @cached_property
    def filters(self) -> set[str]:
        """A filter runs whenever git compares a working file, and no switch turns them all off."""
        env = _environment(_INERT) | self.variables
        argv = [*_GIT, "config", "-z", "--name-only", "--get-regexp", r"^filter\."]
        configured = programs.capture(argv, cwd=self.folder, env=env)
        return {key.removeprefix("filter.").rpartition(".")[0] for key in names(configured.stdout)}

    @cached_property
    def _env(self) -> dict[str, str]:
        overrides = _INERT | _PLAIN_OUTPUT
        for driver in self.filters:
            overrides |= {f"filter.{driver}.{key}": "" for key in ("clean", "smudge", "process")}
            overrides[f"filter.{driver}.required"] = "false"
        return _environment(overrides) | self.variables

    def with_objects(self, *folders: Path) -> "Git":
        """It also reads the objects in these folders."""
        quoted_paths = ('"' + re.sub(r'["\\]', r"\\\g<0>", str(folder)) + '"' for folder in folders if folder.is_dir())
        return self.with_variables(GIT_ALTERNATE_OBJECT_DIRECTORIES=os.pathsep.join(quoted_paths))

    def with_variables(self, **variables: str) -> "Git":
        other = Git(self.folder, self.variables | variables)
        other.filters = self.filters
        return other

    def attempt(self, *arguments: str, stdin: bytes = b"", into: IO[bytes] | None = None) -> Captured:
        """For a command whose failure is an answer."""
        return programs.capture([*_GIT, *arguments], cwd=self.folder, env=self._env, stdin=stdin, into=into)

    def run(self, *arguments: str, stdin: bytes = b"", into: IO[bytes] | None = None) -> bytes:
        """Its output. Raises GitError, so that a failure can never read as an empty result."""
        done = self.attempt(*arguments, stdin=stdin, into=into)
        if done.code:
            raise GitError(self.folder, done.stderr)
        return done.stdout

    def fetch(self, source: str, commits: Sequence[str], *, settings: Mapping[str, str]) -> Captured:
        """The one command that writes to the repository and reaches its remotes. It adds objects, and no ref."""
        env = _environment({"core.fsmonitor": "false", "core.hooksPath": os.devnull, **settings})
        del env["GIT_ALLOW_PROTOCOL"]
        env |= {name: value for name, value in os.environ.items() if name.startswith(_FOR_REMOTES)}
        env["GIT_TERMINAL_PROMPT"] = "0"
        switches = ["--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"]
        if self.is_shallow():
            switches.append("--unshallow")
        argv = [*_GIT, "fetch", "--quiet", "--refmap=", *switches, "--", source, *commits]
        return programs.capture(argv, cwd=self.folder, env=env, timeout=_FETCH_TIMEOUT)

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def listing(self, *arguments: str) -> list[str]:
        return names(self.run(*arguments))

    def commit(self, revision: str) -> str | None:
        """The id of the commit that `revision` names, if there is one."""
        if revision.startswith("-") or "\0" in revision:
            return None
        done = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        return None if done.code else done.text.strip()

    def blob(self, object_id: str, *, most: int) -> bytes | None:
        """None if it has more than `most` bytes, or if this clone lacks it."""
        size = self.attempt("cat-file", "-s", object_id)
        if size.code or int(size.text) > most:
            return None
        return self.run("cat-file", "blob", object_id)

    def sizes(self, object_ids: Iterable[str]) -> dict[str, int | None]:
        """None for one that this clone lacks."""
        sizes: dict[str, int | None] = dict.fromkeys(object_ids)
        command = ("cat-file", "--batch-check=%(objectname) %(objectsize)")
        try:
            listed = self.run(*command, stdin="".join(f"{each}\n" for each in sizes).encode()) if sizes else b""
        except GitError as error:
            if not error.lacks_objects:
                raise
            listed = self.run(*command, "--batch-all-objects", "--unordered")  # a partial clone dies when it is asked
        for object_id, size in map(str.split, listed.decode().splitlines()):
            if object_id in sizes and size.isdigit():
                sizes[object_id] = int(size)
        return sizes

    def is_shallow(self) -> bool:
        return self.line("rev-parse", "--is-shallow-repository") == "true"

    def index(self) -> list[IndexEntry]:
        if self._index is None:
            self._index = []
            for entry in self.listing("ls-files", "-z", "--stage"):
                description, _, path = entry.partition("\t")
                mode, object_id, _ = description.split(" ")
                self._index.append(IndexEntry(path, mode, object_id))
        return self._index

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer).code == 0

    def entries_of(self, *tree: str) -> list[IndexEntry]:
        """All the files of a commit or a tree. An option may come before it."""
        listed = (line.partition("\t") for line in self.listing("ls-tree", "-r", "-z", *tree))
        return [IndexEntry(path, fields.split()[0], fields.split()[2]) for fields, _, path in listed]

    def require_simple_patterns(self, entries: Sequence[IndexEntry] | None = None) -> None:
        """In the working files of `entries`, by default those of the index."""
        for name, mode, _ in self.index() if entries is None else entries:
            path = self.folder / name
            if not name.endswith((".gitignore", ".gitattributes")) or mode == LINK or not os.path.isfile(path):
                continue
            with contextlib.suppress(OSError), path.open("rb") as file:
                if could_hang_git(file.read(MIB)):
                    message = f"{path} has a pattern with more than 8 wildcards, on which git can hang."
                    raise ResearchKitError(message, "Simplify it, or attach files with --context-file.")

    def untracked(self) -> list[str]:
        """Without ignored files. A repository inside this one is listed as its folder, with a slash."""
        self.require_simple_patterns()
        return self.listing("ls-files", "-z", "--others", "--exclude-standard")

    def attribute(self, attribute: str, files: Sequence[str], *, cached: bool = False) -> dict[str, str]:
        """Its value for each of the files that has it, or "unset". With `cached`, only the index is asked."""
        if not files:
            return {}
        asked = b"".join(os.fsencode(name) + b"\0" for name in files)
        source = ["--cached"] if cached else []
        fields = os.fsdecode(self.run("check-attr", *source, "-z", "--stdin", attribute, stdin=asked)).split("\0")
        values = zip(fields[0::3], fields[2::3], strict=False)
        return {name: "unset" if value == "false" else value for name, value in values if value != "unspecified"}

    def marked(self, attribute: str, files: Sequence[str]) -> set[str]:
        return {name for name, value in self.attribute(attribute, files).items() if value != "unset"}


def could_hang_git(patterns: bytes) -> bool:
    """Git takes for ever over a pattern such as `*a*a*a*a*a*a*a*a*a*b`, which a clone could hold."""
    return _TOO_MANY_WILDCARDS.search(patterns) is not None


def repository_of(project: Path) -> Git:
    """Git at the top of the repository that the project is, or is a folder of."""
    if repository_root(project) is None:
        message = f"{project} is not in a git repository, so it has no changes."
        raise ResearchKitError(message, "Run this in one, or name one with --cwd DIR.")
    git = Git(real_path(Git(project).line("rev-parse", "--show-toplevel")))
    if not project.is_relative_to(git.folder):
        raise ResearchKitError(f"Git's working tree is {git.folder}, not the project.", "Ask from that folder.")
    return git


def main_worktree(git: Git) -> Path:
    """The folder that stands for a repository in all its worktrees."""
    shared = real_path(git.folder / git.line("rev-parse", "--git-common-dir"))
    return shared.parent if shared.name == ".git" else shared


def names(output: bytes) -> list[str]:
    """The entries of a `-z` listing."""
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def metadata_dirs(folder: Path) -> list[Path]:
    """The git folders of the repository around `folder`. A worktree's, or a subfolder's, lie outside it."""
    root = repository_root(folder)
    if root is None:
        return []
    if (root / ".git").is_dir():
        return [(root / ".git").resolve()]
    located = _look_up(folder, "rev-parse", "--git-dir", "--git-common-dir")
    return [] if located.code else [(folder / os.fsdecode(line)).resolve() for line in located.stdout.splitlines()]


def hooks_dir(folder: Path) -> Path:
    """Where git looks for the hooks of the repository whose top this is."""
    argv = [*_GIT, "rev-parse", "--git-path", "hooks"]
    found = programs.capture(argv, cwd=folder, env=_environment({}))
    if found.code:
        raise GitError(folder, found.stderr)
    return folder / os.fsdecode(found.stdout).removesuffix("\n")


class Checkout(NamedTuple):
    branch: str | None = None
    commit: str | None = None


def checkout_of(folder: Path) -> Checkout:
    if repository_root(folder) is None:
        return Checkout()
    done = _look_up(folder, "rev-parse", "HEAD", "--abbrev-ref", "HEAD", "--")
    if done.code:
        return Checkout()
    commit, branch = done.text.split("\n")[:2]
    return Checkout(branch=None if branch == "HEAD" else branch, commit=commit)
