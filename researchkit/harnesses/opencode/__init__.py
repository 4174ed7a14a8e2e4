"""OpenCode, with private folders and a config of ours. It runs a folder's plugins whatever it is told."""

import json
from pathlib import Path

from researchkit.config.members import Member
from researchkit.harnesses.contract import SERVER, Account, CannotSearch, Harness, Host, Launch, Probe, Request
from researchkit.harnesses.events import Json
from researchkit.harnesses.opencode import user
from researchkit.harnesses.opencode.reader import OpencodeReader
from researchkit.harnesses.settings import OTHER_AGENTS, empty_repository, flags, table, without_prefixed

_AGENT = "researchkit-reader"
_ONLY_OUR_TOOLS = {"*": "deny", f"{SERVER}_*": "allow"}
_KEPT_VARIABLES = ("OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT", "OPENCODE_MODELS_", "OPENCODE_DISABLE_MODELS_FETCH")
_TURNED_OFF = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS", "LSP_DOWNLOAD", "AUTOUPDATE", "AUTOCOMPACT")


class Opencode(Harness):
    name = "opencode"
    caps_turns = False
    variables = ("OPENCODE_API_KEY", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "XDG_DATA_HOME", "XDG_STATE_HOME")
    caveats = (
        "It does not report its model. Only API keys were tested, and a login that needs a plugin of yours is lost.",
        "With no model of your own, it picks one itself, which may be a free one of opencode's.",
    )

    def settings_files(self, host: Host) -> dict[str, Path]:
        return user.settings_files(host)

    def provider_variables(self, host: Host) -> list[str]:
        return user.variables(host)

    def with_defaults(self, member: Member, host: Host) -> Member:
        return Member(self.name, member.model or user.default_model(host), member.effort)

    def default_probes(self, member: Member, host: Host) -> dict[str, Probe]:
        """It ignores an effort that the model lacks, and says nothing."""
        return self.account_probes(host) if member.effort else {}

    def account_probes(self, host: Host) -> dict[str, Probe]:
        env = {**host.env, "OPENCODE_PURE": "1", "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        return {user.MODELS: Probe(["models", "--verbose"], env)}

    def sees_images(self, model: str | None, host: Host) -> bool:
        """It knows of a model that the user has defined only what the definition says."""
        provider, _, name = (model or "").partition("/")
        defined = table(user.config(host), "provider", provider)
        return "npm" not in defined or "image" in str(table(defined, "models", name, "modalities").get("input"))

    def launch(self, request: Request, host: Host) -> Launch:
        if request.web:
            raise CannotSearch("Its web tools have not been shown to be safe, so it does not explore.")
        options = {
            "--agent": _AGENT,
            "--model": request.model,
            "--variant": request.effort,
            "--session": request.resume,
        }
        # Without a title, a model is asked for one. Only the log tells of retries, and why a model was not found.
        args = ["run", "--format", "json", "--title", "researchkit", "--print-logs", "--log-level", "INFO"]
        files = {
            request.scratch / "opencode.json": json.dumps(_config(request, host)),
            request.scratch / "system.md": request.system or "Answer the question.",
        }
        if user.RECENT in host.files:
            files[request.state / "state/opencode/model.json"] = host.files[user.RECENT]
        return Launch(
            args=args + flags(options),
            env=_environment(request, host),
            reader=OpencodeReader([f"{SERVER}_{name}" for name in request.tools]),
            stdin=request.prompt,
            files=files | empty_repository(request.cwd),  # or a plugin in a folder above would run
            links={request.state / "data/opencode/auth.json": user.login_file(host)},
            home_without=(*OTHER_AGENTS, ".opencode"),
            stdout_to_file=True,  # it exits without waiting for a pipe to drain
            session_file="data/opencode/opencode*.db",
            notes=_effort_notes(request, host),
        )

    def account(self, host: Host) -> Account:
        models = user.models(host)
        if not models:
            return Account(billing=None)
        return Account("its provider", models)


def _config(request: Request, host: Host) -> Json:
    # Written inline, {file:…} and {env:…} in a prompt would be expanded. Text that comes from a file is not.
    agent = {"mode": "primary", "permission": _ONLY_OUR_TOOLS, "prompt": "{file:./system.md}"}
    config = user.carried(host) | {
        "permission": _ONLY_OUR_TOOLS,
        "default_agent": _AGENT,  # an unknown --agent only warns
        "agent": {_AGENT: agent},
        "snapshot": False,
        "share": "disabled",
        "lsp": False,
        "formatter": False,
        "tool_output": {"max_lines": 100_000, "max_bytes": 200_000},  # it would put more in a file of its own
    }
    if request.tools:
        config["mcp"] = {SERVER: {"type": "local", "command": list(request.door), "timeout": 180_000}}
    return config


def _environment(request: Request, host: Host) -> dict[str, str]:
    env = without_prefixed(host.env, ("OPENCODE",), keep=(*_KEPT_VARIABLES, *user.variables(host)))
    # A shim of mise's finds its tools through the XDG variables that are moved below.
    env.setdefault("MISE_DATA_DIR", str(host.folder("XDG_DATA_HOME", ".local/share") / "mise"))
    env.setdefault("MISE_CONFIG_DIR", str(host.folder("XDG_CONFIG_HOME", ".config") / "mise"))
    env |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in _TURNED_OFF}
    return env | {
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG": str(request.scratch / "opencode.json"),
        "XDG_DATA_HOME": str(request.state / "data"),
        "XDG_STATE_HOME": str(request.state / "state"),
        # These hold nothing of the user's, and sharing them spares each launch a download.
        "XDG_CONFIG_HOME": str(request.cache / "config"),
        "XDG_CACHE_HOME": str(request.cache / "cache"),
    }


def _effort_notes(request: Request, host: Host) -> list[str]:
    efforts = user.models(host).get(request.model or "")
    if request.effort is None or user.MODELS not in host.probes or (efforts and request.effort in efforts):
        return []
    if efforts is None:
        return [f"It could not be checked that its model has the effort {request.effort}."]
    return [f"The effort {request.effort} was not sent: opencode gives {request.model} {', '.join(efforts) or 'none'}."]


HARNESS = Opencode()
