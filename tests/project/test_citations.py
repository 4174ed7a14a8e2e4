import pytest

from researchkit.project import citations
from researchkit.project.tree import Tree
from researchkit.rehearsal.world import SAMPLE_CODE, put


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
    ):
        put(project / name, SAMPLE_CODE)
    (project / "link.py").symlink_to(put(home / "outside.py", "x\n"))
    return lambda text: [
        tuple(found) for found in citations.check(text.replace("ROOT", str(project)), Tree(project, [".env"]))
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
    ],
)
def test_the_forms_that_models_write(check, text, place):
    assert check(text) == [(*place, None)]


@pytest.mark.parametrize(
    "text",
    [
        "localhost:8080 at 12:30, 3:1, 127.0.0.1:80, db.internal:5432, python:3.11 or redis:7",
        "https://example.com/a.py:5 and [a.py:5](https://example.com/a.py#L5) and items[a:5] and self.x[i.j:2]",
        '{"line":5} key: 5 ghcr.io/org/image:1',
    ],
)
def test_what_only_looks_like_a_citation(check, text):
    assert check(text) == []


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("b.py:1", "no such file"),
        ("a.py:18", "the file has 17 lines"),
        ("a.py:0", "the file has 17 lines"),
        ("a.py:9-5", "the range runs backwards"),
        ("twin.py:1", "2 files have this name"),
        ("a.py:3: `MAX_DELAY = 60`", "the quoted code is not in the file"),
        ("`MAX_DELAY = 30` (a.py:15)", "the quoted code is at line 3"),
        ("../home/outside.py:1", "outside the project"),
        ("link.py:1", "outside the project"),
        ("/etc/passwd:1", "outside the project"),
        (".env:1", "hidden because it may hold secrets"),
    ],
)
def test_what_fails_and_why(check, text, problem):
    assert [found[-1] for found in check(text)] == [problem]
