"""Registering the MCP server, the personas and the skills with agent hosts: a plan first, then its application."""

import contextlib
import os
import re
import stat
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from researchkit.config import private
from researchkit.config.paths import bundled_dir, within
from researchkit.config.prompts import prompt
from researchkit.config.settings import load_settings
from researchkit.config.vendors import vendors
from researchkit.engine.installed import host_for
from researchkit.errors import ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Unable
from researchkit.harnesses.settings import CERTIFICATES, PROXIES
from researchkit.modes import personas
from researchkit.process import programs
from researchkit.setup import hosts

_SKILL_MARK = "installed-by: researchkit"
_BEGIN, _END = "<!-- researchkit -->", "<!-- /researchkit -->"
_OWN_VARIABLES = ("RESEARCHKIT_SESSIONS_DIR", "RESEARCHKIT_CLI_TIMEOUT", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")


class Change(NamedTuple):
    path: Path
    before: bytes | None  # None where there is no file
    after: bytes | None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "edit"


class Plan:
    """`project` is None for the user's own config."""

    def __init__(self, project: Path | None, names: Sequence[str], *, remove: bool, instructions: bool) -> None:
        self._project = project
        self._changes: dict[Path, Change] = {}
        self.notices: list[str] = []
        self.failed = False
        servers = {} if remove else self._servers()
        variables = _variables()
        staying = [name for name in hosts.HOSTS if remove and name not in names and hosts.has_ours(name, project)]
        shared = {place for name in staying for place in hosts.places(name, project)}
        for name in names:
            host = hosts.HOSTS[name]
            config, skills, guide = hosts.places(name, project)
            wanted = {server: host.entry(command, variables) for server, command in servers.items()}
            self._edit(config, partial(self._register, host, config, wanted))
            for source in sorted((bundled_dir() / "skills").glob("*/SKILL.md")) if skills not in shared else ():
                target = skills / source.parent.name / "SKILL.md"
                self._edit(target, partial(self._skill, target, "" if remove else source.read_text(encoding="utf-8")))
            if guide and guide not in shared and (instructions or (remove and guide.exists())):
                self._edit(guide, partial(_with_instruction, wanted=not remove), optional=remove)
        self.notices = list(dict.fromkeys(self.notices))

    @property
    def changes(self) -> list[Change]:
        return list(self._changes.values())

    def _servers(self) -> dict[str, list[str]]:
        command = [*_command(portable=self._project is not None), "mcp"]
        usable, errors, _ = personas.check(self._project or Path("/"))
        self.notices += [f"Left out: {error}" for error in errors]
        origins = ("project", "user") if self._project else ("user",)
        own = {found.name: [*command, "--persona", found.name] for found in usable if found.origin in origins}
        return own | {"researchkit": command}

    def _register(self, host: hosts.AgentHost, path: Path, wanted: dict[str, hosts.Json], text: str) -> str:
        text, remarks = hosts.registered(host, text, wanted)
        self.notices += [f"{path} {remark}" for remark in remarks]
        return text

    def _skill(self, path: Path, wanted: str, text: str) -> str:
        if text and _SKILL_MARK not in text:
            self.notices += [f"{path} is not ours, and was kept."] if wanted else []
            return text
        return wanted

    def _edit(self, path: Path, change: Callable[[str], str], *, optional: bool = False) -> None:
        """`change` sees LF text without a BOM, and the file gets its own back. Empty text means no file."""
        real = Path(os.path.realpath(path))
        try:
            if self._project and not within(self._project, path):
                raise ValueError("it is a link that leads out of the project")
            before = real.read_bytes() if real.exists() else None
            raw = (before or b"").decode()
            text = raw.removeprefix("\ufeff").replace("\r\n", "\n")
            edited = change(text)
        except (OSError, ValueError) as error:
            if not optional:
                self.failed = True
                self.notices.append(f"Left {path} untouched: {error}. Fix it and run this again.")
            return
        if edited != text:
            after = "\ufeff" * raw.startswith("\ufeff") + (edited.replace("\n", "\r\n") if "\r\n" in raw else edited)
            self._changes[real] = Change(real, before, after.encode() if edited else None)

    def apply(self) -> None:
        for path, before, _ in self.changes:
            if (path.read_bytes() if path.exists() else None) != before:
                raise ResearchKitError(
                    f"{path} changed meanwhile, so nothing was done.", "Run this again.", exit_code=1
                )
        for path, before, after in self.changes:
            if after is None:
                path.unlink()
                with contextlib.suppress(OSError):
                    for folder in path.parents:
                        if folder in (self._project, Path.home()):
                            break
                        folder.rmdir()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            private.write(path, after, mode=0o666 if before is None and self._project else _mode(path))


def _mode(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600


def _with_instruction(text: str, *, wanted: bool) -> str:
    block = f"{_BEGIN}\n{prompt('standing-instruction')}\n{_END}\n"
    if found := re.search(f"(\n?){_BEGIN}.*?{_END}\n?", text, re.DOTALL):
        return text[: found.start()] + (found[1] + block if wanted else "") + text[found.end() :]
    return text + "\n" * bool(text) + block if wanted else text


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
        with contextlib.suppress(Unable):
            names += harness.provider_variables(host_for(name, load_settings()))
    return list(dict.fromkeys(names))
