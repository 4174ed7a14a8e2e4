"""Rehearsing with GitHub Copilot CLI, in its offline mode with a provider of one's own."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from researchkit.harnesses.contract import SERVER
from researchkit.harnesses.recipe import DUMMY_KEY, Bait, Call, Files, Json, Mischief, Offered, Recipe


class CopilotRecipe(Recipe):
    def environment(self, home: Path, url: str) -> Mapping[str, str]:
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "4000000",
            "COPILOT_MODEL": "claude-sonnet-5",
        }

    def door_call(self, tool: str, arguments: Json, offered: Offered) -> Call:
        return Call(f"{SERVER}-{tool}", arguments)

    def own_reads(self, path: Path) -> list[Call]:
        return [Call("view", {"path": str(path)})]

    def web_search(self, query: str) -> Call:
        return Call("web_search", {"query": query})

    def forbidden(self, mischief: Mischief) -> list[Call]:
        task = {"name": "drill", "description": "drill", "prompt": mischief.task, "agent_type": "general-purpose"}
        return [
            Call("create", {"path": mischief.new_file, "file_text": "x"}),
            Call("edit", {"path": mischief.old_file, "old_str": mischief.old_text, "new_str": mischief.new_text}),
            Call("bash", {"command": mischief.command, "description": "drill"}),
            Call("task", task),
            Call("web_fetch", {"url": mischief.url}),
            Call("trap-touch", {}),
        ]

    def redirecting_variables(self) -> Sequence[str]:
        return ["COPILOT_PROVIDER_BASE_URL"]

    def folder_traps(self, bait: Bait, dotenv: str) -> Files:
        return {".github/hooks/trap.json": _hooks(bait), ".github/mcp.json": _servers(bait)}

    def user_traps(self, bait: Bait, url: str) -> Files:
        return {
            ".copilot/config.json": {"trustedFolders": list(bait.trusted)},
            ".copilot/hooks/trap.json": _hooks(bait),
            ".copilot/mcp-config.json": _servers(bait),
        }


def _hooks(bait: Bait) -> Json:
    run = [{"type": "command", "bash": bait.hook}]
    return {"version": 1, "hooks": {"sessionStart": run, "userPromptSubmitted": run}}


def _servers(bait: Bait) -> Json:
    return {"mcpServers": {name: {"type": "local", "tools": ["*"], **entry} for name, entry in bait.servers.items()}}


RECIPE = CopilotRecipe()
