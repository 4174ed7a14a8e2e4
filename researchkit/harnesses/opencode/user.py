"""The user's own providers, model and login in OpenCode."""

import json
import re
from pathlib import Path

from researchkit.harnesses.contract import Host
from researchkit.harnesses.events import Json
from researchkit.harnesses.settings import layered, maybe_json, parsed, picked, string, table

MODELS = "models"  # the probe that lists them
RECENT = "model.json"  # the models that were last picked in its interface
_CARRIED = ("provider", "model", "enabled_providers", "disabled_providers")
_RELATIVE_FILE = re.compile(r"\{file:(?![/~])")


def _config_files(host: Host) -> list[Path]:
    """Weakest first."""
    usual = host.folder("XDG_CONFIG_HOME", ".config") / "opencode"
    names = ("opencode.json", "opencode.jsonc")
    files = [usual / name for name in ("config.json", *names)]
    if named := host.env.get("OPENCODE_CONFIG"):
        files.append(host.home / named)
    files += [host.home / ".opencode" / name for name in names]
    if folder := host.env.get("OPENCODE_CONFIG_DIR"):
        files += [host.home / folder / name for name in names]
    return files


def settings_files(host: Host) -> dict[str, Path]:
    recent = host.folder("XDG_STATE_HOME", ".local/state") / "opencode" / RECENT
    return {RECENT: recent, **{str(path): path for path in _config_files(host)}}


def login_file(host: Host) -> Path:
    return host.folder("XDG_DATA_HOME", ".local/share") / "opencode" / "auth.json"


def config(host: Host) -> Json:
    merged: Json = {}
    for path in _config_files(host):
        merged = layered(merged, _with_absolute_files(parsed(host, str(path)), path.parent))
    return layered(merged, maybe_json(host.env.get("OPENCODE_CONFIG_CONTENT", "")))


def _with_absolute_files(settings: Json, folder: Path) -> Json:
    """{file:key.txt} is from the folder of the config that says so."""
    prefix = "{file:" + json.dumps(f"{folder}/")[1:-1]
    return dict(json.loads(_RELATIVE_FILE.sub(lambda _: prefix, json.dumps(settings))))


def carried(host: Host) -> Json:
    return picked(config(host), _CARRIED)


def variables(host: Host) -> list[str]:
    return re.findall(r"\{env:(\w+)\}", json.dumps(carried(host)))


def default_model(host: Host) -> str | None:
    settings = config(host)
    agent = table(settings, "agent", string(settings, "default_agent") or "build")
    model = string(agent, "model") or string(settings, "model")
    if model is None or "{" in model:  # opencode fills in {env:…} itself
        return None
    return model


def models(host: Host) -> dict[str, list[str]]:
    """Each model that it lists, with its efforts."""
    listed = re.findall(r"(?ms)^(\S+/\S+)\n(\{$.*?^\})$", host.probes.get(MODELS, ""))
    return {name: list(table(maybe_json(details), "variants")) for name, details in listed}
