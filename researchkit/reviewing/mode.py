"""The review as a mode: its plan, its rounds, and how it is shown."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, RootModel

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.paths import project_dir
from researchkit.config.vendors import family_of
from researchkit.engine.plan import Plan, Subject, require_idle
from researchkit.engine.seating import Seating, choose_seats, is_installed, reseat, seat_names
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, ResearchKitError
from researchkit.modes.mode import MARKDOWN, Credit, Mode
from researchkit.modes.subject import subject_of
from researchkit.process import scratch
from researchkit.process.threads import in_thread
from researchkit.project.git import Checkout
from researchkit.reviewing import (
    amending,
    checkers,
    choosing,
    credit,
    dismissed_file,
    finders,
    formats,
    planning,
    report,
)
from researchkit.reviewing.agenda import Agenda
from researchkit.reviewing.amending import Amendment
from researchkit.reviewing.checkers import Checkers
from researchkit.reviewing.choosing import Chosen
from researchkit.reviewing.finders import Finders
from researchkit.reviewing.findings import NamedFile, Result, Review
from researchkit.reviewing.ledger import Ledger, Tally
from researchkit.reviewing.options import DEFAULT_JOBS, ReviewOptions
from researchkit.reviewing.places import Locator
from researchkit.reviewing.planning import Prepared, Wishes
from researchkit.reviewing.pull import posting
from researchkit.reviewing.pull.posting import Post, Poster
from researchkit.reviewing.pushes import Push
from researchkit.reviewing.skipping import from_the_root
from researchkit.reviewing.state import State
from researchkit.sessions.model import Answer, Frozen, ModeData, Policy, Seat, Status, Turn
from researchkit.sessions.store import Session
from researchkit.text.markdown import listed
from researchkit.text.wording import counted, paragraphs


class Work(Frozen):
    """What a turn that reviews will do, as a dry run shows it. The rest is in its materials."""

    action: Literal["review"] = "review"
    materials: str
    scope: str
    files: int
    parts: int
    finder_calls: int
    findings_to_check: int
    checks: bool
    jobs: int
    not_reviewed: list[NamedFile]
    posts: bool = False
    would_post: list[Post] | None = None  # in a dry run that needs no call, so that the result is known


class ReviewTask(RootModel[Annotated[Work | Amendment, Field(discriminator="action")]]):
    pass


class ReviewMode(Mode[ReviewOptions, Result]):
    kind = choosing.KIND
    options = ReviewOptions
    result = Result
    other_rounds: ClassVar = {"checkers": checkers.ROUND}
    formats = (MARKDOWN, "sarif", "rdjson", "github")
    has_whole_results = True
    has_drafts = True  # its numbers shift while replies come in

    def plan(self, options: ReviewOptions) -> Plan:
        if options.fresh:
            options.refuse("--fresh", "resume", "dismiss", "reopen")
        if options.amends:
            return _plan_amendment(options)
        with scratch.folder() as folder:
            return _plan_review(options, choosing.for_a_review(options, folder), folder)

    def plan_for_author(self, options: ReviewOptions, family: str) -> Plan:
        """Members of the author's own family keep their seats, and are asked only if there is nobody else."""
        with scratch.folder() as folder:
            return _plan_review(options, choosing.for_a_review(options, folder), folder, author=family)

    def plan_push(self, options: ReviewOptions, push: Push) -> Plan:
        with scratch.folder() as folder:
            return _plan_review(options, choosing.for_a_push(options, push), folder, is_for_a_push=True)

    async def run(self, turn: RunningTurn) -> Status:
        task = turn.stored.task.read(ReviewTask).root
        if isinstance(task, Amendment):
            review, state = await amending.apply(turn, task)
        else:
            agenda = await in_thread(lambda: Agenda.taken_from(turn.session.material(task.materials)))
            review, state = await _find_and_check(turn, agenda)
        if task.posts:
            await posting.post(turn, review, state)
        if review.outcome != "incomplete":
            return "done"

        missing = counted(len(review.coverage.unreviewed), "file")
        message = f"The review is incomplete: it does not cover {missing}."
        if not review.coverage.unreviewed:
            message = "The review is incomplete: its last turn did not get to its end."
        raise ResearchKitError(message, f"Go on with: {review.again}", kind=Kind.INCOMPLETE)

    def render(self, result: Result, turn: Turn) -> str:
        if result.review is None:
            return ""
        task = turn.task.read(ReviewTask).root
        if isinstance(task, Amendment):
            return report.amended(
                result.review, dismissed=task.dismiss, reopened=task.reopen, is_saved=bool(task.save_in)
            )
        return report.render(result.review, turn)

    def render_whole(self, result: Result, turn: Turn) -> str:
        return report.render(result.review, turn) if result.review else ""

    def render_as(self, format_name: str, result: Result) -> str:
        renderers = {"sarif": formats.sarif, "rdjson": formats.rdjson, "github": formats.github}
        return renderers[format_name](result.review) if result.review else ""

    def render_task(self, task: ModeData) -> str:
        work = task.read(ReviewTask).root
        if isinstance(work, Amendment):
            saving = f"The dismissal would be saved in {dismissed_file.FILE}." if work.save_in else None
            return paragraphs("### Calls", "None: nobody is asked.", saving, _render_posts(work))
        lines = [
            f"Scope: {work.scope}: {counted(work.files, 'file')}, in {counted(work.parts, 'part')}.",
            f"Finding takes {counted(work.finder_calls, 'model call')}, at most {work.jobs} at once.",
        ]
        if work.checks:
            lines.append(f"Checking takes one more for each {checkers.BATCH} findings that one member checks.")
        if work.findings_to_check:
            lines.append(f"{counted(work.findings_to_check, 'open finding')} would be checked again.")
        if work.not_reviewed:
            lines.append(f"{counted(len(work.not_reviewed), 'file')} would only be named; `--json` lists them.")
        return paragraphs(listed("Calls", lines), _render_posts(work))

    def for_questions(self, turn: Turn) -> str:
        scope = turn.state.read(State).scope if self.result_of(turn).review else None
        if scope is None or scope.files:
            return ""
        return f"To read a file as it was before the change, give `show` the revision `{scope.start}:PATH`."

    def credits(self, result: Result) -> list[Credit]:
        return credit.credits(result)

    def open_findings(self, turns: Iterable[Turn]) -> int | None:
        reviews = (self.result_of(turn).review for turn in turns if turn.status != "running")
        return next((len(review.open) for review in reviews if review), None)

    def invites_questions(self, turn: Turn) -> bool:
        review = self.result_of(turn).review if turn.status != "running" else None
        is_amendment = isinstance(turn.task.read(ReviewTask).root, Amendment)
        return review is not None and review.outcome != "nothing_to_review" and not is_amendment

    def fails_gate(self, result: Result) -> bool:
        return bool(result.review and result.review.gate and result.review.gate.blocking)

    def shows(self, answer: Answer, *, verbose: bool = False) -> bool:
        """The report itself names the members that failed."""
        return verbose and super().shows(answer, verbose=True)


REVIEW = ReviewMode()


def _render_posts(task: Work | Amendment) -> str | None:
    return posting.render(task.would_post) if task.posts else None


def _last_turn_of(session: Session | None) -> int:
    """A turn is planned from the one before, so it cannot be queued behind another."""
    if session is None:
        return 0
    count = session.header().turn_count
    require_idle(session, after_turn=count)
    return count


def _plan_review(
    options: ReviewOptions, chosen: Chosen, folder: Path, *, is_for_a_push: bool = False, author: str | None = None
) -> Plan:
    if options.no_check:
        options.refuse("--no-check", "checker")
    session = chosen.session
    follows_turn = _last_turn_of(session)
    in_project = options.model_copy(update={"cwd": chosen.project})
    subject = subject_of(in_project, session, question=options.question or "Review the change.")
    seating = _seating(options, subject)
    seated = seating.applied_to(session.header().seats if session else [])
    active = [seat for seat in seated if not seat.retired]
    seats = {seat.seat: str(seat.member) for seat in (_independent(active, author) if author else active)}
    wishes = _wishes(options, subject, chosen, seats, is_for_a_push=is_for_a_push)
    prepared = planning.prepare(subject, wishes, chosen.git, folder)

    agenda = prepared.agenda
    if not agenda.patches and not agenda.coverage.unreviewed:
        _refuse_a_file_in_place_of_a_change(options, chosen)
    asked = list(dict.fromkeys(task.seat for task in agenda.tasks))
    if agenda.state.focus is None:
        subject = replace(subject, question=f"Review {chosen.scope.words}.")
    return Plan(
        kind=REVIEW.kind,
        subject=subject,
        seating=replace(seating, only=asked),
        policy=finders.policy_for(agenda, prepared.frozen),
        title=_title(chosen),
        checkout=Checkout(chosen.scope.branch, chosen.scope.head),
        prompt=finders.question_text(agenda, agenda.tasks[0]) if asked else None,
        quorum=options.quorum - (len(seats) - len(asked)) if options.quorum and asked else None,
        task=_work(prepared, previews=options.dry_run),
        materials=prepared.materials,
        helpers=[members.parse_one(agenda.checker)] if agenda.checker else [],
        topic=chosen.topic if asked or session or chosen.pull else None,
        follows_turn=follows_turn,
        notices=[*chosen.notices, *prepared.notices],
    )


def _independent(seats: list[Seat], family: str) -> list[Seat]:
    installed = [seat for seat in seats if is_installed(seat.member)]
    return [seat for seat in installed if family_of(seat.harness, seat.model) != family] or installed or seats


def _refuse_a_file_in_place_of_a_change(options: ReviewOptions, chosen: Chosen) -> None:
    """It would otherwise pass a gate unread."""
    meant = [*options.context_files, *filter(os.path.isfile, filter(None, [options.question]))]
    if meant:
        message = f"There is nothing to review in {chosen.scope.words}, and {meant[0]} is not what is reviewed."
        raise ResearchKitError(message, f"To review that file itself, use --file {shlex.quote(str(meant[0]))}.")


def _title(chosen: Chosen) -> str:
    scope = chosen.scope
    if chosen.pull:
        return chosen.pull.title
    if scope.files:
        return ", ".join(scope.files)
    return scope.branch if scope.branch and chosen.is_of_its_branch else scope.words


def _seating(options: ReviewOptions, subject: Subject) -> Seating:
    if subject.session is None:
        options.refuse("a new review", "add", "drop")
        return choose_seats(options.choice, subject.cwd)
    named = reseat(options.choice, subject.session.header(), subject.cwd)
    added = [members.parse_one(spec) for spec in members.split(options.add)]
    return replace(named, join=[*named.join, *added], drop=[*named.drop, *seat_names(options.drop)])


def _wishes(
    options: ReviewOptions, subject: Subject, chosen: Chosen, seats: dict[str, str], *, is_for_a_push: bool
) -> Wishes:
    if options.quorum is not None and not 0 < options.quorum <= len(seats):
        raise ResearchKitError(f"--quorum cannot be {options.quorum}.", f"Give 1 to {len(seats)}.")
    here = project_dir(options.cwd)
    origin = here if here.is_relative_to(subject.cwd) else subject.cwd
    return Wishes(
        scope=chosen.scope,
        seats=seats,
        paths=[from_the_root("--path", path, here=origin, project=subject.cwd) for path in options.paths],
        excluded=[from_the_root("--exclude", path, here=origin, project=subject.cwd) for path in options.exclude],
        by_model=options.by_model,
        inherited=chosen.inherited,
        focus=subject.question if options.question else None,
        fail_on=options.fail_on,
        is_for_a_push=is_for_a_push,
        quorum=options.quorum,
        no_check=options.no_check,
        checker=str(members.parse_one(options.checker)) if options.checker else None,
        jobs=options.jobs or DEFAULT_JOBS,
        pull=chosen.pull,
        posts=options.post,
    )


def _work(prepared: Prepared, *, previews: bool) -> Work:
    agenda = prepared.agenda
    due = [each for each in agenda.findings if each.awaits_check]
    would_post = None
    if previews and agenda.posts and not agenda.tasks and (agenda.no_check or not due):
        tally = Tally(agenda)
        would_post = Poster(tally.review("ID", finished=True), tally.state()).preview()
    return Work(
        materials=prepared.agenda_file,
        scope=agenda.state.scope.words,
        files=len(agenda.patches),
        parts=len({(task.start, task.number) for task in agenda.tasks}),
        finder_calls=len(agenda.tasks),
        findings_to_check=0 if agenda.no_check else len(due),
        checks=not agenda.no_check,
        jobs=agenda.jobs,
        not_reviewed=[*agenda.coverage.unreviewed, *agenda.coverage.skipped],
        posts=agenda.posts,
        would_post=would_post,
    )


def _plan_amendment(options: ReviewOptions) -> Plan:
    of_the_change = ("question", "staged", "commit", "paths", "exclude", "diff", "base", "context_files")
    of_members = ("harnesses", "preset", "max", "quorum", "add", "drop", "no_check", "checker", "jobs")
    session = choosing.for_an_amendment(options)
    options.refuse("--dismiss or --reopen, which ask nobody", *of_the_change, *of_members)
    follows_turn = _last_turn_of(session)
    is_elsewhere = options.session is not None and options.cwd is None
    amendment = amending.checked(
        session, options, Path(session.header().cwd) if is_elsewhere else choosing.project_for(options)
    )
    if options.dry_run and amendment.posts:
        _, review, state = amending.amended(session, amendment, follows_turn + 1)
        amendment = amendment.model_copy(update={"would_post": Poster(review, state).preview()})
    last = session.newest_turn()
    return Plan(
        kind=REVIEW.kind,
        subject=Subject(question=amendment.in_words(), cwd=Path(session.header().cwd), session=session),
        seating=Seating(only=()),
        policy=Policy(),
        task=amendment,
        checkout=Checkout(last.branch, last.commit),
        follows_turn=follows_turn,
    )


async def _find_and_check(turn: RunningTurn, agenda: Agenda) -> tuple[Review, State]:
    seated = {seat.seat: seat.member for seat in turn.session.header().active if seat.seat in agenda.state.seen}
    ledger = Ledger(turn, agenda)
    ledger.store()
    context = await turn.context()
    names = {name for patches in agenda.diffs.values() for name in patches}
    await Finders(turn, ledger, Locator(context.workspace.tree, names, agenda.renames)).ask_all(seated)
    if not agenda.no_check:
        await Checkers(turn, ledger, _who_may_check(agenda, turn.stored, seated)).ask_all()
    return ledger.store(finished=True), ledger.state()


def _who_may_check(agenda: Agenda, turn: Turn, seated: Mapping[str, Member]) -> Mapping[str, Member]:
    if agenda.checker:
        checker = members.parse_one(agenda.checker)
        return {checker.harness: checker}
    in_trouble = {answer.seat for answer in turn.seat_answers if answer.status != "answered"}
    return {seat: member for seat, member in seated.items() if seat not in in_trouble} or seated
