"""Draws docs/run.svg from a real run of the demo's review: scripts/env python scripts/picture.py"""

import io
import shlex
import sys
from itertools import groupby
from pathlib import Path

import pexpect
import pyte
from rich.console import Console
from rich.style import Style
from rich.text import Text

from researchkit.config.presets import preset_specs
from researchkit.drill import demo, offline, pinned, sample
from researchkit.drill.recording import Replay
from researchkit.drill.world import world

COLUMNS = 100
ROWS = 32  # of the report's beginning


def colour_of(name: str) -> str | None:
    """Rich's name for a colour of pyte's."""
    if name == "default":
        return None
    return name.replace("brown", "yellow").replace("bright", "bright_")


def main() -> None:
    clis = pinned.with_tools({name: pinned.fetch(name) for name in preset_specs("default", None)})
    offline.go_offline()
    screen = pyte.Screen(COLUMNS, 400)
    arguments = ["review", "--fail-on", "high"]
    with world(clis) as stage:
        step = demo.steps_of("review")[0]
        sample.begin(stage, stage.project)
        sample.write(step.version, stage.project)
        stage.server.script = Replay(step)
        command, env = str(Path(sys.executable).with_name("researchkit")), stage.env | {"TERM": "xterm"}
        output = pexpect.spawn(command, arguments, cwd=stage.project, env=env, dimensions=(60, COLUMNS)).read()
    pyte.ByteStream(screen).feed(f"$ researchkit {shlex.join(arguments)}\r\n".encode() + output)

    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    for row in range(ROWS):
        cells = (screen.buffer[row][column] for column in range(COLUMNS))
        runs = groupby(cells, lambda cell: Style(bold=cell.bold, color=colour_of(cell.fg)))
        console.print(Text.assemble(*(("".join(cell.data for cell in run), style) for style, run in runs)))
    svg = console.export_svg(title="Real CLIs, replies recorded from a model")
    # Rich would have the picture load its font from another site.
    start, end = svg.index("@font-face"), svg.rindex("}", 0, svg.index("-matrix")) + 1
    (Path(__file__).parents[1] / "docs/run.svg").write_text(svg[:start] + svg[end:], encoding="utf-8")


if __name__ == "__main__":
    main()
