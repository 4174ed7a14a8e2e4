import json
from pathlib import Path

import pytest

from researchkit.drill.script import Fail
from researchkit.modes.advisers.interview import LARGEST_PAGE
from tests.modes.replies import QUESTION, REFRAMING, REPORT
from tests.rig import in_turn


@pytest.mark.fake
def test_a_relay_asks_confirms_and_reports_and_survives_a_failed_step(rig):
    rig.script(in_turn(QUESTION, Fail(402, "no credit"), REFRAMING, REPORT))
    marker, question, last = rig.run("interview", "retries", "--relay", "--report", "advice.md").out.splitlines()
    assert marker == "NEEDS_USER_INPUT"
    assert json.loads(question)["options"] == ["Hangs", "Load"]
    go_on = ("interview", "--session", last.removeprefix("session_id: "))
    assert "no option 7" in rig.run(*go_on, "--answer", "7", code=2).err
    rig.run(*go_on, "--answer", "2", code=1)
    assert rig.run(*go_on).out.splitlines()[1] == question
    assert '"kind": "confirm"' in rig.run(*go_on, "--answer", "2").out
    assert "The developer answers: Load" in rig.sent("claude")[-1].latest
    assert rig.run(*go_on, "--answer", "yes").out == f"ADVICE_READY: {rig.project}/advice.md\n{last}\n"
    assert "not confirmed" not in (rig.project / "advice.md").read_text()
    assert "is over" in rig.run(*go_on, "--answer", "more", code=2).err


@pytest.mark.fake
def test_a_report_cannot_come_before_confirmation_unless_the_user_stops(rig):
    rig.server.pages["/issue"] = "<script>tracker()</script><h1>Retries hang</h1><p>caf&eacute;"
    rig.script(in_turn(REPORT, QUESTION, REPORT))
    assert rig.run("interview", f"{rig.server.url}/issue", "--json").json["interview"]["status"] == "needs_user_input"
    assert "Retries hang\ncafé" in rig.sent("claude")[0].latest
    assert "tracker" not in rig.sent("claude")[0].text
    report = Path(rig.run("interview", "--session", "last", "--stop", "--json").json["interview"]["report_path"])
    assert report.is_relative_to(rig.sessions)
    assert all(part in report.read_text() for part in ("Assumed, not confirmed", "**Assumption:** One region"))


def test_a_page_that_is_missing_or_too_large_is_refused(rig):
    rig.server.pages["/big"] = "x" * (LARGEST_PAGE + 1)
    for path, kind in (("/missing", "network"), ("/big", "too_large")):
        assert (
            rig.run("interview", rig.server.url + path, "--harnesses", "claude", "--json", code=2).json["error"]["kind"]
            == kind
        )


POLISH = "Zażółć gęślą jaźń"


@pytest.mark.parametrize(
    "page",
    [
        (f"<p>{POLISH}".encode("iso-8859-2"), "text/html; charset=ISO-8859-2"),
        (f'<meta charset="iso-8859-2"><p>{POLISH}'.encode("iso-8859-2"), "text/html"),
        (POLISH.encode("cp1250"), "text/plain; charset=windows-1250"),
        (f"<p>{POLISH}".encode("utf-16"), "text/html; charset=utf-8"),
        (f"<p>{POLISH}".encode(), "text/html; charset=nonesuch"),
        f"<![foo[ x ]]><svg/><p>{POLISH}</p><![",
    ],
)
def test_a_page_gives_its_text_whatever_its_encoding_or_markup(rig, page):
    rig.server.pages["/page"] = page
    plan = rig.run("interview", f"{rig.server.url}/page", "--harnesses", "claude", "--dry-run", "--json").json
    assert f'/page">\n{POLISH}\n</attachment>' in plan["members"][0]["prompt"]
