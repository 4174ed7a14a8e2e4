"""`sessions export` and `sessions usage`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from researchkit.cli import options
from researchkit.config.paths import project_dir
from researchkit.display import streams
from researchkit.errors import ResearchKitError
from researchkit.sessions import index

if TYPE_CHECKING:
    from researchkit.sessions.store import Session


@click.command()
@options.session_id
@click.option(
    "--format", "format_name", type=click.Choice(["md", "markdown", "html"]), help="By default md, or as FILE ends."
)
@click.option("-o", "--output", metavar="FILE", help="Write this new file, in place of standard output.")
def export(reference: str, cwd: str | None, format_name: str | None, output: str | None) -> None:
    """Print a session as a document to send, without the paths of your project and your home."""
    from researchkit.display.export import exported
    from researchkit.sessions.store import Session

    session = Session.find(reference, None, project_dir(cwd))
    if output:
        save_export(session, output, format_name)
    else:
        streams.out(exported(session, format_name or "md").removesuffix("\n"))


def save_export(session: "Session", file: str, format_name: str | None = None) -> None:
    from researchkit.display.export import exported

    path = Path(file).expanduser()
    is_a_page = path.suffix.lower() in (".html", ".htm")
    document = exported(session, format_name or ("html" if is_a_page else "md"))
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(document)
    except OSError as error:
        raise ResearchKitError(f"Cannot write {file}: {error.strerror}.", "Name another file.") from None
    streams.err(f"Wrote {file}.")


@click.command()
@options.since
@options.within
@options.as_json
def usage(since: str | None, cwd: str | None, as_json: bool) -> None:
    """Count each member's turns, failures, time, tokens, reported cost and findings."""
    from researchkit.display import usage_text
    from researchkit.modes.usage import of_all_sessions

    report = of_all_sessions(index.Query(folder=cwd, since=since))
    for notice in report.notices:
        streams.err(notice)
    if as_json:
        streams.out_json(report.model_dump())
    else:
        streams.out(usage_text.render(report))
