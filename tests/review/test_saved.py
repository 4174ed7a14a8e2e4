"""Dismissals that travel with the code."""

import shutil
import tomllib

import pytest

from tests.review.panel import EMPTY, INJECTION, INJECTION_TOO, SHOP, found, statuses, to_check
from tests.rig import saying

FILE = ".researchkit/dismissed.toml"
BY_HAND = '# Ours\n[[dismissed]]\npath = "./shop.py"\ntitle = "The query is built by hand"\nwhy = "Café staff only"\n'


def elsewhere(panel):
    panel.rig.commit()
    shutil.rmtree(panel.rig.sessions)


def save(panel, number="1", why="Only we call it", **options):
    return panel.rig.run("review", "--dismiss", number, "--why", why, "--save", **options)


def calling_the_same(title):
    def check(request):
        same = {item["id"]: 900_001 if item["title"] == title else None for item in to_check(request)}
        return saying(checks=[{"id": id, "verdict": "confirmed", "same_as": same[id]} for id in same])

    return check


def test_a_saved_dismissal_holds_on_another_machine_and_is_listed(panel):
    panel.script(one=[INJECTION], two=[INJECTION_TOO])
    panel.review()
    assert FILE in save(panel).out
    (entry,) = tomllib.loads((panel.rig.project / FILE).read_text())["dismissed"]
    assert (entry["path"], entry["title"], entry["why"]) == ("shop.py", INJECTION["title"], "Only we call it")
    panel.script()
    panel.review()
    assert panel.finder_requests == []

    panel.write("shop.py", f"# Two lines\n# further down\n{SHOP}")
    elsewhere(panel)
    panel.script(one=[INJECTION | {"line": 7}], two=[INJECTION_TOO | {"line": 7}])
    done = panel.run("--fail-on", "low")
    assert "### Dismissals that this change saves\n\n- SQL injection in find_user, in shop.py." in done.out
    assert "#1 dismissed (critical)" in done.out
    assert "Only we call it" in panel.finder_requests[0].text.partition("<known>")[2]
    assert panel.checker_requests == []
    assert "Delete that entry" in panel.rig.run("review", "--reopen", "1", code=2).err


@pytest.mark.parametrize(
    "other",
    [
        found("The query has no limit", 5, "medium"),
        EMPTY | {"line": 13},
        EMPTY | {"severity": "critical"},
        EMPTY | {"path": "copy.py"},
    ],
    ids=["another defect", "another line", "graver", "another file"],
)
def test_an_entry_covers_no_other_defect(panel, other):
    panel.write("copy.py", SHOP)
    panel.script([EMPTY])
    panel.review()
    save(panel)
    elsewhere(panel)
    panel.script([other if other["line"] != 5 else other | {"line": 9}])
    assert statuses(panel.review("--fail-on", "medium", code=4)) == {1: "open"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_checker_matches_an_entry_in_other_words_however_it_was_saved(panel, encoding):
    panel.write(FILE, "").write_text(BY_HAND, encoding=encoding, newline="\r\n")
    panel.script([INJECTION, EMPTY], check=calling_the_same(INJECTION["title"]))
    review = panel.review("--fail-on", "high")
    assert {each["id"]: each["why"] for each in review["findings"]} == {1: "Café staff only", 2: None}
    save(panel, "2", 'A "quote", a \\ and\nanother line')
    save(panel, "2", "Never empty")
    text = (panel.rig.project / FILE).read_text()
    assert text.startswith(BY_HAND)
    assert [entry["why"] for entry in tomllib.loads(text)["dismissed"]] == ["Café staff only", "Never empty"]


def test_an_entry_closes_a_confirmed_finding_and_deleting_it_opens_that_again(panel):
    panel.script([INJECTION])
    panel.review()
    entry = panel.write(FILE, BY_HAND)
    panel.script(check=calling_the_same(INJECTION["title"]))
    assert statuses(panel.review()) == {1: "dismissed"}
    assert statuses(panel.review("--commit", "main..HEAD")) == {1: "open"}
    entry.unlink()
    panel.script()
    assert statuses(panel.review()) == {1: "open"}


def test_asking_again_does_not_wear_a_finding_into_an_entry(panel):
    panel.write(FILE, BY_HAND)
    panel.script([INJECTION])
    panel.review()
    panel.write("other.py", "x = 1\n")
    panel.script(check=calling_the_same(INJECTION["title"]))
    assert statuses(panel.review()) == {1: "open"}


def test_finders_that_kept_quiet_for_an_entry_look_again_without_it(panel):
    entry = panel.write(FILE, BY_HAND)
    panel.script(lambda request: [] if "Café" in request.text else [INJECTION])
    assert statuses(panel.review()) == {}
    entry.unlink()
    assert statuses(panel.review()) == {1: "open"}


def test_twins_on_two_lines_get_an_entry_each(panel):
    panel.write("shop.py", SHOP + "\n" * 50 + SHOP)
    twins = [INJECTION, INJECTION | {"line": 69}]
    panel.script(one=twins)
    panel.review()
    save(panel, "1", "The first")
    save(panel, "2", "The second")
    review = panel.review("--fresh")
    assert {each["line"]: each["why"] for each in review["findings"]} == {5: "The first", 69: "The second"}


def test_from_a_folder_paths_are_still_from_the_top(panel):
    inner = panel.write("lib/cart.py", "total = 1 / 0\n").parent
    panel.script([found("Wrong total", 1, path="cart.py")])
    panel.review("--cwd", inner)
    panel.rig.run("review", "--cwd", inner, "--dismiss", "1", "--why", "A sample", "--save")
    assert 'path = "lib/cart.py"' in (panel.rig.project / FILE).read_text()
    assert statuses(panel.review("--cwd", inner, "--fresh")) == {1: "dismissed"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("<<<<<<< HEAD\n", "is not valid TOML"),
        (BY_HAND.replace("why", "wy"), "Did you mean why?"),
        (BY_HAND.replace("Café staff only", " "), "why cannot be"),
    ],
)
def test_a_broken_file_is_named_and_left_as_it_is(panel, text, advice):
    panel.script([INJECTION])
    panel.review()
    path = panel.write(FILE, text)
    assert advice in save(panel, code=2).err
    assert advice in panel.run(code=2).err
    assert path.read_text() == text
    path.unlink()
    assert statuses(panel.review()) == {1: "open"}


def test_nothing_is_written_through_a_link_or_by_a_dry_run(panel):
    rig = panel.rig
    panel.script([INJECTION])
    panel.review()
    assert FILE in rig.run("review", "--dismiss", "1", "--why", "No", "--save", "--dry-run").out
    assert "without --dismiss" in rig.run("review", "--save", code=2).err
    (rig.project / ".researchkit").symlink_to(rig.home)
    assert "is a link" in save(panel, code=2).err
    assert not (rig.home / "dismissed.toml").exists()
