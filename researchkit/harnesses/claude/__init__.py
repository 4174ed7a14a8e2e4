"""Claude Code."""

import json
import re
import sys
from pathlib import Path

from researchkit.config.members import Member
from researchkit.config.vendors import vendors
from researchkit.harnesses.claude import caller, user
from researchkit.harnesses.claude.reader import STRICT_MCP, ClaudeReader
from researchkit.harnesses.contract import SERVER, Account, Caller, Copy, Harness, Host, Launch, Probe, Request
from researchkit.harnesses.events import Json
from researchkit.harnesses.settings import flags, maybe_json, string, table, without

_STREAMING = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
_LOCKED_DOWN = ["--restricted", "--disable-slash-commands", "--permission-mode", "dontAsk"]
_ONLY_ASKING = [*_STREAMING, "--safe-mode", "--tools", "", "--no-session-persistence"]
_SET = {
    "CLAUDE_CODE_MAX_RETRIES": "6",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    # --safe-mode would see to these three, but it also drops our server.
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "ENABLE_TOOL_SEARCH": "false",  # it would hide our tools behind one that members lack
    "MAX_MCP_OUTPUT_TOKENS": "50000",
}
# In order, these leave out our tools, stop the session being saved, and lift the retry cap.
_UNSET = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SKIP_PROMPT_HISTORY", "CLAUDE_CODE_RETRY_WATCHDOG")
_EFFORT = "CLAUDE_CODE_EFFORT_LEVEL"  # it outranks --effort
_BILLING = {"claude.ai": "subscription", "oauth_token": "subscription or token", "api_key": "API key"}
_PLANS_WITH_FABLE = ("max", "ultra")


class Claude(Harness):
    name = "claude"
    variables = (
        user.KEY,
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_MODEL",
        "ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_DEFAULT_FABLE_MODEL",
        "ANTHROPIC_DEFAULT_OPUS_MODEL",
        "ANTHROPIC_DEFAULT_SONNET_MODEL",
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        *user.CLOUDS,
        "AWS_PROFILE",
        "AWS_REGION",
        "AWS_BEARER_TOKEN_BEDROCK",
        "ANTHROPIC_VERTEX_PROJECT_ID",
        "CLOUD_ML_REGION",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "ANTHROPIC_VERTEX_BASE_URL",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH",
    )
    caller_variables = caller.VARIABLES
    caps_budget = True
    may_bill_extra = True
    takes_pictures = True

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {"settings.json": user.home(host) / "settings.json", "login": user.home(host) / ".credentials.json"}

    def launch_probes(self, host: Host) -> dict[str, Probe]:
        # On macOS the login is in the keychain, and claude reports one only when no key outranks it.
        if sys.platform == "darwin" and "login" not in host.files:
            return {"login": Probe(["auth", "status"], without(host.env, [user.KEY]))}
        return {}

    def default_probes(self, member: Member, host: Host) -> dict[str, Probe]:
        """Which saved effort applies depends on the model and the version, so claude itself is asked."""
        if member.effort:
            return {}
        settings = user.settings(host)
        if "effortLevel" not in settings and "modelSettings" not in settings:
            return {}
        probe = Probe(
            args=[*_ONLY_ASKING, "--setting-sources", "user", *flags({"--model": member.model})],
            env=_environment(host, effort=None),
            stdin=_control_request("get_settings"),
        )
        return {"applied": probe}

    def with_defaults(self, member: Member, host: Host) -> Member:
        env = user.environment(host)
        model = member.model or string(env, "ANTHROPIC_MODEL") or string(user.settings(host), "model")
        effort = member.effort or _saved_effort(host)
        return Member(self.name, model, effort)

    def billing_warning(self, member: Member, host: Host) -> str | None:
        """In print mode claude bills usage credits without asking, as its documentation on models says."""
        model = member.model
        if model is None or not user.uses_subscription(host):
            return None
        if not _may_use_credits(model, host):
            return None
        plan = user.plan(host)
        whose = f"your Claude {plan.capitalize()} plan" if plan else "your Claude plan"
        return (
            f"claude:{model} may be billed to usage credits, outside {whose}, and claude will not ask first. "
            'To stay within it, name claude:opus, or set flagships = ["claude:opus"] in your config.'
        )

    def caller(self, host: Host) -> Caller | None:
        return caller.find(host)

    def copy_of(self, vendor_id: str, host: Host) -> Copy:
        folders = ("projects/*", "session-env", "file-history", "debug", "todos")
        return Copy(user.home(host), globs=[f"{folder}/{vendor_id}*" for folder in folders])

    def denied_reads(self, host: Host) -> list[str]:
        return user.denied_reads(host)

    def launch(self, request: Request, host: Host) -> Launch:
        own_tools = ["WebSearch"] if request.web else []
        tools = [*own_tools, *(f"mcp__{SERVER}__{name}" for name in request.tools)]
        files = _files(request, host, tools)
        reader = ClaudeReader(tools, resumed=request.resume is not None, has_door=bool(request.tools))
        return Launch(
            args=_arguments(request, host, own_tools),
            env=_environment(host, effort=request.effort),
            reader=reader,
            stdin=_user_message(request),
            files=files,
            needs=[user.home(host), host.home / "Library/Keychains"],
            model_names=user.other_names(request.model, host) if request.model else [],
            notes=user.notes(host),
        )

    def account_probes(self, host: Host) -> dict[str, Probe]:
        env = _environment(host, effort=None)
        return {
            "status": Probe(["auth", "status"], env),
            "models": Probe([*_ONLY_ASKING, *_LOCKED_DOWN], env, _control_request("initialize")),
        }

    def account(self, host: Host) -> Account:
        status = maybe_json(host.probes["status"])
        models = _listed_models(host)
        env = user.environment(host)
        is_own_provider = any(env.get(name) for name in user.CLOUDS)
        return Account(
            billing=_billing(status),
            models=models if models and not is_own_provider else None,
            notes=user.notes(host),
        )


def _saved_effort(host: Host) -> str | None:
    from_variable = user.environment(host).get(_EFFORT, "").lower()
    response = _control_response(host.probes.get("applied", ""))
    from_settings = string(table(response, "applied"), "effort")
    for effort in (from_variable, from_settings):
        if effort in vendors()["claude"].efforts:
            return effort
    return None


def _may_use_credits(model: str, host: Host) -> bool:
    names = " ".join([model, *user.other_names(model, host)]).lower()
    is_fable = "fable" in names or model == "best"
    is_long_4_6 = re.search(r"4-6\S*\[1m\]", names) is not None
    if user.plan(host) in _PLANS_WITH_FABLE:
        return is_long_4_6 and "sonnet" in names
    return is_long_4_6 or is_fable


def _billing(status: Json) -> str | None:
    if not status.get("loggedIn"):
        return None
    method = str(status.get("authMethod"))
    if method in _BILLING:
        return _BILLING[method]
    if "helper" in method:
        return "key helper"
    return str(status.get("apiProvider"))


def _listed_models(host: Host) -> dict[str, list[str] | None]:
    """Each model's efforts, under its alias and under its id."""
    response = _control_response(host.probes["models"])
    models = {}
    for model in response.get("models") or []:
        for key in ("value", "resolvedModel"):
            if name := string(model, key):
                models[name.removesuffix("[1m]")] = model.get("supportedEffortLevels")
    return models


def _files(request: Request, host: Host, tools: list[str]) -> dict[Path, str]:
    settings = user.carried_settings(host) | {"permissions": {"allow": tools}, "disableAllHooks": True}
    files = {
        request.scratch / "settings.json": json.dumps(settings),
        request.scratch / "system.md": request.system,
    }
    if request.tools:
        command, *arguments = request.door
        server = {"command": command, "args": arguments, "alwaysLoad": True}
        files[request.scratch / "mcp.json"] = json.dumps({"mcpServers": {SERVER: server}})
    return files


def _arguments(request: Request, host: Host, own_tools: list[str]) -> list[str]:
    system_flag = "--system-prompt-file" if request.replace_system else "--append-system-prompt-file"
    options = {
        STRICT_MCP: STRICT_MCP not in host.rejected,
        "--include-partial-messages": True,
        "--safe-mode": not request.tools,
        "--mcp-config": request.scratch / "mcp.json" if request.tools else None,
        "--tools": ",".join(own_tools),
        "--settings": request.scratch / "settings.json",
        system_flag: request.scratch / "system.md" if request.system else None,
        "--model": request.model,
        "--effort": request.effort,
        "--resume": request.resume,
        "--no-session-persistence": not request.persist,
        "--max-turns": request.max_turns,
        "--max-budget-usd": request.budget_usd,
    }
    return [*_STREAMING, *_LOCKED_DOWN, *flags(options)]


def _environment(host: Host, *, effort: str | None) -> dict[str, str]:
    unwanted = list(_UNSET)
    if effort:
        unwanted.append(_EFFORT)
    if user.key_is_optional(host) and user.is_logged_in(host):
        unwanted.append(user.KEY)
    return without(user.environment(host), unwanted) | _SET


def _user_message(request: Request) -> str:
    message = {"role": "user", "content": _content(request)}
    # Without client_composed, claude runs /commands and inlines @files.
    return json.dumps({"type": "user", "message": message, "client_composed": True}) + "\n"


def _content(request: Request) -> str | list[Json]:
    if not request.pictures:
        return request.prompt
    blocks: list[Json] = []
    for picture in request.pictures:
        source = {"type": "base64", "media_type": picture.media_type, "data": picture.data}
        blocks.append({"type": "image", "source": source})
    blocks.append({"type": "text", "text": request.prompt})
    return blocks


def _control_request(subtype: str) -> str:
    return json.dumps({"type": "control_request", "request_id": "1", "request": {"subtype": subtype}}) + "\n"


def _control_response(output: str) -> Json:
    for line in output.split("\n"):
        if '"control_response"' in line:
            return table(maybe_json(line), "response", "response")
    return {}


HARNESS = Claude()
