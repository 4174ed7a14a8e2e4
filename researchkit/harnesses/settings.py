"""Reading and writing vendors' settings, and the environment that a CLI starts in."""

import io
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from researchkit.config.documents import parse_toml
from researchkit.errors import Kind, ResearchKitError
from researchkit.harnesses.contract import Host
from researchkit.harnesses.events import Json
from researchkit.text import jsonc

CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "GROK_EXTRA_CA_BUNDLE",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
)
PROXIES = ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy")
# What a CLI may take from other agents' folders: allow rules, hooks, servers, skills and instructions.
OTHER_AGENTS = (
    ".claude",
    ".claude.json",
    ".cursor",
    ".codex",
    ".agents",
    ".mcp.json",
    ".envrc",
    ".git",
    "AGENTS.md",
    "CLAUDE.md",
)


def parsed(host: Host, key: str) -> Json:
    """One of the harness's `settings_files`, by the ending of its key. A missing file is an empty one."""
    text = host.files.get(key, "")
    try:
        found = parse_toml(text) if key.endswith(".toml") else jsonc.loads(text)
    except ValueError as error:
        # Going on without it could send the question to another provider than the one that it names.
        raise ResearchKitError(f"Its {key} cannot be parsed: {error}.", "Fix that file.", kind=Kind.VENDOR) from None
    return found if isinstance(found, dict) else {}


def maybe_json(text: str) -> Json:
    """For a login file or a probe, where anything unreadable just means no."""
    try:
        start = text.index("{")
        found, _ = json.JSONDecoder().raw_decode(text[start:])
    except (ValueError, RecursionError):
        return {}
    return dict(found)


def table(data: Json, *path: str) -> Json:
    """The table that these keys lead to, or an empty one."""
    for key in path:
        inner = data.get(key)
        if not isinstance(inner, dict):
            return {}
        data = inner
    return data


def string(data: Mapping[str, Any], key: str) -> str | None:
    """The value, if it is a string and not empty."""
    value = data.get(key)
    if isinstance(value, str) and value:
        return value
    return None


def picked(data: Json, keys: Iterable[str]) -> Json:
    return {key: data[key] for key in keys if key in data}


def layered(below: Json, above: Json) -> Json:
    """Settings that are merged table by table."""
    merged = dict(below)
    for key, value in above.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            value = layered(merged[key], value)
        merged[key] = value
    return merged


def empty_repository(folder: Path) -> dict[Path, str]:
    """The files that make it one. A CLI looks for settings as far up as the top of its repository."""
    return {folder / ".git/HEAD": "ref: refs/heads/main\n", folder / ".git/objects/-": "", folder / ".git/refs/-": ""}


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        pairs = [f"{toml_value(key)}={toml_value(item)}" for key, item in value.items()]
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def toml_document(data: Json) -> str:
    return "".join(f"{key} = {toml_value(value)}\n" for key, value in data.items())


def variables_in(data: Any) -> list[str]:
    """The environment variables that provider settings take their keys and headers from."""
    if not isinstance(data, dict):
        return []
    found = []
    for key, value in data.items():
        if key in ("env_key", "api_key_env"):
            found += value if isinstance(value, list) else [value]
        elif key == "env_http_headers" and isinstance(value, dict):
            found += value.values()
        elif isinstance(value, str):
            found += re.findall(r"\$\{?(\w+)", value)
        else:
            found += variables_in(value)
    return [name for name in found if isinstance(name, str)]


def check_variables(variables: Mapping[str, str], source: str) -> None:
    """Refuse what no process can be given. `source` names the setting; a value is never quoted."""
    for name, value in variables.items():
        if not name or "=" in name or re.search("[\0\ud800-\udc7f\udd00-\udfff]", name + value):
            message = f"{source} has {name!r}, which cannot be an environment variable."
            raise ResearchKitError(message, "Rename it, mend its value, or remove it.", kind=Kind.VENDOR)


def without(env: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    dropped = set(names)
    return {name: value for name, value in env.items() if name not in dropped}


def without_prefixed(env: Mapping[str, str], prefixes: tuple[str, ...], keep: tuple[str, ...]) -> dict[str, str]:
    """For a CLI with more switches in its environment than can be vetted. `keep` has prefixes too."""
    return {name: value for name, value in env.items() if not name.startswith(prefixes) or name.startswith(keep)}


def dotenv(text: str) -> dict[str, str]:
    if not text.strip():
        return {}

    # Node's dotenv, unlike Python's, also takes `NAME: value`.
    text = re.sub(r"(?m)^(\s*[\w.-]+):[ \t]+", r"\1=", text)
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def flags(options: Mapping[str, object]) -> list[str]:
    """Arguments from option names and values: None and False leave one out, True gives it bare."""
    args = []
    for name, value in options.items():
        if value is None or value is False:
            continue
        args.append(name)
        if value is not True:
            args.append(str(value))
    return args
