"""Registering the MCP server, the personas and the skills with agent hosts: a plan first, then its application."""

import contextlib
import os
import stat
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from researchkit.config import private
from researchkit.config.paths import PROJECT_FOLDER, bundled_dir, config_dir, real_path, within
from researchkit.config.settings import load_settings
from researchkit.config.text import MIB
from researchkit.config.vendors import vendors
from researchkit.engine.installed import host_for
from researchkit.errors import ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import CannotLaunch
from researchkit.harnesses.settings import CERTIFICATES, PROXIES
from researchkit.modes import persona_catalog
from researchkit.process import programs
from researchkit.setup import hosts, receipt, servers, texts
from researchkit.setup.receipt import Receipt, Written
from researchkit.setup.servers import Edit

MAX_PROJECT_FILE = MIB
MAX_USER_FILE = 64 * MIB  # ~/.claude.json holds history
_OWN_VARIABLES = (
    *("RESEARCHKIT_SESSIONS_DIR", "RESEARCHKIT_CLI_TIMEOUT", "RESEARCHKIT_LOG"),
    *("XDG_CONFIG_HOME", "XDG_CACHE_HOME"),
)
_BOM = "\ufeff"


class Change(NamedTuple):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def action(self) -> str:
        if self.before is None:
            return "create"
        return "delete" if self.after is None else "edit"


class Plan:
    """`project` is None for the user's own config."""

    def __init__(self, project: Path | None, names: Sequence[str], *, remove: bool, instructions: bool) -> None:
        self._project = project
        self._remove = remove
        self._changes: dict[Path, Change] = {}
        self._receipt_path = (project / PROJECT_FOLDER if project else config_dir()) / receipt.NAME
        self._before = self._read_receipt()
        self._receipt = self._before.model_copy(deep=True)
        self.notices: list[str] = []
        self.failed = False

        commands = {} if remove else self._commands()
        variables = _variables()
        staying = [name for name in hosts.HOSTS if remove and name not in names and self._is_installed(name)]
        shared = {place for name in staying for place in hosts.places(name, project)}
        for name in names:
            host = hosts.HOSTS[name]
            config, skills, guide = hosts.places(name, project)
            where = host.workspace_args if project is None else ()
            wanted = {server: host.entry([*command, *where], variables) for server, command in commands.items()}
            self._edit(config, partial(self._register, name, wanted))
            if skills not in shared:
                self._plan_skills(skills)
            if guide and guide not in shared and (instructions or (remove and os.path.exists(guide))):
                self._edit(guide, partial(texts.with_instruction, wanted=not remove), optional=remove)
        self._plan_receipt()
        self.notices = list(dict.fromkeys(self.notices))

    @property
    def changes(self) -> list[Change]:
        return list(self._changes.values())

    def apply(self) -> None:
        for path, before, _ in self.changes:
            if self._read(path) != before:
                message = f"{path} changed meanwhile, so nothing was done."
                raise ResearchKitError(message, "Run this again.", exit_code=1)
        # Should this be cut short, the receipt is there for whatever is still installed.
        ordered = self.changes if self._remove else reversed(self.changes)
        for path, before, after in ordered:
            if after is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if before is None:
                private.write(path, after, mode=0o666 if self._project else 0o600)
            else:
                mode = stat.S_IMODE(path.stat().st_mode)
                private.write(path, after, mode=mode)
                path.chmod(mode)  # the umask may have narrowed it
        deleted = [change.path for change in self.changes if change.after is None]
        for path in sorted(deleted, key=lambda path: self._key(path) not in self._before.created):
            self._remove_empty_folders(path)

    def _remove_empty_folders(self, deleted: Path) -> None:
        """Where there is no record of the file's creation, any folder that it leaves empty was made for it."""
        has_receipt = self._key(deleted) in self._before.created or deleted == real_path(self._receipt_path)
        with contextlib.suppress(OSError):
            for folder in deleted.parents:
                was_made_by_us = self._key(folder) in self._before.created or not has_receipt
                if folder in (self._project, real_path(Path.home())) or not was_made_by_us:
                    break
                if folder.exists():
                    folder.rmdir()

    def _commands(self) -> dict[str, list[str]]:
        command = [*_command(portable=self._project is not None), "mcp"]
        usable, errors, _ = persona_catalog.check(self._project or Path("/"))
        self.notices += [f"Left out: {error}" for error in errors]
        origins = ("project", "user") if self._project else ("user",)
        own = {found.name: [*command, "--persona", found.name] for found in usable if found.origin in origins}
        return own | {"researchkit": command}

    def _register(self, name: str, wanted: dict[str, servers.Json], text: str, written: Written) -> Edit:
        host = hosts.HOSTS[name]
        if not written.servers and self._came_without_receipt(name):
            written = servers.recognised(host, text)
        return servers.register(host, text, written, wanted)

    def _came_without_receipt(self, name: str) -> bool:
        """Release 0.1.0 left none, and a teammate may not have committed it. The skills then show an install."""
        skills = hosts.places(name, self._project)[1]
        for source in _skills():
            installed = skills / source.parent.name / source.name
            written = self._before.files.get(self._key(installed))
            with contextlib.suppress(OSError, ValueError):
                was_there_before = written is None or not written.created
                if was_there_before and texts.is_our_skill((self._read(installed) or b"").decode()):
                    return True
        return False

    def _is_installed(self, name: str) -> bool:
        config = hosts.places(name, self._project)[0]
        if self._key(config) in self._before.files:
            return True
        try:
            text = (self._read(config) or b"").decode().removeprefix(_BOM)
            return bool(servers.recognised(hosts.HOSTS[name], text).servers)
        except (OSError, ValueError):
            return False

    def _plan_skills(self, folder: Path) -> None:
        for source in _skills():
            change = partial(texts.with_skill, skill=source.read_text(encoding="utf-8"), wanted=not self._remove)
            self._edit(folder / source.parent.name / source.name, change)

    def _edit(self, path: Path, change: Callable[[str, Written], Edit], *, optional: bool = False) -> None:
        """`change` sees the text without its byte-order mark. A file that we created goes when it is left empty."""
        key = self._key(path)
        try:
            before = self._read(path)
            raw = (before or b"").decode()
            text = raw.removeprefix(_BOM)
            written = self._before.files.get(key, Written()) if before is not None else Written(created=True)
            edit = change(text, written)
            after = (_BOM * raw.startswith(_BOM) + edit.text).encode()
        except (OSError, ValueError, RecursionError) as error:
            if not optional:
                self.failed = True
                self.notices.append(f"Left {path} untouched: {error}. Fix it and run this again.")
            return
        self.notices += [f"{path} {remark}" for remark in edit.remarks]
        if edit.written.servers or edit.written.digest:
            self._receipt.files[key] = edit.written
        else:
            self._receipt.files.pop(key, None)
        if edit.text != text:
            self._change(path, before, None if edit.written.created and not after else after)

    def _change(self, path: Path, before: bytes | None, after: bytes | None) -> None:
        real = real_path(path)
        self._changes[real] = Change(real, before, after)
        self._note_creation(real)

    def _note_creation(self, path: Path) -> None:
        made = [self._key(level) for level in (path, *path.parents) if not os.path.exists(level)]
        self._receipt.created = sorted({*self._receipt.created, *made})

    def _plan_receipt(self) -> None:
        if self._receipt == self._before:
            return
        self._note_creation(real_path(self._receipt_path))
        content = self._receipt.model_dump_json(indent=1, exclude_defaults=True) + "\n"
        self._change(
            self._receipt_path, self._read(self._receipt_path), content.encode() if self._receipt.files else None
        )

    def _read_receipt(self) -> Receipt:
        try:
            content = self._read(self._receipt_path)
            return Receipt() if content is None else Receipt.model_validate_json(content)
        except (OSError, ValueError):
            message = f"{self._receipt_path} is not a record of what install wrote, so nothing was done."
            raise ResearchKitError(message, "Restore it or delete it, and run this again.", exit_code=1) from None

    def _read(self, path: Path) -> bytes | None:
        """None where there is no file."""
        if self._project and not within(self._project, path):
            raise ValueError("it is a link that leads out of the project")
        real = real_path(path)
        if self._project and ".git" in real.relative_to(self._project).parts:
            raise ValueError("it is a link that leads into .git")
        try:
            status = real.stat()
        except FileNotFoundError:
            return None
        limit = MAX_PROJECT_FILE if self._project else MAX_USER_FILE
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            raise ValueError(f"it is not a plain file of at most {limit // MIB} MiB")
        return real.read_bytes()

    def _key(self, path: Path) -> str:
        real = real_path(path)
        if self._project and real.is_relative_to(self._project):
            return real.relative_to(self._project).as_posix()
        return str(real)


def _skills() -> list[Path]:
    return sorted((bundled_dir() / "skills").glob("*/SKILL.md"))


def _command(*, portable: bool) -> list[str]:
    """The bare name suits a file that is checked in, but only where it will be on a host's PATH too."""
    on_path = programs.find("researchkit")
    if on_path and not on_path.is_relative_to(sys.prefix):
        return ["researchkit" if portable else str(on_path)]
    return [sys.executable, "-P", "-m", "researchkit"]


def _variables() -> list[str]:
    names = [*_OWN_VARIABLES, *PROXIES, *CERTIFICATES]
    for name in vendors():
        harness = harness_named(name)
        names += harness.variables
        with contextlib.suppress(CannotLaunch):
            names += harness.provider_variables(host_for(name, load_settings()))
    return list(dict.fromkeys(names))
