"""Ordinary work with git, and ordinary sloppiness, that a gate can easily get wrong."""

import pytest

from researchkit.drill.script import Say
from researchkit.drill.world import put
from tests.review.panel import INJECTION, SHOP, found, statuses, to_check, verdicts
from tests.rig import in_turn, saying

GATE = ("--fail-on", "high")
FILLER = "".join(f"VALUE_{n} = {n}\n" for n in range(30))


def on_main(panel, files):
    """A commit on main, with the branch rebased on it."""
    panel.rig.git("checkout", "main")
    for name, text in files.items():
        panel.write(name, text)
    panel.rig.commit()
    panel.rig.git("checkout", "work")
    panel.rig.git("rebase", "main")


def when(line, report):
    return lambda request: [report] if line in request.text.partition("<diff>")[2] else []


def gate(panel, *flags):
    return panel.review(*GATE, *flags, code=None)


def stops(review):
    return bool(review["gate"]["blocking"]) or review["outcome"] == "incomplete"


def second_remote(rig, name):
    rig.git("init", "--bare", rig.root / f"{name}.git")
    rig.git("remote", "add", name, rig.root / f"{name}.git")


def test_a_later_move_of_a_new_file_is_seen(panel):
    panel.write("app.py", "from shop import average\n")
    panel.rig.commit()
    panel.script(when("store.py", found("app.py imports shop, which is gone", 1, "critical", "app.py")))
    assert not stops(gate(panel))
    panel.rig.git("mv", "shop.py", "store.py")
    panel.rig.commit()
    panel.script(when("store.py", found("app.py imports shop, which is gone", 1, "critical", "app.py")))
    going_on = gate(panel)
    assert stops(gate(panel, "--fresh"))
    assert stops(going_on)


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_conflict_resolved_by_dropping_our_edit_is_seen(panel, how):
    rig = panel.rig
    on_main(panel, {"lib.py": "def send(to):\n    pass\n"})
    panel.write("lib.py", "def send(to, retries):\n    pass\n")
    panel.write("app.py", "send('a', retries=3)\n")
    rig.commit()

    def finder(request):
        is_broken = "retries" not in (rig.project / "lib.py").read_text()
        return [found("send takes no retries", 1, "critical", "app.py")] if is_broken else []

    panel.script(finder)
    assert not stops(gate(panel))
    rig.git("checkout", "main")
    panel.write("lib.py", "def send(to, cc=None):\n    pass\n")
    rig.commit()
    rig.git("checkout", "work")
    rig.git(how, "main", code=1)
    rig.git("checkout", "main", "--", "lib.py")
    rig.git("-c", "core.editor=true", how, "--continue")
    panel.script(finder)
    going_on = gate(panel)
    assert stops(gate(panel, "--fresh"))
    assert stops(going_on)


@pytest.mark.parametrize("where", ["nested and committed", "uncommitted"])
def test_a_hide_that_the_base_lacks_excuses_nothing(panel, where):
    panel.write("billing/pay.py", "colleagues_defect()\n")
    if where == "uncommitted":
        panel.rig.commit()
        panel.write(".researchkit/config.toml", 'hide = ["billing/"]\n')
    else:
        panel.write("billing/.researchkit/config.toml", 'hide = ["pay.py"]\n')
        panel.rig.commit()
    panel.script(when("+colleagues_defect", found("Bad", 1, path="billing/pay.py")))
    assert stops(gate(panel, "--base", "main"))


def test_a_nested_hide_at_the_base_holds_when_the_change_removes_it(panel):
    on_main(
        panel,
        {"billing/.researchkit/config.toml": 'hide = ["live.ini"]\n', "billing/live.ini": "pw = hunter2hunter2\n"},
    )
    panel.rig.git("rm", "-r", "billing")
    panel.rig.commit()
    gate(panel)
    assert not any("hunter2" in request.text for request in panel.rig.server.requests)


def test_a_file_hidden_in_an_earlier_turn_is_not_sent_to_the_checker(panel):
    panel.write(".researchkit/config.toml", 'hide = ["live.ini"]\n')
    panel.write("live.ini", "pw = hunter2hunter2\n")
    panel.rig.commit()
    panel.script([INJECTION])
    gate(panel)
    assert not any("hunter2" in request.text for request in panel.rig.server.requests)
    panel.rig.git("reset", "--hard", "HEAD^")
    panel.write("shop.py", SHOP + "MORE = 1\n")
    panel.script()
    gate(panel)
    assert not any("hunter2" in request.text for request in panel.rig.server.requests)


def test_a_token_in_a_hunks_heading_is_masked(panel):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL5xR7"
    head = f'default_github_token_for_the_release_robot_of_ours = "{token}"\n'
    body = "".join(f"  - item {n} {'x' * 60}\n" for n in range(400))
    on_main(panel, {"deploy.cfg": head + body})
    panel.write("deploy.cfg", head + body.replace("item 300 ", "item three hundred "))
    gate(panel)
    assert [line for r in panel.finder_requests for line in r.text.split("\n") if token[:20] in line] == []


def test_a_globally_ignored_file_is_not_sent(panel):
    put(panel.rig.home / "ignore", "mine.txt\n")
    panel.rig.git("config", "--global", "core.excludesFile", panel.rig.home / "ignore")
    panel.write("mine.txt", "hunter2\n")
    gate(panel)
    assert not any("hunter2" in request.text for request in panel.rig.server.requests)


@pytest.mark.parametrize("how", ["push", "review"])
def test_syncing_a_fork_does_not_block_on_upstreams_work(pushing, how):
    rig = pushing.rig
    second_remote(rig, "upstream")
    rig.git("checkout", "-b", "colleague", "main")
    pushing.write("theirs.py", "colleagues_defect()\n")
    rig.commit()
    rig.git("push", "--no-verify", "upstream", "colleague:main")
    rig.git("checkout", "main")
    rig.git("pull", "--ff-only", "upstream", "main")
    if how == "push":
        rig.git("push", "origin", "main")
    else:
        assert not stops(gate(pushing))


def test_another_remotes_main_does_not_excuse_a_push(pushing):
    rig = pushing.rig
    second_remote(rig, "staging")
    rig.git("push", "origin", "work", code=1)
    rig.git("push", "--no-verify", "staging", "work:main")
    rig.git("push", "origin", "work", code=1)


def test_unpushed_work_on_main_is_reviewed_whatever_the_remote_is_called(pushing):
    rig = pushing.rig
    rig.git("remote", "rename", "origin", "github")
    rig.git("checkout", "main")
    rig.git("branch", "-u", "github/main")
    rig.git("merge", "work")
    assert stops(gate(pushing))


def test_a_tag_with_the_branchs_name_loses_no_dismissal(panel):
    panel.script([INJECTION])
    gate(panel)
    panel.rig.run("review", "--dismiss", "1", "--why", "Ours")
    panel.rig.git("tag", "work")
    assert statuses(gate(panel)) == {1: "dismissed"}


def test_a_branch_that_is_merged_here_keeps_its_dismissal_when_main_is_pushed(pushing):
    rig = pushing.rig
    rig.git("push", "origin", "work", code=1)
    rig.run("review", "--dismiss", "1", "--why", "Ours")
    rig.git("push", "origin", "work")
    rig.git("checkout", "main")
    rig.git("merge", "work")
    rig.git("push", "origin", "HEAD")


def test_a_review_outlives_the_worktree_that_it_began_in(panel):
    rig = panel.rig
    rig.git("checkout", "main")
    rig.git("worktree", "add", rig.root / "wt", "work")
    panel.script([INJECTION])
    panel.review(cwd=rig.root / "wt")
    rig.git("worktree", "remove", rig.root / "wt")
    rig.git("checkout", "work")
    panel.write("shop.py", SHOP + "MORE = 1\n")
    assert statuses(gate(panel)) == {1: "open"}
    rig.run("review", "--dismiss", "1", "--why", "Ours")
    assert statuses(panel.again()) == {1: "dismissed"}


def test_a_dismissal_is_not_lost_when_main_deletes_some_file(panel):
    rig = panel.rig
    on_main(panel, {"auth.py": FILLER, "junk.txt": "junk\n"})
    rig.git("reset", "--hard", "main")
    (rig.project / "auth.py").unlink()
    panel.script([found("auth.py is still imported", None, path="auth.py")])
    gate(panel)
    rig.run("review", "--dismiss", "1", "--why", "Not so")
    rig.git("stash")
    on_main(panel, {})
    rig.git("checkout", "main")
    rig.git("rm", "junk.txt")
    rig.commit()
    rig.git("checkout", "work")
    rig.git("rebase", "main")
    rig.git("stash", "pop")
    assert statuses(gate(panel)) == {1: "dismissed"}


@pytest.mark.parametrize("admission", ["*.py", "src/*.py", "src\\pay.py", "Pay.py"])
def test_an_admission_in_another_spelling_counts(panel, admission):
    panel.write("src/pay.py", "x = 1\n")
    panel.script(saying(findings=[], not_reviewed=[admission]))
    assert gate(panel)["outcome"] == "incomplete"


@pytest.mark.parametrize("admission", ["logo.png (binary)", "uv.lock (generated)"])
def test_an_admission_about_a_skipped_file_is_not_about_all(panel, admission):
    panel.write("uv.lock", "x = 1\n")
    (panel.rig.project / "logo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"\0" * 200)
    panel.script(saying(findings=[], not_reviewed=[admission]))
    assert gate(panel)["outcome"] == "clean"


@pytest.mark.parametrize(
    "first",
    [
        '{"findings": [{"severity": "critical", "issue": "SQL injection", "path": "shop.py", "line": 5,}]}',
        '{findings: [{severity: "critical", title: "SQL injection", path: "shop.py", line: 5}]}',
        '{"findings": [{"severity": "critical", "path": "shop.py", "line": 5, "detail": "A name with a quote rewr',
    ],
)
def test_a_repair_cannot_withdraw_a_finding(panel, first):
    panel.members = "claude:one"
    panel.script(in_turn(Say(first), saying(findings=[])))
    assert stops(gate(panel))


@pytest.mark.parametrize("severity", ["medium-high", "low likelihood, critical impact"])
def test_a_severity_with_two_words_is_the_graver(panel, severity):
    panel.script([INJECTION | {"severity": severity}])
    assert stops(gate(panel))


def test_same_as_from_a_discarded_verdict_closes_nothing(panel):
    panel.script([found("No timeout", 13, "low")])
    gate(panel)
    panel.rig.run("review", "--dismiss", "1", "--why", "Local")
    panel.write("shop.py", SHOP.replace("db.execute", "db.run"))
    check = {"id": 2, "verdict": "rejected", "reason": "", "same_as": 1}
    panel.script([INJECTION], check=saying(checks=[check]))
    assert stops(gate(panel))


def test_two_files_joined_by_a_checker_are_both_checked_again(panel):
    panel.members = "claude:one"
    panel.write("zoo.py", SHOP)

    def same(request):
        return saying(
            checks=[
                {"id": 1, "verdict": "confirmed", "reason": "Yes"},
                {"id": 2, "verdict": "confirmed", "reason": "Yes", "same_as": 1},
            ]
        )

    panel.script([INJECTION, INJECTION | {"path": "zoo.py"}], check=same)
    gate(panel)
    panel.write("shop.py", SHOP.replace("""'" + name + "'")""", """?", (name,))"""))
    panel.script()
    gate(panel)
    assert "(at zoo.py:5)" in to_check(panel.checker_requests[0])[0]["also_put_as"][0]


def test_a_finding_about_a_deletion_is_not_fixed_unread(panel):
    on_main(panel, {"auth.py": FILLER})
    panel.rig.git("rm", "auth.py")
    panel.script([found("Deleting auth.py breaks its importers", None, "critical", "auth.py")])
    assert stops(gate(panel))
    panel.write("README.md", "Hello\n")
    panel.script(check=saying(checks=[{"id": 1, "verdict": "fixed", "reason": "The file no longer exists."}]))
    assert stops(gate(panel))


def test_committing_costs_nothing_where_modes_are_ignored(panel):
    panel.rig.git("config", "core.fileMode", "false")
    panel.write("new.py", "x = 1\n").chmod(0o755)
    gate(panel)
    panel.rig.commit()
    panel.script()
    gate(panel)
    assert len(panel.finder_requests) == 0


def test_a_line_with_a_nul_can_be_fixed(panel):
    panel.write("a.js", "// split\n" * 20 + "const parts = text.split('\0');\n")
    panel.script([found("Bad split", 21, path="a.js")])
    gate(panel)
    panel.write("a.js", "// split\n" * 20 + "const parts = text.split(',');\n")
    panel.script(check=verdicts(default="fixed"))
    assert statuses(gate(panel)) == {1: "fixed"}


@pytest.mark.parametrize("name", ["app/[id]/a b.py", ":x.py", 'q"\t.py', "-é.py"])
def test_odd_names_keep_their_finding(panel, name):
    panel.write(name, SHOP.replace("\n", "\r\n"))
    panel.script([INJECTION | {"path": name}])
    assert stops(gate(panel))
    panel.rig.commit()
    on_main(panel, {"x.txt": "x\n"})
    panel.script()
    assert stops(gate(panel))
    panel.write(name, "SAFE = 1\r\n")
    panel.script(check=verdicts(default="fixed"))
    assert not stops(gate(panel))


def test_swaps_of_file_folder_and_link(panel):
    rig = panel.rig
    on_main(panel, {"a": "a\n", "d/x.py": FILLER, "l.py": "l\n"})
    (rig.project / "a").unlink()
    panel.write("a/b.py", "b\n")
    rig.git("rm", "-r", "d")
    (rig.project / "d").symlink_to("a")
    (rig.project / "l.py").unlink()
    (rig.project / "l.py").symlink_to("shop.py")
    panel.script([INJECTION])
    assert gate(panel)["coverage"]["reviewed"] == 6
    rig.commit()
    on_main(panel, {"x.txt": "x\n"})
    panel.script()
    assert stops(gate(panel))
    assert panel.finder_requests == []


def test_a_nested_hide_is_honoured(panel):
    on_main(panel, {"billing/.researchkit/config.toml": 'hide = ["live.ini"]\n', "billing/live.ini": "pw = 1\n"})
    panel.write("billing/live.ini", "pw = hunter2hunter2\n")
    panel.rig.commit()
    panel.run("--cwd", "billing")
    assert not any("hunter2" in request.text for request in panel.rig.server.requests), "with --cwd"
    panel.run(cwd=panel.rig.project / "billing")
    assert not any("hunter2" in request.text for request in panel.rig.server.requests), "from the subfolder"


def test_a_shallow_clone_keeps_its_dismissal(pushing):
    rig = pushing.rig
    rig.git("push", "--no-verify", "origin", "work")
    clone = rig.root / "clone"
    rig.git("clone", "--depth", "1", "-b", "work", f"file://{rig.root}/remote.git", clone)
    rig.run("install", "--git-hook", cwd=clone)
    put(clone / "theirs.py", "colleagues_defect()\n")
    rig.commit(cwd=clone)
    rig.git("push", "origin", "work", cwd=clone, code=1)
    rig.run("review", "--dismiss", "1", "--why", "Fine", cwd=clone)
    rig.git("push", "origin", "work", cwd=clone)


def test_a_blocked_push_can_be_dismissed_beside_a_tag_of_its_name(pushing):
    rig = pushing.rig
    rig.git("tag", "work", "main")
    rig.git("push", "origin", "refs/heads/work", code=1)
    rig.run("review", "--dismiss", "1", "--why", "Ours")


def test_a_hide_on_the_checked_out_branch_does_not_excuse_another(pushing):
    rig = pushing.rig
    rig.git("checkout", "-b", "other", "main")
    pushing.write(".researchkit/config.toml", 'hide = ["shop.py"]\n')
    rig.commit()
    rig.git("push", "origin", "work", code=1)


def test_a_tag_pushed_with_its_branch_costs_nothing_more(pushing):
    rig = pushing.rig
    rig.git("checkout", "main")
    pushing.write("a.py", "a = 1\n")
    rig.commit()
    rig.git("tag", "-a", "-m", "v1", "v1")
    pushing.write("b.py", "b = 1\n")
    rig.commit()
    rig.git("push", "--follow-tags", "origin", "main")
    assert sum("+a = 1" in request.text for request in pushing.finder_requests) == 1


def test_a_dismissal_on_a_root_commit_survives_the_first_push(hooked):
    rig = hooked.rig
    rig.run("install", "--git-hook")
    rig.git("checkout", "--orphan", "trunk")
    hooked.review("--staged")
    rig.run("review", "--dismiss", "1", "--why", "Ours")
    rig.commit()
    rig.git("push", "origin", "trunk")


def test_a_file_whose_name_is_not_utf8_keeps_its_finding_over_a_rebase(panel):
    panel.write("caf\udce9.py", SHOP)
    panel.script([INJECTION | {"path": "caf\\xe9.py"}])
    gate(panel)
    panel.rig.commit()
    on_main(panel, {"x.txt": "x\n"})
    panel.script()
    assert statuses(gate(panel)) == {1: "open"}
