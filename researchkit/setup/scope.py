"""Reading and writing the files that `install` edits: those of one project, or those of the user."""

import stat
from pathlib import Path
from typing import NamedTuple

from researchkit.config import private
from researchkit.config.paths import real_path, within
from researchkit.config.text import MIB

MAX_PROJECT_FILE = MIB
MAX_USER_FILE = 64 * MIB  # ~/.claude.json holds history


class Change(NamedTuple):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"


class Scope(NamedTuple):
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

    def apply(self, change: Change) -> None:
        path = change.path
        if change.after is None:
            path.unlink()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if change.before is None:
            mode = 0o666 if self.project else 0o600
            private.write(path, change.after, mode=mode)
            return
        mode = stat.S_IMODE(path.stat().st_mode)
        private.write(path, change.after, mode=mode)
        path.chmod(mode)  # the umask may have narrowed it

    def receipt_key(self, path: Path) -> str:
        """What a receipt calls this file or folder."""
        real = real_path(path)
        if self.project and real.is_relative_to(self.project):
            return real.relative_to(self.project).as_posix()
        return str(real)
