"""The vendor CLIs at the versions that the demo and the tests use, fetched into the cache folder."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import cache_dir
from researchkit.config.text import one_line
from researchkit.config.vendors import vendors
from researchkit.errors import ResearchKitError
from researchkit.process import programs
from researchkit.sessions import locks


def node_version() -> int:
    """The major version on the PATH, or 0."""
    found = re.match(r"v(\d+)", programs.capture(["node", "--version"]).text)
    return int(found[1]) if found else 0


def fetch(name: str, version: str | None = None, say: Callable[[str], None] = print) -> Path:
    vendor = vendors()[name]
    version = version or vendor.pinned
    folder = cache_dir() / "pinned" / f"{name}-{version}"
    program, done = folder / "node_modules" / ".bin" / name, folder / "complete"
    with locks.holding(private.make_dir(folder) / "lock"):
        if done.exists() and program.exists():
            return program
        if node_version() < vendor.node or not programs.find("npm"):
            hint = "Install Node with npm, then try again."
            raise ResearchKitError(
                f"{name} needs Node {vendor.node} or later.", hint, kind="not_installed", exit_code=1
            )
        say(f"Fetching {vendor.package}@{version} into {folder}")
        argv = ["npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", f"{vendor.package}@{version}"]
        # Without GROK_HOME, grok's install script writes into the real home.
        result = programs.capture(argv, cwd=folder, env=os.environ | {"GROK_HOME": str(folder / "home")}, timeout=900)
        if result.code or not program.exists():
            reason = one_line(result.stderr.decode(errors="replace"), 300)
            hint = f"Check the network, or install it with `{vendor.install}`."
            raise ResearchKitError(f"npm could not fetch {name}: {reason}", hint, kind="network", exit_code=1)
        done.touch()
    return program


def with_tools(clis: dict[str, Path]) -> dict[str, Path]:
    """Everything that a throwaway PATH needs. A version manager's shim would not work in another home."""
    node = programs.capture(["node", "-p", "process.execPath"]).text.strip()
    tools = {name: found for name in ("git", "rg", "bwrap") if (found := programs.find(name))}
    return clis | tools | ({"node": Path(node)} if node else {})
