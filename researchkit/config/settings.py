"""The user's `config.toml`, and what a project's may add to it: files to hide, and how it is reviewed."""

import math
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from researchkit.config import members
from researchkit.config.documents import Strict, read_model, read_toml, validated
from researchkit.config.endpoints import Endpoints, row_of
from researchkit.config.members import Member
from researchkit.config.paths import PROJECT_FOLDER, settings_path, within
from researchkit.config.vendors import secret_patterns, vendor_named, vendors
from researchkit.errors import ResearchKitError, closest, suggest
from researchkit.text import patterns

DEFAULT_TIMEOUT = 1800.0
MAX_HIDDEN = 1000
PROJECT_CONFIG = f"{PROJECT_FOLDER}/config.toml"


def _harness(word: str) -> str:
    if (vendor := vendor_named(word)) is None:
        raise ValueError(suggest(word, vendors()))
    return vendor.name


def _pattern(pattern: str) -> str:
    if not pattern.strip() or pattern.strip().startswith(("!", "#")) or not pattern.isprintable():
        raise ValueError("Write a gitignore pattern of one line that does not start with ! or #")
    if len(pattern) > patterns.MAX_LENGTH:
        raise ValueError(f"Keep a pattern within {patterns.MAX_LENGTH:,} characters")
    for first, last in re.findall(r"\[[^\[\]]*?([^\[\]])-([^\[\]])", pattern):
        if first > last:
            raise ValueError(f"Mend the pattern: the range {first}-{last} runs backwards")
    if not patterns.is_usable(pattern.strip()):
        raise ValueError("Mend the pattern, and write a class such as [[:digit:]] as [0-9]")
    return pattern.strip()


Patterns = tuple[Annotated[str, AfterValidator(_pattern)], ...]
Harnesses = tuple[Annotated[str, AfterValidator(_harness)], ...]


class Settings(Strict):
    preset: str = "default"
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0, allow_inf_nan=False)
    flagships: tuple[str, ...] = ()
    hide: Patterns = Field(default=(), max_length=MAX_HIDDEN)
    unhide: Patterns = Field(default=(), max_length=MAX_HIDDEN)
    sandbox: Literal["auto", "required", "off"] = "auto"
    prefer_api_key: Harnesses = ()
    endpoints: Endpoints = {}  # noqa: RUF012 - pydantic copies it

    def flagship(self, harness: str) -> Member:
        """The harness's strongest model at its top effort."""
        vendor = row_of(harness)
        own = next((m for m in map(members.parse_one, self.flagships) if m.harness == harness), Member(harness))
        return Member(harness, own.model or vendor.flagship, own.effort or vendor.ultra)

    def names_flagship(self, harness: str) -> bool:
        return any(member.harness == harness and member.model for member in map(members.parse_one, self.flagships))

    def call_timeout(self, flag: float | None) -> float:
        source, value = "--timeout", str(flag)
        if flag is None:
            source = "RESEARCHKIT_CLI_TIMEOUT"
            value = os.environ.get(source, "").strip() or str(self.timeout)
        try:
            seconds = float(value)
        except ValueError:
            seconds = math.nan
        if not 0 < seconds < math.inf:
            raise ResearchKitError(f"{source} is {value!r}.", "Give a number of seconds above zero, such as 600.")
        return seconds


def load_settings() -> Settings:
    path = settings_path()
    if not os.path.exists(path):
        return Settings.model_construct()
    settings = read_model(Settings, path)
    built_in = secret_patterns()
    for pattern in settings.unhide:
        meant = next((known for known in built_in if sorted(known) == sorted(pattern)), pattern)  # letters swapped
        if pattern not in built_in and meant != pattern:
            raise ResearchKitError(f"{path}: unhide has {pattern}, not a built-in pattern.", f"Did you mean {meant}?")
    return settings


def project_file(project: Path, path: Path) -> Path:
    """A cloned repository could link one of its settings to a private file and have it quoted or sent."""
    real = within(project, path)
    if real is None or not os.path.isfile(real):
        raise ResearchKitError(f"{path} is not a plain file inside the project.", "Replace it with a copy.")
    return path


class ReviewSettings(Strict):
    """A project's [review] table."""

    exclude: Patterns = Field(default=(), max_length=MAX_HIDDEN)
    fail_on: Literal["critical", "high", "medium", "low"] | None = None


class ProjectSettings(Strict):
    hide: Patterns = Field(default=(), max_length=MAX_HIDDEN)
    review: ReviewSettings = ReviewSettings()


def project_settings(given: dict[str, Any], source: Path | str, *keys: str) -> ProjectSettings:
    """Only these keys are read. A misspelling of one is an error, since to ignore it would show or pass files."""
    known = [*Settings.model_fields, *ProjectSettings.model_fields]
    return validated(ProjectSettings, {key: given[key] for key in given if closest(key, known) in keys}, source)


def project_hides(folder: Path) -> tuple[tuple[str, ...], list[str]]:
    """The patterns that the config in `folder` adds, and notices about whatever else it tries to set."""
    path = folder / PROJECT_CONFIG
    if not os.path.lexists(path):
        return (), []
    given = read_toml(project_file(folder, path))
    hidden = project_settings(given, path, "hide").hide
    refused = ", ".join(key for key in given if key not in ProjectSettings.model_fields)
    notice = f"Ignored {refused} in {path}: a project may only set hide and [review]. Yours is {settings_path()}."
    return hidden, [notice] if refused else []
