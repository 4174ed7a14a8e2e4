"""The table of MCP servers in a host's config. Every edit is proved to have left the rest of the file as it was."""

import re
from collections import Counter
from typing import Any

import tomlkit

from researchkit.config.documents import parse_toml
from researchkit.setup import blocks, json_edit
from researchkit.setup.files import BOM, Written
from researchkit.setup.hosts import AgentHost, Json
from researchkit.text import jsonc

_TOML_COMMENT = re.compile(r"#[^\r\n]*")
_DOOMED = "researchkit removes this line"


def parse(host: AgentHost, text: str) -> Json:
    text = text.removeprefix(BOM)
    document = parse_toml(text) if host.is_toml else jsonc.loads(text)
    if not isinstance(document, dict):
        raise ValueError("it is not a table of settings")
    return document


def servers(host: AgentHost, text: str) -> Json:
    """Raises ValueError when the text cannot be parsed."""
    table = parse(host, text).get(host.servers_key, {})
    if not isinstance(table, dict):
        raise ValueError(f"{host.servers_key} is not a table of servers")
    return table


def with_servers(host: AgentHost, text: str, *, present: Json, expected: Json, written: Written) -> str:
    """The text with the `expected` servers in place of those `present`. Raises ValueError when that is not safe."""
    if host.is_toml:
        edited = _edit_toml(text, host.servers_key, present=present, expected=expected)
    else:
        edited = _edit_json(text, host.servers_key, present=present, expected=expected, written=written)
    _prove(host, before=text, after=edited, expected=expected)
    return edited


def _edit_toml(text: str, key: str, *, present: Json, expected: Json) -> str:
    for name in reversed(present):
        if name not in expected:
            text = _without_toml_table(text, key, name)
    for name, entry in expected.items():
        if name not in present:  # at the end, since a table that is put beside dotted keys would take in the next ones
            text = blocks.append(text, tomlkit.dumps({key: {name: entry}}).strip())
        elif settings := _settings_to_write(present[name], entry):
            document = tomlkit.parse(text)
            document[key][name].update({setting: entry[setting] for setting in settings})
            text = document.as_string()
    return text


def _without_toml_table(text: str, key: str, name: str) -> str:
    """To tomlkit, the comments below a table are part of it. So it is emptied, and then its header is taken out."""
    document = tomlkit.parse(text)
    document[key][name].clear()
    document[key][name].comment(_DOOMED)
    emptied = document.as_string() if text.endswith("\n") else document.as_string().rstrip("\r\n")
    header = re.search(f"(?m)^.*{_DOOMED}", emptied)
    return blocks.remove(emptied, *header.span()) if header else text


def _edit_json(text: str, key: str, *, present: Json, expected: Json, written: Written) -> str:
    """Notes in `written` that it has added the table, and takes that out again with the last entry."""
    if expected and not text.strip():
        text += "{}\n"
    if expected and key not in jsonc.loads(text):
        written.added_table = True
        text = json_edit.put(text, [key], {})
    for name, entry in expected.items():
        if name not in present:
            text = json_edit.put(text, [key, name], entry)
        else:
            for setting in _settings_to_write(present[name], entry):
                text = json_edit.put(text, [key, name, setting], entry[setting])
    for name in present.keys() - expected.keys():
        text = json_edit.remove(text, [key, name])
    if present and not expected and written.added_table and json_edit.is_empty(text, [key]):
        text = json_edit.remove(text, [key])
    return "" if written.created and text.strip() == "{}" else text


def _settings_to_write(present: Json, wanted: Json) -> list[str]:
    if wanted is present:  # someone else's entry, which may hold a NaN that differs from itself
        return []
    return [setting for setting in wanted if wanted[setting] != present.get(setting)]


def _prove(host: AgentHost, *, before: str, after: str, expected: Json) -> None:
    if not _changes_only_the_servers(host, before=before, after=after, expected=expected):
        raise ValueError(f"its {host.servers_key} is written in a way that cannot be edited without changing the rest")
    comments = _TOML_COMMENT.findall if host.is_toml else jsonc.comments
    if Counter(comments(before)) - Counter(comments(after)):
        raise ValueError("the edit would lose a comment inside our entry")


def _changes_only_the_servers(host: AgentHost, *, before: str, after: str, expected: Json) -> bool:
    try:
        # As text, so that a NaN equals itself.
        same_settings = repr(_other_settings(host, before)) == repr(_other_settings(host, after))
        same_servers = repr(_with_sorted_keys(servers(host, after))) == repr(_with_sorted_keys(expected))
    except ValueError:
        return False
    return same_settings and same_servers


def _other_settings(host: AgentHost, text: str) -> Json:
    return {key: value for key, value in parse(host, text).items() if key != host.servers_key}


def _with_sorted_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _with_sorted_keys(value[key]) for key in sorted(value)}
