"""`persona`."""

from typing import Any

import click

from researchkit.cli import asking, options, streams
from researchkit.config.paths import project_dir
from researchkit.display import tables
from researchkit.modes.advisers import persona_catalog
from researchkit.modes.advisers.persona import PERSONA, PersonaOptions, Timeline, timeline_of
from researchkit.text.wording import counted


@click.group(cls=options.WithAsk)
def persona() -> None:
    """Project advisers with a point of view and a memory, kept as Markdown files.

    \b
      researchkit persona list
      researchkit persona ask skeptic "Is the flaky test really fixed?"
      researchkit persona new reviewer
    """


@persona.command("list")
@options.cwd
@options.as_json
def list_personas(cwd: str | None, as_json: bool) -> None:
    """List the project's personas, your own and the starters."""

    checked = persona_catalog.check(project_dir(cwd))
    for error in checked.errors:
        streams.err(f"Left out: {error}")
    if as_json:
        streams.out_json(checked.report().model_dump()["personas"])
        return
    rows = [[found.name, found.origin, str(found.member), found.summary] for found in checked.usable]
    streams.out(tables.table([["NAME", "FROM", "MEMBER", "FOR"], *rows], streams.terminal_width()))


@persona.command()
@click.argument("name")
@click.option("--user", is_flag=True, help="Put it in your config folder, for every project.")
@options.cwd
@options.as_json
def new(name: str, user: bool, cwd: str | None, as_json: bool) -> None:
    """Create a persona's file to edit. A starter's name copies that starter."""

    path = persona_catalog.scaffold(name, project_dir(cwd), user=user)
    if as_json:
        return streams.out_json({"persona": name, "path": str(path)})
    return streams.out(f"Created {path}\nEdit it, then run: researchkit persona check {name}")


@persona.command()
@click.argument("name", required=False)
@options.cwd
@options.as_json
def check(name: str | None, cwd: str | None, as_json: bool) -> int:
    """Name the file, line and fix of each problem. Exits 1 if a file cannot be used."""

    checked = persona_catalog.check(project_dir(cwd), name)
    report = checked.report()
    if as_json:
        streams.out_json(report.model_dump())
    else:
        for problem in report.problems:
            streams.out(f"{problem.level}: {problem}")
        streams.out(f"{counted(len(checked.usable), 'persona')} can be used; {counted(len(checked.errors), 'error')}.")
    return 0 if report.ok else 1


@persona.command(cls=options.Asking)
@click.argument("name")
@options.words("QUESTION")
@options.of(PersonaOptions)
@options.output
def ask(**flags: Any) -> int:
    """Consult a persona. It remembers its earlier consultations in this project."""
    return asking.ask(PERSONA, flags)


@persona.command()
@click.argument("name")
@options.cwd
@options.as_json
def timeline(name: str, cwd: str | None, as_json: bool) -> None:
    """List a persona's consultations in this project, with their cost."""

    history = timeline_of(name, project_dir(cwd))
    if as_json:
        streams.out_json(history.model_dump())
    elif history.consultations:
        streams.out(tables.table(_timeline_rows(history), streams.terminal_width()))
    else:
        streams.err(f"{name} has not been consulted in this project.")


def _timeline_rows(history: Timeline) -> list[list[str]]:
    rows = [["WHEN", "SESSION", "STATUS", "COST", "QUESTION"]]
    for entry in history.consultations:
        question = f"(fresh) {entry.question}" if entry.fresh else entry.question
        when = tables.local_time(entry.at)
        rows.append([when, entry.session_id, entry.status, _dollars(entry.usage.cost_usd), question])
    return [*rows, ["Total", "", "", _dollars(history.usage.cost_usd), ""]]


def _dollars(cost: float | None) -> str:
    return "unreported" if cost is None else f"${cost:.4f}"
