"""`hook`: turning the hooks on and off, and the commands that a host runs."""

import os

import click

from researchkit.cli import options, streams
from researchkit.config import log, members, presets
from researchkit.config.paths import cache_dir, project_dir, repository_root
from researchkit.config.settings import load_settings
from researchkit.errors import ResearchKitError
from researchkit.hooks import memory as memories
from researchkit.hooks import switches
from researchkit.hooks.protocol import Moment, Reply
from researchkit.hooks.switches import DEFAULT_WAIT, HOOKS, LONGEST_WAIT, Hook, Switch
from researchkit.project.attachments import read_stdin
from researchkit.setup import plugin
from researchkit.setup.hosts import agent_hosts
from researchkit.text.escaping import inert

_COSTS = {
    "stop": "Each time that your agent finishes with new edits, each reviewer gets one call, and a checker one more if "
    "they find something. The agent can be sent back twice, so one request can cost three such reviews.",
    "plan": "Each plan that Claude Code presents costs one call for each reviewer, and one for a checker.",
}
_user = click.option("--user", is_flag=True, help="For all your projects instead of this one.")


@click.group()
def hook() -> None:
    """Have other models review your agent's edits before it finishes, and its plan before it presents it.

    The hooks come with the plugin. They spend your quota, so they are off until you turn them on.

    \b
      researchkit hook on
      researchkit hook on --user --only plan
      researchkit hook off
    """


@hook.command()
@_user
@click.option("--only", type=click.Choice(HOOKS), help="Review only the edits (stop), or only plans.")
@click.option("--harnesses", metavar="SPECS", multiple=True, help="The reviewers; by default those of other families.")
@click.option(
    "--wait",
    metavar="SECONDS",
    type=click.IntRange(1, LONGEST_WAIT),
    default=DEFAULT_WAIT,
    help=f"Let the agent go after this long; by default {DEFAULT_WAIT}.",
)
@options.cwd
def on(*, user: bool, only: Hook | None, harnesses: tuple[str, ...], wait: int, cwd: str | None) -> None:
    """Turn them on, and say what they cost."""
    specs = tuple(str(members.parse_one(spec)) for spec in members.split(harnesses))
    _set(Switch(on=(only,) if only else HOOKS, harnesses=specs, wait=wait), user=user, cwd=cwd)


@hook.command()
@_user
@options.cwd
def off(*, user: bool, cwd: str | None) -> None:
    """Turn them off. With --user, that is everywhere."""
    _set(Switch(), user=user, cwd=cwd)


@hook.command()
@options.cwd
def status(cwd: str | None) -> None:
    """Say whether they are on here, and what they cost."""
    folder = project_dir(cwd)
    switch = switches.load().at(folder)
    _describe(switch, switches.project_key(folder))
    if not switch.on:
        streams.out("`researchkit hook on` turns them on, which spends your quota.\n")
        _say_costs(HOOKS)


def _set(switch: Switch, *, user: bool, cwd: str | None) -> None:
    if user and cwd:
        raise options.clash("--cwd", "--user")
    saved = switches.load()
    if user:
        switches.save(saved.model_copy(update={"user": switch}) if switch.on else switches.Switches())
        _describe(switch, "all your projects")
    else:
        key = switches.project_key(project_dir(cwd))
        switches.save(saved.model_copy(update={"projects": saved.projects | {key: switch}}))
        _describe(switch, key)


def _say_costs(hooks: tuple[Hook, ...]) -> None:
    for name in hooks:
        streams.out(f"{name}: {_COSTS[name]}")


def _describe(switch: Switch, where: str) -> None:
    if not switch.on:
        streams.out(f"The hooks are off for {where}.")
        return
    streams.out(f"On for {where}: {', '.join(switch.on)}. This spends your quota.\n")
    _say_costs(switch.on)
    usual = ", ".join(presets.preset_specs(load_settings().preset, project=None))
    reviewers = ", ".join(switch.harnesses) or f"{usual}, but for the agent's own family"
    streams.out(f"\nReviewers: {reviewers}. The agent waits for them for at most {switch.wait} s.")
    ready = [name for name, host in agent_hosts().items() if plugin.is_in(host)]
    lacking = [name for name in plugin.hosts_on_the_path() if name not in ready]
    if lacking or not ready:
        whom = ", ".join(lacking) or "your agent"
        streams.out(f"The hooks come with the plugin. To use them in {whom}, run: researchkit install --plugin")
    if "codex" in ready:
        streams.out("Codex runs a plugin's hooks only once you trust them. It asks when you next open it.")


@hook.command()
def start() -> None:
    """For a host, when a request begins: note the working tree."""
    _answer("start")


@hook.command()
def stop() -> None:
    """For a host, when its agent is about to finish: review the edits."""
    _answer("stop")


@hook.command()
def plan() -> None:
    """For Claude Code, when it is about to present a plan: review it."""
    _answer("plan")


def _answer(name: str) -> None:
    """Whatever goes wrong, the exit is 0 and the agent goes on."""
    if os.isatty(0):
        raise ResearchKitError("Your agent runs this command.", "To have it do so, run: researchkit hook on")
    if os.environ.get("RESEARCHKIT_MEMBER"):
        return
    try:
        reply = _reply(name, Moment.parse(read_stdin()))
    except (ResearchKitError, OSError) as error:
        reply = Reply(f"No review happened. {error}")
    except Exception as error:
        reply = Reply(f"No review happened. {log.internal_error(error, cache_dir() / 'tracebacks')}")
    if reply and name != "start":
        streams.out_line(Reply(inert(reply.to_user), inert(reply.to_agent)).as_json(name))


def _reply(name: str, moment: Moment) -> Reply | None:
    saved = switches.load()
    if saved == switches.Switches():
        return None
    folder = project_dir(moment.cwd)
    began_in = memories.folder_of(moment.session_id) if name == "stop" else None
    if began_in and switches.project_key(began_in) != switches.project_key(folder):  # its shell has wandered off
        folder = began_in
    switch = saved.at(folder)
    is_due = "plan" in switch.on if name == "plan" else "stop" in switch.on and switches.is_in_a_repository(folder)
    if not is_due:
        return None
    from researchkit.hooks import edits, plans  # a hook that is off loads no review

    conversation = f"{moment.session_id} in {repository_root(folder) or folder}"
    memory = memories.load(conversation)
    try:
        if name == "start":
            memories.note_folder(moment.session_id, folder)
            edits.start(folder, memory)
            return None
        return (plans.present if name == "plan" else edits.stop)(moment, folder, switch, memory)
    finally:  # if this fails, the agent is not sent back: nobody could count how often
        memories.save(conversation, memory)
