"""Finding, grouping, checking and ranking, and that no fault passes for a clean review."""

import json
import re
import signal
import threading

import pytest

from researchkit.drill import calls
from researchkit.drill.script import Fail, Say
from researchkit.reviewing import checkers, forms
from tests.review.panel import (
    EMPTY,
    INJECTION,
    INJECTION_TOO,
    LEAK,
    NOT_JSON,
    after_reading,
    found,
    is_check,
    statuses,
    to_check,
    verdicts,
)
from tests.rig import FOR_EVER, in_turn, saying, until

real = pytest.mark.real


@real
def test_three_vendors_find_apart_and_another_vendor_checks_each_finding(vendors):
    vendors.script(claude=[LEAK, INJECTION], codex=[INJECTION_TOO], gemini=[EMPTY], check=verdicts({3: "rejected"}))
    done = vendors.run("the database", "--fail-on", "high", "--json", code=4)
    review = done.json["review"]
    injection, empty, leak = review["findings"]
    assert review["outcome"] == "findings"
    assert statuses(review) == {1: "open", 2: "open", 3: "rejected"}
    assert injection["severity"] == "critical"
    assert injection["seats"] == ["claude", "codex"]
    assert [report["title"] for report in injection["reports"]] == [INJECTION["title"], INJECTION_TOO["title"]]
    assert injection["checker"] == "gemini"
    assert empty["checker"] != "gemini"
    assert leak["checker"] != "claude"
    assert [answer["status"] for answer in done.json["answers"]] == ["answered"] * 3
    for request in vendors.finder_requests:
        assert "the database" in request.text
        assert "    5 +    return db.execute" in request.text
        assert "fully tested" not in request.text
    for request in vendors.checker_requests:
        assert "fully tested" in request.text
        assert all(list(item)[:2] == ["id", "title"] for item in to_check(request))


@real
@pytest.mark.parametrize("scope", [["--staged"], ["--commit", "HEAD"]])
def test_members_read_the_version_that_is_reviewed(vendors, scope):
    vendors.write("shop.py", "THE_VERSION = 1\n")
    vendors.rig.git("add", "shop.py")
    if "--commit" in scope:
        vendors.rig.commit()
    vendors.write("shop.py", "ONLY_ON_DISK = 2\n")
    steps = [lambda request: calls.read(request, "shop.py"), lambda request: calls.grep(request, "THE_VERS|ONLY_ON")]
    vendors.script(lambda request: steps.pop(0)(request) if steps else [found("Wrong version", 1)])
    vendors.members = "codex"
    review = vendors.review(*scope)
    assert ["THE_VERSION = 1" in request.tool_result for request in vendors.finder_requests[1:]] == [True, True]
    assert not any("ONLY_ON_DISK" in request.text for request in vendors.rig.server.requests)
    assert review["findings"][0]["code"]["lines"] == ["THE_VERSION = 1"]
    assert review["coverage"]["opened"] == 1
    assert list(vendors.rig.sessions.glob("*/live/*")) == []


@real
def test_a_failed_member_is_named_and_never_checks(vendors):
    vendors.script(claude=Fail(402, "no credit"), codex=[INJECTION], gemini=NOT_JSON)
    done = vendors.run()
    assert "not every member finished" in done.out.split("\n")[0]
    assert "claude, as a finder (quota)" in done.out
    assert "gemini, as a finder (malformed)" in done.out
    assert [request.vendor for request in vendors.checker_requests] == ["codex"]


@pytest.mark.parametrize("reply", [Fail(402, "no credit"), NOT_JSON, saying(findings=[7]), saying(findings=None)])
def test_when_nobody_reviews_it_the_review_is_incomplete(panel, reply):
    panel.script(reply)
    review = panel.review("--fail-on", "low", code=1)
    assert review["outcome"] == "incomplete"
    assert [file["path"] for file in review["coverage"]["unreviewed"]] == ["shop.py"]


def test_a_clean_review_asks_no_checker_and_exits_0(panel):
    assert panel.review("--fail-on", "low")["outcome"] == "clean"
    assert panel.checker_requests == []


@pytest.mark.parametrize(("level", "code"), [("critical", 0), ("high", 0), ("MEDIUM", 4), ("low", 4)])
def test_the_gate_counts_open_findings_at_or_above_its_level(panel, level, code):
    panel.script(one=[INJECTION, EMPTY], check=verdicts({1: "rejected", 2: "unsure"}))
    panel.run("--fail-on", level, code=code)


@pytest.mark.parametrize(
    "reply",
    [
        Fail(402, "no credit"),
        NOT_JSON,
        saying(checks=[]),
        saying(checks=[{"id": 99, "verdict": "rejected"}]),
        saying(checks=[{"id": 1, "verdict": "probably not"}]),
    ],
)
def test_a_checker_that_fails_leaves_the_finding_open_and_says_so(panel, reply):
    panel.script(one=[INJECTION], check=reply)
    review = panel.review("--fail-on", "high", code=4)
    assert review["findings"][0]["check"] == "unchecked"
    assert review["coverage"]["unchecked"] == [1]
    assert [failure["role"] for failure in review["coverage"]["failures"]] == ["checker"]


@pytest.mark.parametrize("given", [["fixed"], ["confirmed", "rejected"]])
def test_a_verdict_that_makes_no_sense_closes_nothing(panel, given):
    checks = [{"id": "#1", "verdict": each, "reason": "I read it."} for each in given]
    panel.script(one=[INJECTION], check=after_reading(saying(checks=checks)))
    (finding,) = panel.review()["findings"]
    assert finding["status"] == "open"
    assert finding["check"] == "unsure"


def test_one_bad_finding_does_not_cost_the_rest(panel):
    panel.script(one=[{"severity": "high"}, INJECTION, None])
    review = panel.review()
    assert [finding["title"] for finding in review["findings"]] == [INJECTION["title"]]
    assert review["coverage"]["reviewed_by"] == {"claude": 0, "claude-2": 1}
    assert len(panel.finder_requests) == 3  # with one repair


def test_whole_findings_are_kept_from_a_broken_reply_which_still_covers_nothing(panel):
    panel.script(Say(saying(findings=[INJECTION, EMPTY]).text[:-30]))
    review = panel.review("--fail-on", "high", code=4)
    assert review["outcome"] == "incomplete"
    assert [finding["title"] for finding in review["findings"]] == [INJECTION["title"]]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"title": "t", "severity": "P2", "file": "a.py:12-14"}, ("medium", "a.py", 12)),
        ({"Title": "t", "severity": "**Nit**", "path": "a.py", "line": "L7"}, ("low", "a.py", 7)),
        ({"description": "t", "severity": "banana", "path": "a.py", "line": [3, 4]}, ("high", "a.py", 3)),
        ({"title": "t", "severity": "low (not critical)", "path": "a.py", "line": 0}, ("low", "a.py", None)),
        ({"severity": "non-blocking", "problem": "t"}, ("low", None, None)),
        ("t", ("high", None, None)),
    ],
)
def test_a_sloppy_finding_is_understood(entry, expected):
    finding = forms.Found.model_validate(entry)
    assert finding.title == "t"
    assert (finding.severity, finding.path, finding.line) == expected


def test_places_are_mended_where_they_can_be_and_the_checker_hears_of_the_rest(panel):
    panel.write("lib/cart.py", "total = 0\n")
    panel.write(".env", "KEY=canary\n")
    places = [("b/shop.py", 5), (f"{panel.rig.project}/shop.py", 9), ("cart.py", 1), ("shop.py", 99), (".env", 1)]
    titles = ["Alpha", "Beta", "Gamma", "Delta", "Epsilon"]
    panel.script(one=[found(title, line, path=path) for title, (path, line) in zip(titles, places, strict=True)])
    done = panel.run("--json")
    findings = done.json["review"]["findings"]
    assert [finding["path"] for finding in findings] == ["shop.py", "shop.py", "lib/cart.py", "shop.py", ".env"]
    assert [finding["code"] is not None for finding in findings] == [True, True, True, False, False]
    assert "shop.py:99 (the file has 14 lines)" in panel.checker_requests[0].text
    assert "canary" not in done.out + "".join(request.text for request in panel.rig.server.requests)


def test_the_checker_may_say_that_two_findings_are_one(panel):
    checks = [{"id": 1, "verdict": "rejected"}, {"id": 2, "verdict": "confirmed", "same_as": 1}]
    panel.script(one=[INJECTION], two=[found("Unparameterised statement", 1)], check=saying(checks=checks))
    (finding,) = panel.review("--checker", "claude:three")["findings"]
    assert finding["status"] == "open"
    assert finding["seats"] == ["claude", "claude-2"]
    assert [request.model for request in panel.checker_requests] == ["three"]


@pytest.mark.real
def test_a_draft_between_tool_calls_is_no_finding(vendors):
    draft = f"Maybe {json.dumps(LEAK)}; let me check."
    final = Say(f"{'I read it, and the handle is closed by its caller. ' * 8}\n{saying(findings=[]).text}")
    vendors.members = "claude"
    vendors.script(in_turn(lambda request: calls.read(request)._replace(preamble=draft), final))
    turn = vendors.run("--json").json
    assert turn["answers"][0]["remarks"] == [draft]
    assert turn["review"]["findings"] == []


def test_all_that_a_checker_says_arrives(panel):
    checks = [
        {"id": 1, "verdict": "confirmed", "reason": "Nothing escapes it."},
        {"id": 2, "verdict": "confirmed", "reason": "A placeholder ends both.", "same_as": 1},
    ]
    reply = Say(f"I traced both.\n{saying(checks=checks).text}")
    panel.script(one=[INJECTION], two=[found("Unparameterised statement", 1)], check=reply)
    turn = panel.run("--json", "--checker", "claude:three").json
    assert turn["review"]["findings"][0]["reason"] == "Nothing escapes it.\n\nA placeholder ends both."
    assert [answer["text"] for answer in turn["checkers"]] == [reply.text]
    assert "I traced both." in panel.rig.run("sessions", "export", "last", "--format", "html").out


def test_findings_are_checked_in_batches_or_not_at_all(panel):
    panel.script(one=[found(f"Defect{number}") for number in range(checkers.BATCH + 1)])
    assert panel.review("--no-check")["coverage"]["unchecked"] == list(range(1, checkers.BATCH + 2))
    assert panel.checker_requests == []
    assert panel.review()["coverage"]["unchecked"] == []
    assert sorted(len(to_check(request)) for request in panel.checker_requests) == [1, checkers.BATCH]


def test_a_quorum_ends_the_finding_and_the_rest_is_named(panel):
    panel.script(one=[INJECTION], two=Say("late", delay=FOR_EVER))
    done = panel.run("--quorum", "1", "--json")
    assert [answer["status"] for answer in done.json["answers"]] == ["answered", "cancelled"]
    assert done.json["review"]["coverage"]["reviewed_by"] == {"claude": 1, "claude-2": 0}


def stored_review(rig):
    """From the disk, since a running turn shows none."""
    turns = sorted(rig.sessions.glob("rks_*/turns/*.json"))
    return turns and json.loads(turns[-1].read_text())["result"].get("review")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_between_the_rounds_is_no_pass_and_going_on_pays_only_for_the_check(panel, how):
    panel.script(one=[EMPTY], check=Say("never", delay=FOR_EVER))
    process = panel.rig.start("review", "--harnesses", panel.members, "--fail-on", "high")
    until(lambda: panel.checker_requests and stored_review(panel.rig)["coverage"]["reviewed"])
    process.send_signal(how)
    panel.rig.finish(process, code=None)
    assert panel.rig.run("sessions", "wait", "last", "--json", code=1).json["review"]["outcome"] == "incomplete"
    panel.script()
    review = panel.again()
    assert review["outcome"] == "findings"
    assert review["findings"][0]["check"] == "confirmed"
    assert panel.finder_requests == []


def test_after_a_kill_only_the_finder_that_had_not_finished_is_asked(panel):
    panel.script(one=[INJECTION], two=Say("never", delay=FOR_EVER))
    process = panel.rig.start("review", "--harnesses", panel.members)
    until(lambda: (review := stored_review(panel.rig)) and review["findings"] and len(panel.finder_requests) == 2)
    assert "still running" in panel.rig.run("review", "--session", "last", code=2).err
    for flags in ([], ["--json"], ["--format", "sarif"]):
        waited = panel.rig.run("sessions", "wait", "last", "--timeout", "0", *flags, code=3)
        assert "Still running" in waited.err
        assert not re.search(r'incomplete|#1|"id"', waited.out + panel.rig.run("sessions", "show", "last").out)
    process.kill()
    process.wait()
    panel.script(two=[INJECTION_TOO, LEAK])
    review = panel.again()
    assert [request.model for request in panel.finder_requests] == ["two"]
    assert statuses(review) == {1: "open", 2: "open"}  # the lesser one is not late: its first turn never ended
    assert review["findings"][0]["seats"] == ["claude", "claude-2"]


def test_a_detached_review_is_of_the_change_as_it_was_and_wait_gives_its_gate(panel):
    may_go_on = threading.Event()
    panel.write("staged.py", "FIRST = 1\n")
    panel.rig.git("add", "staged.py")
    panel.script(lambda request: may_go_on.wait() and [found("Wrong", 1, path="staged.py")])
    panel.run("--staged", "--fail-on", "high", "--detach")
    panel.write("staged.py", "SECOND = 2\n")
    panel.rig.git("add", "staged.py")
    may_go_on.set()
    assert "FIRST = 1" in panel.rig.run("sessions", "wait", "last", code=4).out
    assert panel.rig.run("sessions", "wait", "last", "--format", "rdjson", code=4).json["diagnostics"]
    assert not any("SECOND" in request.text for request in panel.rig.server.requests if is_check(request))


@pytest.mark.parametrize(
    "texts",
    [
        [f"For shop.py:\n```json\n{saying(findings=[INJECTION]).text}\n```\nThe rest:\n{saying(findings=[]).text}"],
        [saying(findings=[INJECTION, EMPTY]).text[:-30], saying(findings=[]).text],
        [saying(findings=[], critical_findings=[INJECTION]).text],
    ],
    ids=["two objects", "a repair that forgets", "another key"],
)
def test_a_finding_is_not_lost_in_a_sloppy_reply(panel, texts):
    panel.script(one=in_turn(*map(Say, texts)))
    assert [finding["title"] for finding in panel.review()["findings"]] == [INJECTION["title"]]
