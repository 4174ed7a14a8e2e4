"""How each agent host registers an MCP server, as edits to the text of its config file."""

import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from researchkit.harnesses.settings import loose_json
from researchkit.setup import jsonc

Json = dict[str, Any]


class AgentHost(NamedTuple):
    config: str
    skills: str
    instructions: str
    reference: str | None = None  # how its config names an environment variable, where it strips them

    @property
    def is_toml(self) -> bool:
        return self.config.endswith(".toml")

    @property
    def key(self) -> str:
        return "mcp_servers" if self.is_toml else "mcpServers"

    def entry(self, command: Sequence[str], variables: Sequence[str]) -> Json:
        """Variables are passed on by name. No value is ever written."""
        entry: Json = {"command": command[0], "args": list(command[1:])}
        if self.is_toml:
            # Without the approval, `codex exec` cancels every call to a tool that is not marked read-only.
            return entry | {"env_vars": list(variables), "default_tools_approval_mode": "approve"}
        return entry | ({"env": {name: self.reference % name for name in variables}} if self.reference else {})


HOSTS = {
    "claude": AgentHost(".mcp.json", ".claude/skills", "CLAUDE.md"),
    "codex": AgentHost(".codex/config.toml", ".agents/skills", "AGENTS.md"),
    "gemini": AgentHost(".gemini/settings.json", ".agents/skills", "GEMINI.md", "$%s"),
    "cursor": AgentHost(".cursor/mcp.json", ".agents/skills", "AGENTS.md", "${env:%s}"),
}


def places(name: str, project: Path | None) -> tuple[Path, Path, Path | None]:
    """The host's config file, skills folder and instructions file, for a project or else for the user."""
    host, home = HOSTS[name], Path.home()
    if project:
        return project / host.config, project / host.skills, project / host.instructions
    moved = os.environ.get({"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}.get(name, ""))
    folder = Path(moved) if moved else home / f".{name}"
    if name == "claude":
        return (folder if moved else home) / ".claude.json", folder / "skills", folder / host.instructions
    return folder / Path(host.config).name, home / host.skills, None if name == "cursor" else folder / host.instructions


def _is_ours(entry: Any) -> bool:
    if not isinstance(entry, Mapping) or not isinstance(args := entry.get("args"), list):
        return False
    words = [os.path.basename(str(entry.get("command"))), *map(str, args)]
    return ("researchkit", "mcp") in pairwise(words)


def _servers(host: AgentHost, text: str) -> Json:
    document = tomlkit.parse(text).unwrap() if host.is_toml else loose_json(text)
    if not isinstance(document, dict) or not isinstance(servers := document.get(host.key, {}), dict):
        raise ValueError(f"{host.key} is not a table of servers")
    return servers


def has_ours(name: str, project: Path | None) -> bool:
    try:
        return any(map(_is_ours, _servers(HOSTS[name], places(name, project)[0].read_text("utf-8-sig")).values()))
    except (OSError, ValueError):
        return False


def registered(host: AgentHost, text: str, wanted: Mapping[str, Json]) -> tuple[str, list[str]]:
    """The text with exactly these servers of ours, and remarks on what was kept that the user should know of.

    Raises ValueError when the text cannot be parsed.
    """
    present = _servers(host, text)
    taken = [name for name in wanted if name in present and not _is_ours(present[name])]
    remarks = [f"has another server called {name}, which was kept." for name in taken]
    changes: dict[str, Json | None] = {name: None for name in present if name not in wanted and _is_ours(present[name])}
    for name in (name for name in wanted if name not in taken):
        old = present.get(name, {})
        # What the user added to our entry, or changed but for its command, stays.
        entry = wanted[name] | old | {key: wanted[name][key] for key in ("command", "args")}
        if isinstance(old.get("env"), dict):
            entry["env"] = wanted[name].get("env", {}) | old["env"]
            if literal := [
                variable for variable, value in old["env"].items() if value != (host.reference or "%s") % variable
            ]:
                remarks.append(f"sets {', '.join(literal)} for {name}. Remove that unless you put it there yourself.")
        if isinstance(old.get("env_vars"), list):
            entry["env_vars"] = old["env_vars"] + [
                v for v in wanted[name].get("env_vars", []) if v not in old["env_vars"]
            ]
        changes |= {name: entry} if entry != old else {}
    if not changes:
        return text, remarks
    emptied = not wanted and present.keys() <= changes.keys()
    return (_edit_toml if host.is_toml else _edit_json)(text, host.key, changes, emptied), remarks


def _edit_json(text: str, key: str, changes: Mapping[str, Json | None], emptied: bool) -> str:
    text = text if text.strip() else "{}\n"
    for name, entry in changes.items():
        text = jsonc.edit(text, [key, name], entry)
    if emptied and f'"{key}": {{}}' in text:
        text = jsonc.edit(text, [key], None)
    loose_json(text)
    return "" if text.strip() == "{}" else text


def _edit_toml(text: str, key: str, changes: Mapping[str, Json | None], emptied: bool) -> str:
    document: Any = tomlkit.parse(text)
    if key not in document:
        document[key] = tomlkit.table(is_super_table=True)
    for name, entry in changes.items():
        if entry is None:
            # To tomlkit, the comments above the next table are the end of this one.
            kept = [line for line in document[key][name].as_string().split("\n") if line.lstrip().startswith("#")]
            del document[key][name]
            for line in kept:
                document.add(tomlkit.comment(line.strip().removeprefix("#").strip()))
        elif name in document[key]:
            document[key][name].update(entry)
        else:
            document[key][name] = entry
    if emptied and key in document:
        del document[key]
    edited: str = tomlkit.dumps(document)
    tomlkit.parse(edited)
    return edited.rstrip("\n") + "\n" if edited.strip() else ""
