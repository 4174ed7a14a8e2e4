"""The changes that members cannot ask git for, as one attachment."""

import os
from typing import NamedTuple

from researchkit.config import text
from researchkit.errors import ResearchKitError
from researchkit.project.git import Git, names
from researchkit.project.tree import OffLimits, Tree

MAX_DIFF = 400_000  # characters: about 100,000 tokens, which leaves every member room to read
MAX_FILES = 400
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative", "--submodule=short"),
    *("--ignore-submodules=dirty", "--src-prefix=a/", "--dst-prefix=b/"),
)


class Diff(NamedTuple):
    name: str
    text: str
    notices: list[str]


def collect(tree: Tree, base: str | None, *, uncommitted: bool) -> Diff:
    """With `base`, the commits since the merge base; with `uncommitted`, the work on top of HEAD; or both."""
    git = Git(tree.root)
    if (inside := git("rev-parse", "--show-toplevel")).code:
        reason = text.one_line(inside.stderr.decode(errors="replace"), 200)
        raise ResearchKitError(f"Git cannot read {tree.root}: {reason}.", "Attach files with --context-file instead.")
    span = [_start(git, base), *([] if uncommitted else ["HEAD"])]
    changed = [entry.split("\t", 2) for entry in names(git(*_DIFF, "--numstat", "-z", *span, "--"))]
    untracked = names(git("ls-files", "-z", "--others", "--exclude-standard")) if uncommitted else []

    patches: list[str] = []
    left_out: dict[str, list[str]] = {"may hold secrets": [], "binary": [], "too large": []}
    room = MAX_DIFF
    for added, name in [*((added, name) for added, _, name in changed), *((None, name) for name in untracked)]:
        if name in tree.hidden:
            left_out["may hold secrets"].append(name)
            continue
        if len(patches) >= MAX_FILES:
            left_out["too large"].append(name)
            continue
        if added is None:
            patch = _new_file(tree, name)
        else:
            found = None if added == "-" else text.decode(git(*_DIFF, *span, "--", name).stdout)
            patch = found.text if found else None
        if patch is None or len(patch) > room:
            left_out["binary" if patch is None else "too large"].append(name)
        elif patch:
            patches.append(patch)
            room -= len(patch)

    what = " and ".join([*([f"changes since {base}"] if base else []), *(["uncommitted work"] if uncommitted else [])])
    named = {why: files for why, files in left_out.items() if files}
    if not patches and not named:
        hint = (
            "Add --diff for uncommitted work."
            if not uncommitted
            else "For committed work, name a base: --base REF, or /diff REF in a chat."
        )
        raise ResearchKitError(f"There is nothing to attach: git shows no {what}.", hint)
    body = "".join(patches) + "".join(f"\n{_only_named(why, files, 2000)}" for why, files in named.items())
    return Diff(f"git diff: {what}", text.well_formed(body), [_only_named(w, files, 10) for w, files in named.items()])


def _only_named(why: str, files: list[str], most: int) -> str:
    rest = f" and {len(files) - most:,} more" if len(files) > most else ""
    return text.well_formed(f"Only named in the diff ({why}): {', '.join(files[:most])}{rest}.")


def _start(git: Git, base: str | None) -> str:
    if base is None:
        head = git("rev-parse", "--verify", "--quiet", "HEAD")
        return (git("hash-object", "-t", "tree", os.devnull) if head.code else head).text.strip()
    found = git("merge-base", "--end-of-options", base, "HEAD")
    if found.code:
        raise ResearchKitError(f"{base!r} has no merge base with HEAD.", "Give --base a branch, tag or commit.")
    return found.text.strip()


def _new_file(tree: Tree, name: str) -> str | None:
    head = f"diff --git a/{name} b/{name}\nnew file, untracked\n"
    path = tree.root / name
    if path.is_symlink():
        return f"{head}a link to {os.readlink(path)}\n"
    try:
        with tree.file(name).open("rb") as file:
            found = text.decode(file.read(4 * MAX_DIFF + 4))
    except (OffLimits, OSError) as error:
        return f"{head}not read: {error}\n"
    if found is None:
        return None
    lines = found.text.removesuffix("\n").split("\n")
    return f"{head}--- /dev/null\n+++ b/{name}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
