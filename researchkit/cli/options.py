"""Options that mean the same on every command that has them."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from researchkit.errors import ResearchKitError, closest

F = TypeVar("F", bound=Callable[..., Any])


def complete_ids(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    from researchkit.config.text import inert
    from researchkit.sessions import index

    rows = [{"session_id": "last", "title": "the newest for this folder"}, *index.listing()[0]]
    return [
        CompletionItem(r["session_id"], help=inert(r["title"])) for r in rows if r["session_id"].startswith(incomplete)
    ]


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_jsonl = click.option("--jsonl", "as_jsonl", is_flag=True, help="Print the turn's events as they happen, one a line.")
format_name = click.option(
    "--format",
    "format_name",
    metavar="FORMAT",
    callback=lambda ctx, param, name: "markdown" if name == "md" else name,
    help="A review as markdown, sarif, rdjson or github (annotations).",
)
cwd = click.option("--cwd", metavar="DIR", help="The project; by default the current folder.")
session = click.option(
    "--session", metavar="ID", shell_complete=complete_ids, help="Go on with an id, a prefix of one, or last."
)
since = click.option("--since", metavar="AGE", help="Only from then on: such as 12h, 7d or 2026-01-31.")
within = click.option("--cwd", metavar="DIR", help="Only sessions for this folder or one inside it.")
last_of = click.option("--cwd", metavar="DIR", help="The folder whose newest session is last; by default this one.")
verbose = click.option("-v", "--verbose", is_flag=True, help="Also show each member's full answer.")
words = click.argument("words", metavar="QUESTION", nargs=-1)
members = together(
    click.option(
        "--harnesses",
        metavar="SPECS",
        multiple=True,
        help="Whom to ask, as harness[:model][@effort]; commas or repeats.",
    ),
    click.option("--preset", metavar="NAME", help="A named set of members: default, all, or your own."),
    click.option("--max", "flagship", is_flag=True, help="Use each harness's flagship at its top effort."),
    click.option("--quorum", metavar="N", type=int, help="Go on when N members have answered."),
)
adviser = together(
    click.option("--harnesses", metavar="SPEC", multiple=True, help="The adviser, as harness[:model][@effort]."),
    click.option("--max", "flagship", is_flag=True, help="Use that harness's flagship at its top effort."),
)
context = click.option(
    "--context-file",
    "context_files",
    metavar="FILE",
    multiple=True,
    type=click.Path(readable=False),
    help="Attach text, a PNG, a JPEG or a PDF; repeatable.",
)
changes = together(
    click.option("--diff", is_flag=True, help="Attach uncommitted work, untracked files included."),
    click.option("--base", metavar="REF", help="Attach the commits since the merge base with REF."),
)
running = together(
    click.option("--timeout", metavar="SECONDS", type=float, help="For each member; by default 1800."),
    click.option("--detach", is_flag=True, help="Print the id at once and go on in the background."),
    click.option("--dry-run", is_flag=True, help="Show what would go to whom, and send nothing."),
    as_json,
    as_jsonl,
)
add_dir = click.option(
    "--add-dir",
    "add_dirs",
    metavar="DIR",
    multiple=True,
    help="Members may read this too, for the session; repeatable.",
)
project = together(cwd, add_dir, context, changes)
attaching = together(cwd, context, changes)  # for members that read no folder


def session_id(command: Callable[..., Any]) -> Callable[..., Any]:
    """ID, which may also be given as --session ID. The command gets it as `reference`, and `cwd` for `last`."""

    @functools.wraps(command)
    def with_one_id(*, reference: str | None, session: str | None, **flags: Any) -> Any:
        if (reference is None) == (session is None):
            raise ResearchKitError("Say once which session this is.", "Give its id, or last.")
        return command(reference=session if reference is None else reference, **flags)

    return together(
        click.argument("reference", metavar="ID", required=False, shell_complete=complete_ids),
        click.option("--session", metavar="ID", shell_complete=complete_ids, help="The same as giving ID."),
        last_of,
    )(with_one_id)


class Asking(click.Command):
    """A command with a question, which may begin with a dash."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {name for p in self.params if isinstance(p, click.Option) and not p.is_flag for name in p.opts}
        for at, word in enumerate(args):
            if word == "--":
                break
            is_value = word.partition("=")[0] in valued or (at > 0 and args[at - 1] in valued)
            if re.match(r"-.*\s", word, re.DOTALL) and not is_value and "--" not in args:
                return super().parse_args(ctx, [*args[:at], *args[at + 1 :], "--", word])
        return super().parse_args(ctx, args)


class WithAsk(click.Group):
    """A group whose `ask` is easily left out."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or ctx.resilient_parsing or closest(cmd_name, self.commands):
            return super().get_command(ctx, cmd_name)
        hint = f"To ask, put ask first: {ctx.command_path} ask …"
        raise ResearchKitError(f"{ctx.info_name} has the commands {', '.join(self.commands)}.", hint)


def clash(given: str, other: str) -> ResearchKitError:
    return ResearchKitError(f"{given} does not apply with {other}.", "Leave one of them out.")


def refuse_others(ctx: click.Context, mode: str, *allowed: str) -> None:
    """A flag that cannot apply is an error, never ignored."""
    for param in ctx.command.params:
        given = ctx.get_parameter_source(param.name or "") == click.core.ParameterSource.COMMANDLINE
        if given and param.name not in allowed and ctx.params.get(param.name or "") != ():
            name = param.opts[-1] if isinstance(param, click.Option) else "A question"
            raise clash(name, mode)
