"""The user's own set-up for Claude Code. `--restricted` skips it, so what a member needs is read here."""

import json
import re
import time
from pathlib import Path
from urllib.parse import urlsplit

from researchkit.config.vendors import same_model
from researchkit.harnesses.contract import Host
from researchkit.harnesses.events import Json, count
from researchkit.harnesses.settings import check_variables, maybe_json, picked, string, table

KEY = "ANTHROPIC_API_KEY"
CLOUDS = tuple(f"CLAUDE_CODE_USE_{name}" for name in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS"))
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "proxyAuthHelper")
_CARRIED = (*_HELPERS, "modelOverrides", "modelSettings", "maxEffortLevel", "alwaysThinkingEnabled")
_TYPES = {
    **dict.fromkeys((*_HELPERS, "model"), str),
    "env": dict,
    "modelOverrides": dict,
    "alwaysThinkingEnabled": bool,
}
_ALIASES = ("fable", "opus", "sonnet", "haiku")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def home(host: Host) -> Path:
    return host.folder("CLAUDE_CONFIG_DIR", ".claude")


def settings(host: Host) -> Json:
    found, _ = _read_settings(host)
    return found


def notes(host: Host) -> list[str]:
    _, fault = _read_settings(host)
    if not fault:
        return []
    return [f"{home(host) / 'settings.json'} was ignored, as claude itself ignores it: {fault}."]


def _read_settings(host: Host) -> tuple[Json, str | None]:
    """Claude ignores the whole file for a comment or one value of the wrong type. It would do the same with ours."""
    text = host.files.get("settings.json", "").strip()
    try:
        found = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        return {}, f"it is not plain JSON ({error})"
    if not isinstance(found, dict):
        return {}, "it is not an object"
    wrong = [key for key, kind in _TYPES.items() if key in found and not isinstance(found[key], kind)]
    if not isinstance(table(found, "permissions").get("deny", []), list):
        wrong.append("permissions.deny")
    if not all(isinstance(name, str) for name in table(found, "modelOverrides").values()):
        wrong.append("modelOverrides")
    if wrong:
        return {}, f"{wrong[0]} has the wrong type"
    return found, None


def carried_settings(host: Host) -> Json:
    return picked(settings(host), _CARRIED)


def environment(host: Host) -> dict[str, str]:
    own = {name: _as_text(value) for name, value in table(settings(host), "env").items()}
    check_variables(own, f"env in {home(host) / 'settings.json'}")
    return {**host.env, **own}


def _as_text(value: object) -> str:
    """As JavaScript would have it: `true`, and not `True`."""
    return value if isinstance(value, str) else json.dumps(value)


def denied_reads(host: Host) -> list[str]:
    rules = table(settings(host), "permissions").get("deny", [])
    paths = []
    for rule in rules:
        found = re.fullmatch(r"Read\((.+)\)", str(rule))
        if not found:
            continue
        path = found[1]
        if path.startswith("./"):
            path = path.removeprefix(".")
        paths.append(path)
    return paths


def key_is_optional(host: Host) -> bool:
    """A key that goes with a gateway is kept: a subscription's token is not for someone else's server."""
    env = environment(host)
    if not env.get(KEY) or host.prefer_key:
        return False
    try:
        server = urlsplit(env.get("ANTHROPIC_BASE_URL", "")).hostname
    except ValueError:
        return False
    if server in (None, "api.anthropic.com"):
        return True
    saved_env = table(settings(host), "env")
    set_together = KEY in saved_env and "ANTHROPIC_BASE_URL" in saved_env
    return server in _LOOPBACK and not set_together


def _stored_login(host: Host) -> Json:
    return table(maybe_json(host.files.get("login", "")), "claudeAiOauth")


def _keychain_login(host: Host) -> Json:
    return maybe_json(host.probes.get("login", ""))


def _is_usable(login: Json) -> bool:
    if not login.get("accessToken"):
        return False
    if login.get("refreshToken"):
        return True
    expires_ms = count(login.get("expiresAt")) or 0
    return expires_ms > time.time() * 1000


def is_logged_in(host: Host) -> bool:
    in_file = _is_usable(_stored_login(host))
    in_keychain = _keychain_login(host).get("authMethod") == "claude.ai"
    has_token = bool(environment(host).get("CLAUDE_CODE_OAUTH_TOKEN"))
    return in_file or in_keychain or has_token


def uses_subscription(host: Host) -> bool:
    env = environment(host)
    if any(env.get(name) for name in (*CLOUDS, "ANTHROPIC_AUTH_TOKEN")):
        return False
    if "apiKeyHelper" in settings(host):
        return False
    if env.get(KEY) and not key_is_optional(host):
        return False
    return is_logged_in(host)


def plan(host: Host) -> str | None:
    return string(_stored_login(host), "subscriptionType") or string(_keychain_login(host), "subscriptionType")


def other_names(model: str, host: Host) -> list[str]:
    """The user may map an alias or an id to a gateway's name. The answer can then come under either."""
    env = environment(host)
    pairs = [(alias, env.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")) for alias in _ALIASES]
    pairs += table(settings(host), "modelOverrides").items()
    names = []
    for original, mapped in pairs:
        if mapped and (same_model(model, original) or same_model(model, mapped)):
            names += [original, mapped]
    return names
