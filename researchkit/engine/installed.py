"""A vendor CLI as it is on this machine: where it is, its version, what it rejects, and the user's settings for it."""

import contextlib
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from researchkit.config import private
from researchkit.config.endpoints import row_of
from researchkit.config.members import Member
from researchkit.config.paths import cache_dir
from researchkit.config.settings import Settings
from researchkit.config.vendors import vendors, version_key
from researchkit.errors import Kind, ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Host, Probe
from researchkit.harnesses.events import Rejected
from researchkit.harnesses.failures import problem_of
from researchkit.process import programs
from researchkit.text import decoding
from researchkit.text.redaction import Redactor


class ProbeCache:
    """The output of a probe, for a while, so that a review's many calls do not each repeat it."""

    def __init__(self, name: str, *, depends_on: object) -> None:
        """Only a digest of `depends_on` is stored, so it may hold a login."""
        self._path: Path = cache_dir() / "probes" / f"{name}.json"
        self._digest = hashlib.sha256(ascii(depends_on).encode()).hexdigest()

    def newer_than(self, seconds: float) -> str | None:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._path.read_bytes())
            age = time.time() - record["at"]
            if record["digest"] == self._digest and 0 <= age < seconds:
                return str(record["output"])
        return None

    def keep(self, output: str) -> None:
        record = {"digest": self._digest, "at": time.time(), "output": output}
        with contextlib.suppress(OSError):  # without a cache it is only slower
            private.make_dir(self._path.parent)
            private.write(self._path, json.dumps(record), durable=False)


_PROBE_TIMEOUT = 20.0
_VERSION = re.compile(r"^[A-Za-z, -]{0,20}?(\d+\.\d+\.\d+)\S*(?: \(.*\))?\s*$", re.MULTILINE)
_MOST_SKILL_FOLDERS = 2000
_FORGE_TOKEN = re.compile(r"(?:GH|GITHUB|GITLAB|GL|ACTIONS|REVIEWDOG|CI_JOB)_(?:\w+_)?TOKEN|CI_REPOSITORY_URL")


def host_for(name: str, settings: Settings) -> Host:
    harness = harness_named(name)
    env = {variable: value for variable, value in os.environ.items() if not _FORGE_TOKEN.fullmatch(variable)}
    env |= {"PATH": programs.search_path(), "RESEARCHKIT_MEMBER": name}
    host = Host(env, Path.home(), prefer_key=name in settings.prefer_api_key)
    try:
        files = {
            key: decoding.read_file(path, 8 * decoding.MIB).text
            for key, path in harness.settings_files(host).items()
            if os.path.isfile(path)
        }
    except ResearchKitError as error:
        raise ResearchKitError(error.message, error.hint, kind=Kind.VENDOR) from None
    return host._replace(files=files)


def program_of(name: str) -> Path | None:
    return programs.find(name) if name in vendors() else Path(sys.executable)


def skill_names(folders: Iterable[Path]) -> list[str]:
    names = set()
    seen: set[str] = set()
    for top in folders:
        for folder, inner, files in os.walk(top, followlinks=True):
            real = os.path.realpath(folder)
            too_deep = len(Path(folder).relative_to(top).parts) >= 6  # as deep as codex looks
            if too_deep or real in seen or len(seen) > _MOST_SKILL_FOLDERS:
                inner.clear()
            seen.add(real)
            if "SKILL.md" in files and os.path.isfile(path := f"{folder}/SKILL.md"):
                with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                    names |= {os.path.basename(folder), *re.findall(r"(?m)^name:\s*[\"']?([\w:.-]+)", file.read(8192))}
    return sorted(names)


class Installed:
    """Blocks while it probes, so the engine builds it in a thread."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.vendor = row_of(name)
        self.harness = harness_named(name)
        program = program_of(name)
        if program is None:
            raise ResearchKitError.of(problem_of(name, Kind.NOT_INSTALLED, f"{name} is not on the PATH."))
        self.program = program
        self.host = host_for(name, settings)
        if self.harness.helper_module:
            self.command = programs.helper(self.harness.helper_module)
            self.version = self.harness.own_version()
            self._lasting: list[str] = []
            return
        self.command = [str(program)]
        real = program.resolve()
        self._identity = f"{real}:{real.stat().st_mtime_ns}:{real.stat().st_size}"
        self._record = cache_dir() / "versions" / f"{name}.json"
        self.version, self._lasting = self._recall() or (self._ask_version(), [])
        self.host = self.host._replace(rejected=list(self._lasting))
        self.probe(self.harness.launch_probes(self.host))

    def require_safe_version(self) -> None:
        """An old CLI may ignore a switch that it does not know, and say nothing."""
        if self._is_too_old():  # a shim stays the same when what is behind it is upgraded
            self.version = self._ask_version()
        if self._is_too_old():
            name, oldest = self.vendor.name, self.vendor.oldest
            message = f"{name} {self.version} cannot be held read-only; {oldest} or later is needed."
            raise ResearchKitError.of(problem_of(name, Kind.UNSAFE, f"{message} This one is {self.program}."))

    def _is_too_old(self) -> bool:
        return self.version is not None and version_key(self.version) < version_key(self.vendor.oldest)

    def with_defaults(self, member: Member) -> Member:
        self.probe(self.harness.default_probes(member, self.host))
        return self.harness.with_defaults(member, self.host)

    def probe(self, probes: Mapping[str, Probe]) -> None:
        for key, probe in probes.items():
            output = self._output_of(key, probe)
            self.host = self.host._replace(probes={**self.host.probes, key: output})

    def _output_of(self, key: str, probe: Probe) -> str:
        cache = self._cache_for(key, probe) if probe.keep_for else None
        if cache and (earlier := cache.newer_than(probe.keep_for)):
            return earlier
        argv = [str(self.program), *probe.args]
        done = programs.capture(argv, env=probe.env, stdin=probe.stdin.encode(), timeout=_PROBE_TIMEOUT)
        if cache and done.code == 0:
            cache.keep(done.text)
        return done.text + done.stderr.decode(errors="replace")

    def _cache_for(self, key: str, probe: Probe) -> ProbeCache:
        names = ("HOME", *self.harness.variables, *self.harness.provider_variables(self.host))
        variables = [probe.env.get(name) for name in names]
        set_up = (self._identity, self.version, self.host.files, variables, probe.args)
        return ProbeCache(f"{self.vendor.name}-{key}", depends_on=set_up)

    def redactor(self, launch_env: Mapping[str, str], others: Iterable[str] = ()) -> Redactor:
        """It knows every key that this CLI could have sent, whatever its variable is called."""
        env = {**self.host.env, **launch_env}
        with contextlib.suppress(ResearchKitError):
            for number, name in enumerate(self.harness.provider_variables(self.host)):
                env[f"KEY_{number}"] = env.get(name, "")
        return Redactor(env, self.host.files.values(), others)

    def learn(self, rejected: Rejected) -> None:
        self.host = self.host._replace(rejected=[*self.host.rejected, rejected.option])
        if rejected.lasts:
            self._lasting.append(rejected.option)
            self._store(self.version, self._lasting)

    def _package_version(self) -> str | None:
        """From npm's manifest, which spares starting Node. It also tells two installs with equal launchers apart."""
        for folder in self.program.resolve().parents[:3]:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                manifest = json.loads((folder / "package.json").read_bytes())
                if manifest["name"] == self.vendor.package:
                    return str(manifest["version"])
        return None

    def _ask_version(self) -> str | None:
        if version := self._package_version():
            return version
        said = programs.capture([str(self.program), "--version"], env=self.host.env, timeout=_PROBE_TIMEOUT / 2).text
        versions = _VERSION.findall(said)  # a shim may print a line of its own first
        if not versions or versions[-1] == "0.0.0":  # a build from source
            return None
        self._store(versions[-1], [])
        return str(versions[-1])

    def _recall(self) -> tuple[str | None, list[str]] | None:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._record.read_bytes())
            if record["binary"] == self._identity and self._package_version() in (None, record["version"]):
                return record["version"], list(record["rejected"])
        return None

    def _store(self, version: str | None, rejected: list[str]) -> None:
        with contextlib.suppress(OSError):  # without a cache it is only slower
            private.make_dir(self._record.parent)
            record = {"binary": self._identity, "version": version, "rejected": rejected}
            private.write(self._record, json.dumps(record), durable=False)
