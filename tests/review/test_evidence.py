"""Only evidence closes a finding, and a reply counts only when all of it is read."""

import json

import pytest

from researchkit.drill import calls
from researchkit.drill.script import Fail, Say
from tests.review.panel import (
    EMPTY,
    INJECTION,
    INJECTION_TOO,
    LEAK,
    SHOP,
    after_reading,
    found,
    statuses,
    to_check,
    verdicts,
)
from tests.rig import in_turn, saying

TIMEOUT = found("No timeout on the outgoing request", 5, "low", detail="The request can hang.")
NO_TLS = found("TLS verification is turned off on the outgoing request", 5, "critical", detail="The request is open.")
NOTHING = saying(findings=[])


def checked(verdict, **more):
    return saying(checks=[{"id": 1, "verdict": verdict, "reason": "I read it."} | more])


def edit(panel, old="import sqlite3", new="import sqlite3  # edited"):
    panel.write("shop.py", (panel.rig.project / "shop.py").read_text().replace(old, new))


@pytest.mark.parametrize("closing", ["dismissed", "rejected"])
@pytest.mark.parametrize("report", [NO_TLS, NO_TLS | {"severity": "low"}, TIMEOUT | {"severity": "critical"}])
def test_a_closed_finding_swallows_no_other_and_no_graver_one(panel, closing, report):
    panel.script([TIMEOUT], check=verdicts(default="rejected" if closing == "rejected" else "confirmed"))
    panel.review()
    if closing == "dismissed":
        panel.again("--dismiss", "1", "--why", "It is local")
    edit(panel, "db.execute", "db.run")
    panel.script([report])
    findings = panel.review("--no-check", "--fail-on", report["severity"], code=4)["findings"]
    assert (report["title"], report["severity"], "open") in [(f["title"], f["severity"], f["status"]) for f in findings]


def test_a_dismissed_finding_that_is_repeated_word_for_word_needs_no_checker(panel):
    panel.script([TIMEOUT])
    panel.review()
    done = panel.rig.run("review", "--dismiss", "1", "--why", "It is local")
    assert done.out == f"Dismissed #1. Now: no open findings.\n\nsession_id: {done.id}\n"
    assert "#1 dismissed (low)" in panel.rig.run("sessions", "show", "last").out
    edit(panel)
    panel.script([TIMEOUT | {"title": TIMEOUT["title"].upper() + "."}])
    assert statuses(panel.review()) == {1: "dismissed"}
    assert panel.checker_requests == []


@pytest.mark.parametrize("with_other_edits", [False, True])
def test_reverting_a_fix_in_another_file_blocks_again(panel, with_other_edits):
    panel.script([INJECTION])
    panel.review()
    guard = panel.write("guard.py", "CHECKS_NAMES = True\n")
    panel.script(check=verdicts(default="fixed"))
    assert statuses(panel.review()) == {1: "fixed"}
    assert "+CHECKS_NAMES = True" in panel.checker_requests[0].text
    guard.unlink()
    if with_other_edits:
        edit(panel)
    panel.script()
    done = panel.run("--fail-on", "high", "--json", code=4)
    assert statuses(done.json["review"]) == {1: "open"}
    assert bool(panel.finder_requests) == bool(panel.checker_requests) == with_other_edits
    assert ("back to a version that was reviewed" in done.out + done.err) != with_other_edits


def test_members_read_the_frozen_tree_whatever_is_checked_out_meanwhile(panel):
    def after_a_checkout(request):
        (panel.rig.project / "shop.py").unlink(missing_ok=True)
        return [INJECTION]

    edit(panel)
    panel.script(after_a_checkout, check=after_reading(checked("confirmed")))
    panel.run("--fail-on", "high", code=4)
    assert "# edited" in panel.rig.server.requests[-1].tool_result


def test_a_review_touches_nothing_of_the_repository(panel):
    def snapshot():
        return {path: path.lstat().st_mtime_ns for path in panel.rig.project.rglob("*")}

    panel.write("untracked.py", "FROZEN = 1\n")
    edit(panel)
    before = snapshot()
    panel.review()
    panel.review("--staged")
    assert snapshot() == before


def test_a_review_goes_on_after_git_has_collected_what_it_reviewed(panel):
    panel.script([INJECTION])
    panel.review()
    edit(panel)
    panel.rig.git("commit", "--all", "--amend", "-m", "Again")
    panel.rig.git("reflog", "expire", "--expire=now", "--all")
    panel.rig.git("gc", "--prune=now")
    panel.script()
    assert statuses(panel.review()) == {1: "open"}
    assert "handle = open" not in panel.finder_requests[0].text


def test_a_review_whose_trees_are_lost_keeps_its_findings_and_reviews_everything(panel):
    edit(panel)
    panel.script([INJECTION])
    panel.review()
    for pack in panel.rig.sessions.glob("*/materials/objects/pack/*"):
        pack.unlink()
    panel.write("shop.py", "# One more line.\n" + SHOP)
    panel.script()
    (finding,) = panel.review()["findings"]
    assert (finding["status"], finding["line"]) == ("open", 6)
    assert "handle = open" in panel.finder_requests[0].text


@pytest.mark.parametrize("caller_is_in_the_change", [False, True])
def test_a_caller_that_a_later_edit_breaks_is_open(panel, caller_is_in_the_change):
    panel.write("report.py", "print(average([1]))\n")
    if not caller_is_in_the_change:
        panel.rig.commit()
        panel.rig.git("branch", "--force", "main")
        edit(panel)
    panel.review()
    edit(panel, "average(prices)", "average(prices, weights)")
    panel.script([found("It lacks an argument", 1, "medium", path="report.py")])
    assert statuses(panel.review("--no-check")) == {1: "open"}


@pytest.mark.parametrize(
    ("origin", "status"), [(None, "deferred"), ("the_change", "deferred"), ("the_latest_edits", "open")]
)
def test_a_checker_settles_whether_a_late_finding_is_caused_by_the_edits(panel, origin, status):
    panel.review()
    edit(panel)
    panel.script([EMPTY], check=after_reading(checked("confirmed", origin=origin)))
    assert statuses(panel.review()) == {1: status}


@pytest.mark.parametrize(
    "check",
    [
        checked("rejected", reason="I could not open the file"),
        after_reading(checked("rejected", reason="")),
        in_turn(lambda request: calls.through_door(request, "read", path="shop.py", offset=12), checked("rejected")),
        in_turn(calls.read, checked("rejected")),
        after_reading(saying(checks=[{"id": id, "verdict": "rejected", "reason": "No."} for id in (1, 2)])),
    ],
    ids=["not opened", "no reason", "another line", "another file", "another id"],
)
def test_a_rejection_without_evidence_leaves_the_finding_unchecked(panel, check):
    panel.script(one=[INJECTION], check=check)
    review = panel.review("--fail-on", "high", code=4)
    assert review["coverage"]["unchecked"] == [1]
    assert review["coverage"]["failures"][0]["role"] == "checker"


def test_a_confirmed_finding_can_be_fixed_but_not_rejected(panel):
    panel.script([INJECTION])
    panel.review()
    edit(panel)
    panel.script(check=verdicts(default="rejected"))
    assert statuses(panel.review()) == {1: "open"}
    assert to_check(panel.checker_requests[0])[0]["already_confirmed"]


def test_nothing_is_asked_while_nothing_has_changed(panel):
    panel.script([INJECTION])
    panel.review()
    panel.rig.git("commit", "--amend", "-m", "Other words")
    panel.script()
    assert panel.review("--fail-on", "high", code=4)["findings"][0]["check"] == "confirmed"
    assert panel.finder_requests + panel.checker_requests == []


def test_a_finding_goes_with_its_file_and_comes_back_with_it(panel):
    path = panel.write("extra.py", "a_long_enough_line = 1 / 0\n")
    panel.script([found("Division by zero", 1, path="extra.py")])
    panel.review("--no-check")
    path.unlink()
    panel.script()
    assert statuses(panel.review("--no-check", "--fail-on", "low")) == {1: "gone"}
    panel.write("extra.py", "\na_long_enough_line = 1 / 0\n")
    assert statuses(panel.review("--no-check")) == {1: "open"}


def test_a_new_focus_has_the_change_reviewed_again_once(panel):
    panel.review()
    for expected in (2, 0):
        panel.script()
        panel.review("the database")
        assert len(panel.finder_requests) == expected


@pytest.mark.parametrize(
    "first",
    [
        saying(findings=[LEAK], vulnerabilities=[INJECTION]).text,
        json.dumps({"findings": [INJECTION]})[:-1] + ', "findings": []}',
        f"{json.dumps(INJECTION)}\n{NOTHING.text}",
        saying(findings=[LEAK | {"related": [INJECTION]}]).text,
        saying(findings=[], more={"security": [INJECTION]}).text,
    ],
)
@pytest.mark.parametrize("repair", [NOTHING, None])
def test_what_a_reply_holds_outside_the_schema_is_kept(panel, first, repair):
    panel.members = "claude:one"
    panel.script(in_turn(Say(first), repair or Say(first)))
    review = panel.review("--fail-on", "critical", code=4)
    assert review["outcome"] == ("findings" if repair else "incomplete")
    assert len(panel.finder_requests) == 2


@pytest.mark.parametrize(
    "first",
    [
        saying(findings=[], vulnerabilities=["A name with a quote rewrites the query"]),
        Say('{"findings": [{"severity": "critical", "title": "SQL injec'),
        saying(findings=[], not_reviewed=["shop.py"], reason="It is too long"),
        saying(findings=[], not_reviewed="I ran out of time"),
    ],
)
def test_a_repair_cannot_withdraw_a_finding_or_an_admission(panel, first):
    panel.members = "claude:one"
    panel.script(in_turn(first, NOTHING))
    assert panel.review(code=1)["outcome"] == "incomplete"


def test_a_file_that_a_finder_says_it_left_out_is_all_that_it_gets_next(panel):
    panel.write("lib/cart.py", "total = 0\n")
    panel.script(saying(findings=[], not_reviewed=["cart.py (no time)"]))
    assert [file["path"] for file in panel.review(code=1)["coverage"]["unreviewed"]] == ["lib/cart.py"]
    panel.script()
    assert panel.review()["outcome"] == "clean"
    assert "db.execute" not in panel.finder_requests[0].text


def test_a_summary_prose_an_assumption_and_a_suggestion_all_arrive(panel):
    finding = EMPTY | {"assumes": "Carts can be empty.", "suggestion": "Return None."}
    reply = saying(findings=[finding], summary="Sound but for one edge.")
    panel.script(one=Say(f"I traced every caller.\n```json\n{reply.text}\n```"))
    out = panel.run().out
    assert "- claude: Sound but for one edge.\n\n  I traced every caller.\n" in out
    assert "It assumes: Carts can be empty." in out
    assert "suggestion: Return None." in out
    assert len(panel.finder_requests) == 2
    assert '"findings"' not in panel.rig.run("sessions", "show", "last").out
    assert '"findings"' in panel.rig.run("sessions", "show", "last", "--member", "claude").out


def test_what_was_already_wrong_keeps_each_members_words(panel):
    edit(panel)
    panel.script(one=[INJECTION | {"preexisting": True}], two=[INJECTION_TOO | {"preexisting": True}])
    out = panel.run("--diff").out.partition("### Already so")[2]
    assert "Found by claude, claude-2." in out
    assert INJECTION["detail"] in out
    assert INJECTION_TOO["detail"] in out


def test_a_finding_that_has_moved_says_that_its_text_is_older(panel):
    panel.script([INJECTION])
    assert "has moved" not in panel.run().out
    edit(panel, new="import os\nimport sqlite3")
    panel.script([])
    out = panel.run().out
    assert "`shop.py:6`" in out
    assert "It has moved from shop.py:5." in out


def test_the_reports_first_lines_name_what_is_in_doubt_and_what_was_dismissed(panel):
    panel.script([INJECTION, EMPTY], check=verdicts({1: "unsure"}))
    panel.review()
    panel.again("--dismiss", "2", "--why", "It is never empty")
    opening = panel.run().out.partition("###")[0]
    assert "The checker is unsure of #1. Dismissed: #2." in opening


def test_what_was_already_wrong_is_listed_apart_unless_its_file_is_new_or_a_checker_disagrees(panel):
    panel.script([INJECTION | {"preexisting": True}])
    assert statuses(panel.review()) == {1: "open"}
    edit(panel)
    out = panel.run("--diff", "--fresh", "--fail-on", "low").out
    assert "### Already so before this change\n\n- #1 preexisting (critical)" in out
    assert statuses(panel.review()) == {1: "open"}  # against main it is the branch's own
    panel.script([INJECTION | {"preexisting": True}], check=checked("confirmed", origin="the_change"))
    assert statuses(panel.review("--diff", "--fresh")) == {1: "open"}


def test_a_quorum_that_is_not_met_is_no_pass(panel):
    panel.script(two=Fail(401, "The key has expired"))
    review = panel.review("--quorum", "2", code=1)
    assert review["coverage"]["unreviewed"] == [{"path": "shop.py", "reason": "fewer than 2 members reviewed it"}]
    assert "--quorum 2" in review["again"]
    panel.script()
    assert panel.review("--quorum", "2")["outcome"] == "clean"
    assert [request.model for request in panel.finder_requests] == ["two"]
