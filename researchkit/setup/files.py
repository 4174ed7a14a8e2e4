"""The files that `install` edits, of one project or of the user, and its receipt: the record of what it wrote."""

import contextlib
import hashlib
import stat
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from researchkit.config import private
from researchkit.config.paths import real_path, within
from researchkit.text.decoding import MIB

BOM = "\ufeff"
MAX_PROJECT_FILE = MIB
MAX_USER_FILE = 64 * MIB  # ~/.claude.json holds history


class FileChange(NamedTuple):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"


class ConfigFiles(NamedTuple):
    project: Path | None  # None for the user's own config

    def read(self, path: Path) -> bytes | None:
        """None where there is no file. Raises ValueError for one that must not be touched."""
        if self.project and not within(self.project, path):
            raise ValueError("it is a link that leads out of the project")
        real = real_path(path)
        if self.project and ".git" in real.relative_to(self.project).parts:
            raise ValueError("it is a link that leads into .git")
        try:
            status = real.stat()
        except FileNotFoundError:
            return None
        limit = MAX_PROJECT_FILE if self.project else MAX_USER_FILE
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            raise ValueError(f"it is not a plain file of at most {limit // MIB} MiB")
        return real.read_bytes()

    def read_text(self, path: Path) -> str:
        """Empty where there is no file."""
        content = self.read(path) or b""
        return content.decode()

    def apply(self, change: FileChange) -> None:
        path = change.path
        if change.after is None:
            path.unlink()
            self._remove_empty_folders(above=path)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if change.before is None:
            mode = 0o666 if self.project else 0o600
            private.write(path, change.after, mode=mode)
            return
        mode = stat.S_IMODE(path.stat().st_mode)
        private.write(path, change.after, mode=mode)
        path.chmod(mode)  # the umask may have narrowed it

    def _remove_empty_folders(self, *, above: Path) -> None:
        with contextlib.suppress(OSError):
            for folder in takewhile(lambda each: each not in (self.project, real_path(Path.home())), above.parents):
                folder.rmdir()

    def receipt_key(self, path: Path) -> str:
        """What a receipt calls this file."""
        real = real_path(path)
        if self.project and real.is_relative_to(self.project):
            return real.relative_to(self.project).as_posix()
        return str(real)


NAME = "installed.json"


class Written(BaseModel):
    """Our part of one file."""

    created: bool = False  # there was no such file
    servers: dict[str, dict[str, Any]] = {}  # each entry as it was written
    digest: str | None = None  # of a skill, or of the standing instruction
    added_table: bool = False  # a JSON file had no table of servers


class Edit(NamedTuple):
    """What one file should become."""

    text: str
    written: Written  # what is ours in it afterwards
    remarks: Sequence[str] = ()  # for the user; each follows the file's path


class Receipt(BaseModel):
    """Paths are from the project, or else absolute."""

    files: dict[str, Written] = {}


def digest(text: str) -> str:
    """The same whichever line ends git checked the file out with."""
    content = text.replace("\r\n", "\n").encode()
    return hashlib.sha256(content).hexdigest()[:16]
