"""`review --file`: a plan, a design or existing code."""

import pytest

import researchkit
from researchkit.drill import calls
from researchkit.drill.world import put
from tests.review.panel import INJECTION, after_reading, found, statuses, to_check, verdicts
from tests.rig import in_turn, saying

PLAN = "# Cache the users\n\n1. Wrap `load_user` in shop.py.\n\n## Rollout\n\n2. Drop the users table.\n"
FALSE = found("There is no load_user", 3, path="plan.md", detail="shop.py:4 has find_user.")


def judging(judgment, *findings):
    return saying(findings=list(findings), judgment=judgment, summary="The idea is sound.")


@pytest.mark.parametrize("where", ["in the project", "ignored", "outside", "claude's", "without git"])
def test_a_plan_is_found_wanting_corrected_and_passed(panel, where):
    rig = panel.rig
    folders = {"outside": rig.root / "notes", "claude's": rig.home / ".claude/plans"}
    plan = put(folders.get(where, rig.project) / "plan.md", PLAN)
    if where == "ignored":
        panel.write(".gitignore", "plan.md\n")
    if where == "without git":
        (rig.project / ".git").rename(rig.root / "away")
    reads_the_code = in_turn(
        lambda request: calls.read(request, "shop.py"), judging("revise", FALSE | {"path": str(plan)})
    )
    panel.script(one=reads_the_code)
    done = panel.run("--file", plan, "--fail-on", "high", code=4)
    assert "**Judgment: revise it first.**" in done.out
    assert "> 3 | 1. Wrap `load_user`" in done.out
    assert any("def find_user" in (request.tool_result or "") for request in panel.finder_requests)
    assert "What cannot be undone" in panel.finder_requests[0].text
    assert "the plan has not been carried out" in panel.checker_requests[0].text
    for request in (panel.finder_requests[0], panel.checker_requests[0]):
        assert ("kept outside the project" in request.text) == (where in folders)

    panel.script()
    assert panel.run("--file", plan, "--fail-on", "high", code=4).id == done.id
    assert panel.finder_requests + panel.checker_requests == []

    plan.write_text(PLAN.replace("load_user", "find_user"))
    panel.script(judging("ready"), check=verdicts(default="fixed"))
    review = panel.again("--fail-on", "high")
    assert (statuses(review), review["judgment"]) == ({1: "fixed"}, "ready")
    assert review["files"] == {"plan.md": str(plan)}
    assert "-1. Wrap `load_user`" in panel.finder_requests[0].text
    assert rig.run("sessions", "list", "--json").json[0]["title"] == "plan.md"


def test_existing_code_is_reviewed_whole_and_can_be_fixed_from_elsewhere(panel):
    panel.rig.git("checkout", "-B", "main")
    panel.script([INJECTION | {"preexisting": True}])
    review = panel.review("--file", "shop.py")
    assert (statuses(review), review["judgment"]) == ({1: "open"}, None)
    assert "however old" in panel.finder_requests[0].text
    assert "What cannot be undone" not in panel.finder_requests[0].text
    panel.write("guard.py", "CHECKS_NAMES = True\n")
    panel.script(check=verdicts(default="fixed"))
    assert statuses(panel.review("--file", "shop.py")) == {1: "fixed"}
    assert panel.finder_requests == []


def test_a_files_review_is_apart_from_its_branchs(panel):
    panel.write("plan.md", PLAN)
    panel.script([INJECTION])
    of_the_branch = panel.run().id
    panel.script(judging("rethink", FALSE))
    of_the_plan = panel.run("--file", "plan.md").id
    dismissing = ("review", "--dismiss", "1", "--why", "It is coming")
    refusal = panel.rig.run(*dismissing, code=2).err
    assert of_the_branch in refusal
    assert of_the_plan in refusal
    review = panel.rig.run(*dismissing, "--file", "plan.md", "--json").json["review"]
    assert (statuses(review), review["judgment"]) == ({1: "dismissed"}, "ready")
    assert statuses(panel.review()) == {1: "open"}


def test_a_file_outside_does_not_take_the_place_of_one_in_the_project(panel):
    outside = put(panel.rig.root / "shop.py", "ELSEWHERE = 1\n")
    panel.script([found("Wrong", 1, path=str(outside))], check=after_reading(saying(checks=[])))
    (finding,) = panel.review("--file", outside)["findings"]
    assert finding["code"]["lines"] == ["ELSEWHERE = 1"]
    assert to_check(panel.checker_requests[0])[0]["path"] == "outside-shop.py"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_reads_the_same_however_it_was_saved(panel, encoding):
    (panel.rig.project / "plan.md").write_text(PLAN, encoding=encoding, newline="\r\n")
    panel.run("--file", "plan.md")
    assert "    1 +# Cache the users\n    2 +\n" in panel.finder_requests[0].text


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--file", "missing.md"], "missing.md"),
        (["--file", "."], "is a folder"),
        (["--file", "empty.md"], "no text"),
        (["--file", "logo.png"], "no text"),
        (["--file", ".env"], "may hold secrets"),
        (["--file", "~/.claude/plans/link.md"], "may hold secrets"),
        (["--file", "shop.py", "--staged"], "does not apply"),
        (["--staged", "--context-file", "shop.py"], "use --file shop.py"),
        (["--staged", "shop.py"], "use --file shop.py"),
    ],
)
def test_what_cannot_be_reviewed_is_refused(panel, flags, advice):
    panel.write("empty.md", "\n")
    secret = panel.write(".env", "KEY=canary\n")
    put(panel.rig.home / ".claude/plans/other.md", "").with_name("link.md").symlink_to(secret)
    (panel.rig.project / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    assert advice in panel.run(*flags, code=2).err
    assert panel.rig.server.requests == []


def test_python_takes_files(project):
    put(project / "plan.md", PLAN)
    planned = researchkit.review(files="plan.md", harnesses="claude", dry_run=True)
    assert "Drop the users table" in planned["members"][0]["prompt"]
