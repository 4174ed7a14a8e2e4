"""The top-level command, and the one place where errors become messages and exit codes."""

import gc
import os
import sys
from importlib import import_module

import click

from researchkit import __version__
from researchkit.cli import streams
from researchkit.config import log, paths
from researchkit.errors import Kind, ResearchKitError, closest
from researchkit.sessions import leftovers

# Heading, then each command's module and when to use it. Listing them here lets help import none of them.
COMMANDS = {
    "Start here": {
        "advise-session": ("ask", "Ask about this project, compare the answers, and follow up."),
        "ask": ("ask", "The short name of advise-session."),
        "review": ("review", "Have a change reviewed: findings that are checked, ranked and gated."),
        "council": ("council", "Get one verdict, with its dissent."),
    },
    "Other ways to ask several": {
        "advise": ("ask", "For a question that needs no project and no memory."),
        "explore": ("council", "Research the web, with each claim checked against its page."),
    },
    "Ask one adviser": {
        "checkpoint": ("advisers", "Get fresh counsel on your evidence at a hard point."),
        "interview": ("interview", "Be asked questions first, to find the real problem."),
        "standing": ("advisers", "Keep one adviser for a run, and record what it changed."),
        "persona": ("personas", "Ask an adviser with a point of view and a memory."),
        "escalate": ("advisers", "Send a packet to a stronger model than the caller."),
    },
    "Manage": {
        "sessions": ("sessions", "Find, show, export, count or remove what is stored."),
        "doctor": ("setup", "Check the set-up, or prove read-only with --drill."),
        "backtest": ("backtest", "Measure members on your own history."),
        "demo": ("setup", "Try it with no account."),
        "install": ("setup", "Register the MCP server and skills with your agents."),
        "hook": ("hook", "Have your agent's edits and plans reviewed, unasked."),
        "mcp": ("setup", "Serve these commands to an agent over MCP."),
    },
}
_MODULES = {name: module for group in COMMANDS.values() for name, (module, _) in group.items()}
# What other tools call these. By its spelling alone, `adviser` would lead to `advise`, which is something else.
_OTHER_NAMES = {"adviser": "escalate", "advisor": "escalate", "kongming": "checkpoint"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            match = _OTHER_NAMES.get(cmd_name.lower()) or closest(cmd_name, _MODULES)
            asking = 'To ask, run: researchkit ask "QUESTION". `researchkit` alone lists the commands.'
            raise ResearchKitError("There is no such command.", f"Did you mean {match}?" if match else asking)
        gc.disable()  # loading makes no garbage, and searching it for some takes a quarter of the time
        module = import_module(f"researchkit.cli.{_MODULES[cmd_name]}")
        gc.freeze()
        gc.enable()
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(14), use) for name, (_, use) in group.items()])


@click.group(cls=Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="researchkit %(version)s")
@click.option("-v", "--verbose", is_flag=True, help="Log each launch, as RESEARCHKIT_LOG=debug does.")
@click.pass_context
def cli(ctx: click.Context, verbose: bool) -> None:
    """Ask claude, codex, gemini and others at once. Each reads your project, and none can change it.

    \b
      researchkit ask "Is the retry policy in network_retry.py sound?"
      researchkit review --fail-on high
      researchkit council "Should retries move into the HTTP client?"
    """
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
        return
    if verbose:
        os.environ["RESEARCHKIT_LOG"] = "debug"
    leftovers.sweep()


def main() -> None:
    try:
        code = cli.main(prog_name="researchkit", standalone_mode=False)
    except (click.Abort, KeyboardInterrupt):
        code = 130
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        code = 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "researchkit"
        message = error.format_message()
        if not message.endswith((".", "?", "?)")):
            message += "."
        code = _report(ResearchKitError(message, f"See `{command} --help`."))
    except ResearchKitError as error:
        code = _report(error)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        message = f"{where}{error.strerror or error}."
        code = _report(ResearchKitError(message, "Fix that and try again.", kind=Kind.STORAGE, exit_code=1))
    except Exception as error:
        code = _report(log.internal_error(error, paths.cache_dir() / "tracebacks"))
    if isinstance(code, int) and code > 128:
        os._exit(code)  # a thread that is still probing a CLI must not delay an interrupt
    sys.exit(code)


def _report(error: ResearchKitError) -> int:
    if "--jsonl" in sys.argv[1:]:
        streams.out_line({"type": "done", "error": error.problem.as_json()})
    elif "--json" in sys.argv[1:]:
        streams.out_json({"error": error.problem.as_json()})
    streams.err("error: " + " ".join(str(error).split("\n")))
    return error.exit_code
