"""A hook for CLIs whose own tools read anywhere: it refuses a call on a path that is outside the project or hidden.

It takes the same JSON file as `file_server`. A CLI may carry on when a hook breaks, so this backs up the
operating system's confinement and does not replace it.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from researchkit.project.tree import OffLimits, Tree

_PATHS = ("path", "target_file", "target_directory")


def refusal(call: dict[str, Any], scope: dict[str, Any]) -> str | None:
    arguments = call.get("tool_input") or call.get("toolInput") or {}
    tool = call.get("tool_name") or call.get("toolName")
    tree = Tree.from_scope(scope)
    for path in (str(arguments[key]) for key in _PATHS if arguments.get(key)):
        try:
            # A CLI may trim or unquote a path before it opens it.
            for spelling in {path, path.strip().strip("\"'`")}:
                tree.locate(spelling)
        except OffLimits as error:
            return f"{path} is {error}."
    if tool == "Glob" and re.search(r"(^|[{,])[/~]|\.\.", str(arguments.get("pattern"))):
        return "Give a pattern relative to the project."
    if tool == "Grep" and scope["exposed"] and arguments.get("glob"):  # it would outrank the list of hidden files
        return "Search with path or type instead of glob."
    return None


def main() -> None:
    if reason := refusal(json.load(sys.stdin), json.loads(Path(sys.argv[1]).read_bytes())):
        print(json.dumps({"decision": "deny", "reason": reason}))
        print(reason, file=sys.stderr)
        sys.exit(2)
