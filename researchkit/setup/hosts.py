"""Where each agent host keeps its MCP servers, skills and instructions, and what an entry of ours looks like.

The rows are in `presets/data/hosts.toml`.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from researchkit.config.vendors import data
from researchkit.process import programs

Json = dict[str, Any]
Layout = Mapping[str, str]  # relative paths, under the names of the fields of `Places`
_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Places(NamedTuple):
    config: Path  # the file that lists MCP servers
    skills: Path  # a folder
    instructions: Path | None = None  # None where the host has no such file
    plugins: Path | None = None  # the file that says whether the user has our plugin


class AgentHost(NamedTuple):
    servers_key: str  # of the table of MCP servers in its config
    in_project: Layout
    in_home: Layout
    folder_variable: str | None = None  # moves its own folder
    in_moved_folder: Layout = _EMPTY  # what goes with that folder; the rest stays in the home folder
    lists_variables: bool = False  # it passes on the environment variables that an entry lists by name
    variable_reference: str | None = None  # how its config names an environment variable, where it strips them
    entry_settings: Mapping[str, Any] = _EMPTY  # what else each entry of ours needs
    workspace_args: Sequence[str] = ()  # for a host that starts a user's servers outside the project
    plugin_keys: Sequence[str] = ()  # lead to a true value in `Places.plugins` when our plugin is enabled
    installs_plugin: Sequence[str] = ()  # its own commands
    removes_plugin: Sequence[str] = ()

    @property
    def is_toml(self) -> bool:
        return self.in_project["config"].endswith(".toml")

    @property
    def strips_variables(self) -> bool:
        """Whether a server gets only the environment variables that its entry names."""
        return self.lists_variables or self.variable_reference is not None

    def entry(self, command: Sequence[str], variables: Sequence[str]) -> Json:
        """Variables are passed on by name. No value is ever written."""
        entry: Json = {"command": command[0], "args": list(command[1:])}
        if self.lists_variables:
            entry["env_vars"] = list(variables)
        elif self.variable_reference:
            entry["env"] = {name: self.variable_reference % name for name in variables}
        entry.update(self.entry_settings)
        return entry

    def places(self, project: Path | None) -> Places:
        """For a project, or else for the user."""
        if project:
            return Places(**_under(project, self.in_project))
        paths = _under(Path.home(), self.in_home)
        if self.folder_variable and (moved_folder := os.environ.get(self.folder_variable)):
            paths |= _under(Path(moved_folder), self.in_moved_folder)
        return Places(**paths)


@cache
def agent_hosts() -> dict[str, AgentHost]:
    return {name: AgentHost(**row) for name, row in data("hosts")["host"].items()}


def present_hosts(project: Path | None) -> list[str]:
    """Those whose program is on the PATH, or that have a folder or settings here."""
    present = []
    for name, host in agent_hosts().items():
        traces = [Path.home() / f".{name}", host.places(None).config, host.places(project).config]
        if programs.find(name) or any(map(os.path.exists, traces)):
            present.append(name)
    return present


def added_by_hosts() -> Json:
    """The settings that a host may itself write into an entry of ours."""
    settings: Json = data("hosts")["added_by_hosts"]
    return settings


def _under(folder: Path, layout: Layout) -> dict[str, Path]:
    return {place: folder / relative for place, relative in layout.items()}
