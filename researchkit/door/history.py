"""The `log`, `blame` and `show` tools. What a model writes reaches git only as a commit's id, or after `--`."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from researchkit.config.paths import real_path, repository_root
from researchkit.door import arguments, pages, reading
from researchkit.door.record import Record
from researchkit.door.view import View
from researchkit.project import contents, masking
from researchkit.project.contents import Block
from researchkit.project.diff.files import ChangedFile, Omission, changed_files
from researchkit.project.diff.span import commit_named, of_commits, split_range
from researchkit.project.git import Git
from researchkit.project.masking import Mask
from researchkit.project.snapshot import Snapshot
from researchkit.project.tree import Hidden, Missing, OffLimits, Tree
from researchkit.text.wording import one_line

DEFAULT_COMMITS = 30
DEFAULT_BLAMED = 400
_MOST_COMMITS = 500
_LOG = ("log", "--no-color", "--no-notes", "--no-decorate", "--no-patch", "--date=short")
_ONE_LINE_FORMAT = "--format=%h %ad %an: %s"
_FULL_FORMAT = "--format=commit %H%nAuthor: %an%nDate: %ad%n%n%w(0,4,4)%B"
_BLAMED_LINE = re.compile(rb"^(.*? \d{4}-\d\d-\d\d +\d+\) )(.*)", re.MULTILINE)
_MOST_SUBJECTS = 30
_PLAIN_TEXT_FILTERS = ("--fixed-strings", "--regexp-ignore-case")


class _Place(NamedTuple):
    git: Git  # in the project, or in the added folder that the path is in
    tree: Tree
    relative: str


def log(view: View, call: arguments.Log) -> str:
    place = _place(view, call.path)
    if not call.revision and place.git.commit("HEAD") is None:
        return "There are no commits yet."
    limit = min(call.limit or DEFAULT_COMMITS, _MOST_COMMITS)
    output = _run_log(place, call, max_count=call.offset + limit + 1)  # one more tells whether there is a next page
    lines = contents.lines_of(masking.masked(output.decode(errors="replace")))
    rows = (one_line(line, width=300) for line in lines)
    page = pages.page_from(rows, offset=call.offset, limit=limit)
    nothing = "No commit matches. path is a file or a folder, and takes no wildcards."
    return page.text(when_empty=nothing) + _shallow_warning(place.git)


def _run_log(place: _Place, call: arguments.Log, *, max_count: int) -> bytes:
    git, tree, relative = place
    filters = _log_filters(call)
    revisions = _range(git, tree.pinned(call.revision or "HEAD"))
    where = [revisions, "--", *_log_paths(place)]
    options = [_ONE_LINE_FORMAT, f"--max-count={max_count}", *_PLAIN_TEXT_FILTERS, *filters]
    if not relative or tree.is_folder(relative):
        return git.run(*_LOG, *options, *where)
    if not filters:
        return git.run(*_LOG, *options, "--follow", *where)
    # Git stops following a file at a rename that a filter leaves out, so the filters are applied afterwards.
    commits = git.run(*_LOG, "--format=%H", "--follow", *where)
    if not commits:
        return b""
    return git.run(*_LOG, _ONE_LINE_FORMAT, *_PLAIN_TEXT_FILTERS, *filters, "--no-walk", "--stdin", stdin=commits)


def _log_filters(call: arguments.Log) -> list[str]:
    values = {"--grep": call.search, "--author": call.author, "--since": call.since, "--until": call.until}
    return [f"{option}={value}" for option, value in values.items() if value]


def _log_paths(place: _Place) -> list[str]:
    if place.relative:
        return [place.relative]
    is_whole_repository = repository_root(place.tree.root) == place.tree.root
    return [] if is_whole_repository else ["."]


def _shallow_warning(git: Git) -> str:
    if not git.is_shallow():
        return ""
    return "\n[This clone is shallow: its oldest commit stands in for all the earlier ones.]"


def blame(view: View, record: Record, call: arguments.Blame) -> str:
    git, tree, relative = _place(view, call.path)
    if view.past_of(tree).hides(relative):
        raise Hidden
    if call.revision or _is_as_committed(git, tree, relative):
        version = _commit(git, tree.pinned(call.revision or "HEAD"))
    else:
        version = f"--contents={tree.content_of(relative)}"
    output = git.run("blame", "--no-textconv", "--no-ignore-revs-file", "--date=short", version, "--", relative)
    blamed = _blamed_text(output, tree.mask_for(relative))
    record.glimpsed.add(_shown_name(view, tree, relative))
    first = max(call.offset, 1)
    limit = reading.line_limit(first, limit=call.limit or DEFAULT_BLAMED, end_line=call.end_line)
    page = pages.page(_rows_from(blamed, first), offset=first, limit=limit)
    if call.limit or call.end_line:
        page = page.of_a_range(limit)
    return page.text(when_empty=f"The file has no line {first}.") + _subjects(git, page.rows) + _shallow_warning(git)


def _is_as_committed(git: Git, tree: Tree, relative: str) -> bool:
    if not isinstance(tree, Snapshot):
        return False
    committed = git.attempt("rev-parse", "--verify", "--quiet", f"{tree.pinned('HEAD')}:./{relative}")
    return committed.text.strip() == tree.blob_of(relative)


def _subjects(git: Git, blamed: list[str]) -> str:
    ids = dict.fromkeys(row.partition(" ")[0].lstrip("^") for row in blamed)
    commits = [each for each in ids if each.strip("0")][:_MOST_SUBJECTS]
    if not commits:
        return ""
    listed = git.run(*_LOG, "--format=%h %s", "--no-walk", *commits, "--").decode(errors="replace")
    return "\n\n" + "\n".join(one_line(line, width=100) for line in contents.lines_of(masking.masked(listed)))


def _blamed_text(output: bytes, mask: Mask) -> str:
    """Git's own words are UTF-8. The file's lines are read together, as `read` reads them."""
    rows = _BLAMED_LINE.findall(output)
    content = contents.decoded(b"".join(line + b"\n" for _, line in rows))
    lines = contents.lines_of(mask(content))
    origins = (origin.decode(errors="replace") for origin, _ in rows)
    return "\n".join(origin + line for origin, line in zip(origins, lines, strict=False))


def show(view: View, record: Record, call: arguments.Show) -> str:
    revision, colon, path = call.revision.partition(":")
    first = max(call.offset, 1)
    if colon:
        if call.path != path:
            path = os.path.join(call.path, path)
        rows = _version_of(view, record, revision, path, first)
    else:
        commit_and_diff = _commit_and_diff(view, record, call)
        rows = _rows_from(commit_and_diff, first)
    page = pages.page(rows, offset=first, limit=call.limit or reading.DEFAULT_LINES)
    return page.text(when_empty=f"There is no line {first}.")


def _rows_from(content: str, first: int) -> Iterator[str]:
    for line in contents.lines_of(content)[first - 1 :]:
        yield pages.clipped(line, start=0, width=reading.MAX_LINE)


def _shown_name(view: View, tree: Tree, relative: str) -> str:
    """What the member calls a file of `tree`, which may be a submodule or an added folder."""
    return view.tree.shown(str(tree.root / relative))


def _version_of(view: View, record: Record, revision: str, path: str, first: int) -> Iterator[str]:
    git, tree, relative = _place(view, path)
    commit = _commit(git, tree.pinned(revision))
    entries = git.listing("ls-tree", "-z", "--long", commit, "--", relative or ".")
    if not entries:
        raise Missing
    description, _, _ = entries[0].partition("\t")
    _mode, kind, blob, size = description.split()
    if kind != "blob" or not relative:
        inside = git.listing("ls-tree", "-z", "--name-only", commit, "--", f"{relative or '.'}/")
        visible = [name for name in inside if not tree.secrets.names(tree.root / name)]
        return iter(visible[first - 1 :])
    if view.past_of(tree).hides(relative, blob):
        raise Hidden
    if not size.isdigit() or int(size) > contents.MAX_WHOLE:
        raise OffLimits("a file that is too large, or that this clone lacks")
    content = tree.mask_for(relative)(contents.decoded(git.run("cat-file", "blob", blob)))
    record.saw(_shown_name(view, tree, relative), blob, content)
    return reading.numbered([Block(first_line=1, text=content)], first)


def _commit_and_diff(view: View, record: Record, call: arguments.Show) -> str:
    git, tree, relative = _place(view, call.path)
    revision = tree.pinned(call.revision)
    span = of_commits(git, revision)._replace(head=None)
    if ".." in revision:
        heading = git.run(*_LOG, _ONE_LINE_FORMAT, "--max-count=100", f"{span.start}..{span.end}", "--")
    else:
        heading = git.run(*_LOG, _FULL_FORMAT, "-1", str(span.end), "--")
    message = masking.masked(heading.decode(errors="replace"))
    if call.message_only:
        return message
    top = Git(real_path(git.line("rev-parse", "--show-toplevel")))
    files = (file for file in changed_files(tree, top, span) if _is_asked_for(file, relative))
    patches = _patches(view, record, tree, files)
    if not patches:
        patches = [f"[Nothing changed in {relative or 'the project'}. A file may have had another name then.]"]
    return message + "".join(patches)


def _is_asked_for(file: ChangedFile, relative: str) -> bool:
    """Whether it is the file or in the folder at `relative`, or was renamed from there."""
    if file.omission is Omission.OUTSIDE:
        return False
    if not relative or f"{file.name}/".startswith(f"{relative}/"):
        return True
    return f"\nrename from {relative}\n" in file.patch


def _patches(view: View, record: Record, tree: Tree, files: Iterable[ChangedFile]) -> list[str]:
    """For each file, its patch or the reason why that is not shown."""
    patches = []
    size = 0
    for file in files:
        if _is_hidden(view, tree, file):
            patches.append(_not_shown(file, Omission.SECRET))
        elif file.omission:
            patches.append(_not_shown(file, file.omission))
        elif size > contents.MAX_WHOLE:
            patches.append(_not_shown(file, Omission.TOO_LARGE))
        else:
            record.saw_patch(_shown_name(view, tree, file.name), file.patch)
            patches.append(file.patch)
            size += len(file.patch)
    return patches


def _not_shown(file: ChangedFile, omission: Omission) -> str:
    return f"[{file.name} changed, and is not shown: {omission.value}.]\n"


def _is_hidden(view: View, tree: Tree, file: ChangedFile) -> bool:
    """A file in a submodule has that repository's history."""
    path = tree.root / file.name
    root = repository_root(path.parent)
    if root is None or not _is_below(root, tree.root):
        return view.past_of(tree).hides(file.name)
    submodule = Tree(root, tree.secrets)
    return view.past_of(submodule).hides(os.path.relpath(path, root))


def _is_below(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and path != folder


def _place(view: View, path: str) -> _Place:
    tree, relative = view.tree.locate(path)
    root = repository_root(tree.root / relative)
    if root is None:
        raise OffLimits("not in a git repository, so there is no history")
    if _is_below(root, tree.root):  # a submodule, or another repository inside
        if isinstance(tree, Snapshot) and tree.version.is_sealed:
            raise Missing
        inner = Tree(root, tree.secrets)
        inner_tree, inner_relative = inner.locate(str(tree.root / relative))
        return _Place(Git(root), inner_tree, inner_relative)
    return _Place(Git(tree.root), tree, relative)


def _commit(git: Git, revision: str) -> str:
    if ":" in revision:  # it would name a file, or search the messages
        raise OffLimits(f"{one_line(revision, 80)!r} is not a commit")
    return commit_named(git, revision)


def _range(git: Git, revision: str) -> str:
    first, dots, last = split_range(revision)
    return (_commit(git, first) + dots if first else "") + _commit(git, last)
