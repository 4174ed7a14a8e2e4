"""The review's options, its job and its rounds."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.paths import project_dir, real_path, repository_root
from researchkit.config.prompts import prompt
from researchkit.config.text import counted
from researchkit.engine.jobs import Job, nobody_left, reseat
from researchkit.engine.run import Run
from researchkit.errors import ResearchKitError, suggest
from researchkit.modes.drafting import (
    CommonOptions,
    draft,
    require_same_members,
    seat_chosen,
    seat_names,
    still_unchanged,
)
from researchkit.modes.mode import ALWAYS, PROJECT, SEVERAL_MEMBERS, Mode, further_calls, refuse
from researchkit.modes.review import amending, branches, change, checkers, credit, formats, report, state
from researchkit.modes.review.checkers import Checkers
from researchkit.modes.review.finders import Finders
from researchkit.modes.review.findings import SEVERITIES, Result, Review, Severity
from researchkit.modes.review.ledger import Ledger
from researchkit.modes.review.materials import Materials
from researchkit.modes.review.places import Locator
from researchkit.modes.review.planning import Planner, Request
from researchkit.modes.review.scope import Wanted
from researchkit.modes.review.state import Plan
from researchkit.process import scratch
from researchkit.process.threads import in_thread
from researchkit.project.attachments import checked_question
from researchkit.sessions.model import Policy, Turn
from researchkit.sessions.store import Session

KIND = "review"
DEFAULT_JOBS = 6


@dataclass(frozen=True)
class Options:
    staged: bool = False
    commit: str | None = None
    paths: Sequence[str | Path] = ()
    fail_on: str | None = None
    no_check: bool = False
    checker: str | None = None
    jobs: int | None = None
    resume: bool = False  # go on with this branch's review, if it has one
    dismiss: Sequence[int | str] = ()
    why: str | None = None
    reopen: Sequence[int | str] = ()
    add: Sequence[str] = ()
    drop: Sequence[str] = ()


def _job(common: CommonOptions, options: Options) -> Job:
    here = project_dir(common.cwd)
    project = here if common.cwd or common.by_model else _whole_repository(here)
    topic = branches.topic_of(project, options.commit)
    session = _session(common, options, project, topic)
    if options.dismiss or options.reopen or options.why is not None:
        if session and (common.session or "").strip().lower() == "last":
            branches.require_this_branch(session, topic)
        return _amending_job(common, options, session)

    focus = checked_question(common.question, "focus") if common.question else None
    drafted = common._replace(
        question=focus or "Review the change.",
        session=session.id if session else None,
        cwd=common.cwd if session else project,
        diff=False,
        base=None,
    )
    job = draft(KIND, drafted, Policy(system=prompt("review-finder"), remember=False, points_to_guides=False))
    job.notices += session.how_found if session else []
    seats = _seat(job, common, options)
    origin = here if here.is_relative_to(job.cwd) else job.cwd
    wanted = Wanted(base=common.base, diff=common.diff, staged=options.staged, commit=options.commit)
    if options.resume and topic is None:
        job.notices.append("This change is on no branch, so --continue starts afresh. Name a review with --session.")
    request = Request(
        wanted=wanted,
        keeps_scope=wanted == Wanted() and not options.resume,
        paths=[change.from_the_root(str(path), here=origin, project=job.cwd) for path in options.paths],
        focus=focus,
        fail_on=_severity(options.fail_on),
        no_check=options.no_check,
        checker=options.checker,
        jobs=_jobs(options),
    )
    if options.no_check:
        refuse("--no-check", checker=options.checker)
    _require_unchanged(job)
    with scratch.folder() as folder:
        earlier = state.newest(session) if session else None
        plan = Planner(job, request, earlier, folder).plan(seats)
    _describe(job, plan, topic)
    return job


def _whole_repository(here: Path) -> Path:
    """As git does from a subfolder. A gate that left out the rest of the change would pass it unread."""
    top = repository_root(here)
    return here if top is None or top == real_path(Path.home()) else top


def _session(common: CommonOptions, options: Options, project: Path, topic: str | None) -> Session | None:
    if common.session is not None:
        refuse("--session", resume=options.resume)
        return Session.find(common.session, KIND, project)
    return branches.newest_of(topic) if options.resume else None


def _severity(name: str | None) -> Severity | None:
    if name is None:
        return None
    for severity in SEVERITIES:
        if name.lower() == severity:
            return severity
    raise ResearchKitError(f"{name!r} is not a severity.", suggest(name, SEVERITIES))


def _jobs(options: Options) -> int:
    if options.jobs is not None and options.jobs < 1:
        raise ResearchKitError(f"--jobs cannot be {options.jobs}.", "Give 1 or more.")
    return options.jobs or DEFAULT_JOBS


def _seat(job: Job, common: CommonOptions, options: Options) -> list[str]:
    if job.session:
        require_same_members(job, common, "Use --add SPEC or --drop SEAT, or start a new review.")
        job.join = [members.parse_one(spec) for spec in members.split(options.add)]
        job.drop = seat_names(options.drop)
    else:
        refuse("a new review", add=options.add, drop=options.drop)
        seat_chosen(job, common)
    header = job.header()
    reseat(header, job.join, job.drop)
    if job.drop and not header.active:
        raise nobody_left()
    return [seat.seat for seat in header.active]


def _require_unchanged(job: Job) -> None:
    """A turn is planned from the one before, so it cannot be queued behind another."""
    if job.session:
        job.check = still_unchanged(job.session, "This review is still running.")
        job.check(job.header())


def _describe(job: Job, plan: Plan, topic: str | None) -> None:
    job.only = list(dict.fromkeys(task.seat for task in plan.tasks))
    job.asks_no_seat = not plan.tasks
    if job.policy.quorum and (job.session or job.asks_no_seat):  # fewer may have something left to do
        job.policy.quorum = min(job.policy.quorum, len(job.only)) or None
    if plan.checker:
        job.others = [members.parse_one(plan.checker)]
    if plan.state.focus is None:
        job.question = f"Review {plan.state.scope.words}."
    due = [each for each in plan.findings if each.awaits_check]
    job.options = {
        "materials": plan.state.materials,
        "scope": plan.state.scope.words,
        "files": len(plan.state.files),
        "parts": len({task.part for task in plan.tasks}),
        "finder_calls": len(plan.tasks),
        "findings_to_check": 0 if plan.no_check else len(due),
        "checks": not plan.no_check,
        "jobs": plan.jobs,
        "not_reviewed": [each.model_dump() for each in (*plan.coverage.unreviewed, *plan.coverage.skipped)],
    }
    if job.session and not plan.has_changed and all(file.is_settled for file in plan.state.files.values()):
        job.notices.append(f"Nothing has changed in {plan.state.scope.words} since the last turn.")
    if job.session is None and topic and plan.tasks:
        job.topic = topic
        if earlier := branches.newest_of(topic):
            job.notices.append(
                "This branch has an earlier review, and this one starts afresh, also for --continue and the git hooks. "
                f"To keep its findings and dismissals, run: researchkit review --session {earlier.id}"
            )


def _amending_job(common: CommonOptions, options: Options, session: Session | None) -> Job:
    if session is None:
        raise ResearchKitError("--dismiss, --why and --reopen need a review.", "Add --session ID, or --session last.")
    unused = {}
    for name in ("staged", "commit", "paths", "no_check", "checker", "jobs", "add", "drop"):
        unused[name] = getattr(options, name)
    for name in ("harnesses", "preset", "flagship", "quorum", "context_files", "diff", "base"):
        unused[name] = getattr(common, name)
    refuse("--dismiss or --reopen, which ask nobody", focus=common.question, **unused)
    job = Job(kind=KIND, question="", cwd=Path(session.header().cwd), policy=Policy(), session=session)
    _require_unchanged(job)
    amendment = amending.checked(session, dismiss=options.dismiss, why=options.why, reopen=options.reopen)
    amendment.fail_on = _severity(options.fail_on)
    job.question = amendment.in_words()
    job.options = {"amendment": amendment.model_dump()}
    job.asks_no_seat = True
    return job


async def _rounds(run: Run) -> None:
    run.needs_an_answer = False
    if "amendment" in run.turn.options:
        review = await amending.apply(run)
    else:
        path = run.session.material(run.turn.options["materials"])
        with contextlib.closing(await in_thread(lambda: Materials(path))) as materials:
            review = await _find_and_check(run, materials)
    if review.outcome == "incomplete":
        missing = counted(len(review.coverage.unreviewed), "file")
        message = f"The review is incomplete: nobody reviewed {missing}."
        if not review.coverage.unreviewed:
            message = "The review is incomplete: its last turn did not get to its end."
        raise ResearchKitError(message, f"Go on with: {review.again}", kind="incomplete")


async def _find_and_check(run: Run, materials: Materials) -> Review:
    plan = Plan.model_validate_json(materials.plan())
    header = await in_thread(run.session.header)
    seated = {seat.seat: seat.member for seat in header.active}
    ledger = Ledger(run, plan)
    ledger.store()

    locator = Locator(await run.tree(), plan.state.files, plan.renames)
    finders = Finders(run, ledger, materials, locator, seated)
    await finders.ask_all()
    ledger.settle()
    ledger.store()
    if not plan.no_check:
        await Checkers(run, ledger, materials, _who_may_check(plan, run, seated)).ask_all()
    return ledger.store(finished=True)


def _who_may_check(plan: Plan, run: Run, seated: Mapping[str, Member]) -> Mapping[str, Member]:
    if plan.checker:
        checker = members.parse_one(plan.checker)
        return {checker.harness: checker}
    in_trouble = {answer.seat for answer in run.turn.answers if answer.status != "answered"}
    return {seat: member for seat, member in seated.items() if seat not in in_trouble} or seated


def _render_plan(options: Mapping[str, Any]) -> str:
    if "amendment" in options:
        return "### Calls\n\nNone: nobody is asked."
    lines = [
        f"Scope: {options['scope']}: {counted(options['files'], 'file')}, in {counted(options['parts'], 'part')}.",
        f"Finding takes {counted(options['finder_calls'], 'model call')}, at most {options['jobs']} at once.",
    ]
    if options["checks"]:
        lines.append(f"Checking takes one more for each {checkers.BATCH} findings that one member checks.")
    if options["findings_to_check"]:
        lines.append(f"{counted(options['findings_to_check'], 'open finding')} would be checked again.")
    if options["not_reviewed"]:
        lines.append(f"{counted(len(options['not_reviewed']), 'file')} would only be named; `--json` lists them.")
    return "### Calls\n\n" + "\n".join(f"- {line}" for line in lines)


def _of_the_review(render: Callable[[Review], str]) -> Callable[[Result, Turn], str]:
    return lambda result, turn: render(result.review) if result.review else ""


def _fails_gate(result: Result) -> bool:
    return bool(result.review and result.review.gate and result.review.gate.blocking)


REVIEW = Mode(
    kind=KIND,
    takes=(*ALWAYS, *SEVERAL_MEMBERS, *PROJECT, "session"),
    options=Options,
    job=_job,
    rounds=_rounds,
    result=Result,
    render=_of_the_review(report.render),
    formats={
        "sarif": _of_the_review(formats.sarif),
        "rdjson": _of_the_review(formats.rdjson),
        "github": _of_the_review(formats.github),
    },
    fails_gate=_fails_gate,
    render_plan=_render_plan,
    calls=further_calls,  # `turn.answers` only sums up the finders' round
    credits=credit.credits,
    helpers={"checkers": checkers.ROUND},
    provisional=("review",),  # its numbers shift while replies come in
    result_has_failures=True,
)
