"""Reading a Claude Code subagent's front matter as a persona's."""

from typing import Any, NamedTuple

FOLDER = ".claude/agents"
_RENAMED = {
    "tools": "allowed_tools",
    "disallowedTools": "disallowed_tools",
    "permissionMode": "permission_mode",
    "maxTurns": "max_turns",
}
_NOT_GRANTED = {
    "memory": "a persona remembers through its session, and writes no files",
    "hooks": "advisers run no commands",
    "mcpServers": "advisers have no servers but researchkit's own",
    "skills": "advisers load no skills",
    "isolation": "advisers never edit, so they need no worktree",
    "initialPrompt": "the question is the first prompt",
}
_WITHOUT_EFFECT = ("color", "background", "omitClaudeMd", "autoCompactWindow", "experimental")


class Translated(NamedTuple):
    values: dict[str, Any]
    lines: dict[str, int]
    left_out: dict[str, str]  # by key, a sentence that says why


def translate(values: dict[str, Any], lines: dict[str, int], own_keys: set[str]) -> Translated:
    """Claude Code ignores a key that it does not know, so in one of its files that is no error either."""
    if lines.keys().isdisjoint({*_RENAMED, *_NOT_GRANTED, *_WITHOUT_EFFECT}):
        return Translated(values, lines, {})
    result = Translated({}, dict(lines), {})
    for key, value in values.items():
        if key in own_keys:
            result.values[key] = value
        elif key in _RENAMED and _RENAMED[key] in values:
            result.left_out[key] = f"{key} was ignored, since {_RENAMED[key]} is set too."
        elif key in _RENAMED:
            result.values[_RENAMED[key]] = value
            result.lines[_RENAMED[key]] = lines[key]
        elif key in _NOT_GRANTED:
            result.left_out[key] = f"{key} not granted: {_NOT_GRANTED[key]}."
        elif key not in _WITHOUT_EFFECT:
            result.left_out[key] = f"{key} is not a known key, and was ignored."
    return result
