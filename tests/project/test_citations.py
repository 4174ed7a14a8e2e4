import pytest

from researchkit.drill.world import SAMPLE_CODE, put
from researchkit.project.citing import citations
from tests.rig import tree_of


@pytest.fixture
def check(project, home):
    for name in (
        "a.py",
        "src/only.py",
        "x/twin.py",
        "y/twin.py",
        "my docs/b.md",
        "my docs/solo.md",
        "Makefile",
        "app/[id]/page.tsx",
        ".env",
        "src/net_retry.py",
        "文档/说明.md",
        "हिन्दी.md",
        "app/(shop)/[...slug]/page.tsx",
    ):
        put(project / name, SAMPLE_CODE)
    (project / "link.py").symlink_to(put(home / "outside.py", "x\n"))
    return lambda text: [
        (found.path, found.line, found.end_line, found.problem)
        for found in citations.check(text.replace("ROOT", str(project)), tree_of(project))
    ]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("See a.py:5.", ("a.py", 5, None)),
        ("(`./a.py:5-9`)", ("a.py", 5, 9)),
        ("**a.py:5\u20139**", ("a.py", 5, 9)),
        ("_see a.py#L5_ ", ("a.py", 5, None)),
        ("a.py#L5-L9", ("a.py", 5, 9)),
        ("a.py:5:12: error", ("a.py", 5, None)),
        ("[a.py:5](ROOT/a.py#L5)", ("a.py", 5, None)),
        ("[it](file://ROOT/a.py#L5)", ("a.py", 5, None)),
        ("[it](my%20docs/b.md#L2)", ("my docs/b.md", 2, None)),
        ("`my docs/b.md:2`", ("my docs/b.md", 2, None)),
        ("only.py:3", ("src/only.py", 3, None)),
        ("solo.md:3", ("my docs/solo.md", 3, None)),
        ("Makefile:1", ("Makefile", 1, None)),
        ("app/[id]/page.tsx:1", ("app/[id]/page.tsx", 1, None)),
        ("a.py:3 `MAX_DELAY=30`", ("a.py", 3, None)),
        ("`delay()` (a.py:16)", ("a.py", 16, None)),
        ("a.py:6:\n```python\ndef delay(attempt):  # here\n    ...\n```", ("a.py", 6, None)),
        ("Change a.py:3:\n```\nMAX_DELAY = 60\n```", ("a.py", 3, None)),
        ("Tighten it, at `a.py:12`:\n```python\nfor tries in range(LIMIT):\n```", ("a.py", 12, None)),
        ("Guard it, at `a.py:3`: `raise GaveUp from error`.", ("a.py", 3, None)),
        ("Pass `timeout=10` (`a.py:14`).", ("a.py", 14, None)),
        ("`a.py:7` has `min(2**n, cap)`.", ("a.py", 7, None)),
        ("It is capped by `MAX_DELAY = 30` (a.py:7).", ("a.py", 7, None)),
        ("a.py:10-18", ("a.py", 10, 18)),
        ("twin.py:1", ("x/twin.py", 1, None)),
        ("project/src/only.py:2", ("src/only.py", 2, None)),
        ("@src/only.py:2", ("src/only.py", 2, None)),
        ("b/src/only.py:2", ("src/only.py", 2, None)),
        ("src\\only.py:2", ("src/only.py", 2, None)),
        ("src/net\\_retry.py:2", ("src/net_retry.py", 2, None)),
        ("_a.py:5_", ("a.py", 5, None)),
        ("`a.py`:5", ("a.py", 5, None)),
        ("**a.py**:5", ("a.py", 5, None)),
        ("a.py, lines 5-9", ("a.py", 5, 9)),
        ("`a.py` (line 5)", ("a.py", 5, None)),
        ("on line 5 of `a.py`", ("a.py", 5, None)),
        ('File "a.py", line 5, in delay', ("a.py", 5, None)),
        ("a.py Zeile 5 bis 9", ("a.py", 5, 9)),
        ("a.py, \u0441\u0442\u0440\u043e\u043a\u0430 5", ("a.py", 5, None)),
        ("请看src/only.py:2的代码", ("src/only.py", 2, None)),
        ("见文档/说明.md\uff1a3。", ("文档/说明.md", 3, None)),
        ("a.py 第5行", ("a.py", 5, None)),
        ("a.pyの5行目", ("a.py", 5, None)),
        ("हिन्दी.md:2", ("हिन्दी.md", 2, None)),
        ("【F:a.py†L5-L9】", ("a.py", 5, 9)),
        ("app/(shop)/[...slug]/page.tsx:1", ("app/(shop)/[...slug]/page.tsx", 1, None)),
    ],
)
def test_the_forms_that_models_write(check, text, place):
    assert check(text) == [(*place, None)]


@pytest.mark.parametrize(
    "text",
    [
        "localhost:8080 at 12:30, 3:1, 127.0.0.1:80, db.internal:5432, python:3.11 or redis:7",
        "https://example.com/a.py:5 and [a.py:5](https://example.com/a.py#L5) and items[a:5] and self.x[i.j:2]",
        "example.org:443, registry.io/app.v2:5, the line 5 of text, a deadline 5 days off, the log has lines 3-4",
        '{"line":5} key: 5 ghcr.io/org/image:1',
    ],
)
def test_what_only_looks_like_a_citation(check, text):
    assert check(text) == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("b.py:1", "no such file"),
        ("src/absent.jl:39", "no such file"),
        ("absent.jl:39", "no such file"),
        ("lib/absent.xyz:39", "no such file"),
        ("src/Justfile:39", "no such file"),
        ("Dockerfile:3", "no such file"),
        ("见absent.py:3的代码", "no such file"),
        ("line 4 of absent.R", "no such file"),
        ("a.py line 99", "the file has 17 lines"),
        ("a.py:18", "the file has 17 lines"),
        ("a.py:0", "the file has 17 lines"),
        ("a.py:9-5", "the range runs backwards"),
        ("twin.py:18", "the file has 17 lines"),
        ("a.py:3 has `MAX_DELAY = 60`.", "the quoted code has another value there"),
        ("`a.py:3` reads `session = connect()`, so", "the quoted code is not in the file"),
        ("`MAX_DELAY = 30` (a.py:15)", "the quoted code is at line 3"),
    ],
)
def test_what_fails_and_why(check, text, problem):
    assert [found[-1] for found in check(text)] == [problem]


def test_each_line_of_a_list_is_checked(check):
    assert [(line, problem) for _, line, _, problem in check("a.py:3,99")] == [(3, None), (99, "the file has 17 lines")]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("../home/outside.py:1", "outside the project"),
        ("link.py:1", "outside the project"),
        ("/usr/lib/python3/socket.py:700", "outside the project"),
        (".env:1", "hidden because it may hold secrets"),
        ("a.py@0123abc:540", "no such commit here"),
        ("lib/pool.py:88", "not in the project"),
    ],
)
def test_what_may_well_be_true_is_not_called_false(check, project, text, why):
    shown = citations.Shown(texts=['File "lib/pool.py", line 88, in take'])
    (found,) = citations.check(text, tree_of(project), shown)
    assert (found.problem, found.is_sure) == (why, False)


def test_a_bare_name_may_be_of_an_ignored_file_that_was_read(check, project):
    put(project / ".gitignore", "venv/\n")
    put(project / "venv/pool.py", "x\n")
    (found,) = citations.check("pool.py:1", tree_of(project), citations.Shown(seen=["venv/pool.py"]))
    assert (found.path, found.problem) == ("venv/pool.py", None)


def test_what_a_diff_removed_may_be_cited(check, project):
    diff = "diff --git a/old.py b/old.py\n--- a/old.py\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-a\n-b\n"
    found = citations.check("old.py:2 and old.py:9", tree_of(project), citations.Shown(texts=[diff]))
    assert [each.problem is None for each in found] == [True, False]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("`src/a.py@ID:540`", None),
        ("a.py@HEAD~1:540-545", None),
        ("gone.py@ID:1", None),
        ("ID:src/a.py:540", None),
        ("It was at `src/a.py:540` (commit ID).", None),
        ("src/a.py@ID:601", "the file has 600 lines"),
        ("src/a.py@HEAD:540", "the file has 1 line"),
        ("gone.py@HEAD:1", "no such file"),
        (".env@ID:1", "hidden because it may hold secrets"),
    ],
)
def test_history_is_checked_at_its_commit(rig, home, text, problem):
    for name in ("src/a.py", "gone.py", ".env"):
        put(rig.project / name, f"# {name}\n" * 600)
    rig.commit()
    first = rig.git("rev-parse", "--short=8", "HEAD").strip()
    put(rig.project / "src/a.py", "short\n")
    (rig.project / "gone.py").unlink()
    rig.commit()
    assert [each.problem for each in citations.check(text.replace("ID", first), tree_of(rig.project))] == [problem]
