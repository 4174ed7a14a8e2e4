"""GitHub Copilot CLI, in a private home so that the user's hooks and MCP servers do not start."""

import json
from pathlib import Path

from researchkit.config.members import Member
from researchkit.harnesses.contract import SERVER, Account, CannotSearch, Harness, Host, Launch, Request
from researchkit.harnesses.copilot.reader import USAGE_FILE, CopilotReader
from researchkit.harnesses.events import Json
from researchkit.harnesses.settings import (
    OTHER_AGENTS,
    empty_repository,
    flags,
    parsed,
    picked,
    string,
    without_prefixed,
)

_KEPT_VARIABLES = (
    "COPILOT_PROVIDER",
    "COPILOT_PROXY_",
    "COPILOT_GITHUB_TOKEN",
    "COPILOT_GH_HOST",
    "COPILOT_API_URL",
    "COPILOT_OFFLINE",
    "COPILOT_AUTO_TIER",
    "COPILOT_CACHE_HOME",
    "COPILOT_DISABLE_KEYTAR",
)
# Who is logged in. The token is in the system's keychain, or here where there is none.
_LOGIN = ("loggedInUsers", "lastLoggedInUser", "authTokens", "copilotTokens")
_CARRIED = ("proxyUrl", "proxyKerberosServicePrincipal", "contextTier", "storeTokenPlaintext")
_HELD = {"disableAllHooks": True, "memory": False, "ide": {"autoConnect": False}, "continueOnAutoMode": False}
# They are needed on every turn: a resume without them has every tool.
_SWITCHES = (
    "--no-auto-update",
    f"--allow-tool={SERVER}",
    "--deny-tool=write",
    "--deny-tool=shell",
    "--deny-tool=url",
    "--disable-builtin-mcps",
    "--no-ask-user",
    "--disallow-temp-dir",
    "--no-remote-export",
)


class Copilot(Harness):
    name = "copilot"
    caps_turns = False
    variables = (
        "COPILOT_HOME",
        "COPILOT_MODEL",
        "COPILOT_OFFLINE",
        "COPILOT_PROVIDER_BASE_URL",
        "COPILOT_PROVIDER_TYPE",
        "COPILOT_PROVIDER_API_KEY",
        "COPILOT_GITHUB_TOKEN",
        "GH_HOST",
    )
    caveats = (
        "It was tested only with a provider of your own, and not with a GitHub login.",
        "It masks its provider's key in all that it prints, so do not use an ordinary word as a dummy key.",
    )

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {name: _home(host) / name for name in ("config.json", "settings.json", "providers.json")}

    def with_defaults(self, member: Member, host: Host) -> Member:
        """A saved effort is not carried over: run without a terminal, copilot itself does not send it."""
        model = member.model or string(host.env, "COPILOT_MODEL") or string(_settings(host), "model")
        return Member(self.name, model, member.effort)

    def sees_images(self, model: str | None, host: Host) -> bool:
        """It drops a tool's image on the way to a provider of the user's own, and says nothing."""
        return False

    def launch(self, request: Request, host: Host) -> Launch:
        if request.web:
            raise CannotSearch("Its web tools have not been shown to be safe, so it does not explore.")
        tools = [f"{SERVER}-{name}" for name in request.tools]
        wire_model = string(host.env, "COPILOT_PROVIDER_WIRE_MODEL")
        return Launch(
            args=_arguments(request, tools),
            env=_environment(request, host),
            reader=CopilotReader(tools, request.resume or request.new_id),
            stdin=request.prompt,
            files=_files(request, host),
            home_without=OTHER_AGENTS,
            session_file=f"session-state/{request.resume}/events.jsonl",
            model_names=[wire_model] if wire_model else [],
        )

    def account(self, host: Host) -> Account:
        if host.env.get("COPILOT_PROVIDER_BASE_URL") or "providers.json" in host.files:
            return Account("own provider")
        if host.env.get("COPILOT_GITHUB_TOKEN") or parsed(host, "config.json").get("loggedInUsers"):
            return Account("subscription")
        return Account(billing=None, notes=["It may also work through `gh auth`, which only --probe can show."])


def _arguments(request: Request, tools: list[str]) -> list[str]:
    available = ",".join(tools) or "none"  # an empty list would give it every tool
    session = f"--resume={request.resume}" if request.resume else f"--session-id={request.new_id}"
    options = {
        "--output-format": "json",
        "--usage-output-file": request.state / USAGE_FILE,
        "--model": request.model,
        "--reasoning-effort": request.effort,
    }
    return [f"--available-tools={available}", *_SWITCHES, session, *flags(options)]


def _environment(request: Request, host: Host) -> dict[str, str]:
    env = without_prefixed(host.env, ("COPILOT_", "GITHUB_COPILOT_"), keep=_KEPT_VARIABLES)
    env.setdefault("COPILOT_CACHE_HOME", str(request.cache))  # its first run takes seconds to unpack itself there
    env["COPILOT_HOME"] = str(request.state)
    env["COPILOT_ALLOW_ALL"] = "false"
    # It would put a tool's longer result in a file, which a member has no tool to open.
    env["COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES"] = "200000"
    if request.model:
        env["COPILOT_MODEL"] = request.model
    return env


def _files(request: Request, host: Host) -> dict[Path, str]:
    servers = {}
    if request.tools:
        command, *arguments = request.door
        servers[SERVER] = {"type": "local", "command": command, "args": arguments, "tools": ["*"], "timeout": 180_000}
    files = {
        request.state / "config.json": json.dumps(picked(parsed(host, "config.json"), _LOGIN)),
        request.state / "settings.json": json.dumps(picked(_settings(host), _CARRIED) | _HELD),
        request.state / "mcp-config.json": json.dumps({"mcpServers": servers}),
        request.state / "copilot-instructions.md": request.system,
    }
    if "providers.json" in host.files:
        files[request.state / "providers.json"] = host.files["providers.json"]
    return files | empty_repository(request.cwd)


def _home(host: Host) -> Path:
    return host.folder("COPILOT_HOME", ".copilot")


def _settings(host: Host) -> Json:
    """Older releases kept them in config.json."""
    return parsed(host, "config.json") | parsed(host, "settings.json")


HARNESS = Copilot()
