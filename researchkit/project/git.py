"""Git, kept from running any program that the repository names and from writing to it."""

import os
from pathlib import Path

from researchkit.process import programs
from researchkit.process.programs import Captured

_INERT = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "diff.autoRefreshIndex": "false"}


def _environment(overrides: dict[str, str]) -> dict[str, str]:
    env = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_CONFIG_COUNT": str(len(overrides))}
    for index, (key, value) in enumerate(overrides.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env


def _run(folder: Path, arguments: tuple[str, ...], overrides: dict[str, str]) -> Captured:
    # GIT_DIR and its kin, set when we run from a hook, would point git at another repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"PATH": programs.search_path(), "LC_ALL": "C", **_environment(overrides)}
    return programs.capture(["git", "--literal-pathspecs", *arguments], cwd=folder, env=env)


class Git:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._overrides = dict(_INERT)
        # A filter runs whenever git compares a working file, and no switch turns them all off.
        listed = _run(folder, ("config", "-z", "--name-only", "--get-regexp", r"^filter\."), _INERT)
        for driver in {key.rpartition(".")[0] for key in names(listed)}:
            self._overrides |= {f"{driver}.{key}": "" for key in ("clean", "smudge", "process")}
            self._overrides[f"{driver}.required"] = "false"

    def __call__(self, *arguments: str) -> Captured:
        return _run(self._folder, arguments, self._overrides)

    @property
    def environment(self) -> dict[str, str]:
        """Variables that make git just as inert when a vendor CLI is the one that runs it."""
        return _environment(self._overrides)


def names(output: Captured) -> list[str]:
    """The entries of a `-z` listing."""
    return [os.fsdecode(name) for name in output.stdout.split(b"\0") if name]


def metadata_dirs(folder: Path) -> list[Path]:
    """The git folders of the repository around `folder`. A worktree's, or a subfolder's, lie outside it."""
    marker = next((parent / ".git" for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), None)
    if marker is None:
        return []
    if marker.is_dir():
        return [marker.resolve()]
    located = _run(folder, ("rev-parse", "--git-dir", "--git-common-dir"), _INERT)
    return [] if located.code else [(folder / os.fsdecode(line)).resolve() for line in located.stdout.splitlines()]
