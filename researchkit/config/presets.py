"""Who is asked: presets, `--harnesses` and `--max`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from researchkit.config import members
from researchkit.config.documents import Strict, read_toml, validated
from researchkit.config.members import Member, Skipped
from researchkit.config.paths import PROJECT_FOLDER, bundled_dir, config_dir
from researchkit.config.settings import Settings, project_file
from researchkit.errors import ResearchKitError, suggest

MAX_MEMBERS = 26  # a chair knows their answers by the letters A to Z


class Preset(Strict):
    description: str = ""
    members: tuple[str, ...] = Field(min_length=1, max_length=MAX_MEMBERS)


class Choice(NamedTuple):
    """What the caller said about members."""

    harnesses: Sequence[str] = ()
    preset: str | None = None
    flagship: bool = False

    @property
    def names_members(self) -> bool:
        return bool(self.harnesses) or self.preset is not None


def _files_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def preset_specs(name: str, project: Path | None) -> Sequence[str]:
    """The project's presets count only when `project` is given, and never replace a built-in."""
    built_in = _files_in(bundled_dir())
    known = built_in | _files_in(config_dir() / "presets")
    local = _files_in(project / PROJECT_FOLDER / "presets") if project else {}
    if project and name in local and name not in built_in:
        known[name] = project_file(project, local[name])
    known.setdefault("harness", built_in["all"])  # its name in Paldom/researchkit
    if name not in known:
        raise ResearchKitError(f"There is no preset {name!r}.", suggest(name, known | local))
    path = known[name]
    return validated(Preset, read_toml(path), path).members


def choose(choice: Choice, settings: Settings, project: Path) -> tuple[list[Member], list[Skipped]]:
    """As they were named. `engine.seating.choose_seats` then applies `--max`."""
    if choice.harnesses and choice.preset is not None:
        raise ResearchKitError("--harnesses and --preset both say whom to ask.", "Use one of them.")
    if choice.preset is not None:
        specs = preset_specs(choice.preset, project)
    elif choice.harnesses:
        specs = choice.harnesses
    else:
        specs = preset_specs(settings.preset, project=None)
    words = members.split(specs)
    if len(words) > MAX_MEMBERS:
        raise ResearchKitError(f"That is {len(words):,} members.", f"Ask at most {MAX_MEMBERS}.")
    parsed = [members.parse(spec) for spec in words]
    chosen = [member for member in parsed if isinstance(member, Member)]
    skipped = [member for member in parsed if isinstance(member, Skipped)]
    if not chosen:
        why = " ".join(map(str, skipped))
        raise ResearchKitError(f"No harness is left. {why}".strip(), "Name a harness, as in --harnesses claude.")
    return chosen, skipped
