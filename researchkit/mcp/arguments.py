"""Giving a tool its arguments from a model of options, so that their types are not declared again."""

import functools
import inspect
from collections.abc import Awaitable, Callable

from pydantic.fields import FieldInfo

from researchkit.mcp.waiting import Reply
from researchkit.modes.options import Options

Handler = Callable[..., Awaitable[Reply]]


def takes(model: type[Options], *fields: str, **renamed: str) -> Callable[[Handler], Handler]:
    """These fields join the handler's own arguments, and reach its `**given` under their own names.

    `renamed` has the fields that a tool calls something else, as in files="context_files".
    """
    field_of = {name: name for name in fields} | renamed

    def decorate(handler: Handler) -> Handler:
        @functools.wraps(handler)
        async def tool(*args: object, **arguments: object) -> Reply:
            return await handler(*args, **{field_of.get(name, name): value for name, value in arguments.items()})

        signature = inspect.signature(handler)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        offered = [_parameter(name, model.model_fields[field]) for name, field in field_of.items()]
        tool.__signature__ = signature.replace(parameters=[*own, *offered])  # type: ignore[attr-defined]
        return tool

    return decorate


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    optional = field.rebuild_annotation() | None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=optional)
