"""Finding, reading and checking persona files: YAML front matter over a system prompt."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import yaml
from pydantic import BeforeValidator, Field, ValidationError

from researchkit.config import members, text
from researchkit.config.documents import Strict, explain
from researchkit.config.members import Member
from researchkit.config.paths import PROJECT_FOLDER, bundled_dir, config_dir
from researchkit.config.settings import project_file
from researchkit.config.vendors import vendor_named, vendor_of_model
from researchkit.errors import ResearchKitError, suggest

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
MAX_BODY = 100_000  # bytes; codex and grok take a system prompt as one argument
Origin = Literal["project", "user", "starter"]
Words = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: re.findall(r"[^,\s(]+(?:\(.*?\))?", v) if isinstance(v, str) else v)
]
Paths = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Fields(Strict):
    name: str
    description: str = ""
    tool_name: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")
    model: str | None = None
    effort: str | None = None
    allowed_tools: Words = ("Read", "Grep", "Glob")
    disallowed_tools: Words = ()
    permission_mode: Literal["default", "plan", "dontAsk", "manual", "auto", "acceptEdits", "bypassPermissions"] = (
        "default"
    )
    max_turns: int = Field(5, gt=0)
    max_budget_usd: float | None = Field(None, gt=0, allow_inf_nan=False)
    cwd: str | None = None
    additional_dirs: Paths = ()
    prompt_mode: Literal["append", "replace"] = "append"


class Persona(NamedTuple):
    path: Path
    origin: Origin
    fields: Fields
    body: str
    member: Member
    lines: dict[str, int]  # where each key is, and "body"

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

    def fault(self, key: str, message: str, fix: str) -> "Fault":
        return Fault(self.path, self.lines.get(key, 1), message, fix)


class Fault(ResearchKitError):
    def __init__(self, path: Path, line: int, message: str, fix: str) -> None:
        super().__init__(f"{path}:{line}: {message}", fix)
        self.path = path
        self.line = line


def folders(project: Path) -> list[tuple[Path, Origin]]:
    """Strongest first."""
    return [
        (project / PROJECT_FOLDER / "personas", "project"),
        (project / ".cc-suite" / "agents", "project"),
        (config_dir() / "personas", "user"),
        (bundled_dir() / "personas", "starter"),
    ]


def discover(project: Path) -> tuple[dict[str, Persona], list[Fault]]:
    personas: dict[str, Persona] = {}
    faults: list[Fault] = []
    for folder, origin in folders(project):
        broken = {fault.path.stem for fault in faults}  # a weaker file must not stand in for a broken one
        for path in sorted(folder.glob("*.md")):
            if path.name.lower() == "readme.md" or path.name.startswith("."):
                continue
            try:
                persona = read(project_file(project, path) if origin == "project" else path, origin)
            except ResearchKitError as error:
                faults.append(error if isinstance(error, Fault) else Fault(path, 1, error.message, error.hint))
                continue
            first = persona if persona.name in broken else personas.setdefault(persona.name, persona)
            if first is not persona and first.path.parent == folder:
                faults.append(persona.fault("name", f"{first.path.name} has this name too.", "Rename one."))
    return personas, faults


def find(name: str, project: Path) -> Persona:
    personas, faults = discover(project)
    if name in personas:
        return personas[name]
    more = " Some files could not be read: run `researchkit persona check`." if faults else ""
    above = next((up for up in project.parents if (up / PROJECT_FOLDER / "personas" / f"{name}.md").exists()), None)
    more += f" {above} has one: add --cwd {above}." if above else ""
    missing = ResearchKitError(f"There is no persona {name!r}.", suggest(name, personas) + more)
    raise next((fault for fault in faults if fault.path.stem == name), missing)


def read(path: Path, origin: Origin) -> Persona:
    header, body, offset = _split(path, text.read_file(path).text)
    given, lines = _front_matter(path, header, offset)
    try:
        fields = Fields.model_validate({"name": path.stem} | given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Fault(path, lines.get(str(problem["loc"][0]), 1), *explain(Fields, problem)) from None
    if not re.fullmatch(NAME, fields.name):
        raise Fault(path, lines.get("name", 1), f"{fields.name!r} cannot be a name.", "Use letters, digits, - and _.")
    lines["body"] = offset + header.count("\n") + 2 if offset else 1
    if not body or len(body.encode()) > MAX_BODY:
        fix = f"Below the front matter, say what this adviser values, in at most {MAX_BODY:,} bytes."
        raise Fault(path, offset + header.count("\n") + 1, f"its prompt is {'too long' if body else 'empty'}.", fix)
    key = "model"
    try:
        member = _member(fields.model)
        key = "effort"
        if fields.effort:
            member = member._replace(effort=members.checked_effort(member.harness, fields.effort))
    except ResearchKitError as error:
        raise Fault(path, lines.get(key, 1), error.message, error.hint) from None
    return Persona(path, origin, fields, body, member, lines)


def _member(model: str | None) -> Member:
    if model in (None, "inherit"):
        return Member("claude")
    assert model
    vendor = None if vendor_named(re.split("[:@]", model)[0]) else vendor_of_model(model)
    return members.parse_one(f"{vendor.name}:{model.lower()}" if vendor else model)


def _split(path: Path, content: str) -> tuple[str, str, int]:
    """The front matter, the body, and the line of the opening fence."""
    opening = re.match(r"\s*---[ \t]*\n", content)
    if opening is None:
        return "", content.strip(), 0
    offset = opening[0].count("\n")
    closing = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE).search(content, opening.end())
    if closing is None:
        raise Fault(path, offset, "the front matter never ends.", "Close it with a line of ---.")
    return content[opening.end() : closing.start()], content[closing.end() :].strip(), offset


def _front_matter(path: Path, header: str, offset: int) -> tuple[dict[str, Any], dict[str, int]]:
    """Every scalar stays a string, so that `no` and `1.10` mean what they say; `Fields` converts them."""
    try:
        root = yaml.compose(header, yaml.BaseLoader)
        values = yaml.load(header, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        message = f"the front matter is not valid YAML: {getattr(error, 'problem', error)}."
        fix = "Indent with spaces, and quote a value that holds a colon or start it with |."
        raise Fault(path, offset + 1 + (mark.line if mark else 0), message, fix) from None
    if root is None:
        return {}, {}
    if not isinstance(values, dict):
        raise Fault(path, offset + 1, "the front matter is not a list of keys.", "Write one `key: value` a line.")
    lines: dict[str, int] = {}
    for key, _ in root.value:
        if key.value in lines:
            raise Fault(path, offset + 1 + key.start_mark.line, f"{key.value} is set twice.", "Keep one.")
        lines[key.value] = offset + 1 + key.start_mark.line
    return {key: value for key, value in values.items() if value not in ("", "~", "null")}, lines
