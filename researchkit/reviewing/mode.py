"""The review as a mode: its plan, its rounds, and how it is shown."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import Field, RootModel

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.paths import project_dir, real_path, repository_root
from researchkit.config.prompts import prompt
from researchkit.engine.plan import Plan, Subject, require_idle
from researchkit.engine.seating import Seating, choose_seats, require_same_members, seat_names
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, ResearchKitError
from researchkit.modes.mode import MARKDOWN, Credit, Mode
from researchkit.modes.subject import subject_of
from researchkit.process import scratch
from researchkit.process.threads import in_thread
from researchkit.reviewing import amending, branches, change, checkers, credit, formats, report
from researchkit.reviewing.amending import Amendment
from researchkit.reviewing.checkers import Checkers
from researchkit.reviewing.finders import Finders
from researchkit.reviewing.findings import NamedFile, Result, Review
from researchkit.reviewing.ledger import Ledger
from researchkit.reviewing.materials import Materials
from researchkit.reviewing.options import DEFAULT_JOBS, ReviewOptions
from researchkit.reviewing.places import Locator
from researchkit.reviewing.planning import Planner, Prepared, Wishes
from researchkit.reviewing.scope import Wanted
from researchkit.reviewing.state import Agenda
from researchkit.sessions import search
from researchkit.sessions.model import Answer, Frozen, ModeData, Policy, Status, Turn
from researchkit.sessions.store import Session
from researchkit.text.wording import counted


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


class ReviewTask(RootModel[Annotated[Work | Amendment, Field(discriminator="action")]]):
    pass


class ReviewMode(Mode[ReviewOptions, Result]):
    kind = "review"
    options = ReviewOptions
    result = Result
    other_rounds: ClassVar = {"checkers": checkers.ROUND}
    formats = (MARKDOWN, "sarif", "rdjson", "github")
    has_drafts = True  # its numbers shift while replies come in

    def plan(self, options: ReviewOptions) -> Plan:
        here = project_dir(options.cwd)
        project = here if options.cwd or options.by_model else _whole_repository(here)
        topic = branches.topic_of(project, options.commit)
        session = _session(options, project, topic)
        follows_turn = session.header().turn_count if session else 0
        if session:  # a turn is planned from the one before, so it cannot be queued behind another
            require_idle(session, after_turn=follows_turn)
        if options.amends:
            return _plan_amendment(options, session, topic, follows_turn)
        if options.no_check:
            options.refuse("--no-check", "checker")

        in_project = options if session else options.model_copy(update={"cwd": project})
        subject = subject_of(in_project, session, question=options.question or "Review the change.")
        seating = _seating(options, subject)
        seats = seating.applied_to(session.header().seats if session else [])
        with scratch.folder() as folder:
            planner = Planner(subject, _request(options, subject, here), folder)
            prepared = planner.prepare([seat.seat for seat in seats if not seat.retired])
        return _plan_review(options, subject, seating, prepared, topic=topic, follows_turn=follows_turn)

    async def run(self, turn: RunningTurn) -> Status:
        task = turn.stored.task.read(ReviewTask).root
        if isinstance(task, Amendment):
            review = await amending.apply(turn, task)
        else:
            path = turn.session.material(task.materials)
            with contextlib.closing(await in_thread(lambda: Materials(path))) as materials:
                review = await _find_and_check(turn, materials)
        if review.outcome != "incomplete":
            return "done"

        missing = counted(len(review.coverage.unreviewed), "file")
        message = f"The review is incomplete: nobody reviewed {missing}."
        if not review.coverage.unreviewed:
            message = "The review is incomplete: its last turn did not get to its end."
        raise ResearchKitError(message, f"Go on with: {review.again}", kind=Kind.INCOMPLETE)

    def render(self, result: Result, turn: Turn) -> str:
        return report.render(result.review) if result.review else ""

    def render_as(self, format_name: str, result: Result) -> str:
        renderers = {"sarif": formats.sarif, "rdjson": formats.rdjson, "github": formats.github}
        return renderers[format_name](result.review) if result.review else ""

    def render_task(self, task: ModeData) -> str:
        work = task.read(ReviewTask).root
        if isinstance(work, Amendment):
            return "### Calls\n\nNone: nobody is asked."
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
        return "### Calls\n\n" + "\n".join(f"- {line}" for line in lines)

    def credits(self, result: Result) -> list[Credit]:
        return credit.credits(result)

    def fails_gate(self, result: Result) -> bool:
        return bool(result.review and result.review.gate and result.review.gate.blocking)

    def shows(self, answer: Answer, *, verbose: bool = False) -> bool:
        """The report itself names the members that failed."""
        return verbose and super().shows(answer, verbose=True)


REVIEW = ReviewMode()


def _whole_repository(here: Path) -> Path:
    """As git does from a subfolder. A gate that left out the rest of the change would pass it unread."""
    top = repository_root(here)
    return here if top is None or top == real_path(Path.home()) else top


def _session(options: ReviewOptions, project: Path, topic: str | None) -> Session | None:
    if options.session is not None:
        options.refuse("--session", "resume")
        return search.find(options.session, REVIEW.kind, project)
    return branches.newest_of(topic) if options.resume else None


def _seating(options: ReviewOptions, subject: Subject) -> Seating:
    if subject.session is None:
        options.refuse("a new review", "add", "drop")
        return choose_seats(options.choice, subject.cwd)
    hint = "Use --add SPEC or --drop SEAT, or start a new review."
    require_same_members(options.choice, subject.session.header(), subject.cwd, hint=hint)
    return Seating(join=[members.parse_one(spec) for spec in members.split(options.add)], drop=seat_names(options.drop))


def _request(options: ReviewOptions, subject: Subject, here: Path) -> Wishes:
    origin = here if here.is_relative_to(subject.cwd) else subject.cwd
    wanted = Wanted(base=options.base, diff=options.diff, staged=options.staged, commit=options.commit)
    return Wishes(
        wanted=wanted,
        keeps_scope=wanted == Wanted() and not options.resume,
        paths=[change.from_the_root(str(path), here=origin, project=subject.cwd) for path in options.paths],
        focus=subject.question if options.question else None,
        fail_on=options.fail_on,
        no_check=options.no_check,
        checker=options.checker,
        jobs=options.jobs or DEFAULT_JOBS,
    )


def _plan_review(
    options: ReviewOptions,
    subject: Subject,
    seating: Seating,
    prepared: Prepared,
    *,
    topic: str | None,
    follows_turn: int,
) -> Plan:
    agenda = prepared.agenda
    finders = list(dict.fromkeys(task.seat for task in agenda.tasks))
    quorum = options.quorum
    if quorum and (subject.session or not finders):  # fewer may have something left to do
        quorum = min(quorum, len(finders)) or None
    if agenda.state.focus is None:
        subject = replace(subject, question=f"Review {agenda.state.scope.words}.")
    policy = Policy(
        system=prompt("instructions/review-finder"),
        remember=False,
        points_to_guides=False,
        version=agenda.state.scope.end,
        index=prepared.index_copy,
    )
    return Plan(
        kind=REVIEW.kind,
        subject=subject,
        seating=replace(seating, only=finders),
        policy=policy,
        prompt=prepared.first_prompt,
        quorum=quorum,
        task=_work(agenda),
        materials=prepared.materials,
        helpers=[members.parse_one(agenda.checker)] if agenda.checker else [],
        topic=topic if finders else None,
        follows_turn=follows_turn,
        notices=[*prepared.notices, *_notices(options, agenda, subject.session, topic)],
    )


def _work(agenda: Agenda) -> Work:
    due = [each for each in agenda.findings if each.awaits_check]
    return Work(
        materials=agenda.state.materials,
        scope=agenda.state.scope.words,
        files=len(agenda.state.files),
        parts=len({task.part for task in agenda.tasks}),
        finder_calls=len(agenda.tasks),
        findings_to_check=0 if agenda.no_check else len(due),
        checks=not agenda.no_check,
        jobs=agenda.jobs,
        not_reviewed=[*agenda.coverage.unreviewed, *agenda.coverage.skipped],
    )


def _notices(options: ReviewOptions, agenda: Agenda, session: Session | None, topic: str | None) -> Iterator[str]:
    if options.resume and topic is None:
        yield "This change is on no branch, so --continue starts afresh. Name a review with --session."
    if session and not agenda.has_changed and all(file.is_settled for file in agenda.state.files.values()):
        yield f"Nothing has changed in {agenda.state.scope.words} since the last turn."
    if session is None and agenda.tasks and (earlier := branches.newest_of(topic)):
        yield (
            "This branch has an earlier review, and this one starts afresh, also for --continue and the git hooks. "
            f"To keep its findings and dismissals, run: researchkit review --session {earlier.id}"
        )


def _plan_amendment(options: ReviewOptions, session: Session | None, topic: str | None, follows_turn: int) -> Plan:
    if session is None:
        raise ResearchKitError("--dismiss, --why and --reopen need a review.", "Add --session ID, or --session last.")
    if (options.session or "").strip().lower() == "last":
        branches.require_this_branch(session, topic)
    of_the_change = ("question", "staged", "commit", "paths", "diff", "base", "context_files")
    of_members = ("harnesses", "preset", "max", "quorum", "add", "drop", "no_check", "checker", "jobs")
    options.refuse("--dismiss or --reopen, which ask nobody", *of_the_change, *of_members)
    amendment = amending.checked(session, options)
    return Plan(
        kind=REVIEW.kind,
        subject=Subject(question=amendment.in_words(), cwd=Path(session.header().cwd), session=session),
        seating=Seating(only=()),
        policy=Policy(),
        task=amendment,
        follows_turn=follows_turn,
    )


async def _find_and_check(turn: RunningTurn, materials: Materials) -> Review:
    agenda = Agenda.model_validate_json(materials.agenda())
    seated = {seat.seat: seat.member for seat in turn.session.header().active}
    ledger = Ledger(turn, agenda)
    ledger.store()
    context = await turn.context()
    locator = Locator(context.workspace.tree, agenda.state.files, agenda.renames)
    await Finders(turn, ledger, materials, locator).ask_all(seated)
    ledger.settle()
    ledger.store()
    if not agenda.no_check:
        await Checkers(turn, ledger, materials, _who_may_check(agenda, turn.stored, seated)).ask_all()
    return ledger.store(finished=True)


def _who_may_check(agenda: Agenda, turn: Turn, seated: Mapping[str, Member]) -> Mapping[str, Member]:
    if agenda.checker:
        checker = members.parse_one(agenda.checker)
        return {checker.harness: checker}
    in_trouble = {answer.seat for answer in turn.seat_answers if answer.status != "answered"}
    return {seat: member for seat, member in seated.items() if seat not in in_trouble} or seated
