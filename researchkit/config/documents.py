"""Strict reading of our own TOML files: a misspelt key is an error with a suggestion."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from researchkit.config import text
from researchkit.errors import ResearchKitError, suggest


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text.read_file(path).text)
    except tomllib.TOMLDecodeError as error:
        raise ResearchKitError(f"{path} is not valid TOML: {error}.", "Fix that line.") from None


def validated(model: type[M], data: dict[str, Any], path: Path) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        message, hint = explain(model, problems[0])
        raise ResearchKitError(f"{path}: {message}", hint) from None


def explain(model: type[BaseModel], problem: ErrorDetails) -> tuple[str, str]:
    """What is wrong with one key, and the fix."""
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key}.", suggest(key, model.model_fields)
    if problem["type"] == "missing":
        return f"{key} is missing.", "Add it."
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should").rstrip(".")
    return f"{key} cannot be {text.one_line(repr(problem['input']), 60)}.", reason.replace("valid tuple", "list") + "."
