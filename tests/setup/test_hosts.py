import pytest

from researchkit.setup.hosts import Places, agent_hosts


@pytest.fixture
def user_places(monkeypatch, tmp_path):
    """Looks up a host's places for a user who has moved no folder."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("CODEX_HOME", raising=False)
    return lambda name: agent_hosts()[name].places(project=None)


def test_claudes_config_lies_beside_its_folder_until_that_is_moved(user_places, monkeypatch, tmp_path):
    home = tmp_path / "home"
    own = home / ".claude"
    assert user_places("claude") == Places(
        home / ".claude.json", own / "skills", own / "CLAUDE.md", own / "settings.json"
    )
    moved = tmp_path / "moved"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(moved))
    assert user_places("claude") == Places(
        moved / ".claude.json", moved / "skills", moved / "CLAUDE.md", moved / "settings.json"
    )


def test_the_shared_skills_stay_in_the_home_when_codexs_folder_is_moved(user_places, monkeypatch, tmp_path):
    moved = tmp_path / "moved"
    monkeypatch.setenv("CODEX_HOME", str(moved))
    assert user_places("codex") == Places(
        moved / "config.toml", tmp_path / "home/.agents/skills", moved / "AGENTS.md", moved / "config.toml"
    )


def test_cursor_has_no_instructions_file_for_the_user(user_places):
    assert user_places("cursor").instructions is None


def test_geminis_variable_names_the_folder_above_its_own(user_places, monkeypatch, tmp_path):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "moved"))
    assert user_places("gemini").config == tmp_path / "moved/.gemini/settings.json"
