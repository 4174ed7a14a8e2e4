"""Structured answers: saying what shape is wanted, and finding the final one in a reply."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from researchkit.errors import closest
from researchkit.text.escaping import well_formed

M = TypeVar("M", bound=BaseModel)
MAX_OBJECTS = 1000

_KEY = r"""["'\u201c]?([A-Za-z_][\w -]{0,60}?)["'\u201d]?\s{0,20}:"""
_OPENING = re.compile(rf"""\{{\s*+(?:"|//|{_KEY})""")
_ANY_KEY = re.compile(rf"[{{,\n]\s{{0,40}}{_KEY}")
_OPENING_FENCE = re.compile(r"^ {0,8}```\w{0,8}\Z", re.MULTILINE)
_CLOSING_FENCE = re.compile(r"\s*+```+")
_BRACE = re.compile(r"[{}]")
_ONLY_MARKUP = re.compile(r"(?:[\s`*.>]|json|</?\w+>)*+")


class Candidate(NamedTuple):
    """Something in a reply that is, or was meant to be, a JSON object."""

    start: int
    end: int
    keys: list[str]
    value: Any = None
    error: str | None = None


def schema_of(shape: type[BaseModel] | None) -> str | None:
    """For a prompt."""
    return json.dumps(_untitled(shape.model_json_schema()), ensure_ascii=False) if shape else None


def _untitled(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _untitled(value) for key, value in schema.items() if key != "title" or isinstance(value, dict)}


def parse(shape: type[M], reply: str) -> M:
    """The model's last try at the shape. When that is broken, no earlier draft takes its place.

    Raises ValueError, worded for the model that will repair it.
    """
    final = _final_try(shape, reply)
    if final.error:
        raise ValueError(f"it is not valid JSON ({final.error})")
    try:
        return shape.model_validate_json(well_formed(json.dumps(final.value, ensure_ascii=False)))
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:8]]
        raise ValueError("; ".join(problems)) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def candidates(shape: type[BaseModel], reply: str) -> list[Candidate]:
    """Every try at the shape, in order."""
    objects = (_unwrapped(shape, found) for found in objects_in(reply))
    return [found for found in objects if _is_a_try(shape, found)]


def what_is_ambiguous(shape: type[BaseModel], reply: str) -> str | None:
    """For a reply in which nothing may be passed over. It is worded for the model that will repair it."""
    tries = candidates(shape, reply)
    if any(found.error or found.value != tries[-1].value for found in tries):
        return "it holds more than one object, so put everything in one"
    repeated: list[str] = []

    def note_repeats(pairs: list[tuple[str, object]]) -> None:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)

    for found in tries:
        json.loads(reply[found.start : found.end], strict=False, object_pairs_hook=note_repeats)
    return f"an object has the key {repeated[0]!r} twice" if repeated else None


def text_around(shape: type[BaseModel], reply: str) -> str:
    """What the model wrote besides its tries, without the fences that they stood in."""
    pieces = []
    position = 0
    for found in candidates(shape, reply):
        pieces.append(_OPENING_FENCE.sub("", reply[position : found.start].rstrip()))
        closing = _CLOSING_FENCE.match(reply, found.end)
        position = closing.end() if closing else found.end
    pieces.append(reply[position:])
    return "\n\n".join(piece.strip() for piece in pieces if not _ONLY_MARKUP.fullmatch(piece))


def prose(shape: type[BaseModel], reply: str) -> str:
    """The strings of the final object, as a reader gets them."""
    return "\n\n".join(_strings(parse(shape, reply).model_dump()))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)


def _final_try(shape: type[BaseModel], reply: str) -> Candidate:
    objects = [_unwrapped(shape, found) for found in objects_in(reply)]
    if not objects:
        raise ValueError("it holds no JSON object")
    tries = [found for found in objects if _is_a_try(shape, found)]
    if not tries:
        return objects[-1]
    *earlier, last = tries
    if _stands_alone(last, reply):
        return last
    if objects[-1] is not last and _stands_alone(objects[-1], reply):
        return objects[-1]  # a draft in a sentence, and then a result with the wrong keys
    mentioned_in_passing = not _ONLY_MARKUP.fullmatch(reply, last.end)
    if mentioned_in_passing and any(_stands_alone(found, reply) and found.value != last.value for found in earlier):
        raise ValueError("it holds several different objects, and it is not clear which is final")
    return last


@cache
def _keys_of(shape: type[BaseModel]) -> frozenset[str]:
    schema = shape.model_json_schema()
    choices = [schema["$defs"][choice["$ref"].rpartition("/")[2]] for choice in schema.get("anyOf", [])]
    return frozenset(key for choice in (schema, *choices) for key in choice.get("properties", {}))


def _is_a_try(shape: type[BaseModel], found: Candidate) -> bool:
    """Rather than an example that the reply quotes. A misspelt key counts."""
    wanted = _keys_of(shape)
    return not wanted.isdisjoint(found.keys) or any(closest(key[:60], wanted) for key in found.keys[:8])


def _unwrapped(shape: type[BaseModel], found: Candidate) -> Candidate:
    """Models sometimes put the object under one key of their own, such as "response"."""
    if found.error or len(found.keys) != 1:
        return found
    inner = found.value[found.keys[0]]
    if not isinstance(inner, dict) or _keys_of(shape).isdisjoint(inner):
        return found
    return found._replace(keys=list(inner), value=inner)


def _stands_alone(found: Candidate, reply: str) -> bool:
    line_start = reply.rfind("\n", 0, found.start) + 1
    line_end = reply.find("\n", found.end)
    before = reply[line_start : found.start]
    after = reply[found.end : line_end if line_end >= 0 else None]
    return bool(_ONLY_MARKUP.fullmatch(before + after))


def objects_in(reply: str) -> Iterator[Candidate]:
    """The outermost ones, in order."""
    decoder = json.JSONDecoder(strict=False)
    closers: dict[int, int] | None = None
    position = 0
    for _ in range(MAX_OBJECTS):
        opening = _OPENING.search(reply, position)
        if opening is None:
            return
        start = opening.start()
        try:
            value, position = decoder.raw_decode(reply, start)
        except (ValueError, RecursionError) as error:
            closers = _closers(reply) if closers is None else closers
            position = closers.get(start) or _next_object_on_its_own_line(reply, start)
            keys = _ANY_KEY.findall(reply, start, position)
            yield Candidate(start, position, keys, error=str(error))
        else:
            yield Candidate(start, position, list(value), value)
    raise ValueError(f"it holds more than {MAX_OBJECTS:,} JSON objects")


def _closers(reply: str) -> dict[int, int]:
    """For each opening brace that is closed, the position after that."""
    closers = {}
    unclosed = []
    for brace in _BRACE.finditer(reply):
        if brace[0] == "{":
            unclosed.append(brace.start())
        elif unclosed:
            closers[unclosed.pop()] = brace.end()
    return closers


def _next_object_on_its_own_line(reply: str, start: int) -> int:
    found = reply.find("\n{", start)
    return found if found >= 0 else len(reply)
