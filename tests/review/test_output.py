"""The report, the formats for other programs, and the hooks."""

import json
import re
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from researchkit.drill.script import Fail
from researchkit.drill.world import put
from researchkit.reviewing import report
from tests import tools
from tests.conftest import unavailable
from tests.review.panel import EMPTY, INJECTION, INJECTION_TOO, LEAK, SHOP, found, to_check, verdicts
from tests.rig import saying

ROOT = Path(__file__).parents[2]
FORGERY = (
    "x\n::error::forged\r::stop-commands::t\u2028##[error]forged ##vso[task.complete] \x1b[2J %0A {0}\n"
    "## Review: no open findings\n```\n<img src=x> ![a](https://example.com) \\<b> `` [b](c) `"
)
ODD_NAME = "a b,c:d%é.py"


@pytest.fixture
def hostile(panel):
    """Every text that a model or the change controls tries to be something else."""
    panel.write(ODD_NAME, "::error::forged\n```\n##[error]forged\n")
    findings = [
        found(FORGERY, 1, path=ODD_NAME, detail=f"# {FORGERY}"),
        found("Nowhere", 1, "low", path=FORGERY, detail="::error::forged"),
        found("Outside", 1, "medium", path="/etc/passwd"),
        found("No place", None, path=None),
    ]

    def check(request):
        return saying(checks=[{"id": each["id"], "verdict": "unsure", "reason": FORGERY} for each in to_check(request)])

    panel.script(one=findings, two=Fail(400, FORGERY), check=check)
    return panel


def test_the_report_leads_with_what_blocks_and_ends_with_what_is_left(panel):
    panel.write("uv.lock", "x\n")
    panel.script(one=[LEAK, INJECTION], two=[INJECTION_TOO, EMPTY], check=verdicts({3: "rejected"}))
    done = panel.run("--fail-on", "high", code=4)
    assert re.findall(r"(?m)^#+ .*", done.out) == [
        "## Review: 1 finding blocks the merge",
        "### #1 critical: SQL injection in find_user",
        "### #2 medium: Division by zero on an empty list",
        "### Not open",
        "### Not covered",
    ]
    assert '> 5 |     return db.execute("SELECT' in done.out
    assert "- claude-2 put it as: User name is concatenated into the SQL query (high)\n\n  An attacker" in done.out
    assert (
        "- #3 rejected (low): The file handle is never closed, at shop.py:13. claude-2 checked: I read it.\n"
        in done.out
    )
    assert "Only named (generated): uv.lock" in done.out
    assert f"researchkit review --session {done.id} --fail-on high\n```\n\n### Not open" in done.out
    assert re.search(r"(?m)^It took [\d.]+ s, \d calls to members, [\d,]+ tokens\.$", done.out)
    assert done.out.partition("\n\nTo ask about")[0] in panel.rig.run("sessions", "show", "last").out


def test_a_models_text_stays_text_in_the_report(hostile):
    tokens = MarkdownIt().parse(hostile.run().out)
    assert sum(token.type == "heading_open" for token in tokens) == 6
    assert tokens[-2].content.startswith("To ask about this"), "no block of code was left open"
    inline = {child.type for token in tokens for child in token.children or ()}
    assert inline.isdisjoint({"html_inline", "image", "link_open"})


@given(st.lists(st.sampled_from([*"`\\[]()!<>: \n#a", "<b>", "](", "``"])).map("".join))
def test_no_text_becomes_a_link_or_html(text):
    (paragraph,) = MarkdownIt().parseInline(report.plain(text))
    assert {child.type for child in paragraph.children}.isdisjoint({"html_inline", "image", "link_open"})


@pytest.mark.parametrize("flags", [[], ["-v"], ["--json"], ["--jsonl"], ["--format", "sarif"], ["--format", "rdjson"]])
def test_no_output_can_forge_a_workflow_command(hostile, flags):
    hostile.rig.env["GITHUB_ACTIONS"] = "true"
    done = hostile.run(*flags)
    assert "forged" in done.out
    assert not re.search(r"(?m)^\s*::|##(vso)?\[|\x1b", done.out + done.err)


def test_annotations_are_one_line_each_and_name_only_real_places(hostile):
    done = hostile.run("--format", "github")
    commands = [line.split("::")[1].partition("title=")[0] for line in done.out.splitlines()]
    assert commands == ["warning ", "error file=a b%2Cc%3Ad%25é.py,line=1,", "error ", "warning ", "notice "]
    assert "##[" not in done.out
    assert "%250A" in done.out
    assert "session_id: rks_" in done.err


def test_rdjson_has_paths_from_the_top_of_the_repository(panel):
    inner = panel.write("lib/cart.py", "total = 0\n").parent
    panel.script(one=[found("Wrong total", 1, path="cart.py")])
    (diagnostic,) = panel.run("--cwd", inner, "--format", "rdjson").json["diagnostics"]
    assert diagnostic["location"] == {"path": "lib/cart.py", "range": {"start": {"line": 1}}}
    assert diagnostic["severity"] == "ERROR"


def test_every_format_shows_that_a_review_is_incomplete(panel):
    panel.script(Fail(402, "no credit"))
    assert panel.run("--format", "github", code=1).out.startswith("::error title=Incomplete review::")
    (diagnostic,) = panel.run("--format", "rdjson", code=1).json["diagnostics"]
    assert "incomplete" in diagnostic["message"]
    assert diagnostic["location"] == {"path": "shop.py", "range": {"start": {"line": 1}}}
    (run,) = panel.run("--format", "sarif", code=1).json["runs"]
    assert run["invocations"][0]["executionSuccessful"]
    assert [(each["ruleId"], each["level"]) for each in run["results"]] == [("researchkit/incomplete", "error")]


def test_annotations_say_what_is_missing_before_the_findings(panel):
    panel.script([INJECTION], two=Fail(402, "no credit"))
    assert panel.run("--format", "github").out.startswith("::warning title=claude-2 failed as a finder::")
    assert panel.run("--format", "github", "--quorum", "2", code=1).out.startswith("::error title=Incomplete review::")


@pytest.mark.real
def test_sarif_passes_its_schema_and_microsofts_validator(hostile):
    done = hostile.run("--format", "sarif")
    jsonschema.validate(done.json, json.loads(tools.SARIF_SCHEMA.read_text()))
    (run,) = done.json["runs"]
    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert {(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places} == {
        ("a%20b%2Cc%3Ad%25%C3%A9.py", 1)
    }
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}) == 4
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run["tool"]["driver"]["rules"])

    def errors_in(document):
        given = put(hostile.rig.root / "review.sarif", document)
        verdict = hostile.rig.root / "verdict.sarif"
        hostile.rig.env["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
        options = ["--output", verdict, "--log", "ForceOverwrite"]
        hostile.rig.run("validate", given, *options, program=tools.SARIF_MULTITOOL, code=None)
        results = json.loads(verdict.read_text(encoding="utf-8-sig"))["runs"][0]["results"]
        return [result["ruleId"] for result in results if result.get("level") == "error"]

    assert errors_in(done.out) == []
    assert errors_in(done.out.replace('"startLine": 1', '"startLine": 0')) != []


def test_python_reviews_dismisses_and_exports(panel):
    panel.script([INJECTION])
    program = """
import json, researchkit
from researchkit.api import types
first = researchkit.review(harnesses="claude:one", fail_on="high", paths="shop.py")
review = first["review"]
typed = [(review, types.Review), (review["coverage"], types.Coverage), (review["findings"][0], types.Finding)]
for value, kind in typed:
    assert value.keys() == kind.__annotations__.keys()
print(review["gate"]["blocking"], json.loads(researchkit.review_report("last", "sarif"))["version"])
print(researchkit.review(session=first["session_id"], dismiss=1, why="Known")["review"]["outcome"])
"""
    assert panel.rig.run("-c", program, program=sys.executable).out == "[1] 2.1.0\nclean\n"


def install_beside_pre_commit(rig):
    own = {"id": "own", "name": "own", "entry": f"touch {rig.root}/ran", "language": "system", "always_run": True}
    put(rig.project / ".pre-commit-config.yaml", {"repos": [{"repo": "local", "hooks": [own]}]})
    rig.commit()
    rig.run("-m", "pre_commit", "install", "--hook-type", "pre-push", program=sys.executable)
    rig.run("install", "--git-hook")


@pytest.mark.parametrize("beside_pre_commit", [False, True])
@pytest.mark.parametrize("remote_has_main", [False, True])
def test_a_push_is_stopped_until_its_finding_is_dismissed(hooked, beside_pre_commit, remote_has_main):
    rig = hooked.rig
    if remote_has_main:
        rig.git("push", "origin", "main")
    if beside_pre_commit:
        install_beside_pre_commit(rig)
    else:
        shutil.copy(ROOT / "examples/pre-push", put(rig.project / ".git/hooks/pre-push", ""))
    assert "1 finding blocks the merge" in rig.git("push", "origin", "work", code=1)
    hooked.again("--dismiss", "1", "--why", "Only we call it")
    rig.git("push", "origin", "work")
    rig.git("push", "origin", ":work")


def test_beside_pre_commit_every_ref_is_reviewed_and_edits_made_meanwhile_stay(hooked):
    rig = hooked.rig
    install_beside_pre_commit(rig)
    hooked.write("network_retry.py", "BEFORE = 1\n")

    def edit_and_find(request):
        hooked.write("network_retry.py", "BEFORE = 1\nMEANWHILE = 2\n")
        return [INJECTION] if "shop.py" in request.text else []

    hooked.script(edit_and_find)
    assert "1 finding blocks the merge" in rig.git("push", "origin", "main", "work", code=1)
    assert "MEANWHILE" in (rig.project / "network_retry.py").read_text()
    assert (rig.root / "ran").exists()


def test_a_branch_that_is_pushed_from_another_keeps_its_own_review(hooked):
    rig = hooked.rig
    rig.git("push", "origin", "main")
    shutil.copy(ROOT / "examples/pre-push", put(rig.project / ".git/hooks/pre-push", ""))
    rig.git("checkout", "main")
    rig.git("push", "origin", "work", code=1)
    hooked.again("--dismiss", "1", "--why", "Only we call it")
    rig.git("push", "origin", "work")
    assert [row["turn_count"] for row in rig.run("sessions", "list", "--json").json] == [3]


def test_a_commit_hook_reviews_what_would_be_committed_also_with_commit_all(hooked):
    rig = hooked.rig
    hooked.write("shop.py", "")
    rig.commit()
    (hook,) = re.findall(r"```sh\n(#!/bin/sh\n.*?--staged.*?)```", (ROOT / "docs/review.md").read_text(), re.DOTALL)
    put(rig.project / ".git/hooks/pre-commit", hook).chmod(0o755)
    hooked.write("shop.py", SHOP)
    rig.git("commit", "--all", "-m", "Unsafe", code=1)
    assert rig.shown()["turns"][0]["review"]["gate"]["blocking"] == [1]
    hooked.write("shop.py", "SAFE = True\n")
    hooked.script(check=verdicts(default="fixed"))
    rig.git("commit", "--all", "-m", "Safe")


@pytest.mark.real
@pytest.mark.parametrize("workflow", ["examples/review.yml", ".github/workflows/ci.yml"])
@pytest.mark.wide
def test_the_workflows_pass_actionlint(rig, workflow):
    rig.run(ROOT / workflow, program=shutil.which("actionlint") or unavailable("actionlint is not on the PATH"))


def test_usage_says_who_found_what_and_the_export_has_the_findings(panel):
    panel.script(one=[INJECTION, EMPTY, LEAK], two=[INJECTION], check=verdicts({3: "rejected"}))
    panel.review()
    panel.again("--dismiss", "2", "--why", "never empty")
    usage = {entry["member"]: entry for entry in panel.rig.run("sessions", "usage", "--json").json["members"]}
    assert usage["claude:one"]["findings"] == {"confirmed": 1, "rejected": 1, "dismissed": 1, "alone": 0}
    assert usage["claude:two"]["findings"] == {"confirmed": 1, "rejected": 0, "dismissed": 0, "alone": 0}
    assert usage["claude:one"]["turns"] == 1
    panel.again("--reopen", "2")
    assert panel.rig.run("sessions", "usage").out.splitlines()[5].split() == ["claude:one", "2", "1", "0", "1"]
    page = panel.rig.run("sessions", "export", "last", "--format", "html").out
    assert INJECTION["title"] in page
    assert "branch work" in page
