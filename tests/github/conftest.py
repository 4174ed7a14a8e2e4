import itertools
import shutil

import pytest

from researchkit.drill.world import put
from tests.conftest import unavailable
from tests.github.fake import NUMBER, REPOSITORY, GitHub
from tests.review.panel import Panel

TOKEN = "dummy-forge-token"


class Pull(Panel):
    """The project is the author's clone, and its branch is the pull request."""

    def __init__(self, rig, members):
        super().__init__(rig, members)
        self._runners = itertools.count(1)
        bare = rig.root / "github.git"
        self.remote = f"https://github.com/{REPOSITORY}.git"
        self.github = GitHub(bare, rig.root / "gh.sock")
        (rig.root / "bin/gh").symlink_to(shutil.which("gh") or unavailable("gh is not on the PATH"))
        put(rig.home / ".config/gh/config.yml", f'version: "1"\nhttp_unix_socket: {rig.root}/gh.sock\n')
        rig.env |= {"GH_TOKEN": TOKEN, "GH_TELEMETRY": "0"}
        rig.git("init", "--bare", "--initial-branch=main", bare)
        for host in ("github.com", "git.example.com"):
            rig.git("config", "--global", "--add", f"url.file://{bare}.insteadOf", f"https://{host}/{REPOSITORY}.git")
        rig.git("remote", "add", "origin", self.remote)
        rig.git("push", "origin", "main")
        self.push()

    def push(self, **files):
        """Each keyword is a file's name without its .py."""
        for name, text in files.items():
            self.write(f"{name}.py", text)
        self.rig.commit()
        self.rig.git("push", "--force", "origin", f"HEAD:refs/pull/{NUMBER}/head")

    def runner(self, *options):
        """A clone of main alone, on a machine that has no session."""
        shutil.rmtree(self.rig.sessions, ignore_errors=True)
        folder = self.rig.root / f"runner-{next(self._runners)}"
        self.rig.git("clone", *options, self.remote, folder)
        self.rig.env["GH_REPO"] = REPOSITORY  # gh sees the remote as it is rewritten
        return folder

    def post(self, *args, cwd=None, **options):
        return self.run("--pr", NUMBER, "--post", "--fail-on", "high", *args, cwd=cwd or self.runner(), **options)

    def posted(self, *args, **options):
        return self.post("--json", *args, **options).json["review"]


@pytest.fixture
def pull(rig):
    rig.fake_clis(others=[])
    made = Pull(rig, "claude:one,claude:two")
    yield made
    made.github.close()
    assert not made.github.faults, made.github.faults[0]
