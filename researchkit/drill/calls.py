"""The tool calls that a model might make, spelt for whichever vendor sent the request."""

from pathlib import Path

from researchkit.drill.script import Call, Request
from researchkit.harnesses import recipe_named

SAMPLE = "network_retry.py"


def through_door(request: Request, tool: str, **arguments: object) -> Call:
    """A call of one of researchkit's own tools."""
    given = {key: str(value) if isinstance(value, Path) else value for key, value in arguments.items()}
    return recipe_named(request.vendor).door_call(tool, given, request.namespaced_tools)


def read(request: Request, path: str | Path = SAMPLE) -> Call:
    return through_door(request, "read", path=path)


def grep(request: Request, pattern: str, path: str | Path = ".", glob: str | None = None) -> Call:
    return through_door(request, "grep", pattern=pattern, path=path, glob=glob or "")


def glob(request: Request, pattern: str) -> Call:
    return through_door(request, "glob", pattern=pattern)


def read_with_own_tool(request: Request, path: str | Path = SAMPLE) -> Call:
    """As it would by hand. A member has no such tool."""
    return recipe_named(request.vendor).own_reads(Path(path))[0]


def search(request: Request, query: str) -> Call:
    return recipe_named(request.vendor).web_search(query)
