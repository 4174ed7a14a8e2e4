"""`doctor`, `demo`, `install` and `mcp`."""

import os
import re
from typing import TYPE_CHECKING, Any

import click

from researchkit.cli import options
from researchkit.config.paths import project_dir, readable_dir
from researchkit.display import streams
from researchkit.errors import ResearchKitError

if TYPE_CHECKING:
    from researchkit.config.presets import Choice
    from researchkit.setup.install import Change

_HOSTS = ("claude", "codex", "gemini", "cursor")
_PASSED_ON = re.compile(r'[+-]\s*"(\w+)": "\$(?:\1|\{env:\1\})",?')


@click.command()
@click.option("--drill", is_flag=True, help="Prove read-only on the installed CLIs, against a scripted model.")
@click.option("--probe", is_flag=True, help="Ask each member one tiny real question. This spends tokens.")
@click.option("--harnesses", metavar="SPECS", multiple=True, help="Check only these.")
@click.option("--preset", metavar="NAME", help="Check this preset's models and efforts.")
@click.option("--max", "flagship", is_flag=True, help="Check the flagships.")
@options.as_json
@click.pass_context
def doctor(
    ctx: click.Context,
    *,
    drill: bool,
    probe: bool,
    harnesses: tuple[str, ...],
    preset: str | None,
    flagship: bool,
    as_json: bool,
) -> int:
    """Check each CLI's version, login, models and layers. Only --probe spends tokens.

    Exits 1 when a member of the preset is not ready or fails its probe, or when the drill finds a breach.

    \b
      researchkit doctor
      researchkit doctor --probe
      researchkit doctor --drill
    """
    from researchkit.config.presets import Choice

    if drill:
        options.refuse_others(ctx, "--drill", "drill", "harnesses", "as_json")
        return _run_drill(harnesses, as_json=as_json)
    choice = Choice(harnesses=harnesses, preset=preset, flagship=flagship)
    return _run_doctor(choice, probe=probe, as_json=as_json)


def _run_doctor(choice: "Choice", *, probe: bool, as_json: bool) -> int:
    from researchkit.setup import report_text
    from researchkit.setup.doctor import examine

    report = examine(choice, project_dir(None), probe=streams.err if probe else None)
    for notice in report.notices:
        streams.err(notice)
    if as_json:
        streams.out_json(report.as_json())
    else:
        streams.out(report_text.doctor(report))
    return 0 if report.ok else 1


def _run_drill(specs: tuple[str, ...], *, as_json: bool) -> int:
    from researchkit.config import members
    from researchkit.setup import drill, report_text

    names = [members.parse_one(spec).harness for spec in members.split(specs)]
    report = drill.run(names, say=streams.err)
    if as_json:
        streams.out_json(report.as_json())
    else:
        streams.out(report_text.drill(report))
    return 0 if report.ok else 1


@click.command()
def demo() -> int:
    """Run a question and a follow-up through the real CLIs, against a scripted model.

    It needs no account, and fetches the CLIs that are missing into the cache folder with npm.
    """
    from researchkit.setup.demo import run

    return run(streams.err)


@click.command()
@click.option("--persona", metavar="NAME", help="Serve only this persona, under its own tool name.")
@options.cwd
@click.option("--add-dir", "add_dirs", metavar="DIR", multiple=True, help="Members may read this too; repeatable.")
def mcp(persona: str | None, cwd: str | None, add_dirs: tuple[str, ...]) -> None:
    """Serve researchkit to an agent over stdio. `researchkit install` registers it."""
    from researchkit.mcp.server import serve, workspace

    serve(project_dir(workspace(cwd)), persona, [readable_dir(folder, "--add-dir") for folder in add_dirs])


@click.command()
@click.option("--host", "hosts", type=click.Choice(_HOSTS), multiple=True, help="Only this host; repeatable.")
@click.option("--user", is_flag=True, help="For all your projects instead of this one.")
@click.option("--instructions", is_flag=True, help="Also add a short standing instruction to CLAUDE.md and its kin.")
@click.option("--remove", is_flag=True, help="Undo it.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.cwd
@options.as_json
def install(**flags: Any) -> int:
    """Register the MCP server, each persona and the skills with Claude Code, Codex, Gemini and Cursor.

    \b
      researchkit install --dry-run
      researchkit install --host claude --user
      researchkit install --remove
    """
    from researchkit.config.prompts import prompt
    from researchkit.setup.install import Plan

    for one, other in (("user", "cwd"), ("remove", "instructions")):
        if flags[one] and flags[other]:
            raise options.clash(f"--{other}", f"--{one}")
    project = None if flags["user"] else project_dir(flags["cwd"])
    plan = Plan(project, flags["hosts"] or _HOSTS, remove=flags["remove"], instructions=flags["instructions"])
    for notice in plan.notices:
        streams.err(notice)
    if not flags["as_json"]:
        streams.out("\n".join(map(_described, plan.changes)) or "Nothing to change.")
    go = bool(plan.changes) and not flags["dry_run"]
    if go and not flags["yes"]:
        if not os.isatty(0):
            raise ResearchKitError("Nothing was changed: there is no terminal to ask in.", "Add --yes.")
        go = click.confirm("Make these changes?", err=True)
    if go:
        plan.apply()
    if flags["as_json"]:
        changes = [{"path": str(change.path), "action": change.action} for change in plan.changes]
        streams.out_json({"applied": go, "changes": changes, "notices": plan.notices})
    elif go and flags["remove"]:
        streams.err("Removed.")
    elif go:
        streams.err("Done. Restart your agent; it may ask you to trust the project or approve the server.")
        if not flags["instructions"]:
            streams.err(
                f"\nWith --instructions, this is added to CLAUDE.md and its kin:\n\n{prompt('standing-instruction')}"
            )
    return 1 if plan.failed else 0


def _described(change: "Change") -> str:
    """An edit is shown without context lines, which could hold the user's secrets."""
    from difflib import unified_diff

    before, after = ((content or b"").decode().splitlines() for content in (change.before, change.after))
    lines = [line for line in list(unified_diff(before, after, n=0, lineterm=""))[2:] if not line.startswith("@@")]
    if change.path.name in ("SKILL.md", "installed.json") or change.action == "delete":
        lines = []
    # Each variable that is passed on takes a line of JSON, and there are dozens.
    passed = [match[1] for line in lines if (match := _PASSED_ON.fullmatch(line))]
    lines = [line for line in lines if not _PASSED_ON.fullmatch(line)]
    lines += [f"  env passes on, by name: {', '.join(dict.fromkeys(passed))}"] if passed else []
    return "\n".join([f"{change.action} {change.path}", *(f"    {line}" for line in lines)])
