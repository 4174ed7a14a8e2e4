"""A change as one attachment, within what a prompt has room for."""

import heapq
import re
from collections.abc import Iterable
from typing import NamedTuple

from researchkit.errors import ResearchKitError
from researchkit.project import masking
from researchkit.project.diff import span as spans
from researchkit.project.diff.files import ChangedFile, Omission, changed_files
from researchkit.project.diff.span import Span
from researchkit.project.git import Git, repository_of
from researchkit.project.tree import Tree
from researchkit.text.escaping import well_formed
from researchkit.text.wording import counted

MAX_DIFF = 400_000  # characters: about 100,000 tokens, which leaves every member room to read
MAX_MESSAGES = 40_000  # characters of commit messages
_NAMES_IN_PROMPT = 2000
_NAMES_IN_NOTICE = 10


class Diff(NamedTuple):
    name: str
    text: str
    notices: list[str]


def collect(tree: Tree, base: str | None, *, uncommitted: bool) -> Diff:
    """With `base`, the commits since the merge base; with `uncommitted`, the work on top of HEAD; or both."""
    git = repository_of(tree.root)
    span, notices = spans.since(git, base, uncommitted=uncommitted)
    attached, left_out = _within_budget(changed_files(tree, git, span))

    parts = [f"changes since {base}"] if base else []
    parts += ["uncommitted work"] if uncommitted else []
    what = " and ".join(parts)
    if not attached and left_out.keys() <= {Omission.OUTSIDE}:
        raise _nothing_to_attach(what, left_out, notices, uncommitted=uncommitted)
    sections = [commit_messages(git, span), "".join(file.patch for file in attached)]
    sections += [_only_named(reason, names, _NAMES_IN_PROMPT) for reason, names in left_out.items()]
    notices += [_only_named(reason, names, _NAMES_IN_NOTICE) for reason, names in left_out.items()]
    if Omission.OUTSIDE in left_out:
        notices.append(f"For the whole change, add --cwd {git.folder}.")
    return Diff(f"git diff: {what}", well_formed("\n".join(filter(None, sections))), notices)


def _within_budget(files: Iterable[ChangedFile]) -> tuple[list[ChangedFile], dict[Omission, list[str]]]:
    """Generated files go first, then deleted ones, then the largest."""
    kept: list[tuple[int, int, int, ChangedFile]] = []  # a heap, with what matters least on top
    omitted: dict[Omission, list[str]] = {reason: [] for reason in Omission}
    size = 0
    for position, file in enumerate(files):
        if file.omission or len(file.patch) > MAX_DIFF:
            omitted[file.omission or Omission.TOO_LARGE].append(file.name)
            continue
        rank = 2 if file.is_generated else int(file.is_deleted)
        heapq.heappush(kept, (-rank, -len(file.patch), position, file))
        size += len(file.patch)
        while size > MAX_DIFF:
            *_, dropped = heapq.heappop(kept)
            size -= len(dropped.patch)
            omitted[Omission.GENERATED if dropped.is_generated else Omission.TOO_LARGE].append(dropped.name)
    attached = sorted((file for *_, file in kept), key=lambda file: (file.is_generated, file.name))
    return attached, {reason: sorted(set(names)) for reason, names in omitted.items() if names}


def commit_messages(git: Git, span: Span) -> str:
    if span.commits is None:
        return ""
    log = git.run("log", "--reverse", "--no-notes", "--format=commit %h%n%w(0,4,4)%B", span.commits, "--")
    messages = re.sub(r"(?m)^ +$", "", masking.masked(log.decode(errors="replace")))
    if len(messages) > MAX_MESSAGES:
        kept = messages[:MAX_MESSAGES]
        later = counted(messages.count("\ncommit ", MAX_MESSAGES), "later commit")
        messages = f"{kept}\n[The rest of this message, and {later}, are left out.]\n"
    return f"The commits, oldest first:\n\n{messages}"


def _only_named(reason: Omission, names: list[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return well_formed(f"Only named in the diff ({reason.value}): {', '.join(names[:most])}{rest}.")


def _nothing_to_attach(
    what: str, left_out: dict[Omission, list[str]], notices: list[str], *, uncommitted: bool
) -> ResearchKitError:
    if outside := left_out.get(Omission.OUTSIDE):
        hint = f"There are changes outside this folder, such as {outside[0]}: ask from the top of the repository."
    elif uncommitted:
        hint = "For committed work, name a base: --base REF, or /diff REF in a chat."
    else:
        hint = "Add --diff for uncommitted work."
    return ResearchKitError(" ".join([f"There is nothing to attach: git shows no {what}.", *notices]), hint)
