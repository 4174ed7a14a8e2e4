"""The plugin, which each host installs and removes with its own commands."""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from researchkit.config.paths import plugin_dir
from researchkit.errors import ResearchKitError
from researchkit.process import programs
from researchkit.setup import host_config
from researchkit.setup.files import ConfigFiles
from researchkit.setup.hosts import AgentHost, agent_hosts
from researchkit.text.wording import one_line

_TIMEOUT = 300  # seconds; a host copies the whole folder


def hosts_on_the_path() -> list[str]:
    """Those that can have the plugin."""
    return [name for name, host in agent_hosts().items() if host.plugin_keys and programs.find(name)]


def is_in(host: AgentHost) -> bool:
    """Whether the user has it enabled there."""
    return bool(_setting(host))


def _setting(host: AgentHost) -> object:
    """None where it is not installed."""
    path = host.places(None).plugins
    try:
        found: Any = host_config.parse(host, ConfigFiles(None).read_text(path)) if path else None
        for key in host.plugin_keys:
            found = found[key]
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return found


def commands(names: Sequence[str], *, remove: bool) -> list[list[str]]:
    """What is still to be run for these hosts."""
    lines: list[str] = []
    for name in names:
        host = agent_hosts()[name]
        if name not in hosts_on_the_path():
            why = "is not on the PATH" if host.plugin_keys else "has no plugins"
            raise ResearchKitError(f"{name} {why}.", f"Run: researchkit install --user --host {name}")
        if remove and _setting(host) is not None:
            lines += host.removes_plugin
        elif not remove and not is_in(host):
            lines += host.installs_plugin
    return [[word.format(folder=plugin_dir()) for word in line.split()] for line in lines]


def run(command: Sequence[str]) -> None:
    # gemini otherwise asks whether the folder can be trusted, and it is our own.
    environment = os.environ | {"GEMINI_CLI_TRUST_WORKSPACE": "true", "PATH": programs.search_path()}
    done = programs.capture(command, cwd=plugin_dir(), env=environment, timeout=_TIMEOUT)
    if done.code:
        reason = one_line((done.stderr or done.stdout).decode(errors="replace"), 400)
        message = f"`{shlex.join(command)}` failed: {reason}"
        raise ResearchKitError(message, "Fix that, and run this again.", exit_code=1)


def repeats_the_users_server() -> bool:
    """Whether Claude Code has started this process for the plugin, beside the server of `install --user`.

    It drops a plugin's server only for one with the very same command, as a project's is. Other hosts go by name.
    """
    if "CLAUDE_PLUGIN_ROOT" not in os.environ:
        return False
    claude = agent_hosts()["claude"]
    try:
        return "researchkit" in host_config.servers(claude, ConfigFiles(None).read_text(claude.places(None).config))
    except (OSError, ValueError):
        return False
