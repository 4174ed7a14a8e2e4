"""A review belongs to a branch and is of its own work, also in the hook."""

import pytest

from researchkit.drill.world import put
from tests.review.panel import EMPTY, INJECTION, SHOP, by_the_diff, statuses, verdicts

ZEROS = "0" * 40


def move_main(panel):
    rig = panel.rig
    rig.git("checkout", "main")
    panel.write("theirs.py", "colleagues_defect()\n")
    rig.commit()
    rig.git("push", "--no-verify", "origin", "main")
    rig.git("checkout", "work")


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_push_after_taking_main_is_of_the_branchs_own_work_and_costs_nothing(pushing, how):
    pushing.write("shop.py", "SAFE = True\n")
    pushing.rig.commit()
    pushing.rig.git("push", "origin", "work")
    move_main(pushing)
    pushing.rig.git(how, "main")
    pushing.script(by_the_diff)
    pushing.rig.git("push", "--force", "origin", "work")
    assert pushing.finder_requests == []


def test_a_merge_is_reviewed_for_its_resolution_and_not_for_what_it_brings(pushing):
    rig = pushing.rig
    pushing.write("theirs.py", "ours()\n")
    rig.commit()
    rig.git("checkout", "main")
    pushing.write("more.py", "colleagues_defect()\n")
    move_main(pushing)
    rig.git("merge", "main", code=1)
    pushing.write("theirs.py", "colleagues_defect()\nresolved()\n")
    rig.git("add", "--all")
    for flags in (["--staged"], ["--commit", "HEAD"]):
        pushing.script(by_the_diff)
        assert pushing.review("--fresh", *flags)["findings"] == []
        assert "+resolved()" in pushing.finder_requests[0].text
        rig.commit()


@pytest.mark.parametrize("branch", ["work", "main"])
def test_taking_back_a_pushed_fix_is_stopped(pushing, branch):
    rig = pushing.rig
    rig.git("checkout", "-B", branch)
    rig.git("push", "origin", branch, code=1)
    pushing.write("guard.py", "CHECKS_NAMES = True\n")
    rig.commit()
    pushing.script(check=verdicts(default="fixed"))
    rig.git("push", "origin", branch)
    rig.git("reset", "--hard", "HEAD^")
    pushing.script()
    assert "1 finding blocks the merge" in rig.git("push", "--force", "origin", branch, code=1)
    assert pushing.finder_requests == []


def test_on_main_what_has_been_pushed_is_done_with(pushing):
    rig = pushing.rig
    rig.git("checkout", "-B", "main")
    pushing.script([EMPTY])
    assert EMPTY["title"] in rig.git("push", "origin", "main")
    pushing.write("shop.py", SHOP + "MORE = 1\n")
    rig.commit()
    pushing.script()
    assert EMPTY["title"] not in rig.git("push", "origin", "main")
    assert [row["turn_count"] for row in rig.run("sessions", "list", "--json").json] == [1, 1]


def test_a_push_shares_the_review_that_was_made_by_hand_and_can_be_repeated_for_nothing(pushing):
    rig = pushing.rig
    line = f"refs/heads/work {rig.git('rev-parse', 'HEAD').strip()} refs/heads/work {ZEROS}\n"
    assert "push again" in rig.run("review", "--pre-push", stdin=line, code=4).err
    pushing.script()
    rig.run("review", "--fail-on", "high", code=4)
    rig.run("review", "--pre-push", stdin=line, code=4)
    assert pushing.finder_requests + pushing.checker_requests == []


def test_what_brings_no_new_work_is_not_reviewed(pushing):
    rig = pushing.rig
    rig.git("tag", "-a", "-m", "A release", "v1", "main")
    rig.git("notes", "add", "-m", "A note")
    rig.git("push", "origin", "v1", "refs/notes/commits", "main:refs/heads/copy")
    rig.git("push", "origin", ":copy")
    rig.run("review", "--pre-push")
    assert rig.server.requests == []
    rig.git("tag", "v2")
    rig.git("push", "origin", "v2", code=1)


def test_the_hook_refuses_what_is_not_a_push(pushing):
    assert "install --git-hook" in pushing.rig.run("review", "--pre-push", stdin="what is this\n", code=2).err
    assert "does not apply" in pushing.rig.run("review", "--pre-push", "--staged", code=2).err


def test_the_hook_is_installed_once_where_git_looks_and_never_over_another(rig):
    rig.commit()
    rig.git("config", "core.hooksPath", "tools/hooks")
    hook = put(rig.project / "tools/hooks/pre-push", "#!/bin/sh\nmake test\n")
    assert "Add this line to it" in rig.run("install", "--git-hook", code=2).err
    rig.run("install", "--git-hook", "--remove")
    assert hook.read_text() == "#!/bin/sh\nmake test\n"
    hook.unlink()
    rig.run("install", "--git-hook", "--dry-run")
    assert not hook.exists()
    rig.run("install", "--git-hook")
    assert rig.run("install", "--git-hook").out == "Nothing to change.\n"
    rig.run("install", "--git-hook", "--remove")
    assert not hook.exists()


@pytest.mark.parametrize("how", ["renamed", "in a worktree", "checked out again"])
def test_a_dismissal_stays_with_its_branch(panel, how):
    rig = panel.rig
    panel.script([INJECTION])
    panel.review()
    rig.run("review", "--dismiss", "1", "--why", "Only we call it")
    here = rig.project
    if how == "renamed":
        rig.git("branch", "-m", "better-name")
    else:
        rig.git("checkout", "--detach")
    if how == "in a worktree":
        here = rig.root / "elsewhere"
        rig.git("worktree", "add", here, "work")
    if how == "checked out again":
        rig.git("branch", "-D", "work")
        rig.git("checkout", "-b", "work")
    assert statuses(panel.review(cwd=here)) == {1: "dismissed"}


def test_another_branch_that_gets_the_name_does_not_get_the_review(panel):
    rig = panel.rig
    first = panel.run().id
    rig.git("branch", "-m", "better-name")
    rig.git("checkout", "-b", "work", "main")
    panel.write("other.py", "x = 1\n")
    assert panel.run().id != first
    rig.git("checkout", "better-name")
    assert panel.run().id == first


def test_members_that_are_named_are_used_and_one_that_stays_is_not_asked_again(panel):
    panel.review()
    panel.script()
    panel.members = "claude:two,claude:three"
    assert len(panel.review()["coverage"]["reviewed_by"]) == 2
    assert [request.model for request in panel.finder_requests] == ["three"]


def test_the_commit_hook_forgets_what_is_committed_and_the_push_does_not(panel):
    rig = panel.rig
    rig.git("reset", "--soft", "main")
    panel.script([EMPTY])
    panel.review("--staged")
    rig.commit()
    panel.write("shop.py", SHOP + "MORE = 1\n")
    rig.git("add", "--all")
    panel.script()
    assert statuses(panel.review("--staged", "--fail-on", "low")) == {1: "gone"}
    assert statuses(panel.review()) == {1: "open"}
