"""A question, a follow-up and a review through the real CLIs, with recorded replies, in a throwaway home."""

import json
import os
import shlex
from collections.abc import Callable
from pathlib import Path

from researchkit.config.paths import bundled_dir
from researchkit.config.settings import Settings
from researchkit.drill import offline, pinned, recording, sample
from researchkit.drill.recording import Replay, Step
from researchkit.drill.script import Json
from researchkit.drill.world import World, world
from researchkit.engine.installed import Installed
from researchkit.errors import Kind, ResearchKitError
from researchkit.process import programs

_MEMBERS = ("claude", "codex", "gemini")
_TERMINAL = ("TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "TZ")


def steps_of(name: str) -> list[Step]:
    return recording.load(bundled_dir() / "demo" / f"{name}.json").steps


def _program(name: str, say: Callable[[str], None]) -> Path:
    try:
        installed = Installed(name, Settings())
        installed.require_safe_version()
    except ResearchKitError:
        return pinned.fetch(name, say=say)
    return pinned.for_another_home(name, installed.program, say)


def _last_turn(stage: World) -> Json:
    argv = [*programs.helper("researchkit.cli.main"), "sessions", "show", "last", "--json"]
    shown = programs.capture(argv, cwd=stage.project, env=stage.env)
    return dict(json.loads(shown.text)["turns"][-1])


def _show(stage: World, step: Step, say: Callable[[str], None]) -> None:
    """A turn exits 0 when any member answers, so the session is read."""
    sample.write(step.version, stage.project)
    replay = Replay(step)
    stage.server.script = replay
    say(f"\n$ researchkit {shlex.join(step.command)}\n")
    env = stage.env | {key: os.environ[key] for key in _TERMINAL if key in os.environ}
    if code := programs.attend([*programs.helper("researchkit.cli.main"), *step.command], cwd=stage.project, env=env):
        raise _failed("a command did not succeed", exit_code=code)
    replies = [conversation.reply for conversation in step.conversations]
    failed = [answer["seat"] for answer in _last_turn(stage)["answers"] if answer["text"] not in replies]
    if failed or not replay.is_over:
        raise _failed(f"{', '.join(failed) or 'a member'} did not answer as recorded")


def _require_memory_of(earlier: Step, stage: World) -> None:
    """A replay would answer a follow-up even if the CLI had forgotten the conversation."""
    newest = {request.vendor: request for request in stage.server.requests}
    for conversation in earlier.conversations:
        if conversation.reply not in newest[conversation.harness].text:
            raise _failed(f"{conversation.harness} did not remember its first answer")


def _failed(reason: str, exit_code: int = 1) -> ResearchKitError:
    return ResearchKitError(
        f"The demo failed: {reason}.", "Run `researchkit doctor`.", kind=Kind.VENDOR, exit_code=exit_code
    )


def run_demo(say: Callable[[str], None]) -> int:
    clis = pinned.with_tools({name: _program(name, say) for name in _MEMBERS})
    say("The model in this demo is SCRIPTED: it replays what one model once wrote about a sample project.")
    say(f"The CLIs are real, in a throwaway home with no account. {offline.go_offline()}")
    question, follow_up, *_ = steps_of("ask")
    with world(clis) as stage:
        sample.begin(stage, stage.project)
        _show(stage, question, say)
        _show(stage, follow_up, say)
        _require_memory_of(question, stage)
        say("\nNow the loop is changed to stop after five attempts, a search is added, and that change is reviewed.")
        _show(stage, steps_of("review")[0], say)
    say("\nThose sessions went with their home. For real answers, run `researchkit doctor`, then ask in your project.")
    return 0
