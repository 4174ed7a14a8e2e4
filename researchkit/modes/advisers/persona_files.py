"""Finding, reading and checking persona files: YAML front matter over a system prompt."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError

from researchkit.config import members
from researchkit.config.documents import Strict, explain
from researchkit.config.endpoints import endpoint_names
from researchkit.config.members import Member
from researchkit.config.paths import PROJECT_FOLDER, bundled_dir, config_dir, levels_in_repository
from researchkit.config.settings import load_settings, project_file
from researchkit.config.vendors import data, vendor_named, vendor_of_model
from researchkit.engine import seating
from researchkit.errors import ResearchKitError, suggest
from researchkit.harnesses.claude import subagents
from researchkit.text import decoding, front_matter

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
MAX_BODY = 100_000  # bytes; codex and grok take a system prompt as one argument
MAX_FILES = 500  # in one folder
Origin = Literal["project", "user", "starter"]
PermissionMode = Literal["default", "plan", "dontAsk", "manual", "auto", "acceptEdits", "bypassPermissions"]
_TOOL_RULE = re.compile(r"[^,\s(]+(?:\([^()]*\))?")  # such as Grep, or Read(src/**)


def _tool_rules(value: object) -> object:
    return _TOOL_RULE.findall(value) if isinstance(value, str) else value


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_tool_rules)]
Paths = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]


class Fields(Strict):
    name: str
    description: str = ""
    tool_name: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")
    model: str | None = None
    effort: str | None = None
    allowed_tools: Words = ("Read", "Grep", "Glob")
    disallowed_tools: Words = ()
    permission_mode: PermissionMode = "default"
    max_turns: int = Field(5, gt=0, le=1_000_000)
    max_budget_usd: float | None = Field(None, gt=0, allow_inf_nan=False)
    cwd: str | None = None
    additional_dirs: Paths = Field((), max_length=50)
    prompt_mode: Literal["append", "replace"] = "append"


class Persona(NamedTuple):
    path: Path
    origin: Origin
    fields: Fields
    body: str
    member: Member
    lines: dict[str, int]  # where each key is, and "body"
    left_out: dict[str, str]  # by key, why it has no effect

    @property
    def name(self) -> str:
        return self.fields.name

    @property
    def tool_name(self) -> str:
        return self.fields.tool_name or f"{self.name}_consult"

    @property
    def summary(self) -> str:
        """Its description without the examples."""
        return self.fields.description.partition("<example>")[0].strip()

    def fault(self, key: str, message: str, fix: str) -> "PersonaError":
        return PersonaError(self.path, self.lines.get(key, 1), message, fix)


class PersonaError(ResearchKitError):
    def __init__(self, path: Path, line: int, message: str, fix: str) -> None:
        super().__init__(f"{path}:{line}: {message}", fix)
        self.path = path
        self.line = line


def folders(project: Path) -> list[tuple[Path, Origin]]:
    """Strongest first: from the project up to its repository's root, then the user's, then ours."""
    found: list[tuple[Path, Origin]] = []
    for level in levels_in_repository(project):
        found += [(level / PROJECT_FOLDER / "personas", "project"), (level / ".cc-suite" / "agents", "project")]
    return [*found, (config_dir() / "personas", "user"), (bundled_dir() / "personas", "starter")]


def discover(project: Path) -> tuple[dict[str, Persona], list[PersonaError]]:
    personas: dict[str, Persona] = {}
    faults: list[PersonaError] = []
    for folder, origin in folders(project):
        broken = {fault.path.stem for fault in faults}  # a weaker file must not stand in for a broken one
        paths = _files_in(folder)
        if len(paths) > MAX_FILES:
            faults.append(
                PersonaError(paths[MAX_FILES], 1, f"its folder has over {MAX_FILES} files.", "Keep fewer there.")
            )
        for path in paths[:MAX_FILES]:
            try:
                if origin == "project":
                    project_file(folder.parents[1], path)
                persona = read(path, origin)
            except PersonaError as fault:
                faults.append(fault)
                continue
            except ResearchKitError as error:
                faults.append(PersonaError(path, 1, error.message, error.hint))
                continue
            if persona.name in broken:
                continue
            first = personas.setdefault(persona.name, persona)
            if first is not persona and first.path.parent == folder:
                faults.append(persona.fault("name", f"{first.path.name} has this name too.", "Rename one."))
    return personas, faults


def _files_in(folder: Path) -> list[Path]:
    try:
        paths = sorted(folder.glob("*.md"))
    except OSError:
        return []
    return [path for path in paths if path.name.lower() != "readme.md" and not path.name.startswith(".")]


def find(name: str, project: Path) -> Persona:
    personas, faults = discover(project)
    if name in personas:
        return personas[name]
    for fault in faults:
        if fault.path.stem == name:
            raise fault
    hints = [suggest(name, personas)]
    if faults:
        hints.append("Some files could not be read: run `researchkit persona check`.")
    for above in project.parents:
        if os.path.exists(above / PROJECT_FOLDER / "personas" / f"{name}.md"):
            hints.append(f"{above} has one: add --cwd {above}.")
            break
    subagent = project / subagents.FOLDER / f"{name}.md"
    if os.path.isfile(subagent):
        hints.append(f"To use the subagent of that name, copy {subagent} into {PROJECT_FOLDER}/personas/.")
    raise ResearchKitError(f"There is no persona {name!r}.", " ".join(hints))


def read(path: Path, origin: Origin) -> Persona:
    try:
        given, lines, body, body_line = front_matter.parse(decoding.read_file(path).text)
    except front_matter.Malformed as error:
        raise PersonaError(path, error.line, error.message, error.fix) from None
    given, lines, left_out = subagents.translate(given, lines, set(Fields.model_fields))
    fields = _fields(path, given, lines)
    lines["body"] = body_line
    if not body or len(body.encode()) > MAX_BODY:
        problem = "too long" if body else "empty"
        fix = f"Below the front matter, say what this adviser values, in at most {MAX_BODY:,} bytes."
        raise PersonaError(path, max(body_line - 1, 1), f"its prompt is {problem}.", fix)
    member = _member(path, fields, lines)
    return Persona(path=path, origin=origin, fields=fields, body=body, member=member, lines=lines, left_out=left_out)


def _fields(path: Path, given: dict[str, object], lines: dict[str, int]) -> Fields:
    try:
        fields = Fields.model_validate({"name": path.stem} | given)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(next(iter(problem["loc"]), ""))
        message, fix = explain(Fields, problem)
        raise PersonaError(path, lines.get(key, 1), message, fix) from None
    if not re.fullmatch(NAME, fields.name):
        raise PersonaError(
            path, lines.get("name", 1), f"{fields.name!r} cannot be a name.", "Use letters, digits, - and _."
        )
    return fields


def _member(path: Path, fields: Fields, lines: dict[str, int]) -> Member:
    try:
        member = members.parse_one(_spec(fields.model))
    except ResearchKitError as error:
        raise PersonaError(path, lines.get("model", 1), error.message, error.hint) from None
    if not fields.effort:
        return member
    try:
        return member._replace(effort=members.checked_effort(member.harness, fields.effort))
    except ResearchKitError as error:
        raise PersonaError(path, lines.get("effort", 1), error.message, error.hint) from None


def _usual_member() -> Member:
    """Where that is not installed, whatever else is."""
    usual = Member(data("routes")["persona"]["harness"])
    if seating.is_installed(usual):
        return usual
    return next(iter(seating.available(load_settings())), usual)


def _spec(model: str | None) -> str:
    """`model` is a member's spec, or a model's name alone."""
    if model is None or model == "inherit":
        return str(_usual_member())
    name = re.split("[:@]", model)[0]
    names_a_harness = vendor_named(name) or (":" in model and name in endpoint_names())
    vendor = vendor_of_model(model)
    if names_a_harness or vendor is None:
        return model
    return f"{vendor.name}:{model.lower()}"
