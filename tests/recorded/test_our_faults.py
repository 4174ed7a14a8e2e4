"""A fault of ours in checking, placing or rendering costs a note, and never the answer."""

import json
import sys

import pytest

from researchkit.drill import sample
from researchkit.drill.script import Say
from tests.recorded.pages import RECORDINGS, object_in
from tests.review.panel import is_check, verdicts

ANSWER = RECORDINGS["ask"].steps[0].conversations[0].reply
FINDINGS = RECORDINGS["review"].steps[0].conversations[0].reply
COUNSEL = RECORDINGS["checkpoint"].steps[0].conversations[0].reply
BROKEN = """
import os, pkgutil
def fault(*args, **options):
    {fault}
owner, _, name = "researchkit.{target}".rpartition(".")
setattr(pkgutil.resolve_name(owner), name, fault)
from researchkit.cli.main import main
main()
"""


@pytest.fixture
def broken(rig):
    rig.fake_clis()
    sample.begin(rig.world, rig.project)
    sample.write("change", rig.project)

    def run(target, reply, *args, fault="1 / 0", code=0):
        rig.script(lambda request: verdicts()(request) if is_check(request) else Say(reply))
        program = BROKEN.format(target=target, fault=fault)
        return rig.run("-c", program, *args, "--harnesses", "claude:one", program=sys.executable, code=code)

    return run


@pytest.mark.parametrize(
    ("target", "note"),
    [
        ("project.citing.citations.check", "Its citations could not be checked."),
        ("engine.evidence.attachment_notes", "Its citations could not be checked."),
        ("display.markdown.closed", "could not lay this out"),
    ],
)
def test_an_answer_outlives_a_fault(broken, target, note):
    out = broken(target, ANSWER, "ask", "q").out
    assert ANSWER in out
    assert note in out


def test_an_answer_is_on_disk_before_it_is_checked(broken, rig):
    broken("project.citing.citations.check", ANSWER, "ask", "q", fault="os._exit(9)", code=9)
    (answer,) = rig.shown()["turns"][0]["answers"]
    assert (answer["status"], answer["text"]) == ("answered", ANSWER)


@pytest.mark.parametrize(
    ("target", "note"),
    [
        ("project.citing.citations.check", ""),
        ("reviewing.places.Locator._name_meant", "could not look it up"),
        ("reviewing.report.section", "could not lay this out"),
    ],
)
def test_findings_outlive_a_fault_and_still_block(broken, target, note):
    out = broken(target, FINDINGS, "review", "--fail-on", "high", code=4).out
    assert [found for found in object_in(FINDINGS)["findings"] if found["title"] not in out] == []
    assert note in out


def test_the_replies_are_shown_when_no_review_can_be_made_of_them(broken):
    done = broken("reviewing.grouping.group", FINDINGS, "review", code=1)
    assert FINDINGS in done.out
    assert "ZeroDivisionError" in done.err


def test_counsel_outlives_a_fault_in_its_rendering(broken):
    out = broken("modes.advisers.checkpoint.listed", COUNSEL, "checkpoint", "q").out
    assert json.dumps(object_in(COUNSEL)["summary"], ensure_ascii=False) in out
    assert "could not lay this out" in out
