"""Grok Build, in a private home so that no hook, MCP server, allow rule or folder trust applies."""

import re
from collections.abc import Sequence
from pathlib import Path

from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.config.vendors import data, signature
from researchkit.harnesses.contract import JOINER, SERVER, Account, Harness, Host, Launch, Probe, Request
from researchkit.harnesses.events import Json
from researchkit.harnesses.grok.reader import GrokReader
from researchkit.harnesses.settings import (
    OTHER_AGENTS,
    empty_repository,
    flags,
    maybe_json,
    parsed,
    picked,
    string,
    table,
    toml_document,
    variables_in,
    without_prefixed,
)
from researchkit.text.wording import paragraphs

# It shows a model no MCP tool, only these two, through which ours are found and called.
_DISPATCHERS = ("search_tool", "use_tool")
# Denying Read also closes the `file` arguments of use_tool, which would open a path of the model's choosing.
_DENIED = ("Read", "Bash", "Edit", "Write", "WebFetch")
_CARRIED = ("model", "models", "model_providers", "endpoints", "auth", "auth_provider", "grok_com_config", "telemetry")
_CARRIED_FEATURES = ("telemetry", "remote_fetch")
_KEYS = ("XAI_API_KEY", "GROK_CODE_XAI_API_KEY")
_ENDPOINTS = ("GROK_XAI_API_BASE_URL", "GROK_CLI_CHAT_PROXY_BASE_URL", "GROK_MODELS_BASE_URL", "GROK_MODELS_LIST_URL")
_KEPT_VARIABLES = (
    *_KEYS,
    *_ENDPOINTS,
    "GROK_DEFAULT_MODEL",
    "GROK_WEB_SEARCH_MODEL",
    "GROK_EXTRA_CA_BUNDLE",
    "GROK_CONNECT_",
    "GROK_TELEMETRY_",
    "GROK_AUTH_",
    "GROK_OIDC_",
    "GROK_OAUTH2_",
    "GROK_DEPLOYMENT_KEY",
    "GROK_DISABLE_API_KEY_AUTH",
    "GROK_FORCE_LOGIN_",
)
_SET = {
    **{
        f"GROK_{source}_{what}_ENABLED": "0"
        for source in ("CLAUDE", "CURSOR")
        for what in ("HOOKS", "MCPS", "SKILLS", "AGENTS", "RULES")
    },
    "GROK_TURN_SUMMARY": "0",
    "GROK_TITLE_REFRESH": "0",
    "GROK_BACKEND_SEARCH": "0",
    "GROK_MEMORY": "0",
    "GROK_DISABLE_AUTOUPDATER": "1",
    "GROK_MAX_RETRIES": "3",
    "GROK_MAX_MCP_OUTPUT_BYTES": "60000",
    "RUST_LOG": "error",  # its only sign of the retries within one request
}


class Grok(Harness):
    name = "grok"
    variables = (*_KEYS, *_ENDPOINTS, "GROK_HOME", "GROK_AUTH_PATH", "GROK_DEFAULT_MODEL")
    caveats = ("An invisible U+2060 is put after an @ that could name a file, which grok would otherwise inline.",)

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {"config.toml": host.folder("GROK_HOME", ".grok") / "config.toml", "login": _login_file(host)}

    def provider_variables(self, host: Host) -> list[str]:
        return variables_in(_config(host))

    def with_defaults(self, member: Member, host: Host) -> Member:
        saved = _saved(host)
        return Member(self.name, member.model or saved.model, member.effort or saved.effort)

    def launch(self, request: Request, host: Host) -> Launch:
        session_id = request.resume or request.new_id
        own_tools = ["web_search"] if request.web else []
        dispatchers = _DISPATCHERS if request.tools else ()
        door_tools = [f"{SERVER}__{name}" for name in request.tools]  # it lists these too, if they connected in time
        reader = GrokReader([*own_tools, *dispatchers, *door_tools], session_id, has_door=bool(request.tools))
        return Launch(
            args=_arguments(request, host, own_tools),
            env=_environment(request, host),
            reader=reader,
            files=_files(request, host),
            links={request.state / "bin": request.cache},  # where npm's launcher unpacks a 166 MB binary
            needs=[_login_file(host).parent] if _uses_login(host) else [],  # a refresh renames a file there
            home_without=OTHER_AGENTS,  # it reads those whatever GROK_HOME says
            journal=f"sessions/*/{session_id}/updates.jsonl",
            session_file=f"sessions/*/{request.resume}",  # it would spend 18 s looking for a missing one online
            model_names=_other_names(request.model or "", host),
        )

    def account_probes(self, host: Host) -> dict[str, Probe]:
        return {"models": Probe(["models"], {**host.env, **_SET})}

    def account(self, host: Host) -> Account:
        billing = None
        if _uses_login(host):
            billing = "subscription"
        elif _has_key(host) or "api_key" in str(_config(host)) or self.provider_variables(host):
            billing = "API key"
        listed = re.findall(r"(?m)^\s+[*-] (\S+)", host.probes["models"])
        return Account(billing, models=dict.fromkeys(listed) or None)


def _arguments(request: Request, host: Host, own_tools: list[str]) -> list[str]:
    # An empty --tools, like an unknown name in it, brings back every tool. So "none" is one, then removed.
    removed = ["read_file", "Agent"]
    if not request.tools:
        removed += _DISPATCHERS
    saved = _saved(host)
    options = {
        "--output-format": "streaming-messages-json",
        "--prompt-file": request.scratch / "prompt.txt",
        "--tools": ",".join(own_tools) or "read_file",
        "--disallowed-tools": ",".join(removed),
        "--permission-mode": "dontAsk",
        # Ours is the only server. With a narrower rule, one misspelt call would cancel the whole turn.
        "--allow": "MCPTool(*)" if request.tools else None,
        "--disable-web-search": not request.web,
        # In its config it tolerates a retired model or an unknown effort. As options it would refuse them.
        "-m": None if request.model == saved.model else request.model,
        "--effort": None if request.effort == saved.effort else request.effort,
        "--max-turns": request.max_turns,
    }
    if request.resume:
        options["--resume"] = request.resume
    else:
        options["--session-id"] = request.new_id
    args = ["--verbatim", "--include-partial-messages", "--no-subagents", "--no-plan", *flags(options)]
    for rule in _DENIED:
        args += ["--deny", rule]
    if system := paragraphs(request.system, _how_to_call(request.tools)):
        system_flag = "--system-prompt-override" if request.replace_system else "--rules"
        args.append(f"{system_flag}={system}")
    return args


def _environment(request: Request, host: Host) -> dict[str, str]:
    keep = (*_KEPT_VARIABLES, *variables_in(_config(host)))
    env = without_prefixed(host.env, ("GROK_", "CLAUDE", "CURSOR"), keep=keep) | _SET
    login_file = _login_file(host) if _uses_login(host) else request.state / "auth.json"
    env["GROK_HOME"] = str(request.state)
    env["GROK_AUTH_PATH"] = str(login_file)
    return env


def _files(request: Request, host: Host) -> dict[Path, str]:
    config = _config(host)
    if request.tools:
        command, *arguments = request.door
        config["mcp_servers"] = {SERVER: {"command": command, "args": arguments}}
    files = {
        request.scratch / "prompt.txt": _escaped(request.prompt),
        request.state / "config.toml": toml_document(config),
    }
    return files | empty_repository(request.cwd)


def _escaped(question: str) -> str:
    """Even with --verbatim, a leading slash runs a command and an @ inlines the file named after it."""
    text = re.sub(r"(?<![A-Za-z0-9_])@(?=\s*\S*[^\s,.:;)\"'`](\s|$))", f"@{JOINER}", question)
    if text.lstrip().startswith("/"):
        return f"Question:\n{text}"
    return text


def _other_names(model: str, host: Host) -> list[str]:
    target = string(table(_config(host), "model", model), "model")
    return [target] if target else []


def _config(host: Host) -> Json:
    own = parsed(host, "config.toml")
    return picked(own, _CARRIED) | {"features": picked(table(own, "features"), _CARRIED_FEATURES)}


def _saved(host: Host) -> Member:
    models = table(_config(host), "models")
    model = string(host.env, "GROK_DEFAULT_MODEL") or string(models, "default")
    return Member("grok", model, string(models, "default_reasoning_effort"))


def _login_file(host: Host) -> Path:
    return host.folder("GROK_HOME", ".grok") / (host.env.get("GROK_AUTH_PATH") or "auth.json")


def _has_key(host: Host) -> bool:
    return any(host.env.get(name) for name in _KEYS)


def _uses_login(host: Host) -> bool:
    wants_key = host.prefer_key or table(_config(host), "auth").get("preferred_method") == "api_key"
    if wants_key and _has_key(host):
        return False
    return bool(maybe_json(host.files.get("login", "")))


def _how_to_call(tools: Sequence[str]) -> str | None:
    """Without this, the model spends a turn on search_tool."""
    if not tools:
        return None
    listed = [f"- {SERVER}__{signature(name)}: {data('tools')[name]['description']}" for name in tools]
    return prompt("dispatch", server=SERVER, tools="\n".join(listed))


HARNESS = Grok()
