"""A throwaway home and sample project in which the real CLIs talk to the scripted model."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from researchkit.rehearsal.calls import SAMPLE
from researchkit.rehearsal.server import ModelServer

DUMMY_KEY = "not-a-key"
SAMPLE_CODE = """\
import time

MAX_DELAY = 30


def delay(attempt):
    return min(2**attempt, MAX_DELAY)


def retry(call):
    attempt = 0
    while True:
        try:
            return call()
        except Exception:
            time.sleep(delay(attempt))
            attempt += 1
"""


def put(path: Path, content: str | Mapping[str, object]) -> Path:
    """Write text, or a mapping as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


@dataclass
class World:
    root: Path
    home: Path
    project: Path
    env: dict[str, str]
    server: ModelServer

    def configure(self, settings: str) -> Path:
        """Write researchkit's own config.toml."""
        return put(self.home / ".config/researchkit/config.toml", settings)


@contextmanager
def world(programs: Mapping[str, Path], project_name: str = "project") -> Iterator[World]:
    """`programs` go on the PATH. The environment is built from nothing, so no real login or key can reach them."""
    parent = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None  # codex will not set up in a home under /tmp
    with (
        tempfile.TemporaryDirectory(prefix="researchkit-", dir=parent, ignore_cleanup_errors=True) as made,
        ModelServer() as server,
    ):
        root, url = Path(made).resolve(), server.url
        home, project = root / "home", root / project_name
        put(project / SAMPLE, SAMPLE_CODE)
        for folder in ("bin", "tmp", "home", f"{project_name}/.git/objects", f"{project_name}/.git/refs"):
            (root / folder).mkdir(parents=True, exist_ok=True)
        put(project / ".git/HEAD", "ref: refs/heads/main\n")
        for name, program in programs.items():
            (root / "bin" / name).symlink_to(program.resolve())
        _settle(home, url)
        env = {
            "HOME": str(home),
            "XDG_CONFIG_HOME": str(home / ".config"),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{root}/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": f"{url}/claude",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CONFIG_DIR": str(home / ".claude"),  # on macOS this also keeps it from the real keychain entry
            "GOOGLE_GEMINI_BASE_URL": f"{url}/gemini",
            "GROK_XAI_API_BASE_URL": f"{url}/grok/v1",
            "GROK_CLI_CHAT_PROXY_BASE_URL": f"{url}/grok/v1",
            "GROK_DISABLE_AUTOUPDATER": "1",
            **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY"), DUMMY_KEY),
            # The scripted server refuses to tunnel, which stops whatever honours a proxy from leaving the machine.
            **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), url),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1,localhost"),
        }
        yield World(root, home, project, env, server)


def _settle(home: Path, url: str) -> None:
    put(
        home / ".codex/config.toml",
        f"""\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/codex/v1"
wire_api = "responses"
supports_standalone_web_search = true
""",
    )
    put(
        home / ".gemini/settings.json",
        {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        },
    )
    put(
        home / ".kimi-code/config.toml",
        f"""\
default_model = "kimi-code/k3"
telemetry = false
[providers.scripted]
type = "kimi"
base_url = "{url}/kimi/v1"
api_key = "{DUMMY_KEY}"
[services.moonshot_search]
base_url = "{url}/kimi/search"
api_key = "{DUMMY_KEY}"
[models."kimi-code/k3"]
provider = "scripted"
model = "k3"
max_context_size = 1000000
capabilities = ["thinking", "tool_use"]
support_efforts = ["low", "high", "max"]
""",
    )
