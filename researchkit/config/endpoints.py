"""Model APIs that a member can be seated on: the built-in ones, and those in the user's own config."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator

from researchkit.config.documents import Strict, read_model
from researchkit.config.paths import settings_path
from researchkit.config.vendors import Vendor, data, vendor_named, vendors
from researchkit.errors import ResearchKitError

Protocol = Literal["chat", "responses", "anthropic", "google", "openrouter", "ollama"]
_OLLAMA_PORT = 11434


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or not url.isprintable():
        raise ValueError("Write an address such as http://localhost:8080/v1")
    return url.rstrip("/")


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,40}", name):
        raise ValueError("Give the name of a variable that holds the key, and not the key")
    return name


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name):
        raise ValueError("Name an endpoint with small letters, digits, - and _")
    if vendor_named(name):
        raise ValueError("That is a harness. Give the endpoint another name")
    return name


class Endpoint(Strict):
    base_url: Annotated[str, AfterValidator(_address)]
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = None
    protocol: Protocol = "chat"


Endpoints = dict[Annotated[str, AfterValidator(_name)], Endpoint]


class _Table(Strict):
    endpoints: Endpoints


def endpoint_names() -> list[str]:
    return list(dict.fromkeys([*data("endpoints")["endpoint"], *_own()]))


def endpoint_named(name: str, env: Mapping[str, str]) -> Endpoint | None:
    """One of the user's own with a built-in name takes its place. It keeps the protocol, but never the key."""
    own = _own().get(name)
    row = data("endpoints")["endpoint"].get(name)
    if row is None:
        return own
    if own:
        return own if "protocol" in own.model_fields_set else own.model_copy(update={"protocol": row["protocol"]})
    keys = row.get("key_variables", [])
    return Endpoint.model_construct(
        base_url=_moved(row, env) or row["base_url"],
        api_key_env=next((variable for variable in keys if env.get(variable)), keys[0] if keys else None),
        protocol=row["protocol"],
    )


def _moved(row: Mapping[str, str], env: Mapping[str, str]) -> str | None:
    """Where the variable that the provider's own tools honour says that it is."""
    given = env.get(row["url_variable"], "").strip().rstrip("/")
    if not given:
        return None
    try:
        return _address(_ollama_address(given) if row["protocol"] == "ollama" else given)
    except ValueError:
        hint = "Write one such as http://localhost:8080/v1, or unset it."
        raise ResearchKitError(f"{row['url_variable']} is not an address.", hint) from None


def _ollama_address(given: str) -> str:
    """OLLAMA_HOST may be a bare host, or host:port, and has no path."""
    if "://" not in given:
        if given.count(":") > 1 and not given.startswith("["):
            given = f"[{given}]"
        given = f"http://{given}" if re.search(r":\d+$", given) else f"http://{given}:{_OLLAMA_PORT}"
    return given.replace("://0.0.0.0", "://127.0.0.1").replace("://:", "://127.0.0.1:").removesuffix("/v1") + "/v1"


def _own() -> dict[str, Endpoint]:
    path = settings_path()
    if not os.path.exists(path):
        return {}
    return read_model(_Table, path, only="endpoints").endpoints


def row_of(harness: str) -> Vendor:
    """A CLI's row, or for an endpoint one that is made to match."""
    if harness in vendors():
        return vendors()[harness]
    endpoint = endpoint_named(harness, os.environ)
    shared = data("endpoints")
    login = f"Give [endpoints.{harness}] an api_key_env in {settings_path()}."
    if endpoint and endpoint.api_key_env:
        login = f"Set {endpoint.api_key_env} to a valid key."
    return Vendor(
        name=harness,
        login=login,
        efforts=shared["efforts"].get(endpoint.protocol if endpoint else "", shared["efforts"]["otherwise"]),
        top_effort="high",
        own_install=shared["install"],
    )
