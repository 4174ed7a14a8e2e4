"""Where the user has turned the hooks on. That is kept in their own config folder, so no repository can say it."""

import os
from pathlib import Path
from typing import Literal

import tomlkit
from pydantic import Field

from researchkit.config import private
from researchkit.config.documents import Strict, read_model
from researchkit.config.paths import config_dir, real_path, repository_root
from researchkit.project.git import main_worktree, repository_of

Hook = Literal["stop", "plan"]
HOOKS: tuple[Hook, ...] = ("stop", "plan")
DEFAULT_WAIT = 300
LONGEST_WAIT = 1800  # the plugin's hooks have a little longer


class Switch(Strict):
    on: tuple[Hook, ...] = ()
    harnesses: tuple[str, ...] = ()  # by default the review's own members, without those of the agent's family
    wait: int = Field(default=DEFAULT_WAIT, ge=1, le=LONGEST_WAIT)  # seconds


class Switches(Strict):
    user: Switch = Switch()
    projects: dict[str, Switch] = Field(default_factory=dict)

    def at(self, folder: Path) -> Switch:
        """A project's own comes first."""
        return self.projects.get(project_key(folder), self.user) if self.projects else self.user


def path() -> Path:
    return config_dir() / "hooks.toml"


def load() -> Switches:
    return read_model(Switches, path()) if os.path.exists(path()) else Switches()


def save(switches: Switches) -> None:
    private.make_dir(config_dir())
    private.write(path(), tomlkit.dumps(switches.model_dump(exclude_defaults=True)))


def is_in_a_repository(folder: Path) -> bool:
    """A home folder that is kept in git is no project."""
    return repository_root(folder) not in (None, real_path(Path.home()))


def project_key(folder: Path) -> str:
    return str(main_worktree(repository_of(folder)) if is_in_a_repository(folder) else folder)
