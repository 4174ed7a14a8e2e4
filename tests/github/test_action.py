"""The steps of action.yml, run as a runner would, except for the one that installs."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from researchkit.drill.world import put
from tests.conftest import unavailable
from tests.github.conftest import TOKEN
from tests.review.panel import INJECTION
from tests.rig import FAKED_COMMAND

pytestmark = [pytest.mark.real, pytest.mark.wide]

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
PUSHED = {"github.event.pull_request.number": "7"}
QUEUED = {"github.event.merge_group.head_ref": f"refs/heads/gh-readonly-queue/pr-1-a/main/pr-7-{'a' * 40}"}
WITH_A_KEY = {"inputs.anthropic-api-key": "dummy"}


def run_action(pull, context):
    """Gives the last step's result, and the step summary."""
    rig = pull.rig
    clone = pull.runner()
    temporary = clone.with_suffix(".tmp")
    command = f'#!/bin/sh\nexec {shlex.join(FAKED_COMMAND)} "$@"\n'
    put(temporary / "researchkit/bin/researchkit", command).chmod(0o755)
    outputs, summary = put(temporary / "outputs", ""), put(temporary / "summary", "")
    defaults = {f"inputs.{name}": each.get("default", "") for name, each in ACTION["inputs"].items()}
    values = defaults | {"inputs.token": TOKEN} | context
    of_the_runner = {
        "RUNNER_TEMP": temporary,
        "GITHUB_OUTPUT": outputs,
        "GITHUB_STEP_SUMMARY": summary,
        "GITHUB_SERVER_URL": "https://github.com",
        "GITHUB_REPOSITORY": "acme/shop",
    }

    def evaluated(expression):
        name, is_a_test = re.fullmatch(r"\$\{\{ (\S+)( != '')? \}\}", expression).groups()
        return str(bool(values.get(name))).lower() if is_a_test else values.get(name, "")

    for step in (each for each in ACTION["runs"]["steps"] if each["id"] != "install"):
        assert "${{" not in step["run"], "a value would be read as a command"
        variables = of_the_runner | {name: evaluated(value) for name, value in step["env"].items()}
        settings = [f"{name}={value}" for name, value in variables.items()]
        done = rig.run(*settings, "bash", "-eo", "pipefail", "-c", step["run"], program="env", cwd=clone, code=None)
        if done.code:
            break
        written = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        values |= {f"steps.{step['id']}.outputs.{name}": value for name, value in written.items()}
    return done, summary.read_text()


def test_a_push_is_blocked_until_a_reply_dismisses_it_and_the_queue_pays_nothing(pull):
    pull.script([INJECTION])
    done, summary = run_action(pull, PUSHED | WITH_A_KEY)
    assert done.code == 4
    assert done.out.startswith("::error file=shop.py,line=5")
    assert summary.startswith("## Review: 1 finding blocks the merge")

    pull.github.say("maintainer", "/dismiss Only we call it", to=pull.github.threads[0])
    pull.script()
    done, summary = run_action(pull, QUEUED | WITH_A_KEY)
    assert (done.code, pull.finder_requests) == (0, [])
    assert "Only we call it" in summary


def test_with_post_off_nothing_is_written(pull):
    pull.script([INJECTION])
    done, _ = run_action(
        pull, PUSHED | WITH_A_KEY | {"inputs.post": "false", "inputs.harnesses": "claude:one\nclaude:two"}
    )
    assert (done.code, len(pull.finder_requests), pull.github.writes) == (4, 2, [])


@pytest.mark.parametrize(("context", "advice"), [(PUSHED, "Dependabot secrets"), (WITH_A_KEY, "names no pull request")])
def test_a_run_that_cannot_review_fails(pull, context, advice):
    done, _ = run_action(pull, context)
    assert done.code == 1
    assert advice in done.out


def test_a_review_that_does_not_start_fails_and_says_so(pull):
    done, summary = run_action(pull, {"github.event.pull_request.number": "8"} | WITH_A_KEY)
    assert (done.code, summary) == (1, "The review did not start. The log says why.\n")


def test_actionlint_takes_the_example_with_this_action_and_its_inputs(rig):
    actionlint = shutil.which("actionlint") or unavailable("actionlint is not on the PATH")
    put(rig.project / "action.yml", (ROOT / "action.yml").read_text())
    example = (ROOT / "examples/review.yml").read_text().replace("OWNER/researchkit@COMMIT", "./")
    put(rig.project / ".github/workflows/review.yml", example)
    rig.run(program=actionlint)
    put(rig.project / ".github/workflows/review.yml", example.replace("openai-api-key", "misspelt"))
    rig.run(program=actionlint, code=1)
