import pytest

from tests.backtest.history import case, commit


@pytest.fixture(autouse=True)
def _begun(rig):
    rig.commit("Begin")


def planned(rig, *args):
    return rig.run("backtest", "--dry-run", "--json", *args).json["options"]


def pairs(rig, *args):
    return [(each["commit"], each["fixed_by"], each["found_by"]) for each in planned(rig, *args)["cases"]]


def test_messages_come_before_blame_and_a_commit_that_stands_is_mixed_in(rig):
    trailer = case(rig, "a")
    rebased = case(rig, "b", 'Mend b\n\nFixes: 0123456789ab ("Add b")')
    reverted = commit(rig, "Add c", {"c.py": "c = 1\n"})
    rig.git("revert", "--no-edit", "HEAD")
    revert = rig.git("rev-parse", "HEAD").strip()
    rig.git("revert", "--no-edit", "HEAD")
    commit(rig, "Rework c", {"c.py": ""})
    quiet = commit(rig, "Add d", {"d.py": "d = 1\n"})
    blamed = case(rig, "e", "Fix a crash in e\n\nFixes: #1234567")
    assert pairs(rig) == [
        (reverted, revert, "revert"),
        (*rebased, "trailer"),
        (*trailer, "trailer"),
        (*blamed, "blame"),
        (quiet, None, None),
    ]
    assert pairs(rig, "--limit", "1")[0] == (reverted, revert, "revert")
    assert (planned(rig)["review_calls"], planned(rig)["judge_calls"]) == (15, 4)
    assert not rig.sessions.exists()


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": "Better\n", "docs/conf.py": "x = 2\n"},
        {"tests/helper.py": "x = 2\n", "a_test.go": "x\n"},
        {"a.py": 'total = add(\n    1,\n    "b",\n)\n'},
        {"a.py": "# Adds them\ntotal = add(1, 'b')  # both\n"},
    ],
    ids=["docs", "tests", "layout", "comments"],
)
def test_a_fix_that_changes_no_code_is_no_case(rig, files):
    bug = commit(rig, "Add", {"a.py": "total = add(1, 'b')\n", "README.md": "Good\n", "tests/helper.py": "x = 1\n"})
    commit(rig, f"Fix it\n\nFixes: {bug}", files)
    assert "--case BUG:FIX" in rig.run("backtest", "--dry-run", code=2).err


@pytest.mark.parametrize(
    ("name", "text", "is_a_case"),
    [
        ("a.py", 'def f():\n    """Gives\n    WORD items."""\n    return 1\n', False),
        ("a.c", "/*\n   Gives WORD items.\n*/\nint f;\n", False),
        ("a.py", 'QUERY = """\n    select WORD\n"""\n', True),
        ("a.c", "#define COUNT WORD\n#include <a.h>\n", True),
        ("a.c", "#include <WORD.h>\n", True),
        ("a.unknown", "WORD\n", True),
    ],
)
def test_a_docstring_or_a_block_comment_is_no_code(rig, name, text, is_a_case):
    bug = commit(rig, "Add", {name: text.replace("WORD", "two")})
    commit(rig, f"Fix it\n\nFixes: {bug}", {name: text.replace("WORD", "three")})
    rig.run("backtest", "--dry-run", code=0 if is_a_case else 2)


def test_blame_counts_only_where_it_points_at_one_commit_and_follows_a_rename(rig):
    rest = "".join(f"kept_{number} = 1\n" for number in range(9))
    commit(rig, "One", {"a.py": "a = 1\n"})
    commit(rig, "Two", {"a.py": "a = 1\nb = 1\n"})
    commit(rig, "Fix both", {"a.py": "a = 2\nb = 2\n"})
    bug = commit(rig, "Three", {"an odd näme.py": f"c = 1\n{rest}"})
    rig.git("mv", "an odd näme.py", "c.py")
    fix = commit(rig, "Fix c", {"c.py": f"c = 2\n{rest}"})
    assert [each for each in pairs(rig) if each[1]] == [(bug, fix, "blame")]


def test_since_goes_by_the_fix(rig):
    rig.env["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00Z"
    case(rig, "old")
    del rig.env["GIT_COMMITTER_DATE"]
    new = case(rig, "new")
    assert [each for each in pairs(rig, "--since", "2021-01-01") if each[1]] == [(*new, "trailer")]


def test_a_named_case_is_taken_as_it_is_and_a_wrong_one_is_refused(rig):
    bug, fix = case(rig, "a", "Anything")
    assert pairs(rig, "--case", "HEAD~1:HEAD") == [(bug, fix, "named")]
    for given, words in (("HEAD", "BUG:FIX"), ("HEAD:HEAD~1", "faulty commit first"), ("nope:HEAD", "not a commit")):
        assert words in rig.run("backtest", "--case", given, code=2).err
    assert "does not apply" in rig.run("backtest", "--case", "HEAD~1:HEAD", "--limit", "2", code=2).err
    assert "--limit" in rig.run("backtest", "--limit", "0", code=2).err


def test_a_space_in_a_string_is_code(rig):
    bug = commit(rig, "Add", {"a.py": 'line = "".join(words)\n'})
    fix = commit(rig, "Fix the line", {"a.py": 'line = " ".join(words)\n'})
    assert pairs(rig) == [(bug, fix, "blame")]
