"""Kimi Code, in a private home so that the user's hooks and MCP servers do not start."""

import json
from pathlib import Path

from researchkit.config.members import Member
from researchkit.harnesses.contract import JOINER, SERVER, Account, CannotSearch, Harness, Host, Launch, Request
from researchkit.harnesses.events import Json
from researchkit.harnesses.kimi.reader import WEB_SEARCH, KimiReader
from researchkit.harnesses.settings import (
    OTHER_AGENTS,
    flags,
    parsed,
    picked,
    string,
    table,
    toml_document,
    variables_in,
    without_prefixed,
)

_EFFORT = "KIMI_MODEL_THINKING_EFFORT"
_KEPT_VARIABLES = (
    "KIMI_API_KEY",
    "KIMI_BASE_URL",
    "KIMI_MODEL_",
    "KIMI_WEB_SEARCH_",
    "KIMI_OAUTH_",
    "KIMI_DISABLE_TELEMETRY",
    "KIMI_CODE_BASE",
    "KIMI_CODE_OAUTH",
    "KIMI_CODE_CUSTOM_HEADERS",
    "KIMI_CODE_IDENTITY_",
    "KIMI_CODE_REGION_",
)
_CARRIED = (
    "default_model",
    "default_provider",
    "providers",
    "models",
    "services",
    "thinking",
    "telemetry",
    "identity",
    "model_catalog",
)
# A refresh renames a file in `credentials` under a lock in `oauth`, so the folders are linked, not the files.
_LINKED = ("credentials", "oauth", "region", "device_id", "bin")


# Kimi takes its prompt only as an argument, which `ps` shows and Linux caps at 128 KiB. Node runs this first, and
# it swaps the real prompt in from a private file. The receipt proves that it did.
_PLACEHOLDER = "--prompt=researchkit-prompt-not-loaded"
_PRELOAD = f"""
const fs = require("fs"), at = process.argv.indexOf("{_PLACEHOLDER}");
if (at >= 0) {{
  process.argv[at] = "--prompt=" + fs.readFileSync(__dirname + "/prompt.txt", "utf8");
  fs.writeFileSync(__dirname + "/receipt", "");
}}
"""


class Kimi(Harness):
    name = "kimi"
    variables = (
        "KIMI_CODE_HOME",
        "KIMI_API_KEY",
        "KIMI_MODEL_NAME",
        "KIMI_MODEL_API_KEY",
        "KIMI_MODEL_BASE_URL",
        "KIMI_WEB_SEARCH_BASE_URL",
        "KIMI_WEB_SEARCH_API_KEY",
        "KIMI_CODE_CUSTOM_HEADERS",
    )
    caveats = ("It reports neither its model nor its tokens. Only the npm build has been tested.",)

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {"config.toml": _home(host) / "config.toml"}

    def provider_variables(self, host: Host) -> list[str]:
        return variables_in(_config(host))

    def with_defaults(self, member: Member, host: Host) -> Member:
        saved_model = None if host.env.get("KIMI_MODEL_NAME") else string(_config(host), "default_model")
        saved_effort = string(host.env, _EFFORT) or _saved_effort(host)
        return Member(self.name, member.model or saved_model, member.effort or saved_effort)

    def sees_images(self, model: str | None, host: Host) -> bool:
        capabilities = table(_config(host), "models", model or "").get("capabilities")
        return "image_in" in str(capabilities or host.env.get("KIMI_MODEL_CAPABILITIES"))

    def launch(self, request: Request, host: Host) -> Launch:
        if request.web and not _can_search(host):  # the tool would be silently absent
            hint = "Run `kimi login`, or add [services.moonshot_search] to its config.toml."
            raise CannotSearch("It has no search service.", hint)
        tools = [WEB_SEARCH] if request.web else []
        tools += [f"mcp__{SERVER}__{name}" for name in request.tools]
        return Launch(
            args=_arguments(request),
            env=_environment(request, host),
            reader=KimiReader(tools),
            files=_files(request, host, tools),
            links={request.state / name: _home(host) / name for name in _LINKED},
            home_without=OTHER_AGENTS,  # it reads those whatever KIMI_CODE_HOME says
            receipt=request.scratch / "receipt",
        )

    def account(self, host: Host) -> Account:
        if host.env.get("KIMI_MODEL_API_KEY"):
            return Account("API key")
        config = _config(host)
        models = {name: table(config, "models", name).get("support_efforts") for name in table(config, "models")}
        if not models:
            return Account(billing=None)
        billing = "subscription" if "oauth" in _provider(host) else "API key"
        return Account(billing, models)


def _arguments(request: Request) -> list[str]:
    args = ["--output-format", "stream-json", _PLACEHOLDER]
    if request.resume:
        args += ["--session", request.resume]
    else:  # the agent, and with it the list of tools, is bound when a session opens
        args += ["--agent-file", str(request.scratch / "agent.md")]
    return args + flags({"-m": request.model})


def _environment(request: Request, host: Host) -> dict[str, str]:
    keep = (*_KEPT_VARIABLES, *variables_in(_config(host)))
    env = without_prefixed(host.env, ("KIMI_",), keep=keep)
    preload = json.dumps(str(request.scratch / "preload.cjs"), ensure_ascii=False)
    node_options = env.get("NODE_OPTIONS", "")
    env |= {
        "KIMI_CODE_HOME": str(request.state),
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "6",
        "NODE_COMPILE_CACHE": str(request.cache),
        "NODE_OPTIONS": f"{node_options} --require={preload}".strip(),
    }
    # From its config, an effort that the model lacks falls back to one that it has. From here it is sent.
    left_to_config = request.effort == _saved_effort(host) and _EFFORT not in env
    if request.effort and not left_to_config:
        env[_EFFORT] = request.effort
    if request.max_turns:
        env["KIMI_LOOP_MAX_STEPS_PER_TURN"] = str(request.max_turns)
    return env


def _files(request: Request, host: Host, tools: list[str]) -> dict[Path, str]:
    prompt = request.prompt
    if prompt.lstrip().startswith("/"):  # a leading /goal starts a loop that these tools cannot end
        prompt = f"Question:\n{prompt}"
    files = {
        request.scratch / "agent.md": _agent_file(request.system, tools),
        request.scratch / "preload.cjs": _PRELOAD,
        request.scratch / "prompt.txt": prompt,
        request.state / "config.toml": toml_document(_config(host)),
    }
    if request.tools:
        command, *arguments = request.door
        server = {"command": command, "args": arguments, "toolTimeoutMs": 180_000}
        files[request.state / "mcp.json"] = json.dumps({"mcpServers": {SERVER: server}})
    return files


def _agent_file(system: str, tools: list[str]) -> str:
    header = f"name: researchkit-reader\ndescription: Adviser\ntools: [{', '.join(tools)}]\nsubagents: []"
    # Kimi's own prompt, ${base_prompt}, is about tools that a member lacks, and brings in AGENTS.md files.
    body = system.replace("${", f"${JOINER}{{") or "Answer the question."
    return f"---\n{header}\n---\n{body}\n"


def _saved_effort(host: Host) -> str | None:
    return string(table(_config(host), "thinking"), "effort")


def _home(host: Host) -> Path:
    return host.folder("KIMI_CODE_HOME", ".kimi-code")


def _config(host: Host) -> Json:
    return picked(parsed(host, "config.toml"), _CARRIED)


def _provider(host: Host) -> Json:
    config = _config(host)
    model = table(config, "models", string(config, "default_model") or "")
    name = string(model, "provider") or string(config, "default_provider") or ""
    return table(config, "providers", name)


def _can_search(host: Host) -> bool:
    service = table(_config(host), "services", "moonshot_search") or host.env.get("KIMI_WEB_SEARCH_BASE_URL")
    return bool(service) or "oauth" in _provider(host)


HARNESS = Kimi()
