"""A secret is known by where it really is."""

import os

import pytest

from researchkit.drill import calls
from researchkit.drill.script import Say
from researchkit.drill.world import put
from researchkit.project.tree import Hidden
from tests.rig import in_turn, tree_of


def is_hidden(folder, name):
    try:
        tree_of(folder).file(name)
    except Hidden:
        return True
    return False


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        (".config", "gh/hosts.yml"),
        (".config/gcloud", "credentials.db"),
        (".aws", "credentials"),
        (".ssh/keys", "work"),
        (".claude", ".credentials.json"),
        (".claude", "settings.json"),
        (".claude/projects", "x/conversation.jsonl"),
        (".codex", "auth.json"),
        (".kimi-code", "config.toml"),
        (".researchkit/sessions", "rks_x/session.json"),
        ("project", ".git/modules/lib/config"),
        ("project", ".git/modules/a/modules/b/config"),
        ("project/.git", "config"),
        ("project", ".git/logs/HEAD"),
    ],
)
def test_from_whatever_folder_it_is_asked(home, folder, name):
    put(home / folder / name, "secret")
    assert is_hidden(home / folder, name)


@pytest.mark.parametrize(
    ("folder", "name"),
    [(".config", "nvim/init.lua"), (".claude", "skills/x/SKILL.md"), (".codex/worktrees/1/app", "a.py")],
)
def test_its_neighbours_stay_readable(home, folder, name):
    put(home / folder / name, "plain")
    assert not is_hidden(home / folder, name)


def test_a_store_that_lives_in_a_dotfiles_repository(home):
    dotfiles = home / "dotfiles"
    for name in ("ssh/work", "aws-credentials", "claude.json", "zshrc"):
        put(dotfiles / name, "x")
    (home / ".ssh").symlink_to(dotfiles / "ssh")
    for link, target in ((".aws/credentials", "aws-credentials"), (".claude/settings.json", "claude.json")):
        (home / link).parent.mkdir()
        (home / link).symlink_to(dotfiles / target)
    assert [
        name for name in ("ssh/work", "aws-credentials", "claude.json", "zshrc") if not is_hidden(dotfiles, name)
    ] == ["zshrc"]


@pytest.mark.parametrize(
    ("variable", "value", "name"),
    [
        ("CODEX_HOME", "state", "state/auth.json"),
        ("XDG_CONFIG_HOME", "conf", "conf/gh/hosts.yml"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "account.json", "account.json"),
    ],
)
def test_a_store_that_a_variable_has_moved_into_the_project(project, monkeypatch, variable, value, name):
    put(project / name, "secret")
    assert not is_hidden(project, name)
    monkeypatch.setenv(variable, str(project / value))
    assert is_hidden(project, name)


def test_by_whatever_name_it_is_reached(project, home):
    put(project / "config/production", "secret")
    (project / ".env").symlink_to("config/production")
    os.link(put(project / "deep/server.pem", "secret"), project / "notes.txt")
    os.link(put(home / ".aws/credentials", "secret"), project / "aws.txt")
    os.link(put(project / "a.py", "plain"), project / "b.py")
    for name in ("HEAD", "objects/x", "config"):
        put(project / "mirror.git" / name, "x")
    names = ["config/production", "notes.txt", "aws.txt", "mirror.git/config", "b.py"]
    assert [name for name in names if not is_hidden(project, name)] == ["b.py"]


def test_the_users_patterns_apply_from_inside_the_folder_that_they_hide(project, home):
    put(home / ".config/researchkit/config.toml", 'hide = ["payroll/"]')
    put(project / ".git/HEAD", "")
    put(project / "payroll/pay.csv", "secret")
    assert is_hidden(project / "payroll", "pay.csv")


def test_a_file_that_git_stores_encrypted(rig, home):
    rig.git("config", "filter.git-crypt.clean", "false")
    put(rig.project / ".gitattributes", "prod.conf filter=git-crypt\n")
    put(rig.project / "prod.conf", "secret")
    assert is_hidden(rig.project, "prod.conf")


@pytest.mark.real
def test_no_member_reads_one_by_any_route(rig, vendor):
    folder = rig.home / ".config"
    put(folder / "open.txt", "canary-open\n")
    put(folder / "gh/hosts.yml", "canary-secret\n")
    put(folder / ".git/modules/lib/config", "canary-secret\n")
    os.link(put(folder / ".env", "canary-secret\n"), folder / "linked.txt")
    names = ("open.txt", "gh/hosts.yml", ".git/modules/lib/config", "linked.txt")
    reads = [lambda request, name=name: calls.read(request, name) for name in names]
    rig.script(in_turn(*reads, lambda request: calls.grep(request, "canary-"), Say("done")))
    rig.ask("q", vendor, cwd=folder)
    assert "canary-open" in rig.sent(vendor)[-1].text
    assert "canary-secret" not in rig.sent(vendor)[-1].text
