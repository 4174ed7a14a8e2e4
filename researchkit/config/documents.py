"""Strict reading of our own TOML files: a misspelt key is an error with a suggestion."""

import re
import reprlib
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from researchkit.errors import ResearchKitError, closest
from researchkit.text import decoding
from researchkit.text.wording import one_line

MAX_SETTINGS = 256 * 1024  # bytes
_PART = r"""(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_PART}[ \t]*+\.[ \t]*+){{50}}", re.MULTILINE)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


M = TypeVar("M", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    return toml_in(decoding.read_file(path, MAX_SETTINGS).text, path)


def read_model(model: type[M], path: Path, only: str | None = None) -> M:
    """A file that has not changed is not parsed again. With `only`, its other keys are passed over."""
    content = decoding.read_file(path, MAX_SETTINGS).text
    return cast(M, _parsed(model, content, path, only))


@lru_cache(maxsize=8)
def _parsed(model: type[BaseModel], content: str, path: Path, only: str | None) -> BaseModel:
    given = toml_in(content, path)
    if only:
        given = {only: given.get(only, {})}
    return validated(model, given, path)


def toml_in(content: str, path: Path | str) -> dict[str, Any]:
    try:
        return parse_toml(content)
    except ValueError as error:
        raise ResearchKitError(f"{path} is not valid TOML: {error}.", "Fix that line.") from None


def parse_toml(content: str) -> dict[str, Any]:
    """Raises ValueError. The parser takes time and memory by the square of a key's length, so that is bounded."""
    if _DEEP_KEY.search(content):
        raise ValueError("a key has more than 50 parts")
    try:
        return tomllib.loads(content)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def validated(model: type[M], data: dict[str, Any], path: Path | str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = error.errors()
        unknown_keys = [problem for problem in problems if problem["type"] == "extra_forbidden"]
        first_problem = unknown_keys[0] if unknown_keys else problems[0]
        message, hint = explain(model, first_problem)
        raise ResearchKitError(f"{path}: {message}", hint) from None


def explain(model: type[BaseModel], problem: ErrorDetails) -> tuple[str, str]:
    """What is wrong with one key, and the fix."""
    key = one_line(".".join(str(part) for part in problem["loc"]), 80)
    if problem["type"] == "extra_forbidden":
        known = _keys_at(model, problem["loc"])
        meant = closest(str(problem["loc"][-1]), known)
        hint = f"Did you mean {meant}?" if meant else f"Remove it. The keys are: {', '.join(known)}."
        return f"unknown key {key}.", hint
    if problem["type"] == "missing":
        return f"{key} is missing.", "Add it."
    value = "that" if key.endswith("api_key_env") else one_line(reprlib.repr(problem["input"]), 60)
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    reason = reason.replace("Input should", "It should").replace("valid tuple", "list")
    return f"{key} cannot be {value}.", f"{reason}."


def _keys_at(model: type[BaseModel], place: tuple[int | str, ...]) -> list[str]:
    """A setting may be a table, or a table of tables, such as [endpoints.NAME]."""
    if len(place) > 1:
        table: Any = model.model_fields[str(place[0])].annotation
        model = (get_args(table) or [table])[-1]
    return list(model.model_fields)
