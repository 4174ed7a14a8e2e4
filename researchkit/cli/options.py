"""Click's options: those that are made from a model of options, and those that only the command line has."""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from researchkit.errors import ResearchKitError, closest
from researchkit.modes.options import Flag, Options
from researchkit.sessions import search
from researchkit.text.escaping import inert

F = TypeVar("F", bound=Callable[..., Any])


def complete_ids(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
    found, _ = search.listing(search.Query())
    titles = {"last": "the newest for this folder"} | {each.session_id: each.title for each in found}
    return [CompletionItem(name, help=inert(title)) for name, title in titles.items() if name.startswith(incomplete)]


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def of(model: type[Options]) -> Callable[[F], F]:
    """One for each of its flags. Click only collects the words; the model gives them their types."""
    return together(*(_option(model, name, flag) for name, flag in model.flags().items()))


def _option(model: type[Options], name: str, flag: Flag) -> Callable[[F], F]:
    names = flag.names or [model.flag_name(name)]
    field = model.model_fields[name]
    if flag.value is None:
        return click.option(*names, name, is_flag=True, default=field.default, help=flag.help)
    return click.option(
        *names,
        name,
        metavar=flag.value,
        multiple=field.default == (),
        required=field.is_required(),
        type=click.Path(readable=False) if flag.value in ("FILE", "DIR", "PATH") else str,
        shell_complete=complete_ids if flag.value == "ID" else None,
        help=flag.help,
    )


def words(metavar: str) -> Callable[[F], F]:
    """The question. See `asking.options_from` for why it may be several."""
    return click.argument("words", metavar=metavar, nargs=-1)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_jsonl = click.option("--jsonl", "as_jsonl", is_flag=True, help="Print the turn's events as they happen, one a line.")
output = together(as_json, as_jsonl)
verbose = click.option("-v", "--verbose", is_flag=True, help="Also show each member's full answer.")
format_name = click.option(
    "--format",
    "format_name",
    metavar="FORMAT",
    callback=lambda ctx, param, name: "markdown" if name == "md" else name,
    help="A review as markdown, sarif, rdjson or github (annotations).",
)
cwd = click.option("--cwd", metavar="DIR", help="The project; by default the current folder.")
since = click.option("--since", metavar="AGE", help="Only from then on: such as 12h, 7d or 2026-01-31.")
within = click.option("--cwd", metavar="DIR", help="Only sessions for this folder or one inside it.")
last_of = click.option("--cwd", metavar="DIR", help="The folder whose newest session is last; by default this one.")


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
