"""The `read` tool."""

import base64
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from researchkit.door import arguments, pages
from researchkit.door.record import Reading, Record
from researchkit.door.view import OpenFile, View
from researchkit.project import contents, pdf
from researchkit.project.contents import MAX_IMAGE, Block
from researchkit.project.tree import OffLimits
from researchkit.text.decoding import MIB
from researchkit.text.wording import counted

DEFAULT_LINES = 2000
MAX_LINE = 2000  # characters shown of a line, unless a column is asked for


class Image(NamedTuple):
    media_type: str
    data: str  # base64


class _TextFile(NamedTuple):
    opened: OpenFile
    digest: str
    whole: str | None  # None for a file that has to be streamed

    def blocks(self) -> Iterable[Block]:
        if self.whole is None:
            return contents.blocks(self.opened.path, self.opened.mask)
        return [Block(first_line=1, text=self.whole)]

    def line_count(self) -> int:
        count = 0
        for block in self.blocks():
            count = block.first_line - 1 + len(contents.lines_of(block.text))
        return count


def read(view: View, record: Record, call: arguments.Read, *, sees_images: bool) -> str | Image:
    opened = view.open(call.path)
    media_type = contents.media_type_of(opened.path)
    if media_type is None:
        file = _load_text(opened)
    elif media_type == contents.PDF:
        file = _load_pdf(opened)
    else:
        return _image(opened, media_type, record, sees_images=sees_images)

    first = _first_line(file, call.offset)
    rows = numbered(file.blocks(), first, call.column)
    limit = line_limit(first, call.limit, call.end_line)
    page = pages.page(rows, offset=first, limit=limit)
    if call.limit or call.end_line:
        page = page.of_a_range(limit)
    last = first + len(page.rows) - 1
    record.read(Reading(opened.name, first_line=first, last_line=last, digest=file.digest), file.whole)
    if page.rows:
        return page.text(when_empty="")
    count = file.line_count()
    if count == 0:
        return "The file is empty."
    return f"The file has {counted(count, 'line')}, so no line {first}."


def _load_text(opened: OpenFile) -> _TextFile:
    content = contents.whole(opened.path)
    digest = contents.digest(opened.path, content)
    if content is None:
        return _TextFile(opened, digest, whole=None)
    return _TextFile(opened, digest, whole=opened.mask(contents.decoded(content)))


def _load_pdf(opened: OpenFile) -> _TextFile:
    return _TextFile(opened, digest=contents.digest(opened.path), whole=opened.mask(pdf.text_of(opened.path)))


def _first_line(file: _TextFile, offset: int) -> int:
    if offset < 0:  # counted from the end
        return max(file.line_count() + offset + 1, 1)
    return max(offset, 1)


def line_limit(first: int, limit: int, end_line: int) -> int:
    if end_line >= first:
        return end_line - first + 1
    return limit or DEFAULT_LINES


def numbered(blocks: Iterable[Block], first: int, column: int = 1) -> Iterator[str]:
    start = max(column - 1, 0)
    width = pages.MAX_REPLY // 4 if start else MAX_LINE
    next_line = first
    for block in blocks:
        if block.first_line + block.text.count("\n") < first:
            continue
        lines = enumerate(contents.lines_of(block.text), block.first_line)
        skipped = max(next_line - block.first_line, 0)
        for number, line in islice(lines, skipped, None):
            next_line = number + 1
            yield f"{number}\t{pages.clipped(line, start, width)}"


def _image(opened: OpenFile, media_type: str, record: Record, *, sees_images: bool) -> Image:
    if not sees_images:
        raise OffLimits("an image, which you cannot be shown. Say so if it matters to your answer")
    content = contents.whole(opened.path)
    if content is None or len(content) > MAX_IMAGE:
        raise OffLimits(f"an image of over {MAX_IMAGE / MIB:g} MiB, which is more than models take")
    digest = contents.digest(opened.path, content)
    record.read(Reading(opened.name, first_line=0, last_line=0, digest=digest))
    return Image(media_type, base64.b64encode(content).decode())
