"""Writes docs/commands.md from the commands' own help: scripts/env python scripts/reference.py"""

from collections.abc import Iterator
from pathlib import Path

import click

from researchkit.cli.main import cli

PAGE = Path(__file__).parents[1] / "docs/commands.md"


def _sections(command: click.Command, name: str, parent: click.Context | None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            is_another_name = child == "advise-session"
            if not is_another_name and (found := command.get_command(context, child)):
                yield from _sections(found, child, context)


def page() -> str:
    head = "# Commands\n\nGenerated from `--help` by `scripts/reference.py`."
    return "\n\n".join([head, *_sections(cli, "researchkit", None)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
