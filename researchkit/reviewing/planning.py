"""From a review's options to its agenda: what each member has still to look at, and all that the turn will need."""

import hashlib
import io
import os
import re
import shlex
import tempfile
from dataclasses import dataclass, field
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from researchkit.config.settings import load_settings
from researchkit.engine.plan import Subject
from researchkit.errors import ResearchKitError
from researchkit.project.diff.attachment import commit_messages
from researchkit.project.diff.span import empty_tree
from researchkit.project.frozen.store import OBJECTS, Store
from researchkit.project.frozen.transplanting import entries_before, transplanted
from researchkit.project.git import Git, GitError
from researchkit.project.secrets import Secrets, rules_by_folder
from researchkit.project.snapshot import Snapshot, Version
from researchkit.reviewing import branches, rules, saved, version, whole_files
from researchkit.reviewing.agenda import Agenda, Task
from researchkit.reviewing.carrying import Carrier
from researchkit.reviewing.change import Sorter, as_text
from researchkit.reviewing.findings import Coverage, Severity, Trail, Trees
from researchkit.reviewing.past import Past, past_of, recent_turns
from researchkit.reviewing.places import Locator
from researchkit.reviewing.pull import commands, memory
from researchkit.reviewing.pull.opening import OpenPull
from researchkit.reviewing.scope import Scope
from researchkit.reviewing.skipping import Selection, Skips
from researchkit.reviewing.state import Earlier, Seen, State
from researchkit.sessions.model import FrozenProject
from researchkit.sessions.store import Files


@dataclass(frozen=True, kw_only=True)
class Wishes:
    scope: Scope
    seats: dict[str, str]  # each one's member
    paths: list[str] = field(default_factory=list)  # from the project's root
    excluded: list[str] = field(default_factory=list)
    by_model: bool = False
    inherited: Earlier | None = None  # no flag chooses a change, so the paths of this turn still hold
    focus: str | None = None
    fail_on: Severity | None = None
    is_for_a_push: bool = False
    quorum: int | None = None
    no_check: bool = False
    checker: str | None = None
    jobs: int = 1
    pull: OpenPull | None = None
    posts: bool = False


class Prepared(NamedTuple):
    agenda: Agenda
    agenda_file: str
    materials: Files
    frozen: FrozenProject
    notices: list[str]


def prepare(subject: Subject, wishes: Wishes, git: Git, folder: Path) -> Prepared:
    """`git` is at the top of the repository, and `folder` is a temporary one."""
    try:
        return _Planner(subject, wishes, git, folder).prepare()
    except GitError as error:
        if not error.lacks_objects:
            raise
        compare = shlex.join(["git", "diff", wishes.scope.start, *filter(None, [wishes.scope.head])])
        hint = f"Run `{compare} >/dev/null`, which fetches them, or `git fetch --refetch --no-filter` for all."
        raise ResearchKitError(f"This partial clone lacks files that the diff needs: {error.reason}.", hint) from None


class _Planner:
    def __init__(self, subject: Subject, wishes: Wishes, git: Git, folder: Path) -> None:
        self._subject = subject
        self._wishes = wishes
        self._git = git
        self._folder = folder
        self._notices: list[str] = []
        self._store = Store(git, folder, subject.session.material(OBJECTS) if subject.session else None)
        self._secrets = Secrets.of([subject.cwd], load_settings())
        files = wishes.scope.files
        texts = {name: whole_files.text_of(files[name], self._secrets, by_model=wishes.by_model) for name in files}
        self._frozen = version.freeze(self._store, git, wishes.scope, subject.cwd, self._secrets, texts)
        self._trees = self._frozen.trees
        self._paths, self._excluded = self._selection()
        self._skips = Skips(self._store, self._frozen, self._paths, self._excluded)
        self._secrets = self._secrets.with_rules(rules_by_folder(self._skips.hide))
        self._head = self._snapshot(self._trees.head, checks_history=wishes.scope.end is not None)
        self._require_real_paths()
        self._sorter = Sorter(self._store, self._frozen, self._head, self._skips)
        if wishes.pull and wishes.pull.is_from_outside and not self._sorter.change.patches:
            self._skips.skips_generated = False  # or a change to a lock file alone would pass unread
            self._sorter = Sorter(self._store, self._frozen, self._head, self._skips)
        self._saved = saved.Saved(self._store, self._frozen, wishes.pull and wishes.pull.trusted_commit)

    def _snapshot(self, tree: str, *, checks_history: bool = False) -> Snapshot:
        git = Git(self._subject.cwd, self._store.repository.variables)
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        return Snapshot(git, self._secrets, Version(self._wishes.scope.head, tree, checks_history), folder)

    def _selection(self) -> tuple[list[str], list[str]]:
        wishes = self._wishes
        if wishes.scope.files:
            return list(wishes.scope.files), []
        if wishes.inherited is None:
            return wishes.paths, wishes.excluded
        earlier = wishes.inherited.state
        paths = wishes.paths or earlier.paths
        for path in [] if wishes.paths else paths:
            is_a_name = not any(mark in path for mark in "*?") and path != "."
            if is_a_name and self._store.reader.attempt("cat-file", "-e", f"{self._trees.head}:{path}").code:
                self._notices.append(f"{path} is gone, and may have been renamed, so the whole change is reviewed.")
                paths = []
        return paths, wishes.excluded or earlier.excluded

    def _require_real_paths(self) -> None:
        """A misspelt path would otherwise pass for a change with nothing in it."""
        change = self._store.edits(*self._trees.both)
        left_out = [path.removeprefix(self._frozen.folder) for path in self._frozen.left_out]
        for path in self._wishes.paths:
            is_in_change = any(map(Selection([path]).has, (*change.by_old_name, *change.by_new_name, *left_out)))
            if path != "." and not is_in_change and not self._head.has(path) and not self._head.is_folder(path):
                message = f"--path {path} names nothing in the project or the change."
                raise ResearchKitError(message, "Give a file, a folder or a glob.")

    def prepare(self) -> Prepared:
        ruling = self._store.tree_of(self._frozen.ruling, self._frozen.folder.removesuffix("/"))
        project_rules = rules.at_the_base(self._snapshot(ruling), self._sorter.change.patches)
        self._notices += project_rules.notices
        try:
            agenda = self._agenda(self._past(), project_rules)
        except GitError:
            self._notices.append("Git no longer has an earlier version of this change, so all of it is reviewed.")
            agenda = self._agenda(_without_trees(self._past()), project_rules)

        name = f"agenda-{os.urandom(4).hex()}.json"
        materials = {f"{OBJECTS}/{name}": file for name, file in self._pack(agenda).items()}
        materials[name] = io.BytesIO(to_json(agenda))
        return Prepared(agenda, name, materials, self._for_members(), list(dict.fromkeys(self._notices)))

    def _past(self) -> Past | None:
        session = self._subject.session
        pull = self._wishes.pull
        turns = recent_turns(session) if session else []
        if pull and pull.memory and (kept := memory.unpacked(pull.memory)):
            turns = [kept]
        past = past_of(turns, self._trees, self._paths, self._excluded)
        if past and pull:
            self._notices += commands.obey(pull.commands, past.findings, past.newest.turn + 1)
        if past:
            self._saved.release(past.findings)
        return past

    def _agenda(self, past: Past | None, project_rules: rules.Rules) -> Agenda:
        wishes = self._wishes
        change = self._sorter.change
        state = self._state(past)
        locator = Locator(self._head, change.patches, {})
        can_check = bool(change.patches) and not wishes.no_check
        carrier = Carrier(self._store, self._trees, self._skips, locator, can_check=can_check)
        if past:
            carrier.carry(past)
        findings = past.findings if past else []
        entries = self._saved.as_findings(locator, {*change.patches, *(finding.path or "" for finding in findings)})
        saved.cover(findings, entries)
        state.trails = {finding.id: finding.trail for finding in findings}
        told_before = self._saved.keys.intersection(past.start.state.saved if past else ())
        state.saved = sorted({*told_before, *(str(each.saved_as) for each in entries if each.path in change.patches)})

        keeps_coverage = past and not carrier.has_lost_one and self._has_the_same_brief(past, state, project_rules)
        covered = self._covered(past.start) if past and keeps_coverage and change.patches else {}
        since = cache(lambda tree: self._sorter.since(tree, state.held_back))
        for seat in wishes.seats:
            start = covered.get(seat, self._trees.base)
            state.seen[seat] = Seen(start=start, missed=[*since(start).patches, *since(start).not_shown])
        last_seen = {} if wishes.no_check else carrier.last_seen
        starts = {self._trees.base, *(seen.start for seen in state.seen.values()), *last_seen.values()}

        renamed = [each for each in self._store.edits(*self._trees.both).changes if each.status == "R"]
        agenda = Agenda(
            trees=self._trees,
            state=state,
            findings=findings,
            summaries=[each for each in past.start.review.summaries if each.seat in covered] if past else [],
            coverage=Coverage(unreviewed=change.unreviewable, skipped=change.skipped),
            diffs={tree: since(tree).patches for tree in starts},
            last_seen=last_seen,
            renames={as_text(each.old_path): as_text(each.path) for each in renamed} | _names_of(wishes.scope.files),
            has_a_plan=any(whole_files.is_prose(name, source) for name, source in wishes.scope.files.items()),
            has_whole_code=not all(whole_files.is_prose(name, source) for name, source in wishes.scope.files.items()),
            is_kept_elsewhere=not all(
                Path(each).is_relative_to(self._subject.cwd) for each in wishes.scope.files.values()
            ),
            folder=self._frozen.folder,
            rule_files=project_rules.files,
            rules=project_rules.text,
            commit_messages=commit_messages(self._git, wishes.scope.span),
            description=wishes.pull.description if wishes.pull else "",
            saved=entries,
            added_dismissals=self._saved.added,
            posts=wishes.posts,
            fail_on=wishes.fail_on or self._skips.fail_on or ("high" if wishes.is_for_a_push else None),
            quorum=wishes.quorum,
            no_check=wishes.no_check,
            checker=wishes.checker,
            jobs=wishes.jobs,
        )
        agenda.tasks = self._tasks(agenda, is_replay=bool(past and past.is_replay and covered))
        if past and past.is_replay and change.patches and not agenda.tasks:
            self._notices.append(_why_nobody_is_asked(past, self._trees))
        return agenda

    def _state(self, past: Past | None) -> State:
        wishes = self._wishes
        state = State(
            scope=wishes.scope,
            trees=self._trees,
            paths=self._paths,
            excluded=self._excluded,
            focus=wishes.focus,
            members=wishes.seats,
            held_back=sorted(self._sorter.held_back),
            branch_birth=None if wishes.scope.files else branches.birth_of(self._git, wishes.scope.branch),
            pull=wishes.pull and wishes.pull.link,
        )
        attached = [f"{each.name}{each.size}{each.text}" for each in self._subject.attachments]
        state.briefs = [_digest(text) for text in (wishes.focus, *attached) if text]
        if past:
            newest = past.newest.state
            state.focus = state.focus or newest.focus
            state.briefs = sorted({*state.briefs, *past.start.state.briefs})
            state.held_back = sorted({*state.held_back, *newest.held_back})
            state.families = newest.families
            state.next_id = newest.next_id
        return state

    def _has_the_same_brief(self, past: Past, state: State, project_rules: rules.Rules) -> bool:
        """With another focus, attachment or rule, or one saved dismissal fewer, members might find more."""
        earlier = past.start.state
        if earlier.trees is None or state.briefs != sorted(set(earlier.briefs)):
            return False
        if not self._saved.keys.issuperset(earlier.saved):
            return False
        if earlier.trees.base == self._trees.base:
            return True
        scope = self._wishes.scope
        had_no_commit = earlier.scope.start == empty_tree(self._git)
        is_related = had_no_commit or self._git.is_ancestor(earlier.scope.start, scope.head or scope.start)
        upstream = self._store.edits(earlier.trees.base, self._trees.base).by_new_name
        return is_related and upstream.keys().isdisjoint(project_rules.files)

    def _covered(self, earlier: Earlier) -> dict[str, str]:
        """For each seat, the tree that it has reviewed, as that would be on this base."""
        trees = earlier.state.trees
        assert trees

        @cache
        def covered(start: str, missed: frozenset[str]) -> str:
            changes = self._store.edits(start, trees.head).changes if missed else []
            undone = [entry for change in changes if as_text(change.path) in missed for entry in entries_before(change)]
            reviewed = self._store.edited(trees.head, undone)
            tree, conflicts = transplanted(self._store, reviewed, old_base=trees.base, new_base=self._trees.base)
            # An edit that a conflict took out of the change cannot be shown, and the rest may have relied on it.
            return tree if conflicts <= self._store.edits(*self._trees.both).by_new_name.keys() else self._trees.base

        same = {seat for seat, member in self._wishes.seats.items() if earlier.state.members.get(seat) == member}
        seated = {seat: seen for seat, seen in earlier.state.seen.items() if seat in same}
        return {seat: covered(seen.start, frozenset(seen.missed)) for seat, seen in seated.items()}

    def _tasks(self, agenda: Agenda, *, is_replay: bool) -> list[Task]:
        """The first part for every seat, then the second: a member that cannot run is then known early."""
        by_seat = []
        for seat, seen in agenda.state.seen.items():
            count = len(agenda.parts_by_start[seen.start])
            by_seat.append([Task(seat=seat, start=seen.start, number=number) for number in range(1, count + 1)])
        finished = sum(not tasks for tasks in by_seat)
        is_enough = finished >= agenda.quorum if agenda.quorum else is_replay and self._wishes.is_for_a_push
        return [] if is_enough else [task for tasks in zip_longest(*by_seat) for task in tasks if task]

    def _pack(self, agenda: Agenda) -> Files:
        scope = self._wishes.scope
        committed = self._store.tree_of(scope.start, self._frozen.folder.removesuffix("/"))
        trees = [*self._trees.both, *(seen.start for seen in agenda.state.seen.values())]
        blobs = filter(None, map(self._head.blob_of, agenda.patches))
        return self._store.pack(committed, trees, blobs)

    def _for_members(self) -> FrozenProject:
        hide = {folder: list(patterns) for folder, patterns in self._skips.hide.items() if patterns}
        if self._sorter.held_back:
            patterns = ["/" + re.sub(r"[*?\[\]\\ ]", r"\\\g<0>", name) for name in sorted(self._sorter.held_back)]
            hide.setdefault(str(self._subject.cwd), []).extend(patterns)
        commit, tree, checks_history, _ = self._head.version
        return FrozenProject(tree=str(tree), commit=commit, checks_history=checks_history, hide=hide)


def _why_nobody_is_asked(past: Past, trees: Trees) -> str:
    if past.newest.state.trees == trees:
        return "The code has not changed since it was reviewed."
    return "This is back to a version that was reviewed before, so its findings stand as they did then."


def _names_of(files: dict[str, str]) -> dict[str, str]:
    """A member may call a file that is outside the project by its real path."""
    return {source: name for name, source in files.items()}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _without_trees(past: Past | None) -> Past | None:
    """The findings stay, and nothing counts as reviewed. Nobody can tell whether what closed one still holds."""
    if past is None:
        return None
    past.start.state.trees = None
    for finding in past.findings:
        if finding.status in ("fixed", "rejected") and finding.in_change:
            finding.reopen()
        finding.trail = Trail(was_confirmed=finding.trail.was_confirmed, amended_in=finding.trail.amended_in)
    return past._replace(is_replay=False)
