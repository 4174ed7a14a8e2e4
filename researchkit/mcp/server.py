"""Serving the tools over stdio."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations

from researchkit import __version__
from researchkit.config.paths import real_path
from researchkit.mcp.cancellation import Cancellations
from researchkit.mcp.tools import Handlers
from researchkit.modes.advisers import persona_files
from researchkit.setup import plugin

# Asking cannot change the project, but it stores a session, spends quota and sends text to a vendor.
_ASKS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_CANCELS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
_ZERO_MEANS_SOMETHING = ("seconds", "changed")  # do not wait; the advice changed nothing
_INSTRUCTIONS = (
    "Advisers read and never change the project. Advice is counsel: you decide. If a reply has `next`, follow it."
)


def _lean(schema: Any) -> Any:
    """Without what tells a model nothing: titles, and that an optional field may be null."""
    if not isinstance(schema, dict):
        return schema
    if options := schema.get("anyOf"):
        return _lean(options[0])
    noise = [key for key, value in schema.items() if key in ("title", "default") and not isinstance(value, dict)]
    return {key: _lean(value) for key, value in schema.items() if key not in noise}


class _Server(MCPServer[Any]):
    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema, tool.output_schema = _lean(tool.input_schema), _lean(tool.output_schema)
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        schemas = [tool.input_schema for tool in await self.list_tools() if tool.name == name]
        required = schemas[0].get("required", []) if schemas else []
        meant = {key: _trimmed(value) for key, value in arguments.items() if not _is_filler(key, value)}
        valid = schemas[0]["properties"] if schemas else meant
        if unknown := [key for key in meant if key not in valid]:
            raise ToolError(f"{name} has no argument {', '.join(unknown)}. It takes: {', '.join(valid)}.")
        return await super().call_tool(
            name, {key: arguments[key] for key in required if key in arguments} | meant, context
        )


def _is_filler(key: str, value: object) -> bool:
    """Some models fill in every argument, with an empty value for those that they do not mean to set."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list):
        return not _trimmed(value)
    return value is None or (value == 0 and key not in _ZERO_MEANS_SOMETHING)


def _trimmed(value: Any) -> Any:
    return [item for item in value if not _is_filler("", item)] if isinstance(value, list) else value


def build(project: Path, persona: str | None, add_dirs: Sequence[Path] = ()) -> MCPServer[Any]:
    cancellations = Cancellations()
    server = _Server(
        persona or "researchkit",
        version=__version__,
        instructions=_INSTRUCTIONS,
        log_level="WARNING",
        middleware=[cancellations],
    )
    tools = Handlers(project, add_dirs, cancellations)
    offered: list[tuple[Any, ToolAnnotations]] = [(tools.wait, _READS)]
    if persona is None:
        asking = (
            tools.ask,
            tools.review,
            tools.checkpoint,
            tools.interview,
            tools.standing,
            tools.persona,
            tools.escalate,
        )
        offered = [*((tool, _ASKS) for tool in asking), *offered, (tools.sessions, _CANCELS)]
    else:
        found = persona_files.find(persona, project)
        description = found.fields.description.strip() or f"Consult the adviser {found.name}."
        server.add_tool(tools.consulting(found.name), found.tool_name, description=description, annotations=_ASKS)
    for tool, annotations in offered:
        server.add_tool(tool, description=" ".join(tool.__doc__.split()), annotations=annotations)
    return server


def workspace(given: str | None) -> str | None:
    """Cursor starts a user's servers in the home folder, and does not always fill in `${workspaceFolder}`."""
    if given is None:
        is_adrift = Path.cwd() in (real_path(Path.home()), Path("/"))
    else:
        is_adrift = given in ("", "${workspaceFolder}")
    if not is_adrift:
        return given
    listed = os.environ.get("WORKSPACE_FOLDER_PATHS", "")
    return next((folder for folder in (listed, *listed.split(",")) if os.path.isdir(folder)), None)


def serve(project: Path, persona: str | None, add_dirs: Sequence[Path]) -> None:
    # A host that is told to pass on an unset variable passes it empty, or passes the reference itself.
    for name, value in list(os.environ.items()):
        if value in ("", f"${name}", f"${{env:{name}}}"):
            del os.environ[name]
    os.chdir(project)
    is_spare = persona is None and plugin.repeats_the_users_server()
    server = MCPServer("researchkit", log_level="WARNING") if is_spare else build(project, persona, add_dirs)
    server.run("stdio")
