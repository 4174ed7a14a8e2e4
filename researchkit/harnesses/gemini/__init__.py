"""Gemini CLI, in a private home so that none of the user's hooks, extensions or allow rules apply."""

import json
import re
from pathlib import Path

from researchkit.config.members import Member
from researchkit.harnesses.contract import JOINER, SERVER, Account, Harness, Host, Launch, Probe, Request
from researchkit.harnesses.events import Json
from researchkit.harnesses.gemini import user
from researchkit.harnesses.gemini.reader import CHATS, TELEMETRY, WEB_SEARCH, GeminiReader
from researchkit.harnesses.settings import flags, toml_document, without

# With no tool at all it sends an empty declaration, which the API is reported to refuse. This one lists the
# session's own background jobs, of which there can be none.
_INERT_TOOL = "list_background_processes"
_DEFAULT_MODEL = "pro"  # left to itself, a router may hand the question to a small model
_QUIET = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_SANDBOX": "false", "NO_BROWSER": "true", "NO_COLOR": "1"}
_SET = {
    **_QUIET,
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # its own empty folder; in an untrusted one it starts no MCP server
    # Its telemetry, kept in a private file, is the only place where it tells why a reply ended.
    "GEMINI_TELEMETRY_ENABLED": "true",
    "GEMINI_TELEMETRY_TARGET": "local",
    "GEMINI_TELEMETRY_LOG_PROMPTS": "true",  # or it leaves out the chunks of a reply
    "GEMINI_TELEMETRY_USE_COLLECTOR": "false",
}
_UNSET = (
    "GEMINI_WRITE_SYSTEM_MD",  # makes it write a prompt file
    "GEMINI_SYSTEM_MD",  # makes it read one
    "GEMINI_CLI_IDE_WORKSPACE_PATH",  # this and the next attach it to an editor's folders
    "GEMINI_CLI_IDE_SERVER_PORT",
    "GEMINI_RESTRICTED_MODE",
)
_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_BILLING = {user.LOGIN: "Google login", user.API_KEY: "API key", "vertex-ai": "Vertex AI"}


class Gemini(Harness):
    name = "gemini"
    variables = (
        "GEMINI_API_KEY",
        "GEMINI_MODEL",
        "GEMINI_CLI_HOME",
        "GOOGLE_GEMINI_BASE_URL",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_GENAI_USE_VERTEXAI",
        "GOOGLE_VERTEX_BASE_URL",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GEMINI_CLI_CUSTOM_HEADERS",
        "DBUS_SESSION_BUS_ADDRESS",
    )

    def settings_files(self, host: Host) -> dict[str, Path]:
        home = user.home(host)
        return {
            "settings.json": home / "settings.json",
            "login": home / "oauth_creds.json",
            "stored key": home / "gemini-credentials.json",
            "env": home / ".env",
            "home env": home.parent / ".env",
        }

    def with_defaults(self, member: Member, host: Host) -> Member:
        return member._replace(model=member.model or user.model(host) or _DEFAULT_MODEL)

    def launch(self, request: Request, host: Host) -> Launch:
        own_tools = _own_tools(request)
        door_tools = [f"mcp_{SERVER}_{name}" for name in request.tools]
        files = _files(request, host, own_tools)
        reader = GeminiReader(
            [*own_tools, *door_tools],
            model=request.model or "",
            resumed=request.resume is not None,
            can_fall_back=user.can_fall_back_to_key(host),
        )
        resumed_id = request.resume or ""
        return Launch(
            args=_arguments(request),
            env=_environment(request, host),
            reader=reader,
            stdin="/ask",
            files=files,
            links={request.state / ".gemini" / name: user.home(host) / name for name in _LOGIN_FILES},
            needs=[host.home / ".config/gcloud", host.home / "Library/Keychains"],
            stdout_to_file=True,  # on a pipe it exits without flushing
            session_file=CHATS.format(id=resumed_id[:8]),
            journal=TELEMETRY,
            model_names=user.other_names(request.model or "", host),
        )

    def account_probes(self, host: Host) -> dict[str, Probe]:
        env = user.environment(host) | _QUIET | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        no_extras = ["--allowed-mcp-server-names", "none", "-e", "none"]
        probes = {"models": Probe(["--list-models", "-o", "json", *no_extras], env)}
        if user.auth(host).get("selectedType") == user.API_KEY and not user.has_key(host):
            # Given no question, it gets as far as asking for one only if its keychain has a key.
            probes["stored key"] = Probe(no_extras, env)
        return probes

    def account(self, host: Host) -> Account:
        kind = user.auth_type(host)
        listed = re.findall(r'"(?:id|name)": "([a-z][^"]+)"', host.probes["models"])
        models = dict.fromkeys(listed) or None
        has_key = user.has_key(host) or "No input provided" in host.probes.get("stored key", "")
        if kind == user.LOGIN:
            notes = []
            if has_key:
                notes.append("If Google no longer serves this login, your API key is used, and that is said.")
            in_keychain = user.environment(host).get("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE") == "true"
            if "login" in host.files or in_keychain:
                return Account(_BILLING[kind], models, notes)
            kind = user.API_KEY
        if kind == user.API_KEY and not has_key:
            return Account(billing=None, models=models)
        return Account(_BILLING.get(kind, kind), models)


def _own_tools(request: Request) -> list[str]:
    if request.web:
        return [WEB_SEARCH]
    if request.tools:
        return []
    return [_INERT_TOOL]


def _files(request: Request, host: Host, own_tools: list[str]) -> dict[Path, str]:
    private = request.state / ".gemini"
    # On stdin, /init would write GEMINI.md and any @word would inline a file. A custom command's text is
    # sent as it is, but for three sequences.
    prompt = re.sub(r"[!@](?=\{)|\{(?=\{args\}\})", rf"\g<0>{JOINER}", request.prompt)
    files = {
        private / "commands" / "ask.toml": toml_document({"prompt": prompt}),
        private / "settings.json": json.dumps(_settings(request, host, own_tools)),
        private / ".env": "",  # it loads the first that it finds above its folder, so the search ends here
        request.scratch / "policy.toml": _policy(own_tools),
    }
    if request.replace_system:
        files[request.scratch / "system.md"] = request.system.replace("${", f"${JOINER}{{")
    elif request.system:  # in GEMINI.md, @path imports a file
        files[private / "GEMINI.md"] = re.sub(r"(?<!\S)@", f"@{JOINER}", request.system)
    return files


def _environment(request: Request, host: Host) -> dict[str, str]:
    env = without(user.environment(host), _UNSET) | _SET
    env["GEMINI_CLI_HOME"] = str(request.state)
    env["NODE_COMPILE_CACHE"] = str(request.cache)
    env["GEMINI_TELEMETRY_OUTFILE"] = str(request.state / TELEMETRY)
    if request.replace_system:
        env["GEMINI_SYSTEM_MD"] = str(request.scratch / "system.md")
    return env


def _arguments(request: Request) -> list[str]:
    options = {
        "-o": "stream-json",
        "--approval-mode": "default",
        "--allowed-mcp-server-names": SERVER,
        "-e": "none",
        "--admin-policy": request.scratch / "policy.toml",
        "-m": request.model,
    }
    if request.resume:
        options["--resume"] = request.resume
    else:
        options["--session-id"] = request.new_id
    return flags(options)


def _settings(request: Request, host: Host, own_tools: list[str]) -> Json:
    ours: Json = {
        "security": {"folderTrust": {"enabled": False}},
        "tools": {"core": own_tools},
        "context": {"includeDirectoryTree": False, "memoryBoundaryMarkers": [".gemini"]},
        "general": {
            "maxAttempts": 4,
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "topicUpdateNarration": False,
            "sessionRetention": {"enabled": False},
        },
        "advanced": {"ignoreLocalEnv": True},
        "hooksConfig": {"enabled": False},
        "skills": {"enabled": False},
        "experimental": {"enableAgents": False},
        "model": {"maxSessionTurns": request.max_turns or -1},
        "modelConfigs": user.model_configs(host, request.model, request.effort),
    }
    if request.tools:
        command, *arguments = request.door
        ours["mcpServers"] = {SERVER: {"command": command, "args": arguments, "trust": True}}
    settings = user.carried_settings(host)
    for section, values in ours.items():
        settings[section] = settings.get(section, {}) | values
    return settings


def _policy(own_tools: list[str]) -> str:
    """Holds by itself, as `tools.core` does. Both are set because a system policy makes gemini ignore this one."""
    rules: list[Json] = [{"toolName": "*", "decision": "deny", "priority": 997}]
    rules += [{"toolName": tool, "decision": "allow", "priority": 998} for tool in own_tools]
    rules.append({"toolName": "*", "mcpName": SERVER, "decision": "allow", "priority": 998})
    return "".join(f"[[rule]]\n{toml_document(rule)}" for rule in rules)


HARNESS = Gemini()
