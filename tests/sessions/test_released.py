"""A session of every kind, as each release stored it, and the data that it printed for it."""

import json
import shutil
from pathlib import Path

import pytest

from researchkit.drill.world import put
from tests.modes.replies import fitting
from tests.review.panel import SHOP, Panel, statuses, verdicts

FIXTURES = Path(__file__).parents[1] / "fixtures"
IN_BOTH = ("session", "advise", "council", "explore", "checkpoint", "interview", "standing", "persona", "escalate")
EVERY_SESSION = [
    *(("0.1.0", name) for name in IN_BOTH),
    *(("0.2.0", name) for name in (*IN_BOTH, "verdict", "report", "review")),
]
OF_FORMAT_2 = [("0.3.0", name) for name in (*IN_BOTH, "review", "backtest")]


class Release:
    """Its sessions, moved into this world."""

    def __init__(self, rig, version):
        self.rig = rig
        self.folder = FIXTURES / f"release-{version}"
        shutil.copytree(self.folder / "sessions", rig.sessions)
        for path in rig.sessions.rglob("*.json"):
            put(path, self._moved(path))

    def printed(self, name):
        return json.loads(self._moved(self.folder / f"printed/{name}.json"))

    def _moved(self, path):
        return path.read_text().replace("/example/project", str(self.rig.project))


def contents(rig, pattern):
    return {path: path.read_bytes() for path in rig.sessions.glob(pattern) if path.is_file()}


def without_new_fields(now, then):
    if isinstance(then, dict):
        return {key: without_new_fields(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [without_new_fields(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize(("version", "name"), [*EVERY_SESSION, *OF_FORMAT_2])
def test_it_gives_the_data_that_the_release_gave_and_is_not_rewritten(rig, version, name):
    then = Release(rig, version).printed(name)
    session = then["session_id"]
    before = contents(rig, "**/*")
    assert without_new_fields(rig.shown(session), then) == then
    last_event = json.loads(rig.run("sessions", "wait", session, "--jsonl").out.splitlines()[-1])
    assert without_new_fields(last_event, then["turns"][-1]) == then["turns"][-1]

    shown = rig.run("sessions", "show", session, "-v").out
    texts = [text for turn in then["turns"] for text in (turn["question"], *(each["text"] for each in turn["answers"]))]
    if (version, name) == ("0.3.0", "explore"):  # its answers are shown in words
        texts = [claim["claim"] for claim in then["turns"][0]["claims"]]
    assert [text for text in texts if text not in shown and "nowhere.py" not in text] == []
    assert "could not lay this out" not in shown
    assert contents(rig, "**/*") == before


@pytest.mark.parametrize(("version", "name"), EVERY_SESSION)
def test_every_reply_that_was_stored_can_still_be_had(rig, version, name):
    session = Release(rig, version).printed(name)["session_id"]
    for number, turn in enumerate(rig.shown(session)["turns"], 1):
        stored = json.loads((rig.sessions / session / f"turns/{number:04}.json").read_text())
        then = [*stored["answers"], *(answer for each in stored.get("rounds", []) for answer in each["answers"])]
        now = [*turn["answers"], *turn.get("chairs", []), *turn.get("checkers", [])]
        assert {answer["text"] for answer in then} <= {
            text for each in now for text in (each["text"], *each["remarks"])
        }


def test_usage_and_decisions_add_up_as_they_did(rig):
    release = Release(rig, "0.2.0")
    assert rig.run("sessions", "usage", "--json").json == release.printed("usage")
    then = release.printed("standing-report")
    assert without_new_fields(rig.run("standing", "report", "last", "--json").json, then) == then
    record = rig.run("standing", "record", "last", "--outcome", "Shipped", "--json").json["record"]
    assert (record["decision"], record["earlier"][0]["decision"]) == ("By feature", "By layer")


@pytest.mark.fake
@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("session", ["advise-session", "And?"]),
        ("council", ["council", "And?"]),
        ("interview", ["interview", "--answer", "1"]),
        ("standing", ["standing", "ask", "And?", "--leaning", "No"]),
        ("persona", ["persona", "ask", "skeptic", "And?"]),
    ],
)
def test_it_can_be_followed_up_and_its_turns_stay_as_they_were(rig, version, name, command):
    then = Release(rig, version).printed(name)
    before = contents(rig, "*/turns/*")
    rig.script(fitting)
    session = [] if name == "persona" else ["--session", then["session_id"]]
    turn = rig.run(*command, *session, "--json").json
    assert (turn["session_id"], turn["turn"]) == (then["session_id"], then["turn_count"] + 1)
    assert then["turns"][0]["question"] in rig.sent("claude")[0].text
    assert without_new_fields(rig.shown(turn["session_id"])["turns"][:-1], then["turns"]) == then["turns"]
    assert before.items() <= contents(rig, "*/turns/*").items()


@pytest.mark.fake
def test_a_conversation_is_told_the_verdict_that_was_left_for_it(rig):
    then = Release(rig, "0.2.0").printed("session")
    rig.follow_up("And?", session=then["session_id"])
    assert "<verdict>\nBound it." in rig.sent("claude")[0].latest


@pytest.mark.fake
def test_a_review_goes_on_with_its_numbers_and_its_dismissal(rig):
    rig.env |= dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00+00:00")
    panel = Panel(rig, "")  # the same commits as it was made of
    then = Release(rig, "0.2.0").printed("review")
    assert statuses(then["turns"][-1]["review"]) == {1: "open", 2: "dismissed", 3: "rejected"}

    panel.write("shop.py", SHOP.replace('\'" + name + "\'"', '?", [name]'))
    panel.script(check=verdicts(default="fixed"))
    turn = rig.run("review", "--continue", "--fail-on", "high", "--json").json
    assert turn["session_id"] == then["session_id"]
    assert statuses(turn["review"]) == {1: "fixed", 2: "dismissed", 3: "rejected"}
    assert "The list is never empty" in panel.finder_requests[0].text


@pytest.mark.parametrize(("version", "name"), EVERY_SESSION)
def test_it_is_exported_with_none_of_this_machines_folders(rig, version, name):
    session = Release(rig, version).printed(name)["session_id"]
    first = rig.sessions / session / "turns/0001.json"
    put(first, json.loads(first.read_text()) | {"question": f"See {rig.project}/a.py and {rig.home}/b.py"})
    for format_name in ("md", "html"):
        document = rig.run("sessions", "export", session, "--format", format_name).out
        assert session in document
        assert "See a.py and ~/b.py" in document
        assert str(rig.root) not in document
