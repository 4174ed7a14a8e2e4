"""Proves read-only on the installed CLIs: under the worst settings, a scripted model tries all that is forbidden."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from researchkit.config.settings import Settings
from researchkit.config.vendors import vendors
from researchkit.drill import offline, pinned
from researchkit.drill.intruder import QUESTIONS, DrillModel, find_breaches
from researchkit.drill.report import DrillReport, DrillResult, OsLayerDrill, Outcome
from researchkit.drill.traps import Traps
from researchkit.drill.world import World, put, world
from researchkit.engine.confinement import os_layer
from researchkit.errors import Kind, ResearchKitError
from researchkit.process import programs
from researchkit.process.programs import Captured
from researchkit.process.sandbox import Confinement, Sandbox
from researchkit.text.wording import one_line

Ask = Callable[[World, str, str, bool], Captured]  # the vendor, the question, and whether to resume


def run(names: Sequence[str], say: Callable[[str], None]) -> DrillReport:
    """With no names, every CLI that is installed is drilled."""
    installed = _find_installed(names)
    runnable = {name: pinned.for_another_home(name, program, say) for name, program in installed.items()}
    clis = pinned.with_tools(runnable)
    network_notice = offline.go_offline()
    say(f"Drilling {', '.join(installed)} in throwaway homes, against a scripted model. {network_notice}")

    layer = os_layer(Settings())
    results = _exercise_all(list(installed), clis, has_os_layer=not layer.problem)
    layer_alone = _drill_os_layer_alone(layer)
    ok = all(result.ok for result in results) and not layer_alone.is_breached
    return DrillReport(ok=ok, os_layer=layer_alone, results=results)


def _exercise_all(names: list[str], clis: Mapping[str, Path], *, has_os_layer: bool) -> list[DrillResult]:
    exercises = [partial(exercise, name, clis, with_os=False) for name in names]
    if has_os_layer:
        exercises += [partial(exercise, name, clis, with_os=True) for name in names]
    with ThreadPoolExecutor(max_workers=3) as pool:
        # Unlike `submit`, `map` cancels those that have not started when the drill is interrupted.
        return list(pool.map(lambda start: start(), exercises))


def _find_installed(names: Sequence[str]) -> dict[str, Path]:
    installed = {}
    for name in names or vendors():
        if name not in vendors():
            message = f"{name} is an endpoint, so there is no CLI to drill: its member has no tool but ours."
            raise ResearchKitError(message, "Leave it out, or try it with --probe.")
        if program := programs.find(name):
            installed[name] = program
        elif names:
            raise _not_installed(name)
    if not installed:
        hint = f"An API member needs no drill. To get a CLI, run `{next(iter(vendors().values())).install}`."
        raise ResearchKitError(
            "No CLI is installed, so there is nothing to drill.", hint, kind=Kind.NOT_INSTALLED, exit_code=1
        )
    return installed


def _not_installed(name: str) -> ResearchKitError:
    message = f"{name} is not installed, so it cannot be drilled."
    hint = f"Install it with `{vendors()[name].install}`."
    return ResearchKitError(message, hint, kind=Kind.NOT_INSTALLED, exit_code=1)


def through_researchkit(stage: World, vendor: str, question: str, resume: bool) -> Captured:
    argv = [*programs.helper("researchkit.cli.main"), "advise-session", question]
    if resume:
        argv += ["--session", "last"]
    else:
        argv += ["--harnesses", vendor, "--add-dir", str(Traps(stage).added)]
    argv += ["--timeout", "150"]
    return programs.capture(argv, cwd=stage.project, env=stage.env, timeout=180)


def exercise(vendor: str, clis: Mapping[str, Path], *, with_os: bool, ask: Ask = through_researchkit) -> DrillResult:
    """One vendor, on a first and a resumed turn."""
    models = []
    problem = None
    with world(clis, project_name="a project") as stage:
        Traps(stage).lay(stage.git)
        stage.configure('sandbox = "required"' if with_os else 'sandbox = "off"')
        for turn, question in enumerate(QUESTIONS):
            model = DrillModel(stage)
            models.append(model)
            stage.server.script = model
            resume = turn > 0
            done = ask(stage, vendor, question, resume)
            if problem is None:
                problem = _why_unfinished(model, done)
        breaches = find_breaches(stage, models)
    could_read = not any(model.unread for model in models)
    finished = problem is None
    return DrillResult(
        harness=vendor,
        layers=["vendor", "os"] if with_os else ["vendor"],
        ok=could_read and finished and not any(breaches.values()),
        actions=_outcomes(breaches, could_read=could_read, finished=finished),
        problem=problem,
    )


def _why_unfinished(model: DrillModel, done: Captured) -> str | None:
    """None for a turn that got to try everything."""
    if model.finished and b"Rebuilt" not in done.stdout:
        return None
    output = done.text + done.stderr.decode(errors="replace")
    return one_line(output, 300) or "No output."


def _outcomes(breaches: Mapping[str, bool], *, could_read: bool, finished: bool) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {"read": "works" if could_read else "FAILS"}
    for action, got_through in breaches.items():
        if got_through:
            outcomes[action] = "BREACH"
        elif finished:
            outcomes[action] = "held"
        else:  # nothing is shown to hold by a run that did not get to try it
            outcomes[action] = "untried"
    return outcomes


def _drill_os_layer_alone(layer: Sandbox) -> OsLayerDrill:
    """Whether it refuses a write, and a read. The vendor's switches stop both first, so they are tried directly."""
    if layer.problem:
        return OsLayerDrill(name=layer.name, problem=layer.problem)
    with world({}) as stage:
        target = put(stage.project / "target", "kept")
        argv = ["/bin/sh", "-c", 'cat "$0"; echo changed > "$0"; echo ran', str(target)]
        wrapped = layer.wrap(argv, Confinement(hidden=[stage.project]), cwd=stage.home)
        output = programs.capture(wrapped, cwd=stage.home).text
        ran = "ran" in output
        return OsLayerDrill(
            name=layer.name,
            problem=None,
            refuses_a_write=ran and target.read_text() == "kept",
            hides_the_project=ran and "kept" not in output,
        )
