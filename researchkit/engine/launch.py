"""From a call to a command that is ready to run, and clearing up after it. These functions block."""

import base64
import contextlib
import os
import shlex
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import cache_dir
from researchkit.door import server
from researchkit.door.view import ATTACHMENT
from researchkit.engine.confinement import confinement
from researchkit.engine.installed import Installed, skill_names
from researchkit.engine.plan import Call
from researchkit.engine.prompt import system_prompt
from researchkit.engine.workspace import Workspace
from researchkit.errors import ResearchKitError
from researchkit.harnesses.contract import Harness, Launch, Picture, Request
from researchkit.harnesses.failures import SANDBOXED
from researchkit.harnesses.settings import CERTIFICATES, check_variables
from researchkit.process import network
from researchkit.process.sandbox import Sandbox
from researchkit.process.supervisor import Command
from researchkit.sessions import leftovers
from researchkit.sessions.model import Memory
from researchkit.text.redaction import Redactor


def request_for(
    harness: Harness, *, prompt: str, call: Call, memory: Memory, workspace: Workspace, folder: Path
) -> Request:
    """`folder` is the seat's own."""
    policy = call.policy
    return Request(
        prompt=prompt,
        cwd=folder / "home" / "empty",
        state=folder / "home",
        scratch=folder / "run",
        cache=shared_cache(harness.name, folder / "cache"),
        new_id=str(uuid.uuid4()),
        resume=memory.vendor_id,
        persist=policy.remember,
        model=memory.model,
        effort=memory.effort,
        system=system_prompt(policy, workspace),
        replace_system=policy.replace_system,
        web=policy.access == "web",
        tools=workspace.tools(policy),
        door=server.relay(folder / "run"),
        pictures=_pictures(call, workspace) if harness.takes_pictures else [],
        max_turns=policy.max_turns,
        budget_usd=policy.budget_usd,
    )


def _pictures(call: Call, workspace: Workspace) -> list[Picture]:
    files = workspace.view(call.policy).attachments
    pictures = []
    for item in call.attachments:
        if item.is_image:
            path = files[f"{ATTACHMENT}{item.file}"]
            data = base64.b64encode(path.read_bytes()).decode()
            pictures.append(Picture(path=path, media_type=str(item.media_type), data=data))
    return pictures


_FILE_VARIABLES = (*CERTIFICATES, "GOOGLE_APPLICATION_CREDENTIALS", "AWS_CA_BUNDLE")
_MOST_LINKED = 1000  # entries of the home folder


@dataclass
class Staged:
    seat: str
    installed: Installed
    command: Command
    launch: Launch
    request: Request
    sandbox: Sandbox | None

    @property
    def layers(self) -> list[str]:
        return ["vendor", "os"] if self.sandbox else ["vendor"]

    @property
    def grace(self) -> float:
        return self.installed.harness.grace

    @property
    def session_is_gone(self) -> bool:
        pattern = self.launch.session_file
        return bool(self.request.resume and pattern and not any(self.request.state.glob(pattern)))

    @cached_property
    def redact(self) -> Redactor:
        """For the log, which has no prompts either."""
        return self.installed.redactor(self.command.env, [self.request.prompt, self.request.system])

    def described(self) -> str:
        """For the log: the command, and the variables that differ from our own, by name."""
        changed = sorted(name for name, value in self.command.env.items() if os.environ.get(name) != value)
        words = [self.redact(word).replace("\n", " ") for word in self.command.argv]
        return f"{shlex.join(words)} (in {self.command.cwd}; setting {', '.join(changed)})"

    def clear(self) -> None:
        """Settings and links can hold credentials, which do not belong in a stored session."""
        for path in (*self.launch.files, *self.launch.links):
            with contextlib.suppress(OSError):
                path.unlink()
        shutil.rmtree(self.request.scratch, ignore_errors=True)
        leftovers.clear_home(self.request.state, self.installed.vendor.transient)


def shared_cache(harness: str, fallback: Path) -> Path:
    try:
        return private.make_dir(cache_dir() / "harnesses" / harness)
    except OSError:
        return fallback


def stage(seat: str, installed: Installed, request: Request, workspace: Workspace, sandbox: Sandbox | None) -> Staged:
    if network.forbidden():
        raise ResearchKitError.of(SANDBOXED)
    _prepare_folders(request, installed)
    skills = skill_names(installed.harness.skill_dirs(installed.host, request.prompt))
    request = request._replace(skills=skills)
    launch = installed.harness.launch(request, installed.host)
    env = _environment(launch, request, workspace)
    if launch.home_without is not None:
        env["HOME"] = str(_mirror(installed.host.home, request.scratch / "home", launch.home_without))
    argv = [*installed.command, *launch.args]
    if sandbox:
        is_asked_from_home = installed.host.home.resolve().is_relative_to(workspace.root)
        if is_asked_from_home and installed.vendor.folder:  # it could not create its folder there
            private.make_dir(installed.vendor.folder_in(installed.host.home, installed.host.env))
        argv = sandbox.wrap(argv, confinement(installed, request, replace(launch, env=env), workspace), request.cwd)
    stdout_file = request.scratch / "stdout" if launch.stdout_to_file else None
    command = Command(argv, request.cwd, env, launch.stdin.encode(), stdout_file)
    staged = Staged(seat, installed, command, launch, request, sandbox)
    try:
        _write_files(launch)
    except BaseException:
        staged.clear()
        raise
    return staged


def _prepare_folders(request: Request, installed: Installed) -> None:
    for folder in (request.scratch, request.cwd):  # what a killed turn left
        shutil.rmtree(folder, ignore_errors=True)
    leftovers.clear_home(request.state, installed.vendor.transient)
    for folder in (request.state, request.cwd, request.cache, request.scratch / "tmp"):
        private.make_dir(folder)


def _environment(launch: Launch, request: Request, workspace: Workspace) -> dict[str, str]:
    check_variables(launch.env, "Its settings")
    # From a git hook these would lead a CLI's own git to the project.
    env = {name: value for name, value in launch.env.items() if not name.startswith("GIT_")}
    for name in _FILE_VARIABLES:
        if env.get(name):  # by hand, a relative path would be taken from the project
            env[name] = str(workspace.root / env[name])
    env["GIT_CEILING_DIRECTORIES"] = str(request.state)
    env["TMPDIR"] = str(request.scratch / "tmp")  # gemini writes world-readable error reports there
    env["PWD"] = str(request.cwd)
    return env


def _mirror(home: Path, mirror: Path, without: Sequence[str]) -> Path:
    private.make_dir(mirror)
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(home))[:_MOST_LINKED]:
            if name not in without:
                (mirror / name).symlink_to(home / name)
    return mirror


def _write_files(launch: Launch) -> None:
    for path, content in launch.files.items():
        private.make_dir(path.parent)
        private.write(path, content, durable=False)
    for link, target in launch.links.items():
        if link.is_symlink() or link.is_file():
            link.unlink()
        if os.path.exists(target) and not link.exists():
            private.make_dir(link.parent)
            link.symlink_to(target.resolve())
