"""The plugin in the real hosts, whose agents and reviewers are all played by the scripted model."""

import json
import re
import shutil

import pytest

from researchkit.config.paths import plugin_dir
from researchkit.drill.script import Call, Say
from researchkit.drill.world import put
from researchkit.harnesses.codex.recipe import nested
from researchkit.setup.hosts import agent_hosts
from tests.review.panel import INJECTION, SHOP, Panel, found, to_check, verdicts
from tests.rig import COMMAND, THREE, in_turn

pytestmark = pytest.mark.real
FIXED = SHOP.replace("""'" + name + "'")""", """?", [name])""")
RUN = {
    "claude": ["-p", "--permission-mode=acceptEdits", "--allowedTools=mcp__plugin_researchkit_researchkit"],
    "codex": ["exec", "--dangerously-bypass-hook-trust", "--sandbox=danger-full-access"],
    "gemini": ["--yolo", "-p"],
}


def install(rig, host, *, with_program=True):
    """As the README says, from a copy of the plugin's part of the checkout."""
    folder = rig.root / "a checkout"
    for name in (".claude-plugin", "hooks", "skills"):
        shutil.copytree(plugin_dir() / name, folder / name, dirs_exist_ok=True)
    shutil.copy(plugin_dir() / "gemini-extension.json", folder)
    if with_program and not (rig.root / "bin/researchkit").exists():
        (rig.root / "bin/researchkit").symlink_to(COMMAND)
    rig.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    for line in agent_hosts()[host].installs_plugin:
        program, *args = (word.format(folder=folder) for word in line.split())
        rig.run(*args, program=program)
    return folder


def work(rig, host, *flags):
    flags = [*flags, "--output-format=stream-json", "--verbose"] if host == "claude" else flags
    done = rig.run(*RUN[host][:1], *flags, *RUN[host][1:], "Add a user search.", program=host)
    return done.out + done.err


def writing(rig, host, text):
    path = str(rig.project / "search.py")
    if host == "codex":
        return nested("exec_command", {"cmd": f"cat > {path} <<'END'\n{text}END"})
    return Call("Write" if host == "claude" else "write_file", {"file_path": path, "content": text})


def panel_for(rig, host, agent, findings):
    """The default preset is the host and one other. Whatever the host's vendor is asked is for its agent."""
    other = "codex" if host == "claude" else "claude"
    put(rig.home / ".config/researchkit/presets/pair.toml", f'members = ["{host}", "{other}"]')
    rig.configure('preset = "pair"')
    panel = Panel(rig, other)
    rig.git("checkout", "-B", "work", "main")

    def check(request):
        is_fixed = (rig.project / "search.py").exists() and "[name]" in (rig.project / "search.py").read_text()
        return verdicts({each["id"]: "fixed" for each in to_check(request) if is_fixed})(request)

    panel.script(findings, check=check, **{host: agent})
    return other


def injection(request):
    return [INJECTION | {"path": "search.py"}] if "+import sqlite3" in request.text else []


@pytest.mark.parametrize("host", THREE)
def test_an_agent_that_writes_a_defect_is_sent_back_fixes_it_and_finishes(rig, host):
    install(rig, host)
    agent = in_turn(writing(rig, host, SHOP), Say("Done."), writing(rig, host, FIXED), Say("Fixed."))
    other = panel_for(rig, host, agent, injection)
    rig.run("hook", "on")
    work(rig, host)
    requests = rig.sent(host)
    assert [INJECTION["title"] in request.latest for request in requests] == [False, False, True, False]
    review = rig.shown()["turns"][-1]["review"]
    assert [finding["status"] for finding in review["findings"]] == ["fixed"]
    assert list(review["coverage"]["reviewed_by"]) == [other]


@pytest.mark.parametrize("host", THREE)
def test_an_agent_that_never_fixes_it_is_let_go(rig, host):
    install(rig, host)
    panel_for(rig, host, in_turn(writing(rig, host, SHOP), Say("Done.")), injection)
    rig.run("hook", "on")
    shown = work(rig, host)
    assert [INJECTION["title"] in request.latest for request in rig.sent(host)] == [False, False, True, True]
    assert "not sent back a third time" in shown or host == "codex"  # codex exec prints no hook's message


@pytest.mark.parametrize("host", THREE)
def test_a_host_has_the_skills_and_reviews_through_the_tools_with_its_hooks_off(rig, host):
    install(rig, host)
    calls = {
        "claude": Call("mcp__plugin_researchkit_researchkit__review", {"harnesses": ["codex"]}),
        "codex": nested("mcp__researchkit__review", {"harnesses": ["claude"]}),
        "gemini": Call("mcp_researchkit_review", {"harnesses": ["claude"]}),
    }

    def agent(request):
        if request.tool_result is None or "is not a function" in request.tool_result:
            return calls[host]  # codex does not wait for a server to start
        return Say("Done.")

    panel_for(rig, host, agent, injection)
    put(rig.project / "search.py", SHOP)
    work(rig, host)
    assert "researchkit-review" in rig.sent(host)[0].text
    assert "rks_" in rig.sent(host)[-1].tool_result
    assert INJECTION["title"] in rig.run("sessions", "wait", "last").out
    assert len(rig.shown()["turns"]) == 1


def test_claudes_plan_is_sent_back_once(rig):
    install(rig, "claude")

    def agent(request):
        path = re.search(r"/\S+/plans/[\w-]+\.md", request.text)[0]
        write = Call("Write", {"file_path": path, "content": "# Plan\n\nDrop the table, then copy it.\n"})
        steps = [write, Call("ExitPlanMode", {}), Call("ExitPlanMode", {}), Say("Done.")]
        return steps[len(rig.sent("claude")) - 1]

    panel_for(rig, "claude", agent, [found("It is dropped before it is copied", path=None)])
    rig.run("hook", "on")
    flags = ["--permission-mode=plan", "--permission-prompt-tool=mcp__plugin_researchkit_researchkit__wait"]
    rig.run("-p", *flags, "Plan it.", program="claude")
    objections = ["dropped before" in (request.tool_result or "") for request in rig.sent("claude")]
    assert objections == [False, False, True, False]
    assert "Drop the table" in rig.sent("codex")[0].text


@pytest.mark.parametrize("host", THREE)
def test_a_member_has_nothing_of_the_plugin(rig, host):
    install(rig, host)
    (rig.root / "bin/researchkit").unlink()
    put(rig.root / "bin/researchkit", f"#!/bin/sh\ntouch {rig.root}/ran\n").chmod(0o755)
    rig.configure('sandbox = "off"')
    rig.ask("q", host)
    assert "researchkit-review" not in rig.sent(host)[0].text
    assert not (rig.root / "ran").exists()


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_without_the_program_the_user_is_told_how_to_install_it(rig, host):
    install(rig, host, with_program=False)
    assert re.search(r"uv tool install '/[^']+\[api\]'", work(rig, host))


@pytest.mark.parametrize("scope", [["--user"], []])
@pytest.mark.parametrize("host", THREE)
def test_an_install_from_before_the_plugin_does_not_double_the_tools(rig, host, scope):
    (rig.root / "bin/researchkit").symlink_to(COMMAND)
    rig.run("install", "--yes", "--host", host, *scope)
    install(rig, host)
    if host == "codex":
        assert [each["name"] for each in rig.run("mcp", "list", "--json", program=host).json] == ["researchkit"]
    else:
        work(rig, host)
        assert len([name for name in rig.sent(host)[0].tools if name.endswith("checkpoint")]) == 1


def test_the_plugin_replaces_what_an_install_for_the_user_wrote(rig):
    put(rig.home / ".config/researchkit/personas/critic.md", "x")
    rig.run("install", "--yes", "--user", "--host", "claude", "--host", "codex", "--host", "cursor")
    for host in ("claude", "codex"):
        install(rig, host)
    both = ("install", "--plugin", "--host", "claude", "--host", "codex")
    assert "council/SKILL.md" in rig.run(*both, code=2).out
    assert (rig.home / ".claude/skills").exists()
    rig.run(*both, "--yes")
    assert list(json.loads((rig.home / ".claude/.claude.json").read_text())["mcpServers"]) == ["critic"]
    assert "mcp_servers.researchkit" not in (rig.home / ".codex/config.toml").read_text()
    assert not (rig.home / ".claude/skills").exists()
    assert (rig.home / ".agents/skills/council").exists()  # Cursor still reads them

    rig.run("plugin", "disable", "researchkit@researchkit", program="claude")
    assert "claude plugin uninstall" in rig.run(*both, "--remove", "--yes").out
    planned = rig.run("install", "--plugin", "--dry-run").out
    assert [line.split()[0] for line in planned.splitlines()[:5]] == ["claude", "claude", "codex", "codex", "gemini"]


def test_claude_finds_the_manifests_valid(rig):
    assert "passed" in rig.run("plugin", "validate", install(rig, "claude"), program="claude").out
