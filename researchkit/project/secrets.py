"""Which patterns hide files in a project: the built-in ones, the user's, and the project's own."""

from pathlib import Path

from researchkit.config.paths import sessions_dir
from researchkit.config.settings import Settings, project_hides
from researchkit.config.vendors import data
from researchkit.project.hidden import Hidden, literal


def hidden_patterns(settings: Settings, project: Path) -> tuple[list[str], list[str]]:
    """The gitignore patterns of what members may not read, and notices about the project's config."""
    patterns = [pattern for pattern in data("secrets")["patterns"] if pattern not in settings.unhide]
    own, notices = project_hides(project)
    patterns += [*settings.hide, *own, *stores_in(project)]
    # Asking from a subfolder does not escape what the repository hides.
    top = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), project)
    for folder in (parent for parent in project.parents if parent.is_relative_to(top)):
        if inherited := project_hides(folder)[0]:
            patterns += Hidden(inherited).seen_from(project, folder)
    return patterns, notices


def stores_in(folder: Path) -> list[str]:
    """Patterns for our sessions and the vendors' own folders, where `folder` contains them."""
    stores = [sessions_dir(), *(Path.home().resolve() / name for name in data("secrets")["in_home"])]
    return [literal(path.relative_to(folder).as_posix()) for path in stores if folder in path.parents]
