"""`doctor`, `demo`, `install` and `mcp`."""

import os
import shlex
from pathlib import Path

import click

from researchkit.cli import options, reports, streams
from researchkit.config import members
from researchkit.config.paths import project_dir, readable_dir
from researchkit.config.presets import Choice
from researchkit.config.prompts import prompt
from researchkit.drill import read_only
from researchkit.drill.demo import run_demo
from researchkit.errors import ResearchKitError
from researchkit.setup import plugin
from researchkit.setup.doctor import examine
from researchkit.setup.files import FileChange
from researchkit.setup.git_hook import GitHook
from researchkit.setup.hosts import agent_hosts, present_hosts
from researchkit.setup.install import Installation

_HOSTS = tuple(agent_hosts())
_WITH_GIT_HOOK = ("git_hook", "remove", "dry_run", "yes", "cwd", "as_json")
_WITH_PLUGIN = ("as_plugin", "hosts", "user", "remove", "dry_run", "yes", "as_json")


@click.command()
@click.option("--drill", is_flag=True, help="Prove read-only on the installed CLIs, against a scripted model.")
@click.option("--probe", is_flag=True, help="Ask each member one tiny real question. This spends tokens.")
@click.option("--save", is_flag=True, help="Make the members that are ready your default.")
@click.option("--harnesses", metavar="SPECS", multiple=True, help="Check only these.")
@click.option("--preset", metavar="NAME", help="Check this preset's models and efforts.")
@click.option("--max", "flagship", is_flag=True, help="Check the flagships.")
@options.cwd
@options.as_json
@click.pass_context
def doctor(
    ctx: click.Context,
    *,
    drill: bool,
    probe: bool,
    save: bool,
    harnesses: tuple[str, ...],
    preset: str | None,
    flagship: bool,
    cwd: str | None,
    as_json: bool,
) -> int:
    """Check each CLI's version, login, models and layers. Only --probe spends tokens.

    Exits 1 when a member of the preset is not ready or fails its probe, or when the drill finds a breach.

    \b
      researchkit doctor
      researchkit doctor --probe
      researchkit doctor --save
      researchkit doctor --drill
    """

    if drill:
        options.refuse_others(ctx, "--drill", "drill", "harnesses", "as_json")
        return _run_drill(harnesses, as_json=as_json)
    choice = Choice(harnesses=harnesses, preset=preset, flagship=flagship)
    return _run_doctor(choice, cwd, probe=probe, save=save, as_json=as_json)


def _run_doctor(choice: Choice, cwd: str | None, *, probe: bool, save: bool, as_json: bool) -> int:

    report = examine(choice, project_dir(cwd), probe=streams.err if probe else None, save=save)
    for notice in report.notices:
        streams.err(notice)
    if as_json:
        streams.out_json(report.as_json())
    else:
        streams.out(reports.doctor(report))
    return 0 if report.ok else 1


def _run_drill(specs: tuple[str, ...], *, as_json: bool) -> int:

    names = [members.parse_one(spec).harness for spec in members.split(specs)]
    report = read_only.run(names, say=streams.err)
    if as_json:
        streams.out_json(report.as_json())
    else:
        streams.out(reports.drill(report))
    return 0 if report.ok else 1


@click.command()
def demo() -> int:
    """Run a question, a follow-up and a review through the real CLIs, against a scripted model.

    It needs no account, and fetches the CLIs that are missing into the cache folder with npm.
    """

    return run_demo(streams.err)


@click.command()
@click.option("--persona", metavar="NAME", help="Serve only this persona, under its own tool name.")
@options.cwd
@click.option("--add-dir", "add_dirs", metavar="DIR", multiple=True, help="Members may read this too; repeatable.")
def mcp(persona: str | None, cwd: str | None, add_dirs: tuple[str, ...]) -> None:
    """Serve researchkit to an agent over stdio. `researchkit install` registers it."""
    from researchkit.mcp.server import serve, workspace

    project = project_dir(workspace(cwd))
    added_folders = [readable_dir(folder, "--add-dir") for folder in add_dirs]
    serve(project, persona, added_folders)


@click.command()
@click.option("--host", "hosts", type=click.Choice(_HOSTS), multiple=True, help="Only this host; repeatable.")
@click.option("--user", is_flag=True, help="For all your projects instead of this one.")
@click.option("--instructions", is_flag=True, help="Also add a short standing instruction to CLAUDE.md and its kin.")
@click.option("--plugin", "as_plugin", is_flag=True, help="Have each host install the plugin, for all your projects.")
@click.option("--git-hook", is_flag=True, help="Install only git's pre-push hook, which reviews each push.")
@click.option("--remove", is_flag=True, help="Undo it.")
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.cwd
@options.as_json
def install(
    *,
    hosts: tuple[str, ...],
    user: bool,
    instructions: bool,
    as_plugin: bool,
    git_hook: bool,
    remove: bool,
    dry_run: bool,
    yes: bool,
    cwd: str | None,
    as_json: bool,
) -> int:
    """Register the MCP server, each persona and the skills with Claude Code, Codex, Gemini and Cursor.

    \b
      researchkit install --plugin
      researchkit install --dry-run
      researchkit install --host claude --user
      researchkit install --git-hook
      researchkit install --remove
    """

    if as_plugin:
        options.refuse_others(click.get_current_context(), "--plugin", *_WITH_PLUGIN)
        return _install_plugin(hosts, remove=remove, dry_run=dry_run, yes=yes, as_json=as_json)
    if user and cwd:
        raise options.clash("--cwd", "--user")
    if remove and instructions:
        raise options.clash("--instructions", "--remove")
    project = None if user else project_dir(cwd)
    plan: Installation | GitHook
    if git_hook:
        options.refuse_others(click.get_current_context(), "--git-hook", *_WITH_GIT_HOOK)
        plan = GitHook(project_dir(cwd), remove=remove)
    else:
        if not (hosts or yes or remove) and os.isatty(0):
            hosts = _hosts_to_offer(project)
        plan = Installation(project, hosts or _HOSTS, remove=remove, instructions=instructions)
    for notice in plan.notices:
        streams.err(notice)
    if not as_json:
        streams.out(reports.describe(plan.changes))

    approved = bool(plan.changes) and not dry_run and (yes or git_hook or _confirmed())
    if approved:
        plan.apply()

    if as_json:
        streams.out_json({"applied": approved, "changes": _listed(plan.changes), "notices": plan.notices})
    elif approved and git_hook and not remove:
        streams.err("Each push is now reviewed, which spends your quota. `git push --no-verify` skips that.")
    elif approved:
        _say_done(remove=remove, instructions=instructions)
    return 1 if plan.failed else 0


def _install_plugin(hosts: tuple[str, ...], *, remove: bool, dry_run: bool, yes: bool, as_json: bool) -> int:
    names = hosts or plugin.hosts_on_the_path()
    if not names:
        raise ResearchKitError("None of claude, codex and gemini is on the PATH.", "Run: researchkit install --user")
    commands = plugin.commands(names, remove=remove)
    lines = [shlex.join(command) for command in commands]
    replaced = None if remove else Installation(None, names, remove=False, instructions=False, with_plugin=True)
    changes = replaced.changes if replaced else []
    if not as_json:
        streams.out("\n".join([*lines, reports.describe(changes)] if changes or not lines else lines))
    approved = bool(commands or changes) and not dry_run and (yes or _confirmed())
    for command in commands if approved else ():
        plugin.run(command)
    if approved and replaced:
        replaced = Installation(None, names, remove=False, instructions=False)  # a host may have edited the same file
        replaced.apply()
    notices = replaced.notices if replaced else []
    for notice in notices:
        streams.err(notice)
    if as_json:
        streams.out_json({"applied": approved, "commands": lines, "changes": _listed(changes), "notices": notices})
    elif approved:
        streams.err("Removed." if remove else "Done. Restart your agent. `researchkit hook on` turns its hooks on.")
    return 1 if replaced and replaced.failed else 0


def _listed(changes: list[FileChange]) -> list[dict[str, str]]:
    return [{"path": str(change.path), "action": change.action} for change in changes]


def _hosts_to_offer(project: Path | None) -> tuple[str, ...]:

    present = present_hosts(project)
    absent = [name for name in _HOSTS if name not in present]
    if present and absent:
        streams.err(f"Found {', '.join(present)}. For {', '.join(absent)}, name each with --host.")
    return tuple(present)


def _confirmed() -> bool:
    if not os.isatty(0):
        raise ResearchKitError("Nothing was changed: there is no terminal to ask in.", "Add --yes.")
    return click.confirm("Make these changes?", err=True)


def _say_done(*, remove: bool, instructions: bool) -> None:

    if remove:
        streams.err("Removed.")
        return
    streams.err("Done. Restart your agent; it may ask you to trust the project or approve the server.")
    if not instructions:
        instruction = prompt("standing-instruction")
        streams.err(f"\nWith --instructions, this is added to CLAUDE.md and its kin:\n\n{instruction}")
