"""`install` owns only what it wrote, and `--remove` gives the bytes back."""

import json
import re
import shutil
import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from researchkit.drill.world import put
from researchkit.setup.files import digest
from researchkit.setup.install import Installation
from researchkit.text import jsonc
from tests.setup.test_install import snapshot


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("mine", {"command": "researchkit", "args": ["mcp"]}),
        ("mine", {"command": "uvx", "args": ["researchkit", "mcp"]}),
        ("researchkit", {"command": "uvx", "args": ["researchkit", "mcp"]}),
        ("researchkit", {"command": "researchkit", "args": ["mcp"]}),
    ],
)
def test_a_hand_written_server_that_runs_researchkit_is_not_ours(rig, name, entry):
    config = put(rig.project / ".mcp.json", {"mcpServers": {name: entry}})
    before = config.read_bytes()
    for _ in range(2):
        rig.run("install", "--yes")
        assert json.loads(config.read_text())["mcpServers"][name] == entry
    rig.run("install", "--remove", "--yes")
    assert config.read_bytes() == before


def test_a_key_after_dotted_servers_stays_where_it_is(rig):
    text = 'mcp_servers.a.command = "a"\nmodel = "x"\n'
    config = put(rig.project / ".codex/config.toml", text)
    rig.run("install", "--yes")
    assert tomllib.loads(config.read_text())["model"] == "x"
    assert set(tomllib.loads(config.read_text())["mcp_servers"]) == {"a", "researchkit"}
    rig.run("install", "--remove", "--yes")
    assert config.read_text() == text


def test_a_file_that_cannot_be_edited_safely_is_left_and_that_is_said(rig):
    config = put(rig.project / ".codex/config.toml", 'mcp_servers = { a = { command = "a" } }\n')
    before = config.read_bytes()
    assert f"Left {config} untouched" in rig.run("install", "--yes", code=1).err
    assert config.read_bytes() == before


@pytest.mark.parametrize("again", [["--instructions"], ["--remove"]])
def test_the_users_words_in_a_skill_or_an_instruction_are_kept_and_that_is_said(rig, again):
    rig.run("install", "--yes", "--instructions")
    edits = {
        ".claude/skills/council/SKILL.md": lambda text: text + "My own line.\n",
        "CLAUDE.md": lambda text: text.replace("<!-- /researchkit -->\n", "") + "My rules.\n" + text,
        "AGENTS.md": lambda text: text.replace("Use researchkit", "Mine. Use researchkit"),
    }
    edited = {name: edit((rig.project / name).read_text()) for name, edit in edits.items()}
    for name, text in edited.items():
        put(rig.project / name, text)
    said = rig.run("install", "--yes", *again).err
    for name, text in edited.items():
        assert (rig.project / name).read_text() == text
        assert name in said


def test_what_the_user_added_to_our_entry_survives_an_update_and_a_removal(rig):
    rig.run("install", "--yes", "--host", "codex")
    config = rig.project / ".codex/config.toml"
    put(config, config.read_text().replace('"approve"', '"prompt" # mine') + "tool_timeout_sec = 90\n")
    (rig.root / "bin/researchkit").symlink_to("/bin/true")
    rig.run("install", "--yes", "--host", "codex")
    entry = tomllib.loads(config.read_text())["mcp_servers"]["researchkit"]
    assert entry["command"] == "researchkit"
    assert entry["args"] == ["mcp"]
    assert '"prompt" # mine\ntool_timeout_sec = 90' in config.read_text()
    before = config.read_text()
    assert "since you changed its" in rig.run("install", "--yes", "--remove").err
    assert config.read_text() == before


def test_what_is_written_around_our_entry_afterwards_outlives_it(rig):
    rig.run("install", "--yes", "--instructions")
    config = rig.project / ".codex/config.toml"
    guide = rig.project / "CLAUDE.md"
    put(config, f'model = "x"\n\n{config.read_text()}\n# theirs\n[other]\na = 1\n')
    put(guide, f"Above.\n\n{guide.read_text()}\nBelow.\n")
    rig.run("install", "--yes", "--remove")
    assert config.read_text() == 'model = "x"\n\n# theirs\n[other]\na = 1\n'
    assert guide.read_text() == "Above.\n\nBelow.\n"


def test_a_skill_of_another_release_is_updated_if_the_receipt_knows_it_and_is_otherwise_kept(rig):
    rig.run("install", "--yes", "--host", "claude")
    receipt = rig.project / ".researchkit/installed.json"
    known, unknown = (rig.project / f".claude/skills/{name}/SKILL.md" for name in ("council", "explore"))
    current = known.read_text()
    put(known, f"{current}Older words.\n")
    put(unknown, f"{unknown.read_text()}Older words.\n")
    put(receipt, receipt.read_text().replace(digest(current), digest(known.read_text())))
    assert "explore/SKILL.md was edited" in rig.run("install", "--yes", "--host", "claude").err
    assert known.read_text() == current
    assert unknown.read_text().endswith("Older words.\n")


def test_a_user_install_is_undone_to_the_byte_and_keeps_a_files_mode(rig):
    config = rig.home / ".codex/config.toml"
    config.chmod(0o664)
    before = snapshot(rig.home)
    rig.run("install", "--user", "--yes", "--instructions", umask=0o077)
    rig.run("install", "--user", "--yes", "--remove", umask=0o077)
    assert snapshot(rig.home) == before
    assert config.stat().st_mode & 0o777 == 0o664


@st.composite
def lines_of(draw, *pieces):
    """Some of the pieces, in any order, with mixed line ends and perhaps none after the last."""
    text = ""
    for piece in draw(st.lists(st.sampled_from(pieces), unique=True)):
        text += piece + draw(st.sampled_from(["\n", "\n", "\r\n"]))
    if draw(st.booleans()):
        return text.rstrip("\r\n")
    return text


TOML = lines_of(
    *("", "  ", "# a comment", 'model = "x" # why', 'mcp_servers.a.command = "a"', "[mcp_servers]", "[mcp_servers.b]"),
    *('[mcp_servers."c.d"] # c', "[[list]]", "[other]", "n = nan", "args = [\n  1, # one\n]", "k = 'a # b'"),
    *('s = """\n[mcp_servers.researchkit]\n# text"""', 'mcp_servers = { z = { command = "z" } }'),
)
MARKDOWN = lines_of("", " ", "# Rules", "Some text.", "```", "`<!-- researchkit -->`", "<!-- researchkit -->")
GAPS = st.sampled_from(["", "", " ", "\n", "\n  ", "\r\n\t", " // c\n", "/* { */"])


@st.composite
def json_object(draw, members):
    chosen = draw(st.lists(st.sampled_from(list(members)), unique=True))
    parts = [f'{draw(GAPS)}"{key}"{draw(GAPS)}:{draw(GAPS)}{draw(members[key])}{draw(GAPS)}' for key in chosen]
    trailing = draw(st.sampled_from(["", ","])) if parts else ""
    return "{" + ",".join(parts) + trailing + draw(GAPS) + "}"


SERVERS = json_object({"a": st.just('{"command": "a//b"}'), "b": st.just("{}")})
SETTINGS = json_object({"mcpServers": SERVERS, "ui": st.just('[1, "}"]'), "x": SERVERS})
JSONC = st.builds("{}{}{}".format, GAPS, SETTINGS, GAPS) | st.sampled_from(["", "\n"])


@pytest.mark.wide
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(toml=TOML, settings=JSONC, markdown=MARKDOWN, mark=st.sampled_from(["", "", "\ufeff"]))
def test_any_files_keep_all_that_they_held_and_get_their_bytes_back(project, toml, settings, markdown, mark):
    shutil.rmtree(project)
    put(project / ".researchkit/personas/critic.md", "x")
    for name, text in ((".codex/config.toml", toml), (".cursor/mcp.json", settings), ("AGENTS.md", markdown)):
        put(project / name, "").write_bytes((mark + text).encode())
    before = snapshot(project)

    def run(*, remove):
        plan = Installation(project, ["codex", "cursor"], remove=remove, instructions=not remove)
        plan.apply()
        return plan

    def text_of(name):
        return (project / name).read_bytes().decode().removeprefix(mark)

    run(remove=False)
    assert text_of(".codex/config.toml").startswith(toml)
    assert text_of("AGENTS.md").startswith(markdown)
    document = jsonc.loads(text_of(".cursor/mcp.json"))
    del document["mcpServers"]["researchkit"]
    del document["mcpServers"]["critic"]
    assert document == {"mcpServers": {}} | jsonc.loads(settings)
    assert run(remove=False).changes == []
    run(remove=True)
    # A JSON file that was blank, or an object in it that was, may come back as {}.
    now, then = (re.sub(r"\{\s+\}", "{}", text) for text in (text_of(".cursor/mcp.json"), settings))
    assert now == (then if then.strip() else then + "{}\n")
    (project / ".cursor/mcp.json").write_bytes((mark + settings).encode())
    assert snapshot(project) == before
