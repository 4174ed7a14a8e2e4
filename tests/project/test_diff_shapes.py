"""`--diff` and `--base` in the shapes that repositories and changes really have."""

import os
import re
import shutil

import pytest

from researchkit.drill.world import put

SECRET = "API_TOKEN=canary-0123456789\n"


@pytest.fixture
def repo(rig):
    rig.commit("first")
    return rig


def sent(rig, *args, **options):
    """The prompt, and the notices as one text."""
    plan = rig.plan("--harnesses", "claude", *args, **options)
    return plan["members"][0]["prompt"], "\n".join(plan["notices"])


def refusal(rig, *args, **options):
    error = rig.plan(*args, code=2, **options)["error"]
    return f"{error['message']} {error['hint']}"


def with_submodule(rig):
    library = rig.root / "library"
    put(library / "lib.py", "old = 1\n")
    rig.git("init", library)
    rig.commit(cwd=library)
    rig.git("submodule", "add", library, "lib")
    rig.commit("add the library")


def test_generated_files_are_left_out_before_source(repo):
    put(repo.project / ".gitattributes", "api.txt linguist-generated\n")
    put(repo.project / "Cargo.lock", "locked\n" * 49_000)
    put(repo.project / "api.txt", "written by a program\n" * 18_000)
    put(repo.project / "src/z.py", "source = 1\n" * 5000)
    prompt, notices = sent(repo, "--diff")
    assert "+source = 1" in prompt
    assert notices == "Only named in the diff (generated, and no room is left): Cargo.lock, api.txt."


def test_many_small_files_are_all_attached(repo):
    for number in range(500):
        put(repo.project / f"f{number}.py", "x = 1\n")
    prompt, notices = sent(repo, "--diff")
    assert prompt.count("+x = 1") == 500
    assert notices == ""


def test_an_edit_inside_a_submodule_is_attached_under_a_name_that_can_be_opened(repo):
    with_submodule(repo)
    put(repo.project / "lib/lib.py", "new = 2\n")
    put(repo.project / "lib/.env", SECRET)
    prompt, notices = sent(repo, "--diff")
    assert "+++ b/lib/lib.py\n@@ -1 +1 @@\n-old = 1\n+new = 2" in prompt
    assert "canary" not in prompt
    assert "lib/.env" in notices

    repo.git("commit", "-am", "inner", cwd=repo.project / "lib")
    repo.commit("move the pointer")
    assert "+new = 2" in sent(repo, "--base", "HEAD~1")[0]
    repo.git("submodule", "deinit", "-f", "lib")
    assert "(another repository, whose changes are not here): lib/" in sent(repo, "--base", "HEAD~1")[1]


def test_a_submodules_filter_is_not_run(repo):
    with_submodule(repo)
    repo.git("config", "filter.x.clean", f"touch {repo.root}/ran; cat", cwd=repo.project / "lib")
    put(repo.project / "lib/.gitattributes", "*.py filter=x\n")
    put(repo.project / "lib/lib.py", "new = 2\n")
    assert "lib/lib.py" in sent(repo, "--diff")[1]
    assert not (repo.root / "ran").exists()


def test_a_base_that_is_behind_its_remote_brings_in_nobody_elses_work(repo):
    clone = repo.root / "clone"
    repo.git("clone", repo.project, clone)
    put(repo.project / "theirs.py", "theirs = 1\n")
    repo.commit("somebody else's")
    repo.git("fetch", cwd=clone)
    repo.git("checkout", "-b", "feature", "origin/main", cwd=clone)
    put(clone / "mine.py", "mine = 1\n")
    repo.commit("Bound the loop\n\nIt hung in production.", cwd=clone)
    prompt, notices = sent(repo, "--base", "main", cwd=clone)
    assert "+mine = 1" in prompt
    assert "Bound the loop\n\n    It hung in production." in prompt
    assert not re.search("theirs|somebody", prompt)
    assert "main is behind origin/main" in notices
    repo.git("branch", "-D", "main", cwd=clone)
    assert "+mine = 1" in sent(repo, "--base", "main", cwd=clone)[0]


def test_from_a_subfolder_changes_elsewhere_are_named(repo):
    put(repo.project / "src/inner.py", "inner = 1\n")
    put(repo.project / "docs/outer.md", "outer text\n")
    repo.commit()
    prompt, notices = sent(repo, "--base", "HEAD~1", cwd=repo.project / "src")
    assert "+++ b/inner.py" in prompt
    assert "outer text" not in prompt
    assert "../docs/outer.md" in notices


def test_a_partial_clone_is_an_error_whose_command_mends_it(repo):
    put(repo.project / "network_retry.py", "edited\n")
    repo.commit()
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.root / "clone"
    repo.git("clone", "--filter=blob:none", f"file://{repo.project}", clone)
    command = re.search(r"Run `(.*?)`", refusal(repo, "--base", "HEAD~1", cwd=clone))[1]
    repo.run("-c", command, program="/bin/sh")
    assert "-MAX_DELAY = 30" in sent(repo, "--base", "HEAD~1", cwd=clone)[0]


def test_a_shallow_clone_is_an_error_with_the_command_that_deepens_it(repo):
    repo.git("checkout", "-b", "feature")
    repo.commit()
    repo.git("clone", "--depth=1", "--no-single-branch", f"file://{repo.project}", repo.root / "clone")
    assert "git fetch --unshallow" in refusal(repo, "--base", "origin/main", cwd=repo.root / "clone")


def test_a_failure_of_git_is_never_read_as_no_changes(repo):
    put(repo.project / ".git/index", "damaged")
    assert "Git cannot read" in refusal(repo, "--diff")


def test_a_file_that_becomes_a_folder_does_not_bring_its_secret_along(repo):
    put(repo.project / "deploy", "a script\n")
    repo.commit()
    (repo.project / "deploy").unlink()
    put(repo.project / "deploy/.env", SECRET)
    repo.git("add", "-A")
    prompt, notices = sent(repo, "--diff")
    assert "-a script" in prompt
    assert "canary" not in prompt
    assert "deploy/.env" in notices


@pytest.mark.parametrize("how", ["git mv", "mv", "cp", "ln", "git mv and edit", "in the branch", "into a subfolder"])
def test_a_secret_under_a_new_name_is_not_sent(repo, how):
    put(repo.project / ".env", SECRET)
    put(repo.project / "src/a.py", "")
    repo.commit()
    target = "src/env.old" if how == "into a subfolder" else "env.old"
    if how in ("mv", "cp", "ln"):
        {"mv": os.rename, "cp": shutil.copy, "ln": os.link}[how](repo.project / ".env", repo.project / target)
    else:
        repo.git("mv", ".env", target)
    if how == "git mv and edit":
        put(repo.project / target, SECRET + "another line of settings\n" * 20)
    if how == "in the branch":
        repo.commit()
    arguments = ("--base", "HEAD~2") if how == "in the branch" else ("--diff",)
    prompt, notices = sent(repo, *arguments, cwd=(repo.project / target).parent)
    assert "canary" not in prompt
    assert re.search(r"may hold secrets\): .*env.old", notices)


@pytest.mark.parametrize("driver", ["git-crypt", "rot"])
def test_the_plain_text_of_a_file_that_is_stored_encrypted_is_not_sent(repo, driver):
    repo.git("config", f"filter.{driver}.clean", "tr a-z n-za-m")
    put(repo.project / ".gitattributes", f"*.conf filter={driver}\n")
    put(repo.project / "prod.conf", SECRET)
    repo.commit()
    os.utime(repo.project / "prod.conf", (1, 1))
    put(repo.project / "new.conf", SECRET)
    prompt, notices = sent(repo, "--diff")
    assert "canary" not in prompt
    assert "new.conf, prod.conf" in notices


def test_a_rename_and_a_change_of_line_ends_are_shown_as_git_shows_them(repo):
    put(repo.project / "crlf.txt", "line\n")
    repo.commit()
    repo.git("mv", "network_retry.py", "retry.py")
    (repo.project / "crlf.txt").write_bytes(b"line\r\n")
    prompt, _ = sent(repo, "--diff")
    assert "rename from network_retry.py\nrename to retry.py" in prompt
    assert "MAX_DELAY" not in prompt
    assert "-line\n+line\r\n" in prompt


def test_what_is_staged_and_then_undone_is_named(repo):
    original = (repo.project / "network_retry.py").read_text()
    put(repo.project / "network_retry.py", "staged\n")
    repo.git("add", "-A")
    put(repo.project / "network_retry.py", original)
    assert "(staged, and undone in the working tree): network_retry.py" in sent(repo, "--diff")[1]


def test_the_users_own_diff_settings_change_nothing(repo):
    put(repo.project / "src/a.py", "a = 1\n")
    repo.git("add", "-A")
    put(repo.project / "network_retry.py", "edited\n")
    before = sent(repo, "--diff")
    settings = {"noprefix": "true", "mnemonicPrefix": "true", "relative": "true", "context": "0", "orderFile": "absent"}
    for key, value in settings.items():
        repo.git("config", f"diff.{key}", value)
    repo.git("config", "color.ui", "always")
    assert sent(repo, "--diff") == before
