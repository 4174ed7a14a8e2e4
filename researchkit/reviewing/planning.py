"""From a review's options to its agenda: what each member has still to look at, and all that the turn will need."""

import contextlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import IO, NamedTuple

from researchkit.config import members
from researchkit.config.settings import load_settings
from researchkit.engine.plan import Subject
from researchkit.errors import ResearchKitError
from researchkit.project.diff.attachment import commit_messages
from researchkit.project.diff.span import INDEX, empty_tree
from researchkit.project.git import Git, repository_of
from researchkit.project.secrets import Secrets
from researchkit.project.snapshot import Snapshot
from researchkit.project.tree import Tree
from researchkit.reviewing import change as changes
from researchkit.reviewing import finders, parts, rules, scope, versions
from researchkit.reviewing.change import Change, Selection
from researchkit.reviewing.findings import Coverage, Finding, Severity
from researchkit.reviewing.materials import Materials, Writer
from researchkit.reviewing.places import Locator
from researchkit.reviewing.scope import Scope, Wanted
from researchkit.reviewing.since import Since
from researchkit.reviewing.state import Agenda, Earlier, FileState, State, Task, newest
from researchkit.sessions.store import Files


@dataclass(frozen=True, kw_only=True)
class Wishes:
    wanted: Wanted
    paths: Sequence[str]  # from the project's root
    keeps_scope: bool  # no flag chooses a change, so it is the session's own
    focus: str | None
    fail_on: Severity | None
    no_check: bool
    checker: str | None
    jobs: int


class Prepared(NamedTuple):
    agenda: Agenda
    materials: Files
    index_copy: str | None  # the material that is a copy of the index
    first_prompt: str | None  # for a dry run to show
    notices: list[str]


class Planner:
    """`folder` is a temporary one, for other versions of the project."""

    def __init__(self, subject: Subject, request: Wishes, folder: Path) -> None:
        self._subject = subject
        self._request = request
        self._earlier = newest(subject.session) if subject.session else None
        self._folder = folder
        self._materials: dict[str, IO[bytes]] = {}
        self._index: str | None = None
        self._first_prompt: str | None = None
        self._notices: list[str] = []
        self._writer = Writer()
        self._git = repository_of(subject.cwd)
        self._secrets = Secrets.of([subject.cwd], load_settings())
        self._scope = self._resolve_scope()
        if self._scope.end == INDEX:
            self._keep_the_index()
        self._tree = (
            Tree(subject.cwd, self._secrets)
            if self._scope.end is None
            else self._version(self._scope.end, is_for_members=True)
        )
        self._updates: dict[str, str] = {}  # for a seat that has reviewed a file's last version, what is new in it
        self._had_reviewed: dict[str, list[str]] = {}  # those seats

    def _resolve_scope(self) -> Scope:
        if self._earlier and self._request.keeps_scope:
            resolved, notices = scope.grown(self._git, self._earlier.state.scope)
        else:
            resolved, notices = scope.resolve(self._git, self._request.wanted)
        self._notices += notices
        return resolved.model_copy(update={"branch": scope.current_branch(self._git)})

    def _keep_the_index(self) -> None:
        """A copy, since the user may go on staging, and the index of a hook lasts only as long as the hook."""
        usual = self._git.folder / self._git.line("rev-parse", "--git-path", "index")
        index = scope.index_of_the_hook(self._git) or usual
        if not index.exists():
            return
        copy = Path(shutil.copyfile(index, self._folder / "index"))
        self._git = Git(self._git.folder, index_file=copy)
        self._index = self._writer.name.replace(".zip", ".index")
        self._materials[self._index] = copy.open("rb")

    def _version(self, version: str, *, is_for_members: bool = False) -> Snapshot:
        store = Path(tempfile.mkdtemp(dir=self._folder))
        return Snapshot(
            self._subject.cwd,
            self._secrets,
            version,
            store,
            index_file=self._git.index_file,
            checks_history=is_for_members,
        )

    def prepare(self, seats: list[str]) -> Prepared:
        base = self._version(self._scope.start)
        paths = list(self._request.paths) or self._earlier_paths()
        change = changes.collect(self._tree, base, self._git, self._scope.span, Selection(paths))
        self._require_real_paths(change)
        self._tree.prepare([name for name in change.files if self._tree.has(name)])
        agenda = self._first_agenda(change, base, paths, seats)
        if self._earlier:
            self._carry_over(agenda, self._earlier, change, base)
        self._keep_files(change)
        self._add_tasks(agenda, change, seats)
        self._materials[self._writer.name] = self._writer.finish(agenda.model_dump_json())
        return Prepared(agenda, self._materials, self._index, self._first_prompt, self._notices)

    def _earlier_paths(self) -> list[str]:
        if self._earlier is None or not self._request.keeps_scope:
            return []
        paths = self._earlier.state.paths
        for path in paths:
            if path in self._earlier.state.files and not self._tree.has(path):
                self._notices.append(f"{path} is gone, and may have been renamed, so the whole change is reviewed.")
                return []
        return paths

    def _require_real_paths(self, change: Change) -> None:
        """A misspelt path would otherwise pass for a change with nothing in it."""
        for path in self._request.paths:
            is_in_change = any(map(Selection([path]).has, (*change.names, *change.renames)))
            if path != "." and not is_in_change and not self._tree.has(path) and not self._tree.is_folder(path):
                message = f"--path {path} names nothing in the project or the change."
                raise ResearchKitError(message, "Give a file, a folder or a glob.")

    def _first_agenda(self, change: Change, base: Snapshot, paths: list[str], seats: list[str]) -> Agenda:
        request = self._request
        project_rules = rules.at_the_base(base, change.files)
        self._notices += project_rules.notices
        folder = self._subject.cwd.relative_to(self._git.folder).as_posix()
        state = State(
            scope=self._scope,
            paths=paths,
            focus=request.focus,
            digest=change.digest,
            files={name: FileState(digest=changes.digest_of(file)) for name, file in change.files.items()},
            materials=self._writer.name,
        )
        return Agenda(
            state=state,
            findings=[],
            coverage=Coverage(
                reviewed_by=dict.fromkeys(seats, 0), unreviewed=change.unreviewable, skipped=change.skipped
            ),
            folder="" if folder == "." else f"{folder}/",
            rule_files=project_rules.files,
            rules=project_rules.text,
            commit_messages=commit_messages(self._git, self._scope.span),
            fail_on=request.fail_on,
            no_check=request.no_check,
            checker=str(members.parse_one(request.checker)) if request.checker else None,
            jobs=request.jobs,
        )

    def _carry_over(self, agenda: Agenda, earlier: Earlier, change: Change, base: Snapshot) -> None:
        assert self._subject.session
        agenda.is_rereview = any(file.reviewed_by for file in earlier.state.files.values())
        agenda.has_changed = change.digest != earlier.state.digest
        agenda.state.focus = agenda.state.focus or earlier.state.focus
        agenda.state.next_id = earlier.state.next_id
        agenda.state.judged_at = earlier.state.judged_at
        agenda.state.families = earlier.state.families
        agenda.state.confirmed = earlier.state.confirmed
        agenda.findings = earlier.review.findings
        old_start = earlier.state.scope.start
        old_base = self._version(old_start if self._git.commit(old_start) else empty_tree(self._git))
        with contextlib.closing(Materials(self._subject.session.material(earlier.state.materials))) as kept:
            since = Since(earlier.state, kept, old_base, self._tree, change)
            agenda.renames = since.find_renames(agenda.findings)
            for name in change.files:
                base_name = change.files[name].old_name or name
                has_same_base = old_base.blob_of(base_name) == base.blob_of(base_name)
                self._carry_file(agenda, name, earlier.state, since, has_same_base=has_same_base)
            since.follow(agenda.findings)
        locator = Locator(self._tree, change.names, {})
        for finding in agenda.findings:
            _refresh(finding, locator)
        self._ask_for_checks(agenda, was_finished=earlier.review.coverage.finished)

    def _carry_file(self, agenda: Agenda, name: str, earlier: State, since: Since, *, has_same_base: bool) -> None:
        """Where the base has another version of the file than it had, only its whole patch shows the change."""
        now = agenda.state.files[name]
        then = earlier.files.get(since.old_name(name))
        difference = None
        if then and then.digest != now.digest and has_same_base:
            difference = since.difference(name)
        was_only_renamed = difference is not None and since.old_name(name) != name and not difference.changed_lines()
        if then and (then.digest == now.digest or was_only_renamed):
            now.reviewed_by = then.reviewed_by
            now.is_settled = then.is_settled
            if not now.is_settled:
                agenda.fresh[name] = None
        elif then and difference and (update := difference.patch(name)):
            self._updates[name] = update
            self._had_reviewed[name] = then.reviewed_by
            agenda.fresh[name] = difference.changed_lines() if then.is_settled else None
        else:
            agenda.fresh[name] = None

    def _ask_for_checks(self, agenda: Agenda, *, was_finished: bool) -> None:
        """Going on with a turn that was cut short keeps the checks that it has paid for."""
        checks_again = was_finished and not agenda.no_check
        for finding in agenda.findings:
            if finding.status == "open" and (agenda.has_changed or checks_again):
                finding.forget_check()

    def _keep_files(self, change: Change) -> None:
        for name, file in change.files.items():
            self._writer.add_patch(name, parts.numbered(file.patch))
            text = versions.text_in(self._tree, name)
            if text is not None:
                self._writer.add_file(name, text)

    def _add_tasks(self, agenda: Agenda, change: Change, seats: list[str]) -> None:
        """The first part for every seat, then the second: a member that cannot run is then known early."""
        by_seat = [self._tasks_of(seat, agenda, change) for seat in seats]
        agenda.tasks = [task for tasks in zip_longest(*by_seat) for task in tasks if task]

    def _tasks_of(self, seat: str, agenda: Agenda, change: Change) -> list[Task]:
        due = [name for name in sorted(change.files) if seat not in agenda.state.files[name].reviewed_by]
        patches = ((name, self._patch_for(seat, name, change)) for name in due)
        tasks = []
        for number, part in enumerate(parts.split(patches), 1):
            task = Task(seat=seat, number=number, part=self._writer.add_part(part.text), files=part.files)
            task.has_seen_it_before = bool(self._earlier and self._earlier.review.coverage.reviewed_by.get(seat))
            tasks.append(task)
            if self._first_prompt is None:
                self._first_prompt = finders.question_text(agenda, task, part.text)
        return tasks

    def _patch_for(self, seat: str, name: str, change: Change) -> str:
        patch = change.files[name].patch
        if seat not in self._had_reviewed.get(name, ()) or "\nold mode " in patch.partition("\n@@")[0]:
            return patch
        return self._updates[name]


def _refresh(finding: Finding, locator: Locator) -> None:
    """One whose file is missing keeps its place and its code, by which it can be found again."""
    if not finding.in_project:
        return
    place = locator.locate(finding.path, finding.line)
    if place.place_problem and finding.code:
        finding.place_problem = place.place_problem
    else:
        finding.move_to(place)
