"""Records a model, or a person, behind the real CLIs: scripts/env python scripts/record_replies.py RECORDING.json

The file gives the steps, each with a version of the sample project and a command, and gets their conversations.
Each request is printed. Type the move, and then a line that holds only a full stop. A move is the final reply, or
tool calls such as [{"tool": "read", "arguments": {"path": "README.md"}}].
"""

import sys
import threading
from itertools import takewhile
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from researchkit.config.presets import preset_specs
from researchkit.drill import offline, pinned, recording, sample
from researchkit.drill.recording import RecordedRun, ToolCall
from researchkit.drill.script import Reply, Request
from researchkit.drill.world import world
from researchkit.process import programs


class Player:
    """It serves one conversation at a time, while the other members wait."""

    def __init__(self) -> None:
        self.conversations: list[RecordedRun] = []
        self._floor = threading.Lock()

    def __call__(self, request: Request) -> Reply:
        if request.tool_result is None:
            self._floor.acquire()
            self.conversations.append(RecordedRun(harness=request.vendor))
        shown = request.text if request.tool_result is None else request.latest
        print(f"\n===== To {request.vendor}\n{shown}\n===== Your move", flush=True)
        move = read_move()
        if isinstance(move, str):
            self.conversations[-1].reply = move
            self._floor.release()
        else:
            self.conversations[-1].rounds.append(move)
        return recording.reply_of(move, request)


def read_move() -> list[ToolCall] | str:
    typed = "".join(takewhile(lambda line: line.strip() != ".", sys.stdin)).strip()
    try:
        return TypeAdapter(list[ToolCall]).validate_json(typed)
    except ValidationError:
        return typed


def main(path: Path) -> None:
    recorded = recording.load(path)
    clis = pinned.with_tools({name: pinned.fetch(name) for name in preset_specs("default", None)})
    offline.go_offline()
    with world(clis) as stage:
        sample.begin(stage, stage.project)
        for step in recorded.steps:
            sample.write(step.version, stage.project)
            player = stage.server.script = Player()
            argv = [*programs.helper("researchkit.cli.main"), *step.command]
            programs.attend(argv, cwd=stage.project, env=stage.env)
            step.conversations = player.conversations
    path.write_text(recorded.model_dump_json(indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
