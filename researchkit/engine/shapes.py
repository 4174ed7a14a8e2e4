"""Structured answers: saying what shape is wanted, and finding it in a reply."""

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from researchkit.config.prompts import prompt
from researchkit.config.text import well_formed

M = TypeVar("M", bound=BaseModel)
_MAX_STARTS = 50  # opening braces tried, since prose around the object may hold some


def instructions(shape: type[BaseModel]) -> str:
    return prompt("shape", schema=json.dumps(_untitled(shape.model_json_schema()), ensure_ascii=False))


def _untitled(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _untitled(value) for key, value in schema.items() if key != "title" or isinstance(value, dict)}


def parse(shape: type[M], reply: str) -> M:
    """Raises ValueError, worded for the model that will repair it."""
    problem = None
    for start, _ in zip(re.finditer(r'\{\s*"', reply), range(_MAX_STARTS), strict=False):
        try:
            found, _ = json.JSONDecoder(strict=False).raw_decode(reply, start.start())
            return shape.model_validate_json(well_formed(json.dumps(found, ensure_ascii=False)))
        except ValidationError as error:
            problem = problem or "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:8])
        except (ValueError, RecursionError) as error:
            problem = problem or f"it is not valid JSON ({error})"
    raise ValueError(problem or "it holds no JSON object")
