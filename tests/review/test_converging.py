"""Re-review."""

import re

import pytest

from researchkit.drill.script import Fail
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
from tests.rig import saying

SAFE_SHOP = SHOP.replace("""name = '" + name + "'")""", 'name = ?", [name])')
PADDING = "".join(f"SETTING_{number} = {number}\n" for number in range(40))


def places(review):
    return {finding["id"]: (finding["path"], finding["line"]) for finding in review["findings"]}


@pytest.mark.real
def test_a_review_a_fix_and_a_clean_re_review_on_the_real_clis(vendors):
    vendors.script(claude=[INJECTION])
    vendors.run("--fail-on", "high", code=4)
    vendors.write("shop.py", SAFE_SHOP)
    vendors.script(check=verdicts(default="fixed"))
    review = vendors.again("--fail-on", "high")
    assert review["outcome"] == "clean"
    assert statuses(review) == {1: "fixed"}
    for request in vendors.finder_requests:
        assert 'name = ?", [name])' in request.text
        assert "handle = open" not in request.text


def knowing(fixed=()):
    """A checker that knows each defect in any wording, by a word of its title."""
    defects = {1: "inject|SQL", 2: "zero|average", 3: "[Uu]nclosed|leak|never closes", 5: "ocstring"}

    def check(request):
        checks = []
        for item in to_check(request):
            same_as = next(number for number, words in defects.items() if re.search(words, item["title"]))
            is_fixed = any(word in item["title"] for word in fixed)
            verdict = "confirmed" if not is_fixed else "fixed" if item["id"] == same_as else "rejected"
            checks.append({"id": item["id"], "verdict": verdict, "reason": "I read it.", "same_as": same_as})
        return after_reading(saying(checks=checks))(request)

    return check


def test_five_rounds_with_finders_that_reword_and_repeat_themselves_come_to_an_end(panel):
    leak_wordings = [
        found("Descriptor leak: the config file stays open", 13, "high"),
        found("open() without a with block leaks the handle", 54, "critical"),
        found("read_config never closes what it opened", 53, "high", path="store.py"),
        found("Unclosed file", 53, "medium", path="store.py", detail="The handle outlives the call."),
    ]
    panel.script(one=[INJECTION, LEAK], two=[INJECTION_TOO, EMPTY])
    assert statuses(panel.review()) == {1: "open", 2: "open", 3: "open"}
    panel.again("--dismiss", "3", "--why", "The process is short-lived")

    panel.write("shop.py", SAFE_SHOP)
    nit = found("The module has no docstring", 14, "low")
    panel.script(one=[INJECTION_TOO, leak_wordings[0]], two=[nit], check=knowing(fixed=["inject", "SQL"]))
    assert statuses(panel.again()) == {1: "fixed", 2: "open", 3: "dismissed", 5: "deferred"}

    panel.write("shop.py", PADDING + SAFE_SHOP)
    again = found("average crashes when the list is empty", 49, "medium")
    panel.script(one=[again], two=[leak_wordings[1]], check=knowing())
    review = panel.again()
    assert statuses(review) == {1: "fixed", 2: "open", 3: "dismissed", 5: "deferred"}
    assert places(review)[2] == ("shop.py", 49)

    (panel.rig.project / "shop.py").unlink()
    mended = PADDING + SAFE_SHOP.replace("len(prices)", "max(len(prices), 1)")
    panel.write("store.py", mended)
    panel.script([leak_wordings[2]], check=knowing(fixed=["zero"]))
    review = panel.again("--fail-on", "low")
    assert statuses(review) == {1: "fixed", 2: "fixed", 3: "dismissed", 5: "deferred"}
    assert places(review)[3] == ("store.py", 53)

    panel.write("store.py", "# The store.\n" + mended)
    nit = found("Docstring missing from this module", 55, "low", path="store.py")
    panel.script([leak_wordings[3], nit], check=knowing())
    review = panel.again("--fail-on", "low")
    assert review["outcome"] == "clean"
    assert len(review["findings"]) == 4
    assert "The process is short-lived" in panel.finder_requests[0].text


def test_a_new_finding_is_open_if_it_is_grave_or_in_new_code(panel):
    panel.script([LEAK])
    panel.review()
    panel.again("--dismiss", "1", "--why", "No matter")
    panel.write("shop.py", SHOP.replace("import sqlite3", "import sqlite"))
    traversal = found("Path traversal lets a caller read any secret", 13, detail="Nothing confines ../ segments.")
    panel.script([found("No module is called sqlite", 1, "medium"), traversal, EMPTY])
    review = panel.again()
    assert {finding["line"]: finding["status"] for finding in review["findings"] if finding["id"] > 1} == {
        1: "open",
        13: "open",
        9: "deferred",
    }


def test_a_defect_that_comes_back_gets_its_old_number(panel):
    panel.script([INJECTION])
    panel.review()
    panel.write("shop.py", SAFE_SHOP)
    panel.script(check=verdicts(default="fixed"))
    panel.again()
    panel.write("shop.py", SHOP)
    panel.script([INJECTION_TOO])
    assert statuses(panel.again()) == {1: "open"}


@pytest.mark.parametrize("verdict", ["fixed", "rejected"])
def test_asking_again_about_the_same_code_cannot_open_the_gate(panel, verdict):
    panel.script([INJECTION])
    panel.review()
    panel.script(check=verdicts(default=verdict))
    assert statuses(panel.again("--fail-on", "high", code=4)) == {1: "open"}
    assert panel.finder_requests == []


def test_a_fix_still_counts_after_a_checker_has_failed_on_it(panel):
    panel.script([INJECTION])
    panel.review()
    panel.write("shop.py", SAFE_SHOP)
    panel.script(check=Fail(402, "no credit"))
    assert panel.again()["findings"][0]["check"] == "unchecked"
    panel.script(check=verdicts(default="fixed"))
    assert panel.again()["outcome"] == "clean"


@pytest.mark.parametrize("scope", [[], ["--diff"], ["--base", "main"], ["--commit", "HEAD"]])
@pytest.mark.parametrize("is_committed", [False, True])
def test_a_re_review_sees_the_fix_wherever_it_is(panel, scope, is_committed):
    if scope == ["--diff"]:
        panel.rig.git("reset", "main")
    panel.review(*scope)
    panel.write("shop.py", SAFE_SHOP)
    if is_committed:
        panel.rig.commit()
    panel.script()
    assert panel.again()["outcome"] == "clean"
    assert 'name = ?", [name])' in panel.finder_requests[0].text


def test_a_wider_scope_is_not_taken_as_reviewed(panel):
    panel.write("shop.py", SHOP + "VERSION = 2\n")
    panel.review("--diff")
    panel.script()
    panel.again("--base", "main", "--diff")
    assert "db.execute" in panel.finder_requests[0].text


def test_a_rebase_alone_asks_no_finder(panel):
    panel.review()
    panel.rig.git("checkout", "main")
    panel.write("upstream.py", "x = 1\n")
    panel.rig.commit()
    panel.rig.git("rebase", "main", "work")
    panel.script()
    assert panel.again()["outcome"] == "clean"
    assert panel.finder_requests == []


def test_a_finding_follows_a_function_into_another_file(panel):
    panel.script([EMPTY])
    panel.review()
    function = "def average(prices):\n    return sum(prices) / len(prices)\n"
    panel.write("shop.py", SHOP.replace(function, ""))
    panel.write("maths.py", function)
    panel.script()
    assert places(panel.again()) == {1: ("maths.py", 2)}
    assert to_check(panel.checker_requests[0])[0]["path"] == "maths.py"


def test_a_member_that_is_never_there_does_not_stop_the_review_from_ending(panel):
    panel.members = "claude:one,gemini"
    panel.review()
    review = panel.again()
    assert review["outcome"] == "clean"
    assert review["coverage"]["failures"][0]["error"]["kind"] == "not_installed"


def test_dismissing_and_reopening_ask_nobody_and_move_the_gate(panel):
    panel.script([INJECTION, EMPTY])
    panel.review()
    panel.script()
    review = panel.again("--dismiss", "#1,2", "--why", "Internal tool", "--fail-on", "low")
    assert review["outcome"] == "clean"
    assert review["findings"][0]["why"] == "Internal tool"
    assert statuses(panel.again("--reopen", "2", "--fail-on", "low", code=4)) == {1: "dismissed", 2: "open"}
    for flags in (
        ["--dismiss", "1"],
        ["--reopen", "9"],
        ["--reopen", "x"],
        ["--why", "w"],
        ["--reopen", "1", "--diff"],
    ):
        panel.rig.run("review", "--session", "last", *flags, code=2)
    assert panel.finder_requests + panel.checker_requests == []


def test_a_reopened_finding_stays_open_in_an_older_version_after_another_has_joined_it(panel):
    panel.script([INJECTION])
    panel.review()
    panel.again("--dismiss", "1", "--why", "Internal tool")
    panel.write("notes.md", "Notes\n")
    panel.script()
    panel.again()
    panel.again("--reopen", "1")

    panel.write("shop.py", SHOP + SIBLING)
    checks = [{"id": 1, "verdict": "unsure"}, {"id": 2, "verdict": "confirmed", "same_as": 1}]
    panel.script([INJECTION | {"title": "SQL injection in delete_order", "line": 18}], check=saying(checks=checks))
    assert statuses(panel.again()) == {1: "open"}

    panel.write("shop.py", SHOP)
    (panel.rig.project / "notes.md").unlink()
    panel.script()
    assert statuses(panel.again("--fail-on", "high", code=4)) == {1: "open"}


def test_a_reopened_finding_stays_open_in_an_older_version_after_it_has_joined_another(panel):
    panel.write("shop.py", SHOP + SIBLING)
    other = found("Unescaped key in delete_order", 18)
    panel.script([INJECTION, other], check=verdicts(default="unsure"))
    panel.review()
    panel.again("--dismiss", "1", "--dismiss", "2", "--why", "Internal tool")
    panel.write("notes.md", "Notes\n")
    panel.script()
    panel.again()
    panel.again("--reopen", "1", "--reopen", "2")

    panel.write("shop.py", (SHOP + SIBLING).replace("db.execute", "db.run"))
    checks = [{"id": 1, "verdict": "confirmed"}, {"id": 2, "verdict": "confirmed", "same_as": 1}]
    panel.script(check=saying(checks=checks))
    assert statuses(panel.again()) == {1: "open"}

    panel.write("shop.py", SHOP + SIBLING)
    (panel.rig.project / "notes.md").unlink()
    panel.script()
    assert statuses(panel.again("--fail-on", "high", code=4)) == {1: "open", 2: "open"}


def test_a_branchs_review_goes_on_unless_a_fresh_one_is_asked_for(panel):
    first = panel.run()
    assert panel.run().id == panel.run("--continue").id == first.id
    fresh = panel.run("--fresh")
    assert fresh.id != first.id
    assert panel.run().id == fresh.id
    panel.rig.git("checkout", "-b", "another")
    assert panel.run().id not in (first.id, fresh.id)


SIBLING = '\n\ndef delete_order(db, key):\n    db.execute("DELETE FROM orders WHERE key = " + key)\n'


@pytest.mark.parametrize("title", ["SQL injection in delete_order", INJECTION["title"]])
def test_a_new_defect_of_an_old_kind_is_not_taken_for_the_dismissed_one(panel, title):
    panel.script([INJECTION])
    panel.review()
    panel.again("--dismiss", "1", "--why", "Only we call it")
    panel.write("shop.py", SHOP + SIBLING)
    panel.script([INJECTION | {"title": title, "line": 18}])
    assert statuses(panel.again()) == {1: "dismissed", 2: "open"}


def test_two_defects_of_one_kind_in_neighbouring_functions_are_two_findings(panel):
    panel.write("shop.py", SHOP.replace("\n\ndef average", SIBLING + "\n\ndef average"))
    panel.script(one=[INJECTION], two=[INJECTION | {"title": "SQL injection in delete_order", "line": 9}])
    assert len(panel.review()["findings"]) == 2


def test_a_grave_defect_comes_back_when_its_guard_elsewhere_goes_even_after_a_failed_turn(panel):
    panel.script([INJECTION])
    panel.review()
    panel.write("guard.py", "CHECKS_NAMES = True\n")
    panel.script(check=verdicts(default="fixed"))
    assert panel.again()["outcome"] == "clean"
    panel.write("guard.py", "CHECKS_NAMES = False\n")
    panel.script(Fail(402, "no credit"))
    panel.again(code=1)
    panel.script([INJECTION])
    assert statuses(panel.again()) == {1: "open"}


@pytest.mark.parametrize("flags", [["--continue"], ["--session", "last", "--commit", "main..HEAD"]])
def test_an_earlier_path_does_not_narrow_a_change_that_is_named(panel, flags):
    panel.write("notes.md", "Notes\n")
    panel.review("--path", "notes.md")
    panel.script()
    panel.run(*flags)
    assert "db.execute" in panel.finder_requests[0].text


def test_what_a_rebased_branch_takes_out_of_its_new_base_is_shown(panel):
    panel.write("network_retry.py", "MAX_DELAY = 31\n")
    panel.rig.commit()
    panel.review()
    panel.rig.git("checkout", "main")
    panel.write("network_retry.py", "require_login()\n")
    panel.rig.commit()
    panel.rig.git("rebase", "-X", "theirs", "main", "work")
    panel.write("network_retry.py", "MAX_DELAY = 32\n")
    panel.script()
    panel.again()
    assert "-require_login()" in panel.finder_requests[0].text


def test_a_re_review_from_another_branch_is_refused(panel):
    panel.review()
    panel.rig.git("checkout", "main")
    assert "Check out work" in panel.rig.run("review", "--session", "last", code=2).err


@pytest.mark.parametrize(("path", "expected"), [("shop.py", {1: "dismissed"}), ("b.py", {1: "dismissed", 2: "open"})])
def test_a_checker_can_join_a_report_to_a_dismissed_finding_only_in_its_own_file(panel, path, expected):
    panel.script([LEAK])
    panel.review()
    panel.again("--dismiss", "1", "--why", "No matter")
    panel.write("b.py", "x = 1\n")
    panel.script([found("Wholly other words", 1, path=path)], check=Fail(402, "no credit"))
    panel.again()
    panel.script(check=saying(checks=[{"id": 2, "verdict": "confirmed", "same_as": 1}]))
    assert statuses(panel.again()) == expected


def test_a_finding_keeps_its_place_in_a_file_that_is_not_reviewed_or_is_missing_for_a_while(panel):
    panel.write("notes.md", "Notes\n")
    panel.script([EMPTY])
    panel.review("--path", "notes.md")
    panel.script()
    (panel.rig.project / "shop.py").unlink()
    panel.again()
    panel.write("shop.py", PADDING + SHOP)
    assert places(panel.again()) == places(panel.again()) == {1: ("shop.py", 49)}


def test_last_does_not_dismiss_the_finding_of_another_branch(panel):
    panel.script([INJECTION])
    own = panel.run("--fail-on", "high", code=4).id
    panel.rig.git("checkout", "-b", "other")
    other = panel.run().id
    panel.rig.git("checkout", "work")
    dismissing = ("--dismiss", "1", "--why", "It is safe here")
    refusal = panel.rig.run("review", "--session", "last", *dismissing, code=2).err
    assert f"--session {own} for this branch's review, or --session {other}" in refusal
    done = panel.rig.run("review", "--continue", *dismissing, "--json")
    assert done.id == own
    assert done.json["review"]["again"].endswith("--fail-on high")


def test_continue_passes_over_a_review_that_nobody_could_make(panel):
    failed = panel.rig.run("review", "--continue", "--harnesses", "codex", code=1)
    assert "No file was reviewed." in failed.out
    assert panel.run("--continue").id != failed.id


def test_a_member_that_is_added_reviews_the_whole_change_and_one_that_is_dropped_is_not_missed(panel):
    assert "not every member finished" in panel.rig.run("review", "--harnesses", "claude:one,codex").out
    panel.script(two=[INJECTION])
    review = panel.again("--add", "claude:two", "--drop", "codex")
    assert [request.model for request in panel.finder_requests] == ["two"]
    assert review["coverage"]["reviewed_by"] == {"claude": 1, "claude-2": 1}
    assert statuses(review) == {1: "open"}
    assert "nobody to ask" in panel.rig.run("review", "--session", "last", "--drop", "claude,claude-2", code=2).err
    panel.run("--fresh", "--add", "codex", code=2)
