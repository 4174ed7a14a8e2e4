"""Random work on real repositories. After each step the gate blocks exactly when it should, or says incomplete.

RULE_SEEDS=0:100 RULE_STEPS=100 scripts/test -k test_the_gate_keeps_the_rule   runs 10,000 steps.
"""

import contextlib
import itertools
import os
import random
import re
import subprocess

import pytest

import researchkit
from researchkit.config.vendors import vendors
from researchkit.drill.world import put
from researchkit.engine import dialogue, replies, workspace
from researchkit.project.tree import Tree
from researchkit.reviewing import branches, carrying, forms, ledger, merging, reading, verdicts, version
from researchkit.sessions.store import Session
from tests.review.oracles import Oracles, defects_in, marks_of

SEEDS = range(*map(int, os.environ.get("RULE_SEEDS", "0:2").split(":")))
STEPS = int(os.environ.get("RULE_STEPS", "30"))
FAULTS = ("one member", "every member", "the checker", "sloppy", "sloppy", "a lazy checker", "a doubting checker")
FUNCTION = """\
def {name}(x):
    first = prepare_{name}(x)
    value = 0
    last = finish_{name}(value)
    return last


"""
NAMES = {file: [f"{file}_{number}" for number in range(4)] for file in ("north", "south", "east")}


class Killed(contextlib.ExitStack):
    """Nothing more reaches the disk after some writes, which is all that a kill does to a session."""

    def __init__(self, writes):
        super().__init__()
        patch = self.enter_context(pytest.MonkeyPatch.context())
        save, count = Session.save_turn, itertools.count()
        patch.setattr(Session, "save_turn", lambda session, turn: next(count) <= writes and save(session, turn))
        patch.setattr(Session, "finish", lambda session, turn: None)


class Work:
    def __init__(self, folder, seed, monkeypatch):
        self.random = random.Random(seed)
        self.oracles = Oracles(seed)
        self.numbers = itertools.count(1)
        self.here = folder
        self.branch = "first"
        self.other = "second"
        self.dismissed = {"first": set(), "second": set()}
        self.findings = {"first": [], "second": []}
        self.versions = []
        self.log = []
        monkeypatch.setattr(dialogue, "Attempt", self.oracles.as_attempt())

        self.git("init", "-b", "main")
        for file, names in NAMES.items():
            put(folder / f"{file}.py", "".join(FUNCTION.format(name=name) for name in names))
        put(folder / "callers.py", "".join(f"{name}(1)\n" for names in NAMES.values() for name in names))
        self.commit()
        self.git("branch", "second")
        self.git("checkout", "-b", "first")
        self.colleague = folder.parent / "colleague"
        self.git("worktree", "add", self.colleague, "main")

    def git(self, *args, cwd=None, check=True):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *map(str, args)]
        return subprocess.run(command, cwd=cwd or self.here, check=check, capture_output=True, text=True)

    def own_files(self, folder=None):
        files = sorted((folder or self.here).glob("*.py"))
        return [path for path in files if not path.name.startswith(("callers", "theirs"))]

    def change_a_line(self, pattern, new, folder=None):
        lines = [(path, found) for path in self.own_files(folder) for found in re.finditer(pattern, path.read_text())]
        if lines:
            path, found = self.random.choice(lines)
            path.write_text(found.string[: found.start()] + found.expand(new) + found.string[found.end() :])

    # The steps

    def edit(self):
        self.change_a_line(r"value = \d+", f"value = {next(self.numbers)}")

    def add_a_defect(self):
        """Often on a line that has one already."""
        line = self.random.choice([r"value = .*", r"value = .*#.*"])
        self.change_a_line(line, rf"\g<0>  # {self.random.choice('DDG')}{next(self.numbers)}")

    def add_a_file(self):
        number = next(self.numbers)
        put(
            self.here / f"new{number}.py",
            FUNCTION.format(name=f"new{number}").replace("last\n", f"last  # D{number}\n"),
        )

    def break_a_caller(self):
        self.change_a_line(r"def (?:north|south|east).*", rf"\g<0>  # B{next(self.numbers)}")

    def fix(self):
        if defects := sorted(self.truth()):
            mark = self.random.choice(defects)
            if mark[0] == "G":
                put(self.here / f"guard{mark[1:]}.py", f"guard_{mark} = True\n")
            else:
                self.change_a_line(rf"  # {mark}\b", "")

    def remove_a_file(self):
        if added := [path for path in self.own_files() if path.name.startswith(("guard", "new"))]:
            self.random.choice(added).unlink()

    def revert(self):
        if self.versions:
            for path in self.own_files():
                path.unlink()
            for name, text in self.random.choice(self.versions[-6:]).items():
                put(self.here / name, text)

    def commit(self, *options, cwd=None):
        self.git("add", "--all", cwd=cwd)
        self.git("commit", "--allow-empty", "-m", f"Work {next(self.numbers)}", *options, cwd=cwd)

    def amend(self):
        has_a_commit = self.git("rev-list", "main..HEAD").stdout
        self.commit(*["--amend"] if has_a_commit else [])

    def move_main(self):
        number = next(self.numbers)
        put(self.colleague / f"theirs{number}.py", f"theirs = {number}  # C{number}\n")
        self.change_a_line(r"(?:value = |prepare_)\w+", rf"\g<0>{number}", self.colleague)
        self.commit(cwd=self.colleague)

    def take_main(self, command):
        self.move_main()
        self.commit()
        if self.git(command, "-X", self.random.choice(["ours", "theirs"]), "main", check=False).returncode:
            self.git(command, "--abort")

    def rebase(self):
        self.take_main("rebase")

    def merge_main(self):
        self.take_main("merge")
        self.review(commit="HEAD^..HEAD")

    def rename_a_file(self):
        path = self.random.choice(self.own_files())
        path.rename(path.with_name(f"{path.stem}_{next(self.numbers)}.py"))

    def rename_the_branch(self):
        name = f"renamed{next(self.numbers)}"
        self.git("branch", "-m", name)
        self.dismissed[name] = self.dismissed.pop(self.branch)
        self.findings[name] = self.findings.pop(self.branch)
        self.branch = name

    def switch_branch(self):
        self.commit()
        self.git("checkout", self.other)
        self.branch, self.other = self.other, self.branch
        self.versions = []

    def use_a_worktree(self):
        self.commit()
        self.git("checkout", "--detach")
        folder = self.here.parent / f"worktree{next(self.numbers)}"
        self.git("worktree", "add", folder, self.branch)
        self.here = folder

    def amend_findings(self, status):
        """One of them, and any other that is about the same defects. Returns their ids and their marks."""
        findings = [each for each in self.findings[self.branch] if each["status"] == status]
        marks = marks_of(self.random.choice(findings)) if findings else set()
        for _ in findings:
            marks = marks.union(*(marks_of(each) for each in findings if marks_of(each) & marks))
        return [each["id"] for each in findings if marks_of(each) & marks], marks

    def dismiss(self):
        ids, marks = self.amend_findings("open")
        if ids:
            self.review(dismiss=ids, why="It is meant so")
            self.dismissed[self.branch] |= marks

    def reopen(self):
        ids, marks = self.amend_findings("dismissed")
        if ids:
            self.review(reopen=ids)
            self.dismissed[self.branch] -= marks

    def add_a_member(self):
        self.judge(self.review(harnesses=["claude:one", "claude:two", f"claude:guest{next(self.numbers)}"]))

    def meet_a_fault(self):
        self.random.choice([self.add_a_defect, self.add_a_file, self.fix, self.edit])()
        self.oracles.fault = fault = self.random.choice(FAULTS)
        quorum = self.random.choice([None, 2])
        review = self.review(quorum=quorum)
        self.judge(review, fault)
        if quorum and min(review["coverage"]["reviewed_by"].values()) < review["coverage"]["files"]:
            assert review["outcome"] == "incomplete"

    def kill(self):
        self.random.choice([self.add_a_defect, self.fix])()
        with Killed(writes=self.random.randrange(8)):
            self.review(keep=False)

    def move_files_meanwhile(self):
        self.add_a_file()
        away = {path: path.read_text() for path in self.own_files()}
        reply = self.oracles.reply

        def after_a_checkout(*given):
            for path in away:
                path.write_text("pass\n" * 40)
            return reply(*given)

        self.oracles.reply = after_a_checkout
        review = self.review()
        del self.oracles.reply
        for path, text in away.items():
            path.write_text(text)
        self.judge(review)

    def review_something_else(self):
        self.random.choice([self.add_a_defect, self.fix, self.remove_a_file])()
        path = self.random.choice(self.own_files()).name
        options = self.random.choice([{"diff": True}, {"staged": True}, {"base": "main"}, {"paths": path}])
        self.review(**options)

    def review_unchecked(self):
        self.remove_a_file()
        review = self.review(no_check=True)
        self.judge(review, "no checker")
        assert all(each["place_problem"] is None for each in review["findings"] if each["status"] == "open")

    def review_again(self):
        calls = self.oracles.calls
        self.review()
        assert self.oracles.calls == calls or not self.log[:-1], "unchanged code costs no call"

    # The rule

    def truth(self):
        return defects_in("\n".join(path.read_text() for path in self.own_files()))

    def review(self, *, keep=True, **options):
        if "dismiss" not in options and "reopen" not in options:
            options = {"harnesses": ["claude:one", "claude:two"]} | options
        self.oracles.turn += 1
        self.oracles.marks_by_id = {each["id"]: marks_of(each) for each in self.findings[self.branch]}
        review = researchkit.review(cwd=self.here, fail_on="low", **options)["review"]
        self.oracles.fault = None
        if keep:
            self.findings[self.branch] = review["findings"]
        reported = {mark for each in review["findings"] for mark in marks_of(each)}
        assert not any(mark[0] == "C" for mark in reported), "a colleague's code was reviewed"
        return review

    def judge(self, review, fault=None):
        should_block = self.truth() - self.dismissed[self.branch]
        blocking = [each for each in review["findings"] if each["id"] in review["gate"]["blocking"]]
        if review["outcome"] == "incomplete":
            assert fault in ("one member", "every member", "sloppy")
            return
        assert should_block <= {mark for each in blocking for mark in marks_of(each)}, "the gate lets a defect pass"
        for finding in blocking:
            is_in_doubt = fault is not None and finding["check"] == "unchecked"
            assert marks_of(finding) & should_block or is_in_doubt, f"#{finding['id']} blocks for nothing"

    def run(self, count, only=()):
        steps = [getattr(self, name) for name in only] or [
            *[self.add_a_defect, self.fix, self.dismiss, self.meet_a_fault] * 3,
            *[self.revert, self.remove_a_file, self.review_something_else] * 2,
            *(self.edit, self.add_a_file, self.break_a_caller, self.commit, self.amend, self.rebase, self.merge_main),
            *(self.rename_a_file, self.rename_the_branch, self.switch_branch, self.use_a_worktree, self.reopen),
            *(self.add_a_member, self.kill, self.move_files_meanwhile, self.review_unchecked, self.review_again),
        ]
        for _ in range(count):
            step = self.random.choice(steps)
            self.log.append(step.__name__)
            try:
                step()
                self.judge(self.review())
            except AssertionError as error:
                error.add_note(f"After {len(self.log)} steps: {', '.join(self.log)}")
                raise
            self.versions.append({path.name: path.read_text() for path in self.own_files()})


@pytest.fixture
def work(project, home, monkeypatch):
    put(home / "bin/claude", f"#!/bin/sh\necho {vendors()['claude'].pinned}\n").chmod(0o755)
    put(home / ".config/researchkit/config.toml", 'sandbox = "off"')
    monkeypatch.setenv("PATH", f"{home}/bin:/usr/bin:/bin:/usr/local/bin")
    return lambda seed: Work(project, seed, monkeypatch)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gate_keeps_the_rule(work, seed):
    work(seed).run(STEPS)


def on_the_same_line(report, findings):
    return next((each for each in findings if (each.path, each.line) == (report.path, report.line)), None)


def forgetting_confirmations(check, finding, answer, agenda, apply=verdicts.apply):
    finding.trail.was_confirmed = False
    apply(check, finding, answer, agenda)


def checking_always(carrier, past, carry=carrying.Carrier.carry):
    carry(carrier, past)
    for finding in past.findings:
        if finding.status == "open":
            finding.forget_check()


def without_a_quorum(self, *, finished, coverage=ledger.Ledger._coverage):
    self.agenda.quorum = None
    return coverage(self, finished=finished)


def only_the_last_findings(answer):
    findings = [] if answer.error else replies.parse(forms.Findings, answer.text).findings
    return reading.Reply(findings, admissions=[])


def the_working_tree(self, frozen, secrets):
    return Tree(self.project, secrets)


def never(*given, **more):
    return False


def topic_of_a_folder(git, project, branch):
    return f"{branch} {project}"


def deferring_every_lesser_one(group, turn, lateness, finding_of=merging._finding_of):
    finding = finding_of(group, turn, lateness)
    starts = [lateness.agenda.state.seen[seat].start for seat in finding.seats]
    if finding.severity == "medium" and all(finding.path not in lateness.agenda.diffs[start] for start in starts):
        finding.status = "deferred"
        finding.trail.is_late = False
    return finding


# Each is a way in which a gate can be wrong, with the steps that meet it soonest. The whole mix meets it later.
MISTAKES = {
    "a closed finding swallows its neighbour": (merging, "repeated_word_for_word", on_the_same_line, "dismiss"),
    "a reverted fix stays fixed": (carrying.Carrier, "_comes_back", never, "fix remove_a_file edit"),
    "members read the working tree": (workspace.Workspace, "_tree_of", the_working_tree, "move_files_meanwhile"),
    "a merge brings in other people's work": (version, "_merged_in", lambda git, scope: None, "merge_main"),
    "a broken caller is deferred": (merging, "_finding_of", deferring_every_lesser_one, "break_a_caller"),
    "a sloppy reply counts": (reading, "read", only_the_last_findings, "meet_a_fault"),
    "a checker need not look": (verdicts, "lacks_evidence", never, "meet_a_fault"),
    "a confirmed finding is worn down": (verdicts, "apply", forgetting_confirmations, "meet_a_fault"),
    "the quorum is not required": (ledger.Ledger, "_coverage", without_a_quorum, "meet_a_fault"),
    "a review belongs to a folder": (branches, "topic_of", topic_of_a_folder, "dismiss use_a_worktree"),
    "a review belongs to a name": (branches, "_reflog", lambda git, branch: [], "dismiss rename_the_branch"),
    "a finding outlasts its file": (carrying, "_leave", lambda finding: None, "add_a_file review_unchecked"),
    "unchanged code is checked again": (carrying.Carrier, "carry", checking_always, "review_again"),
}


@pytest.mark.wide
@pytest.mark.parametrize("mistake", MISTAKES)
def test_it_fails_when_the_gate_makes_a_mistake(work, monkeypatch, mistake):
    owner, name, wrong, steps = MISTAKES[mistake]
    monkeypatch.setattr(owner, name, wrong)
    with pytest.raises(AssertionError):
        work(0).run(100, only=["add_a_defect", *steps.split() * 2])
