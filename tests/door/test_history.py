"""Log, blame and show, and views of the index and of a commit."""

import pytest

from researchkit.drill.world import put
from researchkit.project import history_secrets
from researchkit.project.git import Git, GitError
from researchkit.project.snapshot import Snapshot, Version
from tests.door.calling import Caller
from tests.rig import tree_of

SECRET = "".join(f"KEY_{number}=canary-{number}\n" for number in range(9))


@pytest.fixture
def call(rig, home):
    put(rig.project / "src/a.py", "one\n")
    rig.commit("Begin")
    put(rig.project / "src/a.py", "one\ntwo\n")
    rig.commit("Add a second line")
    return Caller(tree_of(rig.project))


def test_log_pages_and_narrows(call):
    assert [row.partition(": ")[2] for row in call("log").split("\n")] == ["Add a second line", "Begin"]
    assert call("log", limit=1).endswith("offset=1.]")
    for narrowed in ({"offset": 1}, {"path": "network_retry.py"}, {"search": "BEG"}, {"ref": "HEAD~1"}):
        assert call("log", **narrowed).partition(": ")[2] == "Begin"


def test_show_gives_a_commit_a_range_or_a_file_as_it_was(call):
    assert "Add a second line" in call("show")
    assert "\n+two" in call("show", revision="HEAD~1..HEAD")
    assert "MAX_DELAY" not in call("show", revision="HEAD~1", path="src")
    assert call("show", revision="HEAD~1:src/a.py") == "1\tone"


def test_blame_covers_the_working_tree(rig, call):
    put(rig.project / "src/a.py", "one\ntwo\nthree\n")
    rows = call("blame", path="src/a.py", offset=2).split("\n")
    assert rig.git("rev-parse", "--short=7", "HEAD").strip() in rows[0]
    assert rows[1][:7] == "0000000"
    assert rows[1].split()[-1] == "three"


def everything_served(call, names, depth):
    revisions = [f"HEAD~{number}" for number in range(depth)]
    replies = [call.reply("show", revision=f"{revisions[-1]}..HEAD")]
    for revision in revisions:
        replies.append(call.reply("show", revision=revision))
        for name in names:
            replies.append(call.reply("show", revision=f"{revision}:{name}"))
            replies.append(call.reply("show", revision=revision, path=name))
            replies.append(call.reply("blame", revision=revision, path=name))
    return "\n".join(text for _, text in replies)


@pytest.mark.parametrize("route", ["renamed twice", "renamed and edited", "copied, then ignored", "renamed away"])
def test_a_hidden_files_content_is_never_served_under_another_name(rig, call, route):
    first = put(rig.project / (".env" if route == "renamed away" else "first.txt"), SECRET)
    rig.commit()
    second = first.rename(rig.project / "second.txt")
    rig.commit()
    if route == "copied, then ignored":
        put(rig.project / ".gitignore", ".env\n")
    second.unlink()
    if route != "renamed away":
        put(rig.project / ".env", SECRET + "MORE=1\n" * (route == "renamed and edited"))
    put(rig.project / "src/a.py", "still shown\n")
    rig.commit()
    served = everything_served(Caller(tree_of(rig.project)), ["first.txt", "second.txt", ".env"], 4)
    assert "canary" not in served
    assert "+still shown" in served


def test_an_object_id_or_an_option_is_no_revision(rig, call):
    put(rig.project / ".env", SECRET)
    rig.commit()
    blob = rig.git("rev-parse", "HEAD:.env").strip()
    for tool in ("log", "show", "blame"):
        for revision in (blob, f"--output={rig.root}/written", "-p", ":.env", "HEAD:../.env", f"HEAD..{blob}"):
            assert "canary" not in call.refusal(tool, revision=revision, path="src/a.py")
    call.reply("log", path=f"--output={rig.root}/written", search="--output=written")
    assert not list(rig.root.rglob("written"))


def test_history_from_a_subfolder_shows_only_that_folder(rig, call):
    inner = Caller(tree_of(rig.project / "src"))
    assert "+one" in inner("show", revision="HEAD~1")
    assert "MAX_DELAY" not in everything_served(inner, ["../network_retry.py", "network_retry.py", ":/"], 2)


def test_nothing_is_written_to_the_repository(rig, call):
    def state():
        return {path: path.stat().st_mtime_ns for path in rig.project.rglob("*")}

    (rig.project / "src/a.py").touch()
    before = state()
    assert "+two" in everything_served(call, ["src/a.py"], 2) + call("log") + call("blame", path="src/a.py")
    assert state() == before


@pytest.mark.parametrize("tool", ["log", "blame", "show"])
def test_outside_a_repository_they_say_so(project, tool):
    put(project / "a", "a\n")
    assert "not in a git repository" in Caller(tree_of(project)).refusal(tool, path="a")


@pytest.mark.parametrize(("version", "expected"), [("index", "staged"), ("HEAD~1", "one")])
def test_a_view_can_be_the_index_or_a_commit(rig, call, tmp_path, version, expected):
    put(rig.project / "src/a.py", "staged\n")
    put(rig.project / ".env", SECRET)
    rig.git("add", "-A")
    (rig.project / "src/a.py").unlink()
    put(rig.project / "src/untracked.py", "staged one\n")
    if version == "index":
        version = Version(rig.git("rev-parse", "HEAD").strip(), rig.git("write-tree").strip())
    else:
        version = Version(rig.git("rev-parse", version).strip())
    (tmp_path / "store").mkdir()
    view = Caller(Snapshot(Git(rig.project), tree_of(rig.project).secrets, version, tmp_path / "store"))
    assert view("read", path="src/a.py") == f"1\t{expected}"
    assert view("glob", pattern="src/*") == "1 file\nsrc/a.py"
    assert view("grep", pattern="canary|staged|^one") == f"src/a.py:1:{expected}"
    assert view("blame", path="src/a.py").partition("\n")[0].endswith(expected)
    assert "canary" not in view.refusal("read", path=".env")


@pytest.mark.parametrize("hidden", [".env", ".aws/credentials"])
@pytest.mark.parametrize("folder", [".", "src"])
def test_a_file_that_was_moved_out_of_gits_sight_and_edited_stays_hidden(rig, call, hidden, folder):
    put(rig.project / ".gitignore", ".env\n.aws\n")
    old = put(rig.project / "src/prod.conf", SECRET)
    rig.commit()
    old.unlink()
    put(rig.project / hidden, SECRET + "ADDED=later\n")
    rig.commit()
    names = ["prod.conf", "src/prod.conf"]
    assert "canary" not in everything_served(Caller(tree_of(rig.project / folder)), names, 3)


def test_a_template_that_was_copied_to_a_hidden_name_keeps_its_history(rig, call):
    put(rig.project / "config.example", SECRET)
    rig.commit()
    put(rig.project / ".env", SECRET)
    assert "canary" in Caller(tree_of(rig.project))("blame", path="config.example")


def test_gits_own_copy_of_a_diff_is_hidden(rig, call):
    put(rig.project / ".git/COMMIT_EDITMSG", f"+{SECRET}")
    assert "canary" not in call.refusal("read", path=".git/COMMIT_EDITMSG")
    assert call("grep", pattern="canary", path=".git") == "No match."


def test_a_filtered_log_follows_a_rename(rig, call):
    rig.git("mv", "src/a.py", "src/b.py")
    rig.commit("Rename")
    assert call("log", path="src/b.py", search="second").endswith("Add a second line")
    assert call("log", author="nobody").startswith("No commit matches")
    assert "rename to src/b.py" in call("show", path="src/a.py")


def test_a_shallow_clone_says_so(rig, call):
    rig.git("clone", "--depth", "1", rig.project.as_uri(), rig.root / "clone")
    assert "shallow" in Caller(tree_of(rig.root / "clone"))("blame", path="src/a.py")


def test_a_failed_reading_of_the_history_hides_no_less_on_the_next_try(rig, home, monkeypatch):
    for version in ("the first version\n", SECRET, "harmless by now\n"):
        put(rig.project / "a.txt", version)
        rig.commit()
    put(rig.project / "b.txt", "the first version\n")
    rig.commit()
    put(rig.project / ".env", SECRET)
    past = history_secrets.HistorySecrets(rig.project, tree_of(rig.project).secrets)
    not_tiny = history_secrets._not_tiny

    def failing_halfway(git, blobs):
        if "a.txt" in past._names:
            raise GitError(git.folder, b"it broke")
        return not_tiny(git, blobs)

    with monkeypatch.context() as patched:
        patched.setattr(history_secrets, "_not_tiny", failing_halfway)
        with pytest.raises(GitError):
            past.hides("b.txt")
    assert past.hides("b.txt")
