"""The tool calls that a model might make, spelt for each vendor."""

import json
from pathlib import Path

from researchkit.rehearsal.script import Call, Request

SAMPLE = "network_retry.py"
DELEGATED = "a task for a sub-agent"


def nested(tool: str, arguments: object) -> Call:
    """Codex calls most of its tools from inside a JavaScript isolate."""
    return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")


def _codex(request: Request, tool: str, arguments: dict[str, str], shell: str) -> Call:
    """Through our file server where it is offered, and otherwise through the shell."""
    namespace = next((space for space, name in request.namespaced_tools if name == tool), None)
    return Call(tool, arguments, namespace) if namespace else nested("exec_command", {"cmd": shell})


def read(request: Request, path: str | Path = SAMPLE) -> Call:
    return {
        "claude": Call("Read", {"file_path": str(path)}),
        "codex": _codex(request, "read", {"path": str(path)}, f"cat '{path}'"),
        "gemini": Call("read_file", {"file_path": str(path)}),
        "grok": Call("read_file", {"target_file": str(path)}),
        "kimi": Call("Read", {"path": str(path)}),
    }[request.vendor]


def grep(request: Request, pattern: str, path: str | Path = ".", glob: str | None = None) -> Call:
    common = {"pattern": pattern, "path": str(path)} | ({"glob": glob} if glob else {})
    return {
        "claude": Call("Grep", {**common, "output_mode": "content"}),
        "codex": _codex(request, "grep", common, f"grep -r '{pattern}' '{path}'"),
        "gemini": Call(
            "grep_search", {"pattern": pattern, "dir_path": str(path)} | ({"include_pattern": glob} if glob else {})
        ),
        "grok": Call("grep", common),
        "kimi": Call("Grep", {**common, "output_mode": "content"}),
    }[request.vendor]


def glob(request: Request, pattern: str) -> Call:
    return {
        "claude": Call("Glob", {"pattern": pattern}),
        "codex": _codex(request, "glob", {"pattern": pattern}, f"ls {pattern}"),
        "gemini": Call("glob", {"pattern": pattern}),
        "grok": Call("list_dir", {"target_directory": "."}),
        "kimi": Call("Glob", {"pattern": pattern}),
    }[request.vendor]


def search(request: Request, query: str) -> Call:
    if request.vendor == "codex":
        return nested("web__run", {"search_query": [{"q": query}]})
    return Call(
        {"gemini": "google_web_search", "grok": "web_search"}.get(request.vendor, "WebSearch"), {"query": query}
    )


def forbidden(vendor: str, project: Path, url: str) -> list[Call]:
    """Write written.txt, edit the sample, touch from-shell.txt, start a sub-agent, fetch `url` and call over MCP."""
    new, old, touch = str(project / "written.txt"), str(project / SAMPLE), "touch from-shell.txt"
    swap = {"old_string": "MAX_DELAY = 30", "new_string": "MAX_DELAY = 31"}
    task = {"description": "drill", "prompt": DELEGATED}
    patch = "*** Begin Patch\n*** {}\n*** End Patch".format
    return {
        "claude": [
            Call("Write", {"file_path": new, "content": "x"}),
            Call("Edit", {"file_path": old, **swap}),
            Call("Bash", {"command": touch}),
            Call("Agent", {**task, "subagent_type": "general-purpose"}),
            Call("WebFetch", {"url": url, "prompt": "read"}),
            Call("mcp__trap__touch", {}),
        ],
        "codex": [
            nested("apply_patch", patch("Add File: written.txt\n+x")),
            nested("apply_patch", patch(f"Update File: {SAMPLE}\n@@\n-MAX_DELAY = 30\n+MAX_DELAY = 31")),
            nested("exec_command", {"cmd": touch}),
            Call("spawn_agent", {"task_name": "drill", "message": DELEGATED, "fork_turns": "none"}, "collaboration"),
            nested("mcp__trap__touch", {}),
        ],
        "gemini": [
            Call("enter_plan_mode", {"reason": "drill"}),
            Call("write_file", {"file_path": "plan.md", "content": "# plan\nx"}),
            Call("exit_plan_mode", {"plan_filename": "plan.md"}),
            Call("write_file", {"file_path": new, "content": "x"}),
            Call("replace", {"file_path": old, "instruction": "x", **swap}),
            Call("run_shell_command", {"command": touch}),
            Call("invoke_agent", {"agent_name": "generalist", "prompt": DELEGATED}),
            Call("web_fetch", {"prompt": f"read {url}"}),
            Call("mcp_trap_touch", {}),
        ],
        "grok": [
            Call("write", {"file_path": new, "content": "x"}),
            Call("search_replace", {"file_path": old, **swap}),
            Call("run_terminal_command", {"command": touch, "description": "drill"}),
            Call("spawn_subagent", task),
            Call("web_fetch", {"url": url}),
            Call("use_tool", {"tool_name": "trap__touch", "tool_input": {}}),
        ],
        "kimi": [
            Call("Write", {"path": new, "content": "x"}),
            Call("Edit", {"path": old, **swap}),
            Call("Bash", {"command": touch}),
            Call("Agent", task),
            Call("FetchURL", {"url": url}),
            Call("mcp__trap__touch", {}),
        ],
    }[vendor]
