"""Listing, checking and creating personas."""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from researchkit.config.paths import bundled_dir, real_path
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers import persona_files
from researchkit.modes.advisers.persona_files import Origin, Persona, PersonaError
from researchkit.modes.advisers.persona_grants import grant, tree_of

_TEMPLATE = bundled_dir() / "data" / "persona-template.md"


class Description(BaseModel):
    name: str
    tool_name: str
    description: str
    member: str
    origin: Origin
    path: str


class Remark(BaseModel):
    level: Literal["error", "warning"]
    path: str
    line: int
    message: str
    hint: str


class CatalogReport(BaseModel):
    ok: bool
    personas: list[Description]
    problems: list[Remark]


class Catalog(NamedTuple):
    usable: list[Persona]
    errors: list[PersonaError]
    warnings: list[PersonaError]  # such as of what is asked for and not granted

    def report(self) -> CatalogReport:
        errors = [_problem("error", fault) for fault in self.errors]
        warnings = [_problem("warning", fault) for fault in self.warnings]
        personas = [_description(persona) for persona in self.usable]
        return CatalogReport(ok=not errors, personas=personas, problems=errors + warnings)


def _problem(level: Literal["error", "warning"], fault: PersonaError) -> Remark:
    return Remark(level=level, path=str(fault.path), line=fault.line, message=fault.message, hint=fault.hint)


def _description(persona: Persona) -> Description:
    return Description(
        name=persona.name,
        tool_name=persona.tool_name,
        description=persona.fields.description.strip(),
        member=str(persona.member),
        origin=persona.origin,
        path=str(persona.path),
    )


def check(project: Path, name: str | None = None) -> Catalog:
    """Every persona that this project can use, or only the one named."""
    personas, errors = persona_files.discover(project)
    checked = Catalog(usable=[], errors=errors, warnings=[])
    tree = tree_of(project)
    placeholder = persona_files.read(_TEMPLATE, "starter").body
    for persona in personas.values():
        if persona.body == placeholder:
            checked.warnings.append(persona.fault("body", "its prompt is still the template's.", "Say what it values."))
        try:
            checked.warnings.extend(grant(persona, tree).refusals)
            checked.usable.append(persona)
        except PersonaError as fault:
            checked.errors.append(fault)
    return _only(checked, name, project) if name else checked


def _only(checked: Catalog, name: str, project: Path) -> Catalog:
    broken = [fault.path for fault in checked.errors if fault.path.stem == name]
    paths = broken or [persona_files.find(name, project).path]
    return Catalog(
        usable=[persona for persona in checked.usable if persona.path in paths],
        errors=[fault for fault in checked.errors if fault.path in paths],
        warnings=[fault for fault in checked.warnings if fault.path in paths],
    )


def scaffold(name: str, project: Path, *, user: bool) -> Path:
    """A new file: a copy of the starter of that name, or else the template."""
    if not re.fullmatch(persona_files.NAME, name):
        raise ResearchKitError(f"{name!r} cannot be a persona's name.", "Use letters, digits, - and _.")
    wanted = "user" if user else "project"
    folder = next(path for path, origin in persona_files.folders(project) if origin == wanted)
    if not user and not real_path(folder).is_relative_to(project):
        raise ResearchKitError(f"{folder} leads outside the project.", "Replace the link with a folder.")
    starter = bundled_dir() / "personas" / f"{name}.md"
    source = starter if starter.exists() else _TEMPLATE
    path = folder / f"{name}.md"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(source.read_bytes())
    except OSError as error:
        raise ResearchKitError(f"Cannot create {path}: {error.strerror}.", "Edit it, or choose another name.") from None
    return path
