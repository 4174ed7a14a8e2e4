"""The user's own set-up for Codex. `--ignore-user-config` skips it, so what a member needs is read here."""

import base64
import re
from pathlib import Path
from typing import Any

from researchkit.config.vendors import data
from researchkit.harnesses.contract import Host
from researchkit.harnesses.events import Json, count
from researchkit.harnesses.settings import layered, maybe_json, parsed, picked, string, table

KEY = "CODEX_API_KEY"
PROVIDER_FIELD = "model_providers.*."  # how a rejected key of the provider is remembered
# Never forced_login_method or forced_chatgpt_workspace_id: on a mismatch they delete the login.
CARRIED = (
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "cli_auth_credentials_store",
    "oss_provider",
    "model_catalog_json",
    "model_context_window",
    "model_auto_compact_token_limit",
    "service_tier",
    "model_reasoning_summary",
    "model_verbosity",
)
# Codex ignores these in a provider. They look as if they held a secret, and arguments are public.
_IGNORED_SECRET = re.compile(r"(api_?key|key|token|secret|password|headers)", re.IGNORECASE)


def home(host: Host) -> Path:
    return host.folder("CODEX_HOME", ".codex")


def config(host: Host) -> Json:
    own = parsed(host, "config.toml")
    system = parsed(host, "system config.toml")
    profile = table(own, "profiles", string(own, "profile") or "")
    return layered(layered(system, own), profile)


def provider_name(host: Host) -> str:
    return string(config(host), "model_provider") or "openai"


def provider(host: Host) -> Json:
    return table(config(host), "model_providers", provider_name(host))


def is_own_provider(host: Host) -> bool:
    return provider_name(host) != "openai" and not provider(host).get("requires_openai_auth")


def _stored_login(host: Host) -> Json:
    return maybe_json(host.files.get("login", ""))


def is_subscribed(host: Host) -> bool:
    in_file = bool(_stored_login(host).get("tokens"))
    in_keyring = "ChatGPT" in host.probes.get("login", "")
    return in_file or in_keyring


def uses_subscription(host: Host) -> bool:
    if not is_subscribed(host) or is_own_provider(host):
        return False
    uses_key = host.prefer_key and bool(host.env.get(KEY))
    return not uses_key


def carried_config(host: Host) -> tuple[Json, dict[str, str]]:
    """Settings for `-c`, and variables. A provider's literal token and headers move into those."""
    settings = picked(config(host), CARRIED)
    catalog_file = string(settings, "model_catalog_json")
    if catalog_file and not catalog_file.startswith("~"):
        settings["model_catalog_json"] = str(home(host) / catalog_file)
    address = private_address(host)
    settings = {key: value for key, value in settings.items() if key not in address}
    in_file = table(address, "model_providers", provider_name(host))
    public = {key: value for key, value in provider(host).items() if key not in in_file}
    fields = {key: value for key, value in public.items() if not _IGNORED_SECRET.fullmatch(key)}
    if not fields:
        return settings, {}
    env = _move_secrets_to_variables(fields)
    unknown = {name.removeprefix(PROVIDER_FIELD) for name in host.rejected if name.startswith(PROVIDER_FIELD)}
    settings["model_providers"] = {provider_name(host): _without(fields, unknown)}
    return settings, env


def private_address(host: Host) -> Json:
    """The parts of its address that may hold a key, and that codex takes from no variable. Mostly there are none."""
    address = _with_credentials(picked(config(host), ("openai_base_url", "chatgpt_base_url")))
    fields = provider(host)
    private = _with_credentials(picked(fields, ["base_url"]))
    if fields.get("query_params"):
        private["query_params"] = fields["query_params"]
    if private:
        address["model_providers"] = {provider_name(host): picked(fields, ["name"]) | private}
    return address


def _with_credentials(urls: Json) -> Json:
    return {key: url for key, url in urls.items() if "@" in str(url) or "?" in str(url)}


def _move_secrets_to_variables(fields: Json) -> dict[str, str]:
    """Changes a provider's `fields` so that they only name the variables, and returns those."""
    env = {}
    if token := fields.pop("experimental_bearer_token", None):
        fields["env_key"] = "RESEARCHKIT_CODEX_TOKEN"
        env["RESEARCHKIT_CODEX_TOKEN"] = str(token)
    for index, (header, value) in enumerate(table(fields, "http_headers").items()):
        variable = f"RESEARCHKIT_CODEX_HEADER_{index}"
        fields["env_http_headers"] = {header: variable, **table(fields, "env_http_headers")}
        env[variable] = str(value)
    fields.pop("http_headers", None)
    return env


def _without(value: Any, keys: set[str]) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without(inner, keys) for key, inner in value.items() if key not in keys}


def catalog(host: Host) -> dict[str, list[str]]:
    """The models that this CLI lists and this plan has, each with its efforts. The first is the default."""
    listed = maybe_json(host.probes.get("models", "")).get("models") or []
    usable = [model for model in listed if _is_usable(model, host)]
    usable.sort(key=lambda model: count(model.get("priority")) or 0)
    return {model["slug"]: _efforts(model) for model in usable}


def _efforts(model: Json) -> list[str]:
    levels = model.get("supported_reasoning_levels") or []
    return [level["effort"] for level in levels]


def _is_usable(model: Json, host: Host) -> bool:
    if model.get("visibility", "list") != "list":
        return False
    if not uses_subscription(host):
        return bool(model.get("supported_in_api", True))
    # When the server's list cannot be fetched, codex falls back to its own, which ignores the plan.
    if _plan(host) == "free":
        return model["slug"] not in data("harnesses")["not_on_free_plan"]["codex"]
    return True


def _plan(host: Host) -> str | None:
    tokens = table(_stored_login(host), "tokens")
    id_token = string(tokens, "id_token") or ""
    try:
        payload = id_token.split(".")[1]
        claims = base64.urlsafe_b64decode(payload + "===").decode()
    except (IndexError, ValueError):
        return None
    auth = table(maybe_json(claims), "https://api.openai.com/auth")
    return string(auth, "chatgpt_plan_type")
