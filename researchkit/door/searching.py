"""The `grep` tool."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from researchkit.door import arguments, finding, pages, ripgrep
from researchkit.door.expressions import Expression
from researchkit.door.record import Record
from researchkit.door.view import OpenFile, View
from researchkit.project import contents, pdf
from researchkit.project.contents import Block
from researchkit.project.masking import Mask
from researchkit.project.tree import OffLimits

DEFAULT_ROWS = 200
MAX_MATCH = 400  # characters shown of a line
MAX_CONTEXT = 50
SECONDS = 25.0
_JAVASCRIPT = "{js,jsx,mjs,cjs}"
_TYPESCRIPT = "{ts,tsx,mts,cts}"
_CPP = "{cpp,cc,cxx,hpp,hh,h}"
_ENDINGS_BY_TYPE = {
    "c": "{c,h}",
    "c#": "cs",
    "c++": _CPP,
    "cpp": _CPP,
    "csharp": "cs",
    "golang": "go",
    "javascript": _JAVASCRIPT,
    "js": _JAVASCRIPT,
    "kotlin": "kt",
    "markdown": "md",
    "perl": "{pl,pm}",
    "python": "py",
    "ruby": "rb",
    "rust": "rs",
    "shell": "{sh,bash,zsh}",
    "ts": _TYPESCRIPT,
    "typescript": _TYPESCRIPT,
    "yaml": "{yaml,yml}",
}


class _File(NamedTuple):
    opened: OpenFile
    blocks: Iterable[Block]


def grep(view: View, record: Record, call: arguments.Grep) -> str:
    record.searched = True
    expression = Expression(
        _escaped(call.pattern) if call.literal else call.pattern,
        ignore_case=call.ignore_case or not call.case_sensitive,
        multiline=call.multiline,
        seconds=SECONDS,
    )
    search = _Search(expression, call, record)
    rows = search.rows(_files(view, call, expression))
    page = pages.page_from(rows, offset=call.offset, limit=call.limit or DEFAULT_ROWS)
    return page.text(when_empty="No match.") + _about_absent_files(view, call)


def _about_absent_files(view: View, call: arguments.Grep) -> str:
    if not view.has_project or _is_one_file(view, call.path):
        return ""
    return finding.about_absent_files(view.tree, call.path)


def _escaped(literal: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", literal)


def _files(view: View, call: arguments.Grep, expression: Expression) -> Iterator[_File]:
    if not view.has_project and call.path in ("", "."):
        for name, path in view.attachments.items():
            opened = OpenFile(name, path)
            yield _File(opened, _blocks_of_named(opened))
    elif _is_one_file(view, call.path):
        opened = view.open(call.path)
        yield _File(opened, _blocks_of_named(opened))
    else:
        yield from _files_with_a_match(view, _selection(view, call), expression)


def _is_one_file(view: View, path: str) -> bool:
    if not path:
        return False
    if view.attachment(path):
        return True
    tree, relative = view.tree.locate(path)
    return not tree.is_folder(relative)


def _selection(view: View, call: arguments.Grep) -> finding.FileSet:
    """The files that the call's path, glob, exclude and type leave to be searched."""
    patterns = []
    if call.glob:
        patterns.append(call.glob)
    if call.exclude:
        patterns.append(f"!{call.exclude}")
    tree, names, prefix = finding.select(view.tree, call.path, patterns)
    if call.type:
        endings = _ENDINGS_BY_TYPE.get(call.type.lower(), call.type)
        names = finding.matching(names, folder="", patterns=[f"*.{endings}"])
    if not names and (call.glob or call.type):
        raise OffLimits("no file fits that glob or type, so nothing was searched" + _about_absent_files(view, call))
    return finding.FileSet(tree, names, prefix)


def _files_with_a_match(view: View, selection: finding.FileSet, expression: Expression) -> Iterator[_File]:
    tree, names, prefix = selection
    tree.prepare(names)
    for name in ripgrep.candidates(tree.folder, names, expression):
        try:
            blocks = _blocks_if_matching(tree.folder / name, expression, tree.mask_for(name))
            if blocks is not None:
                # This refuses what is hidden, and a link that leads out.
                path = view.tree.file(prefix + name if prefix else f"./{name}")
                yield _File(OpenFile(prefix + name, path), blocks)
        except TimeoutError:  # it is an OSError too
            raise
        except (OSError, OffLimits):
            continue


def _blocks_of_named(opened: OpenFile) -> Iterator[Block]:
    media_type = contents.media_type_of(opened.path)
    if media_type == contents.PDF:
        yield Block(first_line=1, text=opened.mask(pdf.text_of(opened.path)))
    elif media_type is None:
        yield from contents.blocks(opened.path, opened.mask)


def _blocks_if_matching(path: Path, expression: Expression, mask: Mask) -> Iterable[Block] | None:
    if not path.is_file() or contents.looks_binary(path):
        return None
    for block in contents.blocks(path, mask):
        if expression.search(block.text):
            return [block] if _is_one_block(path) else contents.blocks(path, mask)
    return None


def _is_one_block(path: Path) -> bool:
    return path.stat().st_size <= contents.MAX_WHOLE


class _Search:
    def __init__(self, expression: Expression, call: arguments.Grep, record: Record) -> None:
        self._expression = expression
        self._record = record
        self._before = min(call.before or call.context, MAX_CONTEXT)
        self._after = min(call.after or call.context, MAX_CONTEXT)
        self._names_only = call.files_only or call.output_mode == "files_with_matches"
        self._counts_only = call.output_mode.startswith("count")

    def rows(self, files: Iterable[_File]) -> Iterator[str]:
        try:
            for file in files:
                yield from self._rows_of(file)
        except TimeoutError:
            yield f"[Stopped after {SECONDS:g} s. Narrow the search with path or glob, or simplify the pattern.]"

    def _rows_of(self, file: _File) -> Iterator[str]:
        name, path, _ = file.opened
        count = 0
        for block in file.blocks:
            if not self._expression.search(block.text):
                continue
            lines = contents.lines_of(block.text)
            hits = self._hits(block.text, lines)
            if not hits:
                continue
            if self._names_only:
                yield name
                return
            count += len(hits)
            if not self._counts_only:
                whole_text = block.text if _is_one_block(path) else None
                self._record.matched(name, contents.digest(path), whole_text)
                yield from self._with_context(name, block.first_line, lines, hits)
        if count and self._counts_only:
            yield f"{name}:{count}"

    def _hits(self, text: str, lines: list[str]) -> dict[int, int]:
        """The index of each line that matches, and the column at which it does."""
        if self._expression.multiline:
            return self._spanning_hits(text, lines)
        return self._line_hits(text, lines)

    def _line_hits(self, text: str, lines: list[str]) -> dict[int, int]:
        """A search of the whole text skips to the next line that is worth trying alone."""
        hits: dict[int, int] = {}
        line = 0
        position = 0
        while position < len(text) and (ahead := self._expression.search(text, position)):
            line += text.count("\n", position, ahead.start())
            if line < len(lines) and (match := self._expression.search(lines[line])):
                hits[line] = match.start()
            line_end = text.find("\n", ahead.start())
            if line_end == -1:
                break
            position = line_end + 1
            line += 1
        return hits

    def _spanning_hits(self, text: str, lines: list[str]) -> dict[int, int]:
        hits: dict[int, int] = {}
        line = 0
        position = 0
        while position < len(text) and (match := self._expression.search(text, position)):
            line += text.count("\n", position, match.start())
            last = line + match[0].removesuffix("\n").count("\n")
            spanned = range(line, min(last + 1, len(lines)))
            hits |= dict.fromkeys(spanned, 0)
            position = max(match.end(), match.start() + 1)
            line += text.count("\n", match.start(), position)
        return hits

    def _with_context(self, name: str, first_line: int, lines: list[str], hits: dict[int, int]) -> Iterator[str]:
        """With context, the file is named once above each run of lines."""
        has_context = bool(self._before or self._after)
        last_shown = -1
        for hit in hits:
            start = max(hit - self._before, last_shown + 1)
            end = min(hit + self._after + 1, len(lines))
            if has_context and start < end and (last_shown < 0 or start > last_shown + 1):
                yield f"== {name}"
            for index in range(start, end):
                last_shown = index
                mark = ":" if index in hits else "-"
                row = f"{first_line + index}{mark}{_excerpt(lines[index], column=hits.get(index, 0))}"
                yield row if has_context else f"{name}:{row}"


def _excerpt(line: str, column: int) -> str:
    """Of a long line, the part around `column`."""
    if len(line) <= MAX_MATCH:
        return line
    start = max(column - MAX_MATCH // 2, 0)
    return pages.clipped(line, start, width=MAX_MATCH)
