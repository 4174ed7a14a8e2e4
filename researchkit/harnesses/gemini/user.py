"""The user's own set-up for Gemini CLI. A member runs in a private home, so what it needs is read here."""

import re
from pathlib import Path
from typing import Any

from researchkit.harnesses.contract import Host
from researchkit.harnesses.events import Json
from researchkit.harnesses.settings import check_variables, dotenv, parsed, picked, string, table

LOGIN = "oauth-personal"
API_KEY = "gemini-api-key"
DEAD_LOGIN = "the Google login"  # what is rejected, when Google no longer serves it
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::-([^}]*))?\})")
# With no choice saved, gemini goes by the first of these that is true.
_AUTH_BY_VARIABLE = {"GOOGLE_GENAI_USE_GCA": LOGIN, "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai"}
_AMBIENT_CREDENTIALS = ("CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC")
_THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24576}  # valid on every 2.5 model
_OWN_ALIASES = ("auto", "pro", "flash", "flash-lite")


def home(host: Host) -> Path:
    return host.folder("GEMINI_CLI_HOME", "") / ".gemini"


def settings(host: Host) -> Json:
    return parsed(host, "settings.json")


def environment(host: Host) -> dict[str, str]:
    """With the user's own .env, which gemini would not look for from a private home."""
    which = "env" if "env" in host.files else "home env"
    own = dotenv(host.files.get(which, ""))
    check_variables(own, "Its .env file")
    return {**own, **host.env}


def model(host: Host) -> str | None:
    env = environment(host)
    saved = string(table(settings(host), "model"), "name")
    if from_variable := string(env, "GEMINI_MODEL"):
        return from_variable
    if saved is None:
        return None
    return _expand_variables(saved, env)


def _expand_variables(text: str, env: dict[str, str]) -> str:
    """`$NAME`, `${NAME}` and `${NAME:-default}`. One that is not set and has no default stays as written."""

    def value(found: re.Match[str]) -> str:
        bare_name, braced_name, default = found.groups()
        name = bare_name or braced_name
        if name in env:
            return env[name]
        if default is not None:
            return default
        return found[0]

    return _VARIABLE.sub(value, text)


def auth(host: Host) -> Json:
    return table(settings(host), "security", "auth")


def has_key(host: Host) -> bool:
    return bool(environment(host).get("GEMINI_API_KEY"))


def can_fall_back_to_key(host: Host) -> bool:
    may_have_key = has_key(host) or "stored key" in host.files
    return may_have_key and auth_type(host) == LOGIN and "enforcedType" not in auth(host)


def auth_type(host: Host) -> str:
    if DEAD_LOGIN in host.rejected:
        return API_KEY
    env = environment(host)
    saved = auth(host)
    chosen = string(saved, "enforcedType") or string(saved, "selectedType") or _auth_by_variable(env)
    prefers_key = host.prefer_key and has_key(host)
    if chosen == LOGIN and prefers_key and "enforcedType" not in saved:
        return API_KEY
    if chosen:
        return chosen
    if "login" in host.files and not prefers_key:
        return LOGIN
    if not has_key(host) and any(env.get(name) == "true" for name in _AMBIENT_CREDENTIALS):
        return "compute-default-credentials"
    return API_KEY


def _auth_by_variable(env: dict[str, str]) -> str | None:
    for name, kind in _AUTH_BY_VARIABLE.items():
        if env.get(name) == "true":
            return kind
    return None


def carried_settings(host: Host) -> Json:
    """What decides the endpoint, the credential and the model. Not `billing.overageStrategy`, which spends credits."""
    own = settings(host)
    return {
        "security": {"auth": auth(host) | {"selectedType": auth_type(host)}},
        "privacy": table(own, "privacy"),
        "billing": picked(table(own, "billing"), ["vertexAi"]),
        "model": picked(table(own, "model"), ["requestTimeoutMs"]),
        "general": picked(table(own, "general"), ["retryFetchErrors"]),
        "advanced": picked(table(own, "advanced"), ["dnsResolutionOrder"]),
        "experimental": picked(table(own, "experimental"), ["dynamicModelConfiguration"]),
    }


def model_configs(host: Host, name: str | None, effort: str | None) -> Json:
    """Gemini 3 takes a level and 2.5 a budget. The API refuses both at once, and which `pro` means is not known yet."""
    configs = table(settings(host), "modelConfigs")
    if effort is None:
        return configs
    configs = dict(_without_thinking(configs))
    overrides = list(configs.get("customOverrides") or [])
    overrides.append(_thinking_override("chat-base-3", {"thinkingLevel": effort.upper()}))
    overrides.append(_thinking_override("chat-base-2.5", {"thinkingBudget": _THINKING_BUDGETS[effort]}))
    aliases = dict(table(configs, "customAliases"))
    if name and name not in _OWN_ALIASES and not name.startswith("auto-"):  # an id that gemini may not know
        alias = table(aliases, name) or {"modelConfig": {"model": name}}
        aliases[name] = {"extends": _family(alias)} | alias
    return configs | {"customOverrides": overrides, "customAliases": aliases}


def _thinking_override(family: str, thinking: Json) -> Json:
    return {
        "match": {"model": family, "isChatModel": True},
        "modelConfig": {"generateContentConfig": {"thinkingConfig": thinking}},
    }


def _family(alias: Json) -> str:
    target = str(table(alias, "modelConfig").get("model"))
    return "chat-base-2.5" if "gemini-2" in target else "chat-base-3"


def _without_thinking(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_thinking(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_thinking(item) for key, item in value.items() if key not in ("thinkingLevel", "thinkingBudget")
    }


def other_names(name: str, host: Host) -> list[str]:
    alias = table(settings(host), "modelConfigs", "customAliases", name)
    target = string(table(alias, "modelConfig"), "model")
    return [target] if target else []
