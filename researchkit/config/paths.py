"""Where researchkit keeps things."""

import os
from pathlib import Path

import platformdirs

from researchkit.errors import ResearchKitError

PROJECT_FOLDER = ".researchkit"


def sessions_dir() -> Path:
    chosen = os.environ.get("RESEARCHKIT_SESSIONS_DIR") or "~/.researchkit/sessions"
    return Path(os.path.realpath(os.path.expanduser(chosen)))


def config_dir() -> Path:

    return platformdirs.user_config_path("researchkit")


def settings_path() -> Path:
    return config_dir() / "config.toml"


def cache_dir() -> Path:

    return platformdirs.user_cache_path("researchkit")


def bundled_dir() -> Path:
    """`presets/`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "presets" if (package / "presets").is_dir() else package.parent / "presets"


def plugin_dir() -> Path:
    """The plugin, with the skills: inside the package in a wheel, and the top of a checkout."""
    package = Path(__file__).parents[1]
    return package / "plugin" if (package / "plugin").is_dir() else package.parent


def project_dir(given: str | os.PathLike[str] | None) -> Path:
    """The real path of the folder that members read: `given`, or the current one."""
    try:
        return readable_dir(given or os.getcwd(), "--cwd")
    except FileNotFoundError:
        raise ResearchKitError("The current folder no longer exists.", "Change to another, or pass --cwd.") from None


def readable_dir(given: str | os.PathLike[str], flag: str) -> Path:
    is_folder = "\0" not in str(given) and os.path.isdir(os.path.expanduser(given))
    if not is_folder:
        raise ResearchKitError(f"{given} is not a folder.", f"Give {flag} one that exists.")
    folder = real_path(os.path.expanduser(given))
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in str(folder)):
        raise ResearchKitError(f"The name of {str(folder)!r} is not plain UTF-8 text.", "Rename the folder.")
    if not os.access(folder, os.R_OK | os.X_OK):
        raise ResearchKitError(f"{folder} cannot be read.", f"Check its permissions, or pass another with {flag}.")
    return folder


def real_path(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def repository_root(folder: Path) -> Path | None:
    return next((level for level in (folder, *folder.parents) if os.path.exists(level / ".git")), None)


def levels_in_repository(folder: Path) -> list[Path]:
    """The folder, and those above it up to the top of its repository."""
    top = repository_root(folder) or folder
    return [level for level in (folder, *folder.parents) if level.is_relative_to(top)]


def within(folder: Path, path: str | Path) -> Path | None:
    """The real path of `path`, taken from `folder`, or None when `..` or a link leads out of it."""
    real = real_path(folder / path)
    return real if real.is_relative_to(folder) else None
