"""`--file`: whole files under review. They are a change that adds them to the project as it is."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from researchkit.config.paths import real_path
from researchkit.errors import ResearchKitError
from researchkit.project import contents
from researchkit.project.attachments import may_hold_secrets
from researchkit.project.diff.changes import MAX_PATCH
from researchkit.project.secrets import Secrets
from researchkit.text import decoding
from researchkit.text.escaping import well_formed

_PROSE = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc", ".org")


def named(paths: Sequence[str | Path], *, here: Path, project: Path) -> dict[str, str]:
    """Each file's absolute path, by its name in the project. One outside it goes by a name that is free there."""
    files: dict[str, str] = {}
    for path in paths:
        spelt = Path(os.path.normpath(here / os.path.expanduser(str(path).replace("\0", ""))))
        real = real_path(spelt) if os.path.isfile(spelt) else spelt
        if str(real) in files.values():
            continue
        if real.is_relative_to(project) and ".git" not in real.relative_to(project).parts:
            name = real.relative_to(project).as_posix()
        else:
            name = real.name
            while name in files or os.path.lexists(project / name):
                name = f"outside-{name}"
        files[well_formed(name)] = str(real)
    return files


def is_prose(name: str, source: str) -> bool:
    """A text that is piped in has no ending, and is taken for a plan."""
    return PurePosixPath(name).suffix.lower() in _PROSE or not os.path.isfile(source)


def text_of(source: str, secrets: Secrets, *, by_model: bool) -> str:
    path = Path(source)
    if may_hold_secrets(path, secrets, by_model=by_model):
        raise ResearchKitError(f"{source} may hold secrets, so it is not sent.", "Review a copy without them.")
    if path.is_dir():
        raise ResearchKitError(f"{source} is a folder.", "Give --file for each file in it.")
    with decoding.opened(path) as file:
        content = file.read(MAX_PATCH // 2 + 1)
    if len(content) > MAX_PATCH // 2:
        raise ResearchKitError(f"{source} is over 1 MB, which is more than one review takes.", "Review a part of it.")
    try:
        text = "" if contents.media_type(content) else contents.decoded(content)
    except contents.Binary:
        text = ""
    if not text.strip():
        raise ResearchKitError(f"{source} has no text to review.", "Give --file a plan, a design or source code.")
    return text
