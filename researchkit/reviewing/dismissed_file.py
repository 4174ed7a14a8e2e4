"""`.researchkit/dismissed.toml`: dismissals that are committed with the code, and that people may edit."""

import hashlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import tomlkit
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, StringConstraints

from researchkit.config import private
from researchkit.config.documents import Strict, toml_in, validated
from researchkit.config.paths import real_path
from researchkit.errors import Kind, ResearchKitError
from researchkit.reviewing.findings import Finding, Severity
from researchkit.text import decoding
from researchkit.text.escaping import inert

FILE = ".researchkit/dismissed.toml"  # from the top of the repository
MAX_SIZE = decoding.MIB
_OPENING = """\
# Findings of `researchkit review` that are set aside. Each entry covers one defect in one file.
# An entry needs `path`, `title` and `why`. Delete it, and the defect counts again.
"""

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
FromTheTop = Annotated[str, AfterValidator(lambda path: PurePosixPath(path.replace("\\", "/")).as_posix())]


class Entry(Strict):
    path: FromTheTop | None = None  # None for a finding that names no file
    line: PositiveInt | None = None
    code: str = ""  # that line's text, by which it is found when it has moved
    severity: Annotated[Severity | None, BeforeValidator(lambda name: str(name).lower())] = None
    title: Words
    detail: str = ""
    also_put_as: list[str] = Field(default_factory=list)  # other reports: a title, with its detail below it
    why: Words

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((self.path, self.line, self.title)).encode()).hexdigest()[:12]


class Entries(Strict):
    dismissed: list[Entry] = Field(default_factory=list)


def entries_in(text: str) -> list[Entry]:
    return validated(Entries, toml_in(text, FILE), FILE).dismissed


def entry_for(finding: Finding, why: str, folder: str) -> Entry:
    wordings = dict.fromkeys((each.title, each.detail) for each in finding.reports if each.path == finding.path)
    wordings.pop((finding.title, finding.detail), None)
    return Entry(
        path=folder + finding.path if finding.path else None,
        line=finding.line or None,
        code=finding.own_line,
        severity=finding.severity,
        title=inert(finding.title),
        detail=finding.detail,
        also_put_as=[f"{title}\n{detail}".strip() for title, detail in wordings],
        why=why,
    )


def working_text(top: Path) -> str:
    """A clone could hold a link of that name, to have another file of the user's written."""
    path = top / FILE
    if real_path(path) != path:
        raise ResearchKitError(f"{path} is a link, or lies behind one.", "Make it a plain file.")
    return decoding.read_file(path, MAX_SIZE).text if path.exists() else _OPENING


def with_entries(text: str, entries: Sequence[Entry]) -> str:
    """It keeps its comments. An entry that it has already gets the new reason."""
    keys = [entry.key for entry in entries_in(text)]
    document = tomlkit.parse(text.rstrip("\n") + "\n")
    tables = document.setdefault("dismissed", tomlkit.aot())
    for entry in entries:
        fields = {name: _as_toml(value) for name, value in entry.model_dump(exclude_defaults=True).items()}
        if entry.key in keys:
            tables[keys.index(entry.key)]["why"] = fields["why"]
        else:
            tables.append(fields)
    edited = tomlkit.dumps(document)
    if len(edited.encode()) > MAX_SIZE:
        raise ResearchKitError(f"{FILE} would be over 1 MiB.", "Delete the entries whose code is gone.")
    return edited


def _as_toml(value: object) -> object:
    if isinstance(value, list):
        return [_as_toml(each) for each in value]
    return tomlkit.string(inert(value), multiline="\n" in value) if isinstance(value, str) else value


def save(top: Path, entries: Sequence[Entry]) -> None:
    path = top / FILE
    text = with_entries(working_text(top), entries)
    try:
        path.parent.mkdir(exist_ok=True)
        private.write(path, text, mode=0o666)
    except OSError as error:
        message = f"{path} cannot be written: {error.strerror}."
        raise ResearchKitError(message, "Nothing was dismissed. Mend that and try again.", kind=Kind.STORAGE) from None
