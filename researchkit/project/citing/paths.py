"""Which file a citation means, read as a person would read it."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from fnmatch import translate
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import unquote

from pygments.lexers import get_all_lexers

from researchkit.project.citing.forms import Mention
from researchkit.project.tree import Absent, Hidden, Missing, OffLimits, Outside, Tree

_QUOTED = re.compile(r"""(?:`|\]\(<|["'\u201c\u2018\u00ab\u300c])([^`<>"'\u201c\u2018\n]+)\Z""")
# Chinese, Japanese, Korean and Thai put no space between a word and a path.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_AFTER_UNSPACED = re.compile(rf"(?<=[{_UNSPACED}])(?![./])")
_PUNCTUATION_IN_PATHS = "._-/\\@+%~$"
_MOST_NAMESAKES = 200
_CLOSING_BRACKETS = ("]", ")")
# `[id]` or `(shop)`, just before the last character.
_BRACKETED_AT_END = re.compile(r"(?:\[{1,2}[\w.-]+\]{1,2}|\([\w.-]+\)(?=/))(?=.\Z)")
_HOST_ENDING = re.compile(r"\.(com|org|net|edu|gov|io|dev|app|ai|co|de|uk|eu|cloud|internal|local|lan|svc|test)\Z")
_MORE_ENDINGS = ("lock", "txt", "log", "conf", "csv", "tsv", "mod", "mdx", "astro", "svelte", "prisma", "ipynb", "env")


class Target(NamedTuple):
    spelt: str
    path: str
    refusal: OffLimits | None = None  # why there is no file to look at


class CitedPaths:
    def __init__(self, tree: Tree, seen: Collection[str] = ()) -> None:
        """`seen` are the files that the author was shown, which may be ignored ones or in an added folder."""
        self._tree = tree
        self._seen = seen

    def targets(self, mention: Mention) -> list[Target]:
        """Each file that it could mean. Empty when it only looks like a citation."""
        readings = [(spelt, name) for spelt in _spellings(mention.before) for name in _readings(spelt)]
        if not readings:
            return []
        refusal: OffLimits = Missing()
        for spelt, name in readings:
            target = self._target(spelt, name)
            if target.refusal is None or isinstance(target.refusal, Hidden | Absent):
                return [target]
            refusal = target.refusal
        for spelt, name in readings:
            if paths := self._by_its_ending(name) or self._from_a_folder_above(name):
                return [self._target(spelt, path) for path in paths]
        absent = self._absent(mention, refusal)
        return [absent] if absent else []

    def _target(self, spelt: str, name: str) -> Target:
        try:
            holder, relative = self._tree.locate(name)
            holder.require_file(relative)
        except OffLimits as error:
            return Target(spelt, path=name.removeprefix("./"), refusal=error)
        return Target(spelt, path=self._tree.name_of(name))

    def _by_its_ending(self, name: str) -> list[str]:
        """A bare name, or the end of a path, as in `.../retry/policy.py`. Those that the author saw come first."""
        ending = re.sub(r"\A(\.\.\.|…)/", "", name)
        could_be_a_file = "." in ending or "/" in ending or ending[:1].isupper()
        if not could_be_a_file:
            return []
        candidates = dict.fromkeys([*sorted(self._seen), *self._by_name.get(ending.rpartition("/")[2], [])])
        return [path for path in candidates if path.endswith(f"/{ending}")][:_MOST_NAMESAKES]

    def _from_a_folder_above(self, name: str) -> list[str]:
        """Where the project is a part of its repository, git names a file from the top of that."""
        root = self._tree.root
        paths = [folder / name for folder in root.parents]
        inside = [path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)]
        return [path for path in inside if ".." not in path and self._tree.has(path)]

    def _absent(self, mention: Mention, refusal: OffLimits) -> Target | None:
        spelt = _plain_ending(mention.before)
        in_a_subscript = re.search(r"\w\[\Z", mention.before.removesuffix(spelt))
        without_leading_words = re.sub(rf"\A[^/]*[{_UNSPACED}](?=[A-Za-z])", "", spelt)
        name = _unescaped(without_leading_words).lstrip("@_").removeprefix("./")
        if not name or in_a_subscript:
            return None
        is_a_path_elsewhere = isinstance(refusal, Outside) and name[0] in "/~"
        if is_a_path_elsewhere or self._looks_like_a_file(name, could_be_a_host=mention.is_terse):
            return Target(spelt, path=name, refusal=refusal)
        return None

    def _looks_like_a_file(self, name: str, *, could_be_a_host: bool) -> bool:
        first, slash, _ = name.partition("/")
        last = name.rpartition("/")[2]
        if slash and first in self._top_folders:
            return True
        if _HOST_ENDING.search(first) and (could_be_a_host or slash):
            return False
        ending = re.search(r"[^.]\.([A-Za-z][\w+]{0,11})\Z", last)
        if ending and (slash or ending[1] in self._endings):
            return True
        return bool(_known_file_names().match(last))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self._tree.files:
            paths.setdefault(path.rpartition("/")[2], []).append(path)
        return paths

    @cached_property
    def _endings(self) -> set[str]:
        return {name.rpartition(".")[2] for name in self._by_name if "." in name[1:]}

    @cached_property
    def _top_folders(self) -> set[str]:
        return {path.partition("/")[0] for path in self._tree.files if "/" in path}


@cache
def _known_file_names() -> re.Pattern[str]:
    """Those of every language that Pygments knows, but for the manual pages, whose endings are numbers."""

    patterns = {pattern for _, _, patterns, _ in get_all_lexers(plugins=False) for pattern in patterns}
    patterns |= {f"*.{ending}" for ending in _MORE_ENDINGS}
    endings = {pattern[2:] for pattern in patterns if re.fullmatch(r"\*\.[A-Za-z]\w*", pattern)}
    names = [translate(pattern) for pattern in patterns if not pattern.startswith("*")]
    any_ending = "|".join(endings)
    return re.compile("|".join([rf".+\.(?:{any_ending})\Z", *names]))


def _spellings(before: str) -> Iterator[str]:
    """Inside quotes a path may hold spaces, so the longer reading comes first."""
    quoted = _QUOTED.search(before)
    if quoted and " " in quoted[1]:
        yield quoted[1]
    plain = _plain_ending(before)
    if re.search(r"[^\W\d]", plain):
        yield plain
        for gap in _AFTER_UNSPACED.finditer(plain):
            if gap.start() < len(plain):
                yield plain[gap.start() :]


def _plain_ending(before: str) -> str:
    """Brackets count when they close within the path, as in `app/(shop)/[id]/page.tsx`."""
    start = len(before)
    while start:
        character = before[start - 1]
        if character in _CLOSING_BRACKETS and start < len(before):
            group = _BRACKETED_AT_END.search(before[: start + 1])
            if group is None:
                break
            start = group.start()
        elif _can_be_in_a_path(character):
            start -= 1
        else:
            break
    return before[start:]


def _can_be_in_a_path(character: str) -> bool:
    is_letter_mark_or_number = unicodedata.category(character)[0] in "LMN"
    return is_letter_mark_or_number or character in _PUNCTUATION_IN_PATHS


def _unescaped(spelt: str) -> str:
    without_markdown_escapes = re.sub(r"\\(?=[_\[\]])", "", spelt)
    return unquote(without_markdown_escapes).replace("\\", "/")


def _readings(spelt: str) -> list[str]:
    """What the name would be without the marks that models, Markdown and git add to it."""
    name = _unescaped(spelt)
    bare = [name, name.removeprefix("@"), name.removeprefix("_"), name.lstrip("_"), re.sub(r"\A[ab]/", "", name)]
    composed = [unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
    return [reading for reading in dict.fromkeys([spelt, *bare, *composed]) if reading]
