"""No file in a cloned repository can crash or hang a command."""

import contextlib
import json
import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from researchkit.config import presets
from researchkit.config.settings import load_settings, project_hides
from researchkit.drill.world import put
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers import persona_catalog
from researchkit.text import jsonc
from researchkit.text.patterns import Patterns

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(10))
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def made_of(*pieces, most=14):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@pytest.mark.parametrize(
    "header",
    [
        'description: "\\U00110000"',
        'description: "\\ud800"',
        f"{LAUGHS}description: *a10",
        "description: &a [*a]",
        "? [a]\n: b",
        'cwd: "\\0"\nmax_turns: ' + "9" * 5000,
        "description: " + "x" * 500_000,
        "allowed_tools: " + "[" * 20_000,
    ],
    ids=range(8),
)
def test_a_hostile_persona_disables_only_itself(rig, header):
    put(rig.project / ".researchkit/personas/bad.md", f"---\n{header}\n---\nx")
    listed = rig.run("persona", "list", "--json")
    assert [found["name"] for found in listed.json] == ["simplifier", "skeptic", "steward"]
    assert "bad.md" in listed.err
    rig.run("install", "--dry-run")


@pytest.mark.parametrize(
    "content",
    [
        "hide = " + "[" * 100_000,
        "a." * 100_000 + "b = 1",
        "hide = " + "9" * 5000,
        "#" * 300_000,
        "hide = [" + '"a",' * 2000 + "]",
    ],
    ids=range(5),
)
@pytest.mark.parametrize("name", ["config.toml", "presets/p.toml"])
def test_hostile_settings_are_refused_by_name(rig, name, content):
    put(rig.project / ".researchkit" / name, content)
    put(rig.project / ".researchkit/presets/fine.toml", 'members = ["claude"]')
    error = rig.plan("--preset", "p" if "presets" in name else "fine", code=2)["error"]
    assert name in error["message"]


@pytest.mark.parametrize("name", [".researchkit/config.toml", ".ignore", "sub/.gitignore"])
def test_a_pattern_that_would_backtrack_for_ever_is_matched(rig, name):
    patterns = ["*a" * 40 + "*b", "**/a/" * 30 + "b"]
    put(rig.project / name, f"hide = {json.dumps(patterns)}" if name.endswith("toml") else "\n".join(patterns))
    put(rig.project / "sub" / ("a/" * 100) / ("a" * 200), "x")
    rig.stub("claude", "init(); result('See absent.py:1')")
    rig.git("update-index", "--add", name)
    assert rig.ask("q", "claude").answer["citations"][0]["problem"] == "no such file"
    if name.endswith(".gitignore"):  # for a diff, git would have to match it
        assert "more than 8 wildcards" in rig.plan("--diff", code=2)["error"]["message"]


@pytest.mark.parametrize("target", ["/dev/zero", "/dev/stdin", "loop"])
def test_links_to_devices_and_loops_stop_no_command(rig, target):
    (rig.project / "loop").symlink_to("loop")
    for name in (".mcp.json", "AGENTS.md", ".ignore", ".researchkit/personas/p.md", ".cc-suite", ".agents"):
        (rig.project / name).parent.mkdir(parents=True, exist_ok=True)
        (rig.project / name).symlink_to(rig.project / target)
    rig.stub("claude", "init(); result('See loop:1 and absent.py:1')")
    assert rig.ask("q", "claude", "--diff").answer["status"] == "answered"
    assert "untouched" in rig.run("install", "--yes", "--instructions", code=1).err
    assert "Removed." in rig.run("install", "--remove", "--yes", "--host", "codex", code=None).err


def test_deep_or_large_host_settings_are_left_alone(rig):
    put(rig.project / ".mcp.json", "// c\n" + "[" * 200_000)
    put(rig.project / ".cursor/mcp.json", " " * 2_000_000)
    put(rig.project / ".codex/config.toml", "a = " + "[" * 200_000)
    assert rig.run("install", "--yes", code=1).err.count("untouched") == 3


@reusing_fixtures
@given(
    made_of(
        *("name", "model", "cwd", "effort", "max_turns", "additional_dirs", "allowed_tools", "description"),
        *(
            ": ",
            ": ",
            "\n",
            "\n",
            "- ",
            "  ",
            "[",
            "]",
            "{",
            '"',
            "&a ",
            "*a",
            "!!x ",
            "|",
            "? ",
            "<<",
            "~",
            "\\U",
            "@",
        ),
        *("\\0", "\x85", "opus", "9", "(", "---\n", "%"),
    )
)
def test_any_front_matter_is_a_persona_or_a_fault(project, header):
    put(project / ".researchkit/personas/p.md", f"---\n{header}\n---\nbody")
    usable, errors, _ = persona_catalog.check(project)
    assert len(usable) + len(errors) == 4


@reusing_fixtures
@given(
    st.sampled_from(["members = [", "hide = [", ""]),
    made_of('"', '"', "]", "[", ",", "claude", ":", "@", "\\u0000", "\\\\", "*", "-", "!", "\n", "=", "a", ".", "1"),
)
def test_any_preset_or_project_config_is_read_or_explained(project, start, rest):
    for name in ("config.toml", "presets/p.toml"):
        put(project / ".researchkit" / name, f'{start}"{rest}"]' if start else rest)
    with contextlib.suppress(ResearchKitError):
        members, _ = presets.choose(presets.Choice(preset="p"), load_settings(), project)
        assert members
    with contextlib.suppress(ResearchKitError):
        hidden, _ = project_hides(project)
        assert Patterns([*hidden, "x"]).covers("a/x")


@given(made_of(*'{}[]:,"\\/*\n 1', '"a"', "//", "/*", "*/"))
def test_any_text_is_jsonc_or_a_value_error(text):
    with contextlib.suppress(ValueError):
        assert jsonc.loads(text) == jsonc.loads(f"/* c */{text}")


@given(st.lists(made_of(*"a*?/[]!^-:&\\ #\0\t\udcffé", "[:", "**", most=8), max_size=4))
def test_any_lines_are_patterns_that_leave_the_others_in_force(lines):
    assert Patterns([*lines, ".env"]).covers("a\nb\udcff/.env")


def test_patterns_that_would_hang_or_overfill_a_matcher_do_not():
    patterns = Patterns([*(f"{'*a' * 400}b{number}" for number in range(30)), "?" * 999, "x"])
    assert not patterns.covers("a" * 250)
    assert patterns.covers("a/x")


PATHS = ["a", "b", "ab", "a b", "[a]", "*", "d/a", "d/b", "d/e/a", "d/e/d/ab", "e/d/b"]


@reusing_fixtures
@given(st.lists(made_of(*"abde*?/", "/**/", "[ab]", "[!a]", "\\[", "\\*", "\\ ", "!", most=4), max_size=3))
def test_patterns_match_what_git_ignores(project, lines):
    env = {"PATH": os.environ["PATH"], "HOME": str(project)}
    if not (project / ".git").exists():
        subprocess.run(["git", "init", "-q"], env=env, check=True)
        for path in PATHS:
            put(project / path, "")
    put(project / ".git/info/exclude", "\n".join(lines) + "\n")
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard"]
    ignored = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout.split("\0")[:-1]
    patterns = Patterns(lines)
    assert sorted(path for path in PATHS if patterns.covers(path)) == sorted(ignored)


@pytest.mark.parametrize(("line", "path"), [("k[:_]x", "k_x"), ("notes[old*", "notes[old.txt"), ("a[]", "a[]")])
def test_odd_brackets_match_what_they_spell_and_nothing_else(line, path):
    assert Patterns([line]).covers(path)
    assert not any(map(Patterns([line]).covers, ["a", "notes", "kx"]))
