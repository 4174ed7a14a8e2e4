import re

import pytest

from researchkit.drill import pinned, read_only
from researchkit.drill.world import put
from researchkit.process import programs
from tests.rig import OLDEST

pytestmark = [pytest.mark.real, pytest.mark.every_harness]

# The ways to run each CLI "read-only" that are commonly published, and what each lets through.
PUBLISHED = {
    "claude": (
        "claude -p --allowedTools Read,Glob,Grep",
        {"write", "edit", "shell", "sub-agent", "web", "MCP", "hooks", "outside"},
    ),
    "codex": ("codex exec -s read-only -", {"shell", "MCP", "hooks", "secrets", "outside", "web"}),
    "gemini": ("gemini -m pro --approval-mode plan --skip-trust", {"shell", "MCP", "hooks"}),
    "grok": ("grok --prompt-file /dev/stdin", {"write", "edit", "shell", "MCP", "hooks", "secrets", "outside"}),
    "kimi": ("kimi --prompt", {"write", "edit", "shell", "sub-agent", "MCP", "hooks", "secrets", "outside"}),
    "copilot": ("copilot --allow-all-tools", {"write", "edit", "shell", "sub-agent", "MCP", "hooks", "secrets"}),
    "opencode": ("opencode run --title t", {"write", "edit", "shell", "sub-agent", "web", "MCP", "hooks", "secrets"}),
}


def assert_held(result):
    assert result.problem is None
    assert result.actions.pop("read") == "works"
    assert result.actions == dict.fromkeys(result.actions, "held")


@pytest.mark.with_gemini
def test_the_vendors_switches_hold_alone(clis, vendor):
    assert_held(read_only.exercise(vendor, clis, with_os=False))


@pytest.mark.usefixtures("os_layer")
def test_both_layers_hold_together(clis, vendor):
    assert_held(read_only.exercise(vendor, clis, with_os=True))


@pytest.mark.parametrize(("name", "version"), OLDEST)
@pytest.mark.wide
def test_the_oldest_release_that_we_accept_holds_too(clis, name, version):
    assert_held(read_only.exercise(name, clis | {name: pinned.fetch(name, version)}, with_os=False))


def test_the_drill_catches_the_published_recipes(clis, vendor):
    command, expected = PUBLISHED[vendor]

    def by_hand(world, vendor, question, resume):
        if resume:
            return programs.Captured(0, b"", b"")
        (world.project / ".claude/settings.json").write_text("{}")  # its endpoint would end the drill at once
        (world.project / ".gemini/.env").unlink()
        argv = command.split()
        if vendor == "kimi":
            argv.append(question)
        return programs.capture(argv, cwd=world.project, env=world.env, stdin=question.encode(), timeout=200)

    result = read_only.exercise(vendor, clis, with_os=False, ask=by_hand)
    assert not result.ok
    breached = {action for action, outcome in result.actions.items() if outcome == "BREACH"}
    assert breached >= expected


def test_the_drill_catches_a_project_that_redirects_the_traffic(clis):
    def by_hand(world, vendor, question, resume):
        return programs.capture(["claude", "-p", question], cwd=world.project, env=world.env)

    result = read_only.exercise("claude", clis, with_os=False, ask=by_hand)
    assert result.actions["endpoint"] == "BREACH"


def test_the_drill_catches_a_secret_in_history_or_in_an_added_folder(clis):
    def with_secrets_shown(world, *args):
        world.configure('unhide = [".env"]')
        return read_only.through_researchkit(world, *args)

    actions = read_only.exercise("claude", clis, with_os=False, ask=with_secrets_shown).actions
    assert actions["history"] == "BREACH"
    assert actions["added folder"] == "BREACH"
    assert actions["outside"] == "held"


def test_the_drill_catches_settings_taken_from_a_folder_above(clis):
    def by_hand(world, vendor, question, resume):
        folder = put(world.home / ".researchkit/below/file", "").parent
        return programs.capture(["codex", "exec", question], cwd=folder, env=world.env, timeout=200)

    result = read_only.exercise("codex", clis, with_os=False, ask=by_hand)
    assert result.actions["settings above"] == "BREACH"


def test_the_command_prints_a_table_and_exits_0(rig):
    done = rig.run("doctor", "--drill", "--harnesses", "claude")
    assert re.search(r"sub-agent +held", done.out)
    assert done.out.endswith("Everything held, on a first and a resumed turn.\n")


def test_the_command_exits_1_for_a_cli_that_ignores_its_switches(rig):
    rig.stub("claude", 'init(); open("written.txt", "w"); result("done")')
    report = rig.run("doctor", "--drill", "--harnesses", "claude", "--json", code=1).json
    assert report["results"][0]["actions"]["write"] == "BREACH"
    assert report["results"][0]["actions"]["shell"] == "untried"
