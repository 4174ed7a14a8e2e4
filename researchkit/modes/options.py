"""Options, each declared once: as a field with a `Flag`, on the model of the command that takes it.

The command line's flags, the Python keywords and their types, and the MCP schemas are all made from these models.
This module has the options that several commands share. The others are beside their modes.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from researchkit.config.documents import explain
from researchkit.config.paths import project_dir
from researchkit.config.presets import Choice
from researchkit.errors import ResearchKitError, closest
from researchkit.sessions import search
from researchkit.sessions.store import Session


@dataclass(frozen=True, eq=False)
class Flag:
    """How a field is offered on the command line. One whose default is () can be repeated."""

    help: str
    value: str | None = None  # what help calls its value; a switch has none
    names: Sequence[str] = ()  # where it is not the field's own name, with dashes


def one_or_more(given: object) -> object:
    return [given] if isinstance(given, str | int | Path) else given


Texts = Annotated[tuple[str, ...], BeforeValidator(one_or_more)]
Paths = Annotated[tuple[str | Path, ...], BeforeValidator(one_or_more)]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def parse(cls, command: str, given: Mapping[str, object]) -> Self:
        """What a face was given. None stands for an option that was left out."""
        for name, value in given.items():
            if value and name not in cls.model_fields:
                meant = closest(name, cls.model_fields)
                hint = f"Did you mean {meant}?" if meant else "Leave it out."
                raise ResearchKitError(f"{name} does not apply to {command}.", hint)
        try:
            return cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            flag = cls.flag_name(str(first["loc"][0]))
            raise ResearchKitError(*explain(cls, first | {"loc": (flag,)})) from None

    @classmethod
    def flags(cls) -> dict[str, Flag]:
        """By field, the command's own first."""
        names = [name for model in cls.__mro__ for name in inspect.get_annotations(model) if name in cls.model_fields]
        return {name: each for name in names for each in cls.model_fields[name].metadata if isinstance(each, Flag)}

    @classmethod
    def flag_name(cls, field: str) -> str:
        flag = cls.flags().get(field)
        if flag is None:
            return field
        return flag.names[0] if flag.names else "--" + field.replace("_", "-")

    def refuse(self, what: str, *fields: str) -> None:
        """An option that cannot apply is an error, never ignored."""
        for name in fields:
            if getattr(self, name):
                raise ResearchKitError(f"{self.flag_name(name)} does not apply to {what}.", "Leave it out.")


class AskingOptions(Options):
    """What every way of asking takes."""

    question: str | None = None
    by_model: bool = False  # these came as a tool call, which may do less than a person
    cwd: Annotated[str | Path | None, Flag("The project; by default the current folder.", "DIR")] = None
    context_files: Annotated[
        Paths, Flag("Attach text, a PNG, a JPEG or a PDF; repeatable.", "FILE", ["--context-file"])
    ] = ()
    timeout: Annotated[float | None, Flag("For each member; by default 1800.", "SECONDS")] = None
    detach: Annotated[bool, Flag("Print the id at once and go on in the background.")] = False
    dry_run: Annotated[bool, Flag("Show what would go to whom, and send nothing.")] = False

    @model_validator(mode="after")
    def _one_way_to_run(self) -> Self:
        if self.dry_run:
            self.refuse("--dry-run", "detach")
        return self


class SessionOptions(AskingOptions):
    session: Annotated[str | None, Flag("Go on with an id, a prefix of one, or last.", "ID")] = None

    def find_session(self, kind: str) -> Session | None:
        return None if self.session is None else search.find(self.session, kind, project_dir(self.cwd))


class AdviserOptions(AskingOptions):
    harnesses: Annotated[Texts, Flag("The adviser, as harness[:model][@effort].", "SPEC")] = ()
    max: Annotated[bool, Flag("Use that harness's flagship at its top effort.")] = False

    @property
    def choice(self) -> Choice:
        return Choice(harnesses=self.harnesses, flagship=self.max)


class PanelOptions(AskingOptions):
    harnesses: Annotated[Texts, Flag("Whom to ask, as harness[:model][@effort]; commas or repeats.", "SPECS")] = ()
    preset: Annotated[str | None, Flag("A named set of members: default, all, or your own.", "NAME")] = None
    max: Annotated[bool, Flag("Use each harness's flagship at its top effort.")] = False
    quorum: Annotated[int | None, Flag("Go on when N members have answered.", "N")] = None

    @property
    def choice(self) -> Choice:
        return Choice(harnesses=self.harnesses, preset=self.preset, flagship=self.max)


class FolderOptions(AskingOptions):
    add_dirs: Annotated[
        Paths, Flag("Members may read this too, for the session; repeatable.", "DIR", ["--add-dir"])
    ] = ()


class ChangeOptions(AskingOptions):
    diff: Annotated[bool, Flag("Attach uncommitted work, untracked files included.")] = False
    base: Annotated[str | None, Flag("Attach the commits since the merge base with REF.", "REF")] = None
