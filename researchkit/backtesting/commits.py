"""A history's commits, and what each did to the code. Docs, tests, comments and layout are not code."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, String

from researchkit.config.vendors import data
from researchkit.project.git import Git
from researchkit.text.patterns import Patterns

MOST_LINES = 1500  # that a commit changes, if it is to be chosen
_LONGEST_LEXED = 500_000  # bytes
_PROSE = {Comment, String.Doc}
_DIRECTIVES = {Comment.Preproc, Comment.PreprocFile}
_DIFF = ("diff-tree", "-r", "--root", "--no-commit-id", "--find-renames", "--no-ext-diff", "--no-textconv")
_HUNK = re.compile(r"@@ -(\d+)")
_COMMENT = re.compile(r"\s*(?:#(?:\s|$)|//|/\*|\*(?:\s|/|$)|--\s|<!--)")
_COMMENT_AFTER_CODE = re.compile(r"\s+(?:#|//)\s[^\"']*$")
_LAYOUT = re.compile(r"""("[^"\n]*")|\s+|,(?=\s*(?:[)\]}]|$))""")  # a string matches, to be kept


class Commit(NamedTuple):
    id: str
    time: int
    subject: str
    body: str
    has_one_parent: bool


class Edit(NamedTuple):
    """One run of changed lines."""

    old_path: str
    path: str
    removed: dict[int, str]  # by their numbers before the commit
    added: list[str]


def history(git: Git, tip: str = "HEAD", *, most: int = -1) -> list[Commit]:
    """Newest first."""
    output = git.run("log", "-z", "--no-notes", f"--max-count={most}", "--format=%H%n%ct%n%P%n%s%n%b", tip, "--")
    commits = []
    for entry in filter(None, output.decode(errors="replace").split("\0")):
        name, time, parents, subject, body = entry.split("\n", 4)
        commits.append(Commit(name, int(time or 0), subject, body, has_one_parent=len(parents.split()) == 1))
    return commits


@cache
def _not_code() -> Patterns:
    return Patterns([*data("history")["not_code"], *data("generated")["surely"]], ignore_case=True)


def code_edits(git: Git, commit: str) -> list[Edit]:
    """It gives none for a commit that is too large to be chosen."""
    files = list(_sizes(git, commit))
    if sum(lines for _, _, lines in files) > MOST_LINES:
        return []
    edits: list[Edit] = []
    for old_path, path, lines in files:
        if lines and not _not_code().covers(path):
            patch = git.run(*_DIFF, "--unified=0", commit, "--", old_path, path).decode(errors="replace")
            edits += filter(_changes_code, _edits_in(patch, old_path, path))
    return edits


def _sizes(git: Git, commit: str) -> Iterator[tuple[str, str, int]]:
    fields = iter(os.fsdecode(git.run(*_DIFF, "--numstat", "-z", commit, "--")).split("\0")[:-1])
    for field in fields:
        added, removed, path = field.split("\t", 2)
        old_path, path = (path, path) if path else (next(fields), next(fields))
        yield old_path, path, int(added) + int(removed) if added.isdigit() else 0


def _edits_in(patch: str, old_path: str, path: str) -> list[Edit]:
    edits: list[Edit] = []
    number = 0
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            edits.append(Edit(old_path, path, removed={}, added=[]))
            number = int(hunk[1])
        elif edits and line.startswith("-"):
            if _is_code(line[1:]):
                edits[-1].removed[number] = line[1:]
            number += 1
        elif edits and line.startswith("+") and _is_code(line[1:]):
            edits[-1].added.append(line[1:])
    return edits


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not _COMMENT.match(line)


def _changes_code(edit: Edit) -> bool:
    def bare(lines: list[str]) -> str:
        code = "\n".join(_COMMENT_AFTER_CODE.sub("", line) for line in lines)
        return _LAYOUT.sub(r"\1", code.replace("'", '"'))

    return bare(list(edit.removed.values())) != bare(edit.added)


def are_only_prose(git: Git, commit: str, edits: list[Edit]) -> bool:
    """Whether they all lie in docstrings or block comments. Only the whole file shows that, so it is slow."""
    for old_path, path in dict.fromkeys((edit.old_path, edit.path) for edit in edits):
        lexer = find_lexer_class_for_filename(path)
        if lexer is None:
            return False
        before = git.blob(f"{commit}^:{old_path}", most=_LONGEST_LEXED)
        after = git.blob(f"{commit}:{path}", most=_LONGEST_LEXED)
        if before is None or after is None:
            return False
        if _code_in(before, lexer()) != _code_in(after, lexer()):
            return False
    return True


def _code_in(source: bytes, lexer: Lexer) -> list[str]:
    code = []
    for kind, text in lexer.get_tokens(source.decode(errors="replace")):
        kinds = set(kind.split())  # its own, and those that it is a sort of
        is_prose = kinds & _PROSE and not kinds & _DIRECTIVES
        if not is_prose and (text.strip() or String in kinds):
            code.append(text)
    return code
