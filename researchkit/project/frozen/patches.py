"""The patches between two frozen trees, as a member is shown them: as text, masked, and with their functions whole."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cache, partial

from researchkit.project import contents
from researchkit.project.diff import changes, patch_text
from researchkit.project.diff.changes import MAX_PATCH, Change, Patches
from researchkit.project.diff.files import Omission
from researchkit.project.diff.span import Span
from researchkit.project.frozen.store import Store
from researchkit.project.tree import Tree

_NARROW = "--unified=3"
_WIDER = ("--function-context", "--unified=25")  # the first that stays within the cap
_ROOM_FOR_CONTEXT = 12_000  # characters for each file, beside as many again as its edits take
_BINARY = re.compile(rb"^Binary files .* differ$", re.MULTILINE)


class ShownPatches(ExitStack):
    def __init__(self, store: Store, old: str, new: str, project: Tree) -> None:
        """`project` says how each file is masked. The caller keeps hidden files out."""
        super().__init__()
        self._store = store
        self._span = Span(old, new, None)
        self._project = project
        self._with_context = cache(self._read)

    def _read(self, context: str) -> Patches:
        return self.enter_context(closing(Patches(self._store.reader, self._span, context=context)))

    def of(self, change: Change, *, wide: bool = False) -> str | Omission:
        patch = self._with_context(_NARROW).of(change)
        if patch.is_too_large:
            return Omission.TOO_LARGE
        content = patch.content
        if wide and change.status in ("M", "R"):
            cap = 2 * len(content) + _ROOM_FOR_CONTEXT
            wider = (self._with_context(context).of(change).content for context in _WIDER)
            content = next((each for each in wider if 0 < len(each) <= cap), content)
        return self._as_text(change, content)

    def as_a_new_file(self, change: Change) -> str | Omission:
        content = self._store.reader.blob(change.new_id, most=MAX_PATCH)
        if content is None:
            return Omission.TOO_LARGE
        try:
            text = contents.decoded(content)
        except contents.Binary:
            return Omission.BINARY
        return self._project.mask_for(change.path)(changes.new_file_patch(change.path, change.new_mode, text))

    def _as_text(self, change: Change, patch: bytes) -> str | Omission:
        versions = cache(partial(self._versions, change))
        text = None if _BINARY.search(patch) else patch_text.decoded(patch, versions)
        if text is None:
            return self._of_its_texts(change)
        return patch_text.masked(text, self._project.mask_for(change.path), versions)

    def _versions(self, change: Change) -> Sequence[bytes]:
        ids = (change.old_id, change.new_id)
        return [self._store.reader.blob(blob, most=contents.MAX_WHOLE) or b"" for blob in ids]

    def _of_its_texts(self, change: Change) -> str | Omission:
        """Git also calls a text binary when it is UTF-16, or has a NUL in it."""
        old, new = (self._text_of(blob) for blob in (change.old_id, change.new_id))
        if isinstance(new, Omission):
            return new
        if isinstance(old, Omission) and change.status == "D":
            return old
        mask = self._project.mask_for(change.path)
        texts = ("" if isinstance(old, Omission) else old, new)
        blobs = [self._store.add(mask(text).encode(errors="replace")) for text in texts]
        _, mark, hunks = self._store.reader.run("diff", "--text", _NARROW, *blobs).decode().partition("\n@@")
        if len(hunks) > MAX_PATCH:
            return Omission.TOO_LARGE
        heading = changes.first_line(change.old_path, change.path).removesuffix("\n")
        return heading + mark + hunks if hunks else f"{heading}\nOnly its encoding or its NUL bytes changed.\n"

    def _text_of(self, blob: str) -> str | Omission:
        if not blob.strip("0"):
            return ""
        path = self._store.folder / "blob"
        with path.open("wb") as file:
            self._store.reader.run("cat-file", "blob", blob, into=file)
        content = contents.whole(path)
        if content is None:
            return Omission.BINARY if contents.looks_binary(path) else Omission.TOO_LARGE
        try:
            return contents.decoded(content)
        except contents.Binary:
            return Omission.BINARY
