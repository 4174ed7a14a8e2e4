"""Records what each pinned CLI prints for one read and one answer, into tests/fixtures/streams/.

Run it after changing a pinned version: scripts/env python scripts/record_streams.py
"""

import sys
from pathlib import Path

from researchkit.config.vendors import vendors
from researchkit.drill import calls, offline, pinned
from researchkit.drill.script import Reply, Request, Say
from researchkit.drill.world import put, world
from researchkit.process import programs

STREAMS = Path(__file__).parents[1] / "tests/fixtures/streams"


def script(request: Request) -> Reply:
    if request.tool_result is None:
        return calls.read(request)._replace(preamble="Let me look.")
    return Say("Café\u2028☕ at network_retry.py:3")


def main() -> None:
    clis = {name: pinned.fetch(name) for name in vendors()}
    tools = pinned.with_tools({})
    offline.go_offline()
    for name, program in clis.items():
        with world(tools) as stage:
            stage.server.script = script
            stage.configure('sandbox = "off"')
            tee = f'#!/bin/sh\n[ "$1" = --version ] && exit\n"{program}" "$@" | tee "{stage.root}/stream"\n'
            put(stage.root / "bin" / name, tee).chmod(0o755)
            argv = [*programs.helper("researchkit.cli.main"), "advise-session", "question", "--harnesses", name]
            if (done := programs.capture(argv, cwd=stage.project, env=stage.env)).code:
                sys.exit(done.text)
            put(STREAMS / f"{name}.jsonl", (stage.root / "stream").read_text().replace(str(stage.root), "/example"))


if __name__ == "__main__":
    main()
