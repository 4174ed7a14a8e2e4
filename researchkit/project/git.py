"""Git, kept from running any program that the repository names and from writing to it."""

import contextlib
import os
import re
from collections.abc import Sequence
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
    "diff.autoRefreshIndex": "false",
    "log.showSignature": "false",
    "protocol.allow": "never",  # an older git would fetch what a partial clone lacks
}
# These say where git and the user's config are. The rest, set when we run from a hook, point at a repository.
_KEPT_VARIABLES = ("GIT_EXEC_PATH", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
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
    def __init__(self, folder: Path, index_file: Path | None = None) -> None:
        self.folder = folder
        self.index_file = index_file  # in place of the repository's own
        self._index: list[IndexEntry] | None = None
        self._overrides = _INERT | _PLAIN_OUTPUT
        # A filter runs whenever git compares a working file, and no switch turns them all off.
        configured = _look_up(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        self.filters = {key.removeprefix("filter.").rpartition(".")[0] for key in names(configured.stdout)}
        for driver in self.filters:
            self._overrides |= {f"filter.{driver}.{key}": "" for key in ("clean", "smudge", "process")}
            self._overrides[f"filter.{driver}.required"] = "false"

    def attempt(self, *arguments: str, stdin: bytes = b"", into: IO[bytes] | None = None) -> Captured:
        """For a command whose failure is an answer."""
        env = _environment(self._overrides)
        if self.index_file:
            env["GIT_INDEX_FILE"] = str(self.index_file)
        return programs.capture([*_GIT, *arguments], cwd=self.folder, env=env, stdin=stdin, into=into)

    def run(self, *arguments: str, stdin: bytes = b"", into: IO[bytes] | None = None) -> bytes:
        """Its output. Raises GitError, so that a failure can never read as an empty result."""
        done = self.attempt(*arguments, stdin=stdin, into=into)
        if done.code:
            raise GitError(self.folder, done.stderr)
        return done.stdout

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

    def require_simple_patterns(self) -> None:
        """Git itself takes for ever over a pattern such as `*a*a*a*a*a*a*a*a*a*b`, which a clone could hold."""
        for name, mode, _ in self.index():
            path = self.folder / name
            if not name.endswith((".gitignore", ".gitattributes")) or mode == LINK or not os.path.isfile(path):
                continue
            with contextlib.suppress(OSError), path.open("rb") as file:
                if _TOO_MANY_WILDCARDS.search(file.read(MIB)):
                    message = f"{path} has a pattern with more than 8 wildcards, on which git can hang."
                    raise ResearchKitError(message, "Simplify it, or attach files with --context-file.")

    def untracked(self) -> list[str]:
        """Without ignored files. A repository inside this one is listed as its folder, with a slash."""
        self.require_simple_patterns()
        return self.listing("ls-files", "-z", "--others", "--exclude-standard")

    def attribute(self, attribute: str, files: Sequence[str]) -> dict[str, str]:
        """Its value for each of the files that has it."""
        if not files:
            return {}
        asked = b"".join(os.fsencode(name) + b"\0" for name in files)
        fields = os.fsdecode(self.run("check-attr", "-z", "--stdin", attribute, stdin=asked)).split("\0")
        values = zip(fields[0::3], fields[2::3], strict=False)
        return {name: value for name, value in values if value not in ("unspecified", "unset", "false")}


def repository_of(project: Path) -> Git:
    """Git at the top of the repository that the project is, or is a folder of."""
    if repository_root(project) is None:
        message = f"{project} is not in a git repository, so it has no changes."
        raise ResearchKitError(message, "Run this in one, or name one with --cwd DIR.")
    git = Git(real_path(Git(project).line("rev-parse", "--show-toplevel")))
    if not project.is_relative_to(git.folder):
        raise ResearchKitError(f"Git's working tree is {git.folder}, not the project.", "Ask from that folder.")
    return git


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
