"""Read, glob and grep, each with ripgrep and without."""

import os

import pytest

from researchkit.door import pages, searching
from researchkit.drill.world import put
from researchkit.process import programs
from tests.conftest import unavailable
from tests.door.calling import Caller
from tests.rig import tree_of


@pytest.fixture(params=["ripgrep", "no ripgrep"], autouse=True)
def searcher(request, monkeypatch):
    find = programs.find
    if request.param == "no ripgrep":
        monkeypatch.setattr(programs, "find", lambda name, *rest: None if name == "rg" else find(name, *rest))
    elif not find("rg"):
        unavailable("ripgrep is not installed")


def door(folder):
    return Caller(tree_of(folder))


@pytest.fixture(params=["git", "plain folder"])
def call(request, project, home):
    files = {
        ".gitignore": "build/\n*.log\n!keep.log\n",
        "src/.ignore": "skipped.py\n",
        "src/deep/.gitignore": "gen.c\n",
    }
    names = [
        "a.py",
        "src/b.py",
        "src/skipped.py",
        "src/deep/c.h",
        "src/deep/gen.c",
        "build/out.py",
        "x.log",
        "keep.log",
    ]
    for name, text in (files | dict.fromkeys([*names, ".env", "src/Key.PEM"], "needle\n")).items():
        put(project / name, text)
    (project / "out.py").symlink_to(put(home / "private.py", "needle\n"))
    (project / "outdir").symlink_to(home)
    (project / "alias.py").symlink_to(".env")
    (project / "blob.bin").write_bytes(b"needle\0\1\2\xff" * 99)
    os.mkfifo(project / "pipe")
    if request.param == "git":
        programs.capture(["git", "init"], cwd=project)
    return door(project)


def test_grep_skips_what_is_ignored_hidden_binary_or_outside(call):
    assert call("grep", pattern="needle", files_only=True).split() == ["a.py", "keep.log", "src/b.py", "src/deep/c.h"]


def test_what_is_ignored_can_be_searched_and_read_by_naming_it(call):
    assert call("grep", pattern="NEEDLE", path="build", ignore_case=True) == "build/out.py:1:needle"
    assert call("read", path="x.log") == "1\tneedle"


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("read", {"file_path": "a.py", "limit": None, "offset": "1"}, "1\tneedle"),
        ("read", {"target_file": "./src/../a.py", "start_line": 0}, "1\tneedle"),
        ("grep", {"query": "NEEDLE", "-i": True, "include": "*.h", "path": ""}, "src/deep/c.h:1:needle"),
        ("grep", {"pattern": "needle", "output_mode": "count", "type": "python", "dir_path": "src"}, "src/b.py:1"),
        ("glob", {"glob_pattern": "*.h", "target_directory": "."}, "1 file\nsrc/deep/c.h"),
    ],
)
def test_other_vendors_spellings_are_understood(call, tool, arguments, expected):
    assert call(tool, **arguments) == expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("src/**/*.{py,h}", "", ["src/b.py", "src/deep/c.h"]),
        ("*.h", "", ["src/deep/c.h"]),
        ("./deep/*.h", "src", ["src/deep/c.h"]),
    ],
)
def test_glob(call, pattern, path, expected):
    assert call("glob", pattern=pattern, path=path).split("\n")[1:] == expected


@pytest.mark.parametrize(
    "path",
    [
        "../home/private.py",
        "out.py",
        "outdir/private.py",
        "~/private.py",
        ".env",
        "alias.py",
        "src/Key.PEM",
        "pipe",
        "blob.bin",
        "src",
        "a\0b",
    ],
)
def test_read_refuses(call, path):
    assert "needle" not in call.refusal("read", path=path)
    assert "needle" not in call.reply("grep", pattern="n..dle", path=path)[1] or path == "src"


def test_pages_are_bounded_numbered_and_add_up_to_the_file(project):
    lines = [f"line {number} {'é' * 40}" for number in range(1, 5001)]
    (project / "big.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    call, seen, offset = door(project), [], 1
    while offset:
        page = call("read", path="big.txt", offset=offset)
        assert len(page.encode()) < pages.MAX_REPLY + 100
        rows, _, more = page.partition("\n[There is more: call again with offset=")
        seen += rows.split("\n")
        offset = int(more.strip(".]") or 0)
    assert seen == [f"{number}\t{line}" for number, line in enumerate(lines, 1)]
    assert call("read", path="big.txt", offset=-1) == f"5000\t{lines[-1]}"
    assert call("grep", pattern="^line 4999 é+$") == f"big.txt:4999:{lines[-2]}"


def test_all_of_a_very_long_line_can_be_reached(project):
    put(project / "min.js", "a" * 50_000 + "needle" + "b" * 50_000)
    call = door(project)
    assert "column=2001" in call("read", path="min.js")
    assert call("read", path="min.js", column=50_001).startswith("1\t…needle")
    assert "aneedleb" in call("grep", pattern="needle")


def test_grep_gives_context_and_pages(project):
    put(project / "f", "a\nhit\nb\nc\nhit\n")
    call = door(project)
    assert call("grep", pattern="^hit$", context=1).split("\n") == ["== f", "1-a", "2:hit", "3-b", "4-c", "5:hit"]
    assert call("grep", pattern="^hit$", after=1).split("\n") == ["== f", "2:hit", "3-b", "== f", "5:hit"]
    assert call("read", path="f", offset=2, limit=2) == "2\thit\n3\tb"
    assert call("grep", pattern="hit", limit=1).endswith("offset=1.]")
    assert call("grep", pattern="hit", offset=1) == "f:5:hit"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"(?<=def )run", [1]),
        (r"(\w)\1", [2, 3]),
        (r"[[:digit:]]+$", [3]),
        (r"\p{Lu}", [2]),
        (r"\brun\b", [1]),
        (r"\):\s*\n\s*École", [1, 2]),
        (r"(?i)école", [2]),
        ("--flag", [4]),
        (r"^$", [5]),
    ],
)
def test_a_pattern_means_the_same_to_both_searchers(project, pattern, expected):
    (project / "-f ile").write_bytes("def run():\r\n    École all\r\nrunning 42\r\n--flag\r\n\r\n".encode())
    rows = door(project)("grep", pattern=pattern).split("\n")
    assert [int(row.split(":")[1]) for row in rows] == expected


def test_odd_secrets_and_thousands_of_them_cost_no_match(project):
    put(project / ".gitignore", ".env*\n!.env.example\n")
    for name in (".env.example", "SERVER.PEM", "real.env", "sub/code.py", *(f"sub/keys/{n}.pem" for n in range(2100))):
        put(project / name, "needle\n")
    (project / ".env").symlink_to("real.env")
    programs.capture(["git", "init"], cwd=project)
    assert door(project)("grep", pattern="needle", files_only=True).split() == ["sub/code.py"]
    assert door(project / "sub")("grep", pattern="needle") == "code.py:1:needle"


def test_a_pattern_that_backtracks_for_ever_is_stopped(project, monkeypatch):
    monkeypatch.setattr(searching, "SECONDS", 0.5)
    put(project / "f", "a" * 60 + "!")
    assert door(project)("grep", pattern=r"(a|aa)+\1(?=b)|(a|aa)+$").startswith("[Stopped")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read", {}),
        ("read", {"path": ["a"]}),
        ("grep", {"pattern": "("}),
        ("grep", {"pattern": "a{99999999999999}"}),
        ("grep", {"pattern": "((a{999}){999}){999}"}),
        ("grep", {"pattern": "(" * 5000}),
        ("glob", {"pattern": "{a,b}" * 40}),
        ("read", {"path": "a", "offset": 10**30}),
        ("write", {}),
    ],
)
def test_a_bad_call_gets_an_error(project, name, arguments):
    put(project / "a", "a\n")
    assert door(project).refusal(name, **arguments)


@pytest.mark.parametrize("padding", [0, 90_000], ids=["small", "streamed"])
@pytest.mark.parametrize(
    ("encoding", "line", "pattern"),
    [
        ("cp1252", "Le café est fermé, et la crème brûlée est déjà bien froide", "Le.*bien"),
        ("cp1252", "Le café est fermé, et la crème brûlée est déjà froide", "café"),
        ("shift_jis", "これは日本語のエラーです。設定を確認してください。", "日本語"),
        ("utf-8", "10%\r50%\r100% done", "done"),
    ],
)
def test_grep_finds_what_read_shows_on_the_line_that_git_counts(project, encoding, line, pattern, padding):
    noise = ("GET /orders was answered with 200 in 12 ms; " * 2 + "connection\n") * (padding + 100)
    (project / "a.log").write_bytes(f"{line}\n{line}\n{noise}\0\0".encode(encoding))
    assert door(project)("grep", pattern=pattern).split("\n")[1] == "a.log:2:" + line.replace("\r", " ")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"glob": "*.py, *.js"}, ["a.py", "src/b.js", "src/deep/c.py"]),
        ({"glob": "src/**", "type": "py"}, ["src/deep/c.py"]),
        ({"glob": "src/*"}, ["src/b.js"]),
        ({"glob": "./*.py"}, ["a.py"]),
        ({"glob": "src/deep"}, ["src/deep/c.py"]),
        ({"glob": "app/[id]/*.tsx"}, ["app/[id]/page.tsx"]),
        ({"path": "logs"}, ["logs/ci.log"]),
    ],
)
def test_files_are_chosen_as_a_model_would_expect(project, arguments, expected):
    for name in ("a.py", "src/b.js", "src/deep/c.py", "app/[id]/page.tsx", "logs/ci.log"):
        put(project / name, "needle\n")
    put(project / "logs/.gitignore", "*.log\n")
    assert door(project)("grep", pattern="needle", files_only=True, **arguments).split("\n") == expected
