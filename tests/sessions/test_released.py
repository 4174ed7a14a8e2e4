"""A session of every kind, as release 0.1.0 (commit 03cc21a) stored it and as it printed it."""

import json
import re
from pathlib import Path

import pytest

from researchkit.rehearsal.world import put
from tests.modes.replies import fitting

RELEASE = Path(__file__).parents[1] / "fixtures/release-0.1.0"
KINDS = ("session", "advise", "council", "explore", "checkpoint", "interview", "standing", "persona", "escalate")


@pytest.fixture(autouse=True)
def stored(rig):
    for path in (RELEASE / "sessions").rglob("*.json"):
        put(rig.sessions / path.relative_to(RELEASE / "sessions"), moved_here(rig, path))


def moved_here(rig, path):
    return path.read_text().replace("/example/project", str(rig.project))


def printed(rig, kind):
    return json.loads(moved_here(rig, RELEASE / f"printed/{kind}.json"))


def without_comparison(text):
    """The table that follows several answers is an addition."""
    return re.sub(r"^\| Member \| Bottom line .*\n(?:\|.*\n)+\n", "", text, flags=re.MULTILINE)


def with_todays_footnote(text):
    """A verdict's footnote names seats without their letters, and does not call one member an agreement."""
    if "(answer A" in text and "(answer B" not in text:
        agreement = "Agreement is a count, not a confidence: models share their errors."
        text = text.replace(agreement, "Only one member answered, so this is one opinion.")
    return re.sub(r" \(answer [A-Z]\)|(?<=\()answer [A-Z], ", "", text)


def without_new_fields(now, then):
    if isinstance(then, dict):
        return {key: without_new_fields(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [without_new_fields(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_shown_as_the_release_showed_it_and_is_not_rewritten(rig, kind):
    then = printed(rig, kind)
    before = {path: path.read_bytes() for path in rig.sessions.rglob("*.json")}
    assert without_new_fields(rig.shown(then["session_id"]), then) == then
    shown = rig.run("sessions", "show", then["session_id"]).out
    assert without_comparison(shown) == with_todays_footnote(moved_here(rig, RELEASE / f"printed/{kind}.txt"))
    last_event = json.loads(rig.run("sessions", "wait", then["session_id"], "--jsonl").out.splitlines()[-1])
    assert without_new_fields(last_event, then["turns"][-1]) == then["turns"][-1]
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.real
@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("session", ["advise-session", "And?", "--session", "last"]),
        ("interview", ["interview", "--session", "last", "--answer", "1"]),
        ("standing", ["standing", "ask", "And?", "--leaning", "No", "--session", "last"]),
        ("persona", ["persona", "ask", "skeptic", "And?"]),
    ],
)
def test_it_can_be_followed_up(rig, kind, command):
    then = printed(rig, kind)
    rig.script(fitting)
    turn = rig.run(*command, "--json").json
    assert turn["session_id"] == then["session_id"]
    assert turn["turn"] == then["turn_count"] + 1
    assert then["turns"][0]["question"] in rig.sent("claude")[-1].text


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_exported_with_none_of_this_machines_folders(rig, kind):
    then = printed(rig, kind)
    for format_name in ("md", "html"):
        document = rig.run("sessions", "export", then["session_id"], "--format", format_name).out
        assert then["session_id"] in document
        assert "Turn 1" in document
        assert str(rig.root) not in document
