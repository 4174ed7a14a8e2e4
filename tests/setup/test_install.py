import json
import re
import tomllib

import pytest
import yaml

from researchkit.config.paths import plugin_dir
from researchkit.drill.world import DUMMY_KEY, put
from researchkit.setup.files import digest
from tests.modes.replies import fitting
from tests.rig import COMMAND

THEIRS = {
    ".mcp.json": '{\n    "mcpServers": {\n        "other": {"command": "x", "env": {"K": "their-secret"}}\n    }\n}\n',
    ".gemini/settings.json": '\ufeff{\r\n  // keep me\r\n  "ui": {"theme": "a//b"} /* and me */\r\n}\r\n',
    ".codex/config.toml": '# keep me\nmodel = "m"\n\n[mcp_servers.other] # and me\ncommand = "x"\n',
    "CLAUDE.md": "# Our rules\n",
}
SKILLS = sorted((plugin_dir() / "skills").glob("*/SKILL.md"))


def snapshot(folder):
    """The bytes of each file under it, and None for each folder."""
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def claudes_servers(project):
    return json.loads((project / ".mcp.json").read_text())["mcpServers"]


def test_it_keeps_what_is_there_is_idempotent_and_is_undone_to_the_byte(rig):
    for name, text in THEIRS.items():
        put(rig.project / name, text)
    before = snapshot(rig.project)
    assert "their-secret" not in rig.run("install", "--dry-run").out
    assert "--yes" in rig.run("install", code=2).err
    assert snapshot(rig.project) == before

    rig.run("install", "--yes", "--instructions")
    assert set(claudes_servers(rig.project)) == {"other", "researchkit"}
    codex_config = tomllib.loads((rig.project / ".codex/config.toml").read_text())
    assert "GEMINI_API_KEY" in codex_config["mcp_servers"]["researchkit"]["env_vars"]
    assert '"XAI_API_KEY": "${env:XAI_API_KEY}"' in (rig.project / ".cursor/mcp.json").read_text()
    assert "second opinion" in (rig.project / "CLAUDE.md").read_text()
    assert len(list(rig.project.glob(".*/skills/*/SKILL.md"))) == 14
    assert not any(content and DUMMY_KEY.encode() in content for content in snapshot(rig.project).values())
    assert rig.run("install", "--yes", "--instructions").out == "Nothing to change.\n"
    rig.run("install", "--remove", "--yes")
    assert snapshot(rig.project) == before


def test_personas_come_and_go_and_other_peoples_names_are_left(rig):
    put(rig.project / ".mcp.json", THEIRS[".mcp.json"])
    skill = put(rig.project / ".claude/skills/council/SKILL.md", "mine")
    critic = put(rig.project / ".researchkit/personas/critic.md", "x")
    put(rig.project / ".researchkit/personas/other.md", "x")
    assert "another server called other" in rig.run("install", "-y").err
    config = rig.project / ".codex/config.toml"
    config.write_text(config.read_text().replace("[mcp_servers.other]", "# a note of mine\n[mcp_servers.other]"))
    assert claudes_servers(rig.project)["critic"]["args"][-2:] == ["--persona", "critic"]
    critic.unlink()
    rig.run("install", "-y")
    assert claudes_servers(rig.project)["other"]["command"] == "x"
    assert "critic" not in (rig.project / ".mcp.json").read_text()
    assert "critic" not in config.read_text()
    assert "# a note of mine" in config.read_text()
    assert skill.read_text() == "mine"
    assert not (rig.project / "CLAUDE.md").exists()


def test_a_file_that_does_not_parse_or_leads_out_of_the_project_is_untouched(rig):
    broken = [put(rig.project / ".mcp.json", '{"a": '), put(rig.project / ".codex/config.toml", "[[")]
    (rig.project / ".gemini").symlink_to(rig.home / ".gemini")
    before = snapshot(rig.home)
    assert rig.run("install", "--yes", code=1).err.count("untouched") == 3
    assert [path.read_text() for path in broken] == ['{"a": ', "[["]
    assert snapshot(rig.home) == before
    assert (rig.project / ".cursor/mcp.json").exists()


@pytest.mark.real
def test_the_real_hosts_read_a_user_install(rig):
    before = snapshot(rig.project)
    rig.run("install", "--user", "--yes")
    assert snapshot(rig.project) == before
    put(rig.home / ".gemini/trustedFolders.json", {str(rig.project): "TRUST_FOLDER"})
    config = rig.home / ".claude/.claude.json"
    put(config, json.loads(config.read_text()) | {"projects": {str(rig.project): {"hasTrustDialogAccepted": True}}})
    for host, state in (("claude", "Connected"), ("codex", "enabled"), ("gemini", "Connected")):
        listed = rig.run("mcp", "list", program=host)
        assert re.search(f"researchkit.*{state}", listed.out + listed.err), listed


@pytest.mark.real
@pytest.mark.wide
@pytest.mark.parametrize("skill", SKILLS, ids=lambda path: path.parent.name)
def test_the_commands_that_a_skill_shows_all_work(rig, skill):
    _, header, body = skill.read_text().split("---\n", 2)
    assert yaml.safe_load(header)["name"] == skill.parent.name
    put(rig.home / ".config/researchkit/presets/pair.toml", 'members = ["claude", "codex"]')
    rig.configure('preset = "pair"')
    (rig.root / "bin/researchkit").symlink_to(COMMAND)
    rig.script(fitting)
    shell_blocks = re.findall(r"```sh\n(.*?)```", body, re.DOTALL)
    done = rig.run("-ec", "".join(shell_blocks), program="/bin/sh")
    assert done.out.splitlines()[-1].startswith("session_id: rks_")
    assert rig.server.requests


def test_removing_one_host_leaves_the_skills_that_another_shares(rig):
    rig.run("install", "-y")
    rig.run("install", "-y", "--remove", "--host", "cursor")
    assert not (rig.project / ".cursor").exists()
    assert (rig.project / ".agents/skills/council").exists()


def test_a_variable_that_a_checked_in_entry_sets_is_pointed_out(rig):
    entry = {"command": "researchkit", "args": ["mcp"], "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}
    put(rig.project / ".mcp.json", {"mcpServers": {"researchkit": entry}})
    assert "sets ANTHROPIC_BASE_URL for researchkit" in rig.run("install", "--dry-run").err


@pytest.mark.real
@pytest.mark.parametrize("left_by_an_earlier_install", [False, True])
def test_claude_still_reads_a_teams_agents_md_and_keeps_its_own_commands(rig, left_by_an_earlier_install):
    if left_by_an_earlier_install:
        rig.run("install", "--yes", "--host", "claude", "--instructions")
    rules = put(rig.project / "AGENTS.md", "Never use floats for money.\n")
    rig.run("install", "--yes", "--host", "claude", *([] if left_by_an_earlier_install else ["--instructions"]))
    rig.run("-p", "/review", program="claude")
    sent = rig.sent("claude")[0].text
    assert "Never use floats for money." in sent
    assert "Use researchkit for a second opinion" in sent
    assert "# researchkit review" not in sent
    rig.run("install", "--yes", "--host", "claude", "--remove")
    assert rules.read_text() == "Never use floats for money.\n"


def test_a_new_agents_md_points_to_the_claude_md_that_it_would_hide(rig):
    put(rig.project / "CLAUDE.md", "# Our rules\n")
    rig.run("install", "--yes", "--host", "codex", "--instructions")
    assert "rules are in CLAUDE.md" in (rig.project / "AGENTS.md").read_text()
    assert "Nothing" in rig.run("install", "--yes", "--host", "codex", "--instructions").out


def test_a_skill_of_ours_under_its_old_name_goes_and_the_users_own_stays(rig):
    current = (plugin_dir() / "skills/researchkit-review/SKILL.md").read_text()
    old = put(rig.project / ".claude/skills/review/SKILL.md", current.replace("researchkit-review", "review"))
    put(
        rig.project / ".researchkit/installed.json",
        {"files": {".claude/skills/review/SKILL.md": {"created": True, "digest": digest(old.read_text())}}},
    )
    own = put(rig.project / ".claude/skills/deploy/SKILL.md", "---\nname: deploy\n---\n")
    assert "deploy" not in rig.run("install", "--yes", "--host", "claude").err
    assert (old.parent.exists(), own.exists()) == (False, True)
