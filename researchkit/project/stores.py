"""Where this user's credentials really are: a variable can move a store, and a dotfiles repository can hold it."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from researchkit.config.paths import real_path, sessions_dir
from researchkit.config.vendors import data, vendors


def hidden_places(patterns: Sequence[str], folders: Sequence[Path]) -> set[Path]:
    """Real paths. `patterns` are the built-in ones in force, and `folders` are those that members may read."""
    stores = [sessions_dir(), *_fixed_places(), *_stores_at_home(patterns), *_moved_stores(patterns)]
    places = {real_path(store) for store in stores}
    linked = [link for store in places - {sessions_dir(), Path("/proc")} for link in _children(store)]
    for vendor_folder in _vendor_folders():
        private = [child for child in _children(vendor_folder) if not _is_the_users_writing(child)]
        linked += private
        asked_from_inside = any(folder.is_relative_to(vendor_folder) for folder in folders)
        places.update(private if asked_from_inside else [vendor_folder])
    for target in (real_path(link) for link in linked if link.is_symlink()):
        if not any(folder.is_relative_to(target) for folder in folders):
            places.add(target)
    return places


def is_a_vendors_plan(real: Path) -> bool:
    """Such as Claude Code's ~/.claude/plans/*.md, which lies among the secrets and is none."""
    return real.suffix == ".md" and any(real.parent == real_path(folder / "plans") for folder in _vendor_folders())


def _fixed_places() -> Iterator[Path]:
    places = list(data("secrets")["places"])
    for vendor in vendors().values():
        places += vendor.credential_places
    return (Path(os.path.expanduser(place)) for place in places)


def _stores_at_home(patterns: Sequence[str]) -> Iterator[Path]:
    """Only a link or a variable takes one to where its pattern would miss it."""
    for pattern in patterns:
        name = pattern.removeprefix("**/").removesuffix("/")
        if not name.startswith((".", "Library/")) or name.startswith((".git/", ".env")):
            continue
        spellings = [f"{glob.escape(str(Path.home()))}/{name}"]
        for variable, folder in data("secrets")["folders_moved_by"].items():
            if name.startswith(f"{folder}/") and (moved := _place_in(variable)):
                spellings.append(glob.escape(str(moved)) + name.removeprefix(folder))
        for spelling in spellings:
            yield from map(Path, glob.glob(spelling))


def _moved_stores(patterns: Sequence[str]) -> Iterator[Path]:
    moved_by = dict(data("secrets")["moved_by"])
    for vendor in vendors().values():
        moved_by |= vendor.credentials_moved_by
    for variable, pattern in moved_by.items():
        for place in os.environ.get(variable, "").split(os.pathsep):  # KUBECONFIG is a list
            if pattern in patterns and os.path.isabs(place):
                yield Path(place)


def _vendor_folders() -> Iterator[Path]:
    for vendor in vendors().values():
        yield real_path(Path.home() / vendor.folder)
        yield real_path(vendor.folder_in(Path.home(), os.environ))


def _place_in(variable: str) -> Path | None:
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else None


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []


def _is_the_users_writing(path: Path) -> bool:
    return path.name in data("secrets")["open_in_vendor_folders"]
