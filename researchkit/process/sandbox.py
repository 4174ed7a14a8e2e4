"""Layer two: the operating system keeps the project read-only, whatever a vendor's switches do."""

import json
import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from researchkit.process import programs

# What a program needs to start, resolve names and check certificates.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/run/current-system", "/sys/devices/system"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release", "/etc/passwd", "/etc/group"),
    *("/etc/hosts", "/etc/host.conf", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/gai.conf"),
    *("/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates"),
    *("/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust", "/etc/crypto-policies"),
)
_MAC_USER_DATA = ("/Users", "/Volumes", "/private/tmp", "/private/var/folders", "/private/var/root")


class Confinement(NamedTuple):
    """Where rules overlap, the one for the deeper path wins."""

    read_only: Sequence[Path]
    writable: Sequence[Path] = ()
    masked: Sequence[Path] = ()
    sealed: bool = False  # nothing else is visible, but for the system's own files


class Sandbox(NamedTuple):
    name: str
    program: Path | None
    problem: str | None = None  # why it cannot be used

    def wrap(self, argv: Sequence[str], confinement: Confinement, cwd: Path) -> list[str]:
        if self.name == "sandbox-exec":
            return [str(self.program), "-p", seatbelt_profile(confinement), *argv]
        return [str(self.program), *_bwrap_options(confinement), "--chdir", str(cwd), "--", *argv]


@cache
def probe() -> Sandbox:
    """Being installed is not enough: containers and some distributions forbid the namespaces that it needs."""
    name = "sandbox-exec" if sys.platform == "darwin" else "bwrap"
    sandbox = Sandbox(name, programs.find(name))
    if sandbox.program is None:
        return sandbox._replace(problem=f"{name} is not installed")
    trial = programs.capture(sandbox.wrap(["/bin/sh", "-c", ":"], Confinement([Path("/usr")]), Path("/")), timeout=10)
    if trial.code:
        return sandbox._replace(problem=f"{name} does not work here: {trial.stderr.decode(errors='replace').strip()}")
    return sandbox


def _rules(confinement: Confinement) -> list[tuple[Path, str]]:
    """Shallow paths first; for one path, the strictest rule."""
    rules = dict.fromkeys(confinement.writable, "write")
    rules |= dict.fromkeys(confinement.read_only, "read") | dict.fromkeys(confinement.masked, "mask")
    return sorted((rule for rule in rules.items() if os.path.exists(rule[0])), key=lambda rule: len(rule[0].parts))


def _bwrap_options(confinement: Confinement) -> list[str]:
    options = ["--die-with-parent", "--unshare-pid", "--cap-drop", "CAP_SYS_ADMIN"]
    if confinement.sealed:
        options += ["--dev", "/dev", "--tmpfs", "/tmp"]
        options += [word for path in _SYSTEM for word in ("--ro-bind-try", path, path)]
    else:
        options += ["--dev-bind", "/", "/"]
    last = ["--proc", "/proc"]
    for path, rule in _rules(confinement):
        if rule != "mask":
            options += ["--bind" if rule == "write" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]
        else:
            options += ["--ro-bind", os.devnull, str(path)]
    return options + last


def seatbelt_profile(confinement: Confinement) -> str:
    """In a Seatbelt profile the last matching rule wins."""
    effects = {
        "write": ["allow file-read-data file-write*"],
        "read": ["allow file-read-data", "deny file-write*"],
        "mask": ["deny file-read-data file-write*"],
    }
    rules = [(Path(folder), "mask") for folder in _MAC_USER_DATA if confinement.sealed] + _rules(confinement)
    lines = [
        f"({effect} (subpath {json.dumps(os.path.realpath(path), ensure_ascii=False)}))"
        for path, rule in rules
        for effect in effects[rule]
    ]
    return "\n".join(["(version 1)", "(allow default)", *lines])
