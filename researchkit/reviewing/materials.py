"""One turn's archive: its agenda, each part of the change, and each file and its patch as they were reviewed.

It is written before the turn is stored, so a detached worker and a later turn see the change as it was then.
"""

import hashlib
import os
import tempfile
import zipfile
from pathlib import Path
from typing import IO

from researchkit.sessions.store import damaged

_AGENDA = "plan.json"


def _entry(kind: str, key: str) -> str:
    return f"{kind}/{hashlib.sha256(os.fsencode(key)).hexdigest()[:24]}"


class Writer:
    def __init__(self) -> None:
        self.name = f"review-{os.urandom(4).hex()}.zip"
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the plan
        self._archive = zipfile.ZipFile(self._file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self._parts: set[str] = set()

    def add_file(self, name: str, text: str) -> None:
        self._archive.writestr(_entry("files", name), text)

    def add_patch(self, name: str, patch: str) -> None:
        self._archive.writestr(_entry("patches", name), patch)

    def add_part(self, text: str) -> str:
        """Returns its name. Seats that get the same part share it."""
        name = _entry("parts", text)
        if name not in self._parts:
            self._parts.add(name)
            self._archive.writestr(name, text)
        return name

    def finish(self, agenda: str) -> IO[bytes]:
        self._archive.writestr(_AGENDA, agenda)
        self._archive.close()
        return self._file


class Materials:
    def __init__(self, path: Path) -> None:
        try:
            self._archive = zipfile.ZipFile(path)
        except (OSError, zipfile.BadZipFile) as error:
            raise damaged(path, error) from None

    def agenda(self) -> bytes:
        return self._archive.read(_AGENDA)

    def part(self, name: str) -> str:
        return self._archive.read(name).decode()

    def text_of(self, name: str) -> str | None:
        """None for a file that the change deleted."""
        return self._read(_entry("files", name))

    def patch_of(self, name: str) -> str:
        return self._read(_entry("patches", name)) or ""

    def _read(self, entry: str) -> str | None:
        try:
            return self._archive.read(entry).decode()
        except KeyError:
            return None

    def close(self) -> None:
        self._archive.close()
