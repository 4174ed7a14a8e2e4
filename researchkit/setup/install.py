"""Registering the MCP server, the personas and the skills with agent hosts: a plan first, then its application."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from researchkit.config.endpoints import endpoint_names
from researchkit.config.paths import PROJECT_FOLDER, config_dir, plugin_dir, real_path
from researchkit.config.settings import load_settings
from researchkit.config.vendors import data, vendors
from researchkit.engine.installed import host_for
from researchkit.errors import ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.settings import CERTIFICATES, PROXIES
from researchkit.modes.advisers import persona_catalog
from researchkit.process import programs
from researchkit.setup import files, plugin, servers, texts
from researchkit.setup.files import BOM, ConfigFiles, Edit, FileChange, Receipt, Written
from researchkit.setup.hosts import AgentHost, Json, Places, agent_hosts

_OWN_VARIABLES = (
    "RESEARCHKIT_SESSIONS_DIR",
    "RESEARCHKIT_CLI_TIMEOUT",
    "RESEARCHKIT_LOG",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
)


class Installation:
    """`project` is None for the user's own config. `with_plugin` plans as if these hosts had the plugin already."""

    def __init__(
        self, project: Path | None, names: Sequence[str], *, remove: bool, instructions: bool, with_plugin: bool = False
    ) -> None:
        self._project = project
        self._getting_the_plugin = [agent_hosts()[name] for name in names if with_plugin]
        self._scope = ConfigFiles(project)
        self._remove = remove
        self._changes: dict[Path, FileChange] = {}
        receipt_folder = project / PROJECT_FOLDER if project else config_dir()
        self._receipt_path = receipt_folder / files.NAME
        self._old_receipt = self._read_receipt()
        self._new_receipt = self._old_receipt.model_copy(deep=True)
        self.notices: list[str] = []
        self.failed = False

        self._plan_hosts(names, instructions=instructions)
        self._plan_receipt()
        self.notices = list(dict.fromkeys(self.notices))

    @property
    def changes(self) -> list[FileChange]:
        return list(self._changes.values())

    def apply(self) -> None:
        for change in self.changes:
            if self._scope.read(change.path) != change.before:
                message = f"{change.path} changed meanwhile, so nothing was done."
                raise ResearchKitError(message, "Run this again.", exit_code=1)
        # The receipt is planned last, so an install writes it first and a removal last.
        # Should this be cut short, the receipt is there for whatever is still installed.
        ordered = self.changes if self._remove else reversed(self.changes)
        for change in ordered:
            self._scope.apply(change)

    def _plan_hosts(self, names: Sequence[str], *, instructions: bool) -> None:
        commands = {} if self._remove else self._commands()
        variables = _variables_to_pass_on()
        staying = self._hosts_that_stay(names)
        for name in names:
            host = agent_hosts()[name]
            places = self._places(host)
            wanted = self._entries(host, commands, variables)
            # The plugin cannot name the variables of the user's own providers. An entry can, and takes its place.
            needs_an_entry = host.strips_variables and variables != known_variables()
            if wanted and self._has_plugin(host) and not needs_an_entry:
                del wanted["researchkit"]
                self.notices.append(f"{name} has the plugin, which gives it the server and the skills.")
            self._plan_edit(places.config, partial(self._register, host, wanted))

            readers = [each for each in staying if self._places(each).skills == places.skills]
            wants_skills = not all(map(self._has_plugin, readers))
            if not wants_skills or not (self._remove or self._has_plugin(host)):
                self._plan_skills(places.skills, wanted=wants_skills)
            is_shared = self._remove and any(self._places(each).instructions == places.instructions for each in staying)
            if places.instructions and not is_shared:
                was_moved = self._plan_move(host.places(self._project).instructions, to=places.instructions)
                self._plan_instruction(places.instructions, asked_for=instructions or was_moved)

    def _has_plugin(self, host: AgentHost) -> bool:
        """A project's files are for the whole team, so one person's plugin does not replace them."""
        return self._project is None and (host in self._getting_the_plugin or plugin.is_in(host))

    def _places(self, host: AgentHost) -> Places:
        places = host.places(self._project)
        if self._project is None or places.instructions is None:
            return places
        return places._replace(instructions=texts.in_place_of(places.instructions, self._project))

    def _plan_move(self, usual: Path | None, *, to: Path) -> bool:
        """Takes the instruction out of a file that holds nothing else, and that hides the team's rules."""
        if usual is None or usual == to or not os.path.exists(usual):
            return False
        self._plan_edit(usual, partial(texts.with_instruction, wanted=False), optional=True)
        return real_path(usual) in self._changes

    def _commands(self) -> dict[str, list[str]]:
        """The command of each server: one for each of the user's personas, and the main one."""
        command = [*_researchkit_command(portable=self._project is not None), "mcp"]
        usable, errors, _ = persona_catalog.check(self._project or Path("/"))
        self.notices += [f"Left out: {error}" for error in errors]
        origins = ("project", "user") if self._project else ("user",)
        commands = {}
        for persona in usable:
            if persona.origin in origins:
                commands[persona.name] = [*command, "--persona", persona.name]
        commands["researchkit"] = command
        return commands

    def _entries(self, host: AgentHost, commands: dict[str, list[str]], variables: list[str]) -> dict[str, Json]:
        extra_args = host.workspace_args if self._project is None else ()
        return {server: host.entry([*command, *extra_args], variables) for server, command in commands.items()}

    def _hosts_that_stay(self, names: Sequence[str]) -> list[AgentHost]:
        """Hosts share skills and instructions, so removing one must leave what another still reads."""
        return [
            host
            for name, host in agent_hosts().items()
            if (not self._remove if name in names else self._is_installed(host))
        ]

    def _is_installed(self, host: AgentHost) -> bool:
        config = host.places(self._project).config
        if self._scope.receipt_key(config) in self._old_receipt.files:
            return True
        try:
            return bool(servers.recognised(host, self._scope.read_text(config)).servers)
        except (OSError, ValueError):
            return False

    def _register(self, host: AgentHost, wanted: dict[str, Json], text: str, written: Written) -> Edit:
        if not written.servers and self._came_without_receipt(host):
            written = servers.recognised(host, text)
        return servers.register(host, text, written, wanted)

    def _came_without_receipt(self, host: AgentHost) -> bool:
        """A teammate may not have committed the receipt. The skills then show an install."""
        skills_folder = host.places(self._project).skills
        for source in _bundled_skills():
            installed = _installed_skill(skills_folder, source)
            written = self._old_receipt.files.get(self._scope.receipt_key(installed))
            if written is not None and written.created:
                continue  # the receipt accounts for it
            with contextlib.suppress(OSError, ValueError):
                if texts.is_our_skill(self._scope.read_text(installed)):
                    return True
        return False

    def _plan_skills(self, folder: Path, *, wanted: bool) -> None:
        for source in _bundled_skills():
            skill = source.read_text(encoding="utf-8")
            editor = partial(texts.with_skill, skill=skill, wanted=wanted)
            self._plan_edit(_installed_skill(folder, source), editor)
        current = {_installed_skill(folder, source) for source in _bundled_skills()}
        for other in sorted(set(folder.glob("*/SKILL.md")) - current):  # one of ours may have had another name
            self._plan_edit(other, partial(texts.with_skill, skill="", wanted=False), optional=True)

    def _plan_instruction(self, path: Path, *, asked_for: bool) -> None:
        may_need_removing = self._remove and os.path.exists(path)
        if asked_for or may_need_removing:
            editor = partial(texts.with_instruction, wanted=not self._remove, rules_in=texts.hidden_by(path))
            self._plan_edit(path, editor, optional=self._remove)

    def _plan_edit(self, path: Path, editor: Callable[[str, Written], Edit], *, optional: bool = False) -> None:
        """`editor` sees the text without its byte-order mark. A file that we created goes when it is left empty."""
        key = self._scope.receipt_key(path)
        try:
            before = self._scope.read(path)
            content = (before or b"").decode()
            text = content.removeprefix(BOM)
            written = self._old_receipt.files.get(key, Written())
            if before is None:
                written = Written(created=True)
            edit = editor(text, written)
            after = (content.removesuffix(text) + edit.text).encode()
        except (OSError, ValueError, RecursionError) as error:
            if not optional:
                self.failed = True
                self.notices.append(f"Left {path} untouched: {error}. Fix it and run this again.")
            return
        self.notices += [f"{path} {remark}" for remark in edit.remarks]
        if edit.written.servers or edit.written.digest:
            self._new_receipt.files[key] = edit.written
        else:
            self._new_receipt.files.pop(key, None)
        if edit.text == text:
            return
        is_left_empty = edit.written.created and not after
        self._add_change(path, before=before, after=None if is_left_empty else after)

    def _add_change(self, path: Path, *, before: bytes | None, after: bytes | None) -> None:
        self._changes[real_path(path)] = FileChange(real_path(path), before=before, after=after)

    def _plan_receipt(self) -> None:
        if self._new_receipt == self._old_receipt:
            return
        content = self._new_receipt.model_dump_json(indent=1, exclude_defaults=True) + "\n"
        before = self._scope.read(self._receipt_path)
        after = content.encode() if self._new_receipt.files else None
        self._add_change(self._receipt_path, before=before, after=after)

    def _read_receipt(self) -> Receipt:
        try:
            content = self._scope.read(self._receipt_path)
            if content is None:
                return Receipt()
            return Receipt.model_validate_json(content)
        except (OSError, ValueError):
            message = f"{self._receipt_path} is not a record of what install wrote, so nothing was done."
            raise ResearchKitError(message, "Restore it or delete it, and run this again.", exit_code=1) from None


def _bundled_skills() -> list[Path]:
    return sorted((plugin_dir() / "skills").glob("*/SKILL.md"))


def _installed_skill(skills_folder: Path, source: Path) -> Path:
    return skills_folder / source.parent.name / source.name


def _researchkit_command(*, portable: bool) -> list[str]:
    """The bare name suits a file that is checked in: a teammate's paths are not ours."""
    on_path = programs.find("researchkit")
    if on_path and portable:
        return ["researchkit"]
    if on_path is None or on_path.is_relative_to(sys.prefix):
        return [sys.executable, "-P", "-m", "researchkit"]
    return [str(on_path)]


def known_variables() -> list[str]:
    """Those that researchkit or a member reads, whoever the user is."""
    names = [*_OWN_VARIABLES, *PROXIES, *CERTIFICATES]
    for row in data("endpoints")["endpoint"].values():
        names += [row["url_variable"], *row.get("key_variables", ())]
    for name in vendors():
        names += harness_named(name).variables
    return list(dict.fromkeys(names))


def _variables_to_pass_on() -> list[str]:
    """With those that the user's own providers and endpoints name."""
    names = known_variables()
    for name in (*vendors(), *endpoint_names()):
        with contextlib.suppress(ResearchKitError):
            names += harness_named(name).provider_variables(host_for(name, load_settings()))
    return list(dict.fromkeys(names))
