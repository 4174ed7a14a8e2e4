"""OpenAI Codex."""

import re
from pathlib import Path

from researchkit.config.members import Member
from researchkit.config.vendors import vendors
from researchkit.harnesses.codex import user
from researchkit.harnesses.codex.reader import STRICT_CONFIG, CodexReader
from researchkit.harnesses.contract import SERVER, Account, CannotSearch, Copy, Harness, Host, Launch, Probe, Request
from researchkit.harnesses.events import Json
from researchkit.harnesses.settings import dotenv, flags, string, toml_document, toml_value, variables_in, without

_UNSAFE_FEATURES = (
    "shell_tool",
    "shell_snapshot",
    "view_image",
    "apps",
    "plugins",
    "hooks",
    "image_generation",
    "multi_agent_v2",
    "skill_mcp_dependency_install",
)
_SAFETY: Json = {
    "sandbox_mode": "read-only",
    "approval_policy": "never",
    "notify": [],
    "agents.enabled": False,
    # A refused apply_patch still tells whether its context matched, in any file that codex itself may read.
    "default_permissions": "researchkit",
    "permissions.researchkit.filesystem": {":minimal": "read"},
    # Nothing is to be picked up from a repository that happens to lie above the private folder.
    "project_doc_max_bytes": 0,
    "project_root_markers": [],
    **{f"features.{name}": False for name in _UNSAFE_FEATURES},
}
_OPTIONAL: Json = {
    "analytics.enabled": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "include_permissions_instructions": False,
    "tools.experimental_request_user_input.enabled": False,
    "features.goals": False,
    "features.memories": False,
    "features.tool_suggest": False,
    "features.sleep_tool": False,
    "features.unbounded_connection_retries": False,
}
_OF_THE_USERS_HOME = ("auth.json", ".env", "AGENTS.md", "AGENTS.override.md")
_LIST_MODELS = ("debug", "models")
_CATALOG_SECONDS = 300  # as long as codex keeps its own copy
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Codex(Harness):
    name = "codex"
    variables = (user.KEY, "CODEX_HOME", "CODEX_ACCESS_TOKEN", "CODEX_OSS_BASE_URL")
    grace = 0.05  # its thread is saved before the answer is reported, and then it idles for two seconds
    takes_pictures = True
    caveats = ("It always sends your own ~/.codex/AGENTS.md, and it does not report which model answered.",)

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {
            "config.toml": user.home(host) / "config.toml",
            "system config.toml": Path("/etc/codex/config.toml"),
            "login": user.home(host) / "auth.json",
            "env": user.home(host) / ".env",
        }

    def launch_probes(self, host: Host) -> dict[str, Probe]:
        if not _logs_in_by_keyring(host):
            return {}
        return {"login": Probe(["login", "status"], host.env)}

    def default_probes(self, member: Member, host: Host) -> dict[str, Probe]:
        """A resume with no model takes that day's default, so the default is learnt and then named."""
        if member.model or string(user.config(host), "model"):
            return {}
        if _logs_in_by_keyring(host):  # another account there would not be noticed
            return self.flagship_probes(host)
        return {"models": Probe(_LIST_MODELS, _environment(host), keep_for=_CATALOG_SECONDS)}

    def with_defaults(self, member: Member, host: Host) -> Member:
        config = user.config(host)
        model = member.model or string(config, "model") or _default_model(host)
        effort = string(config, "model_reasoning_effort")
        if effort == "ultra":  # it goes out as xhigh, with an order to use sub-agents
            effort = "xhigh"
        return Member(self.name, model, member.effort or effort)

    def flagship_probes(self, host: Host) -> dict[str, Probe]:
        return {"models": Probe(_LIST_MODELS, _environment(host))}

    def available_flagship(self, flagship: Member, host: Host) -> Member:
        catalog = user.catalog(host)
        own_model = string(user.config(host), "model")
        if user.is_own_provider(host) and own_model and own_model not in catalog:
            return Member(self.name, own_model)  # which models and efforts that provider has is not known
        if not catalog or flagship.model in catalog:
            return flagship
        model, efforts = next(iter(catalog.items()))
        usable = [effort for effort in vendors()[self.name].efforts if effort in efforts]
        return Member(self.name, model, usable[-1] if usable else None)

    def provider_variables(self, host: Host) -> list[str]:
        return variables_in(user.provider(host))

    def copy_of(self, vendor_id: str, host: Host) -> Copy:
        globs = [f"{folder}/rollout-*-{vendor_id}.jsonl*" for folder in ("sessions/*/*/*", "archived_sessions")]
        return Copy(user.home(host), globs, delete_args=["delete", "--force", vendor_id])

    def skill_dirs(self, host: Host, prompt: str) -> list[Path]:
        if not re.search(r"\$\w", prompt):
            return []
        return [host.home / ".agents/skills", user.home(host) / "skills", Path("/etc/codex/skills")]

    def launch(self, request: Request, host: Host) -> Launch:
        carried, provider_env = user.carried_config(host)
        if request.web and not _can_search(host):
            hint = "If it has, set supports_standalone_web_search = true on the provider."
            raise CannotSearch("Its custom provider has no web search.", hint)
        config = carried | _SAFETY | _OPTIONAL | _request_config(request)
        env = _environment(host) | provider_env
        if not request.tools and not request.pictures:
            env["CODEX_EXEC_SERVER_URL"] = "none"
        files = {}
        if request.replace_system:
            files[request.scratch / "system.md"] = request.system
        links = {}
        address = user.private_address(host)
        if address:  # only its own config.toml can hold that, so it gets a home with one
            env["CODEX_HOME"] = str(request.state)
            files[request.state / "config.toml"] = toml_document(address)
            links = {request.state / name: user.home(host) / name for name in _OF_THE_USERS_HOME}
        return Launch(
            args=_arguments(request, host, config, has_own_home=bool(address)),
            links=links,
            env=env,
            reader=CodexReader(request, safety=_SAFETY, optional=[*_OPTIONAL, *carried]),
            stdin=request.prompt,
            files=files,
            needs=[user.home(host)],
        )

    def account_probes(self, host: Host) -> dict[str, Probe]:
        return {"login": Probe(["login", "status"], host.env), **self.flagship_probes(host)}

    def account(self, host: Host) -> Account:
        env = {**host.env, **dotenv(host.files.get("env", ""))}
        if user.is_own_provider(host):
            key = string(user.provider(host), "env_key")
            if key and not env.get(key):
                return Account(billing=None)
            return Account("own provider")
        billing = None
        if user.uses_subscription(host):
            billing = "subscription"
        elif host.env.get(user.KEY) or "API key" in host.probes["login"]:
            billing = "API key"
        elif host.env.get("CODEX_ACCESS_TOKEN"):
            billing = "token"
        return Account(billing, user.catalog(host) or None)


def _logs_in_by_keyring(host: Host) -> bool:
    return user.config(host).get("cli_auth_credentials_store") in ("keyring", "auto")


def _default_model(host: Host) -> str | None:
    return next(iter(user.catalog(host)), None)


def _can_search(host: Host) -> bool:
    provider = user.provider(host)
    if not provider:
        return True
    return bool(provider.get("supports_standalone_web_search"))


def _request_config(request: Request) -> Json:
    config: Json = {"web_search": "live" if request.web else "disabled"}
    if request.tools:
        command, *arguments = request.door
        config[f"mcp_servers.{SERVER}"] = {
            "command": command,
            "args": arguments,
            "required": True,
            "startup_timeout_sec": 60,
            "tool_timeout_sec": 180,
            "omit_tools_from": ["deferred", "code_mode"],
        }
    if request.skills:  # `$name` in a prompt would inline that skill
        config["skills.config"] = [{"name": name, "enabled": False} for name in request.skills]
    if request.effort:
        config["model_reasoning_effort"] = request.effort
    if request.replace_system:
        config["model_instructions_file"] = request.scratch / "system.md"
    elif request.system:
        config["developer_instructions"] = request.system
    return config


def _arguments(request: Request, host: Host, config: Json, *, has_own_home: bool) -> list[str]:
    args = ["exec", "-C", str(request.cwd)]
    # Given anything but a UUID, `resume` silently starts a new thread, which the reader then reports as gone.
    if request.resume and _UUID.fullmatch(request.resume):
        args += ["resume", request.resume]
    args += [f"--image={picture.path}" for picture in request.pictures]
    args += ["--json", "--skip-git-repo-check", "--ignore-rules"]
    if not has_own_home:
        args.append("--ignore-user-config")
    if STRICT_CONFIG not in host.rejected:
        args.append(STRICT_CONFIG)
    args += flags({"-m": request.model, "--ephemeral": not request.persist})
    for key, value in config.items():
        if key not in host.rejected:
            args += ["-c", f"{key}={toml_value(value)}"]
    args.append("-")  # the prompt comes on stdin
    return args


def _environment(host: Host) -> dict[str, str]:
    if user.uses_subscription(host):
        return without(host.env, [user.KEY])
    return dict(host.env)


HARNESS = Codex()
