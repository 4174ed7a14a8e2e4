import pytest

from researchkit.drill.world import put
from researchkit.errors import ResearchKitError
from researchkit.project.diff import attachment as diff
from tests.rig import tree_of


@pytest.fixture
def repo(rig, home):
    put(rig.project / ".gitignore", "*.log\n")
    put(rig.project / ".env", "KEY=old\n")
    rig.git("add", "-A")
    rig.git("commit", "-m", "first")
    return rig


def collect(rig, base=None, uncommitted=True, folder=""):
    return diff.collect(tree_of(rig.project / folder), base, uncommitted=uncommitted)


def test_uncommitted_work_is_attached_and_the_rest_only_named(repo):
    files = {
        "network_retry.py": "edited\n",
        "né w.py": "untracked\n",
        "x.log": "canary",
        ".env": "canary",
        "k.pem": "canary",
    }
    for name, text in (files | {"huge.txt": "canary\n" * 100_000}).items():
        put(repo.project / name, text)
    (repo.project / "image.png").write_bytes(b"\x89PNG\0\0\0\0")
    (repo.project / "link").symlink_to(put(repo.home / "private", "canary"))
    found = collect(repo)
    assert all(part in found.text for part in ("-MAX_DELAY = 30", "+edited", "+++ b/né w.py", "+untracked"))
    assert "canary" not in found.text
    assert found.notices == [
        "Only named in the diff (may hold secrets): .env, k.pem.",
        "Only named in the diff (binary): image.png.",
        "Only named in the diff (too large): huge.txt.",
    ]


def test_base_is_the_branch_since_its_merge_base(repo):
    for branch in ("feature", "upstream"):
        repo.git("checkout", "-b", branch, "main")
        put(repo.project / f"src/{branch}.txt", f"on {branch}\n")
        repo.git("add", "-A")
        repo.git("commit", "-m", branch)
    repo.git("checkout", "feature")
    put(repo.project / "src/loose.txt", "loose\n")
    text = collect(repo, "upstream", uncommitted=False).text
    assert [part in text for part in ("+on feature", "on upstream", "loose")] == [True, False, False]
    assert all(part in collect(repo, "upstream", folder="src").text for part in ("b/feature.txt", "b/loose.txt"))


def test_git_runs_none_of_the_repositorys_programs_and_writes_nothing(repo):
    trap = f"touch {repo.root}/ran; cat"
    for key in ("core.fsmonitor", "diff.external", "diff.x.textconv", "diff.x.command", "filter.x.y.clean"):
        repo.git("config", key, trap)
    put(repo.project / ".git/info/attributes", "* diff=x filter=x.y\n")
    put(repo.project / "network_retry.py", "edited\n")
    (repo.project / ".env").touch()
    index = (repo.project / ".git/index").read_bytes()
    found = collect(repo)
    assert "+edited" in found.text
    assert found.notices == []
    assert not (repo.root / "ran").exists()
    assert (repo.project / ".git/index").read_bytes() == index
    repo.git("status")
    assert (repo.root / "ran").exists()


def test_a_repository_with_no_commit_works_and_nothing_to_attach_is_an_error(rig, home):
    rig.git("add", "-A")
    assert "+MAX_DELAY" in collect(rig).text
    rig.git("commit", "-m", "first")
    with pytest.raises(ResearchKitError, match="nothing to attach"):
        collect(rig)
