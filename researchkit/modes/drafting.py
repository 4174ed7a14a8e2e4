"""The options that modes share, and the first draft of a job that they make."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.paths import project_dir, readable_dir, real_path, repository_root
from researchkit.config.presets import Choice
from researchkit.config.settings import load_settings
from researchkit.engine import preflight
from researchkit.engine.jobs import Job
from researchkit.errors import ResearchKitError
from researchkit.project import attachments
from researchkit.project.attachments import Attach, Attachment
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Tree
from researchkit.sessions.model import Attached, Header, Policy
from researchkit.sessions.store import Session


class CommonOptions(NamedTuple):
    question: str | None = None
    cwd: str | Path | None = None
    session: str | None = None
    harnesses: Sequence[str] = ()
    preset: str | None = None
    flagship: bool = False
    context_files: Sequence[str | Path] = ()
    diff: bool = False
    base: str | None = None
    timeout: float | None = None
    quorum: int | None = None
    add_dirs: Sequence[str | Path] = ()
    by_model: bool = False  # they came as a tool call

    @property
    def choice(self) -> Choice:
        return Choice(harnesses=self.harnesses, preset=self.preset, flagship=self.flagship)


def draft(kind: str, common: CommonOptions, policy: Policy) -> Job:
    """A job with its folder, session, limits and attachments. The mode then says who joins it."""
    question = attachments.checked_question(common.question)
    settings = load_settings()
    session = None
    if common.session is not None:
        session = Session.find(common.session, kind, project_dir(common.cwd))
    folder = project_of(session) if session and common.cwd is None else project_dir(common.cwd)
    added = _added_dirs(common, session, folder)
    secrets = Secrets.of([folder, *added], settings)
    attached, remarks = _attachments(common, session, Tree(folder, secrets))
    limits = {"timeout": settings.call_timeout(common.timeout), "quorum": common.quorum}
    job = Job(
        kind=kind,
        question=question,
        cwd=folder,
        policy=policy.model_copy(update=limits),
        session=session,
        attachments=[_stored(item) for item in attached],
        files={item.file: item.content for item in attached if item.file and item.content},
        added_dirs=[str(path) for path in added],
        notices=secrets.notices + remarks,
    )
    if policy.access == "project":
        job.policy.extra_dirs = list(dict.fromkeys([*policy.extra_dirs, *job.added_dirs]))
        if session is None:
            job.notices += _folder_notices(folder, added, was_named=common.cwd is not None)
    elif common.add_dirs and not common.by_model:
        raise ResearchKitError("--add-dir does not apply: these members read no folder.", "Use --context-file.")
    return job


def _attachments(common: CommonOptions, session: Session | None, tree: Tree) -> tuple[list[Attachment], list[str]]:
    wanted = Attach(files=common.context_files, diff=common.diff, base=common.base, by_model=common.by_model)
    taken = [path.name for path in session.attachments()] if session else []
    return attachments.gather(wanted, tree, taken)


def _stored(item: Attachment) -> Attached:
    return Attached(name=item.name, text=item.text, file=item.file, media_type=item.media_type, size=item.size)


def _added_dirs(common: CommonOptions, session: Session | None, project: Path) -> list[Path]:
    """Those of the session, unless they have gone, and then the new ones."""
    kept = [Path(folder) for folder in session.header_as_found.added_dirs] if session else []
    new = [readable_dir(folder, "--add-dir") for folder in common.add_dirs]
    still_there = [folder for folder in kept if folder.is_dir() and real_path(folder) == folder]
    return [folder for folder in dict.fromkeys([*still_there, *new]) if not folder.is_relative_to(project)]


def _folder_notices(project: Path, added: list[Path], *, was_named: bool) -> list[str]:
    home = real_path(Path.home())
    if not was_named and project in (home, Path("/")):
        return [f"The project is {project}, so members may read all of it. If you meant another, name it with --cwd."]
    top = repository_root(project)
    if top is None or top in (project, home) or any(top.is_relative_to(folder) for folder in added):
        return []
    return [f"Members read only {project}. For the whole repository, add --cwd {top} or --add-dir {top}."]


def project_of(session: Session) -> Path:
    folder = session.header_as_found.cwd
    if not Path(folder).is_dir():
        message = f"The project of {session.id}, {folder}, is gone."
        raise ResearchKitError(message, "Say where it is now with --cwd DIR.")
    return project_dir(folder)


def still_unchanged(session: Session, message: str) -> Callable[[Header], None]:
    """A job's check, for a turn that is planned from the session as it is now."""
    turn_count = session.header().turn_count

    def check(header: Header) -> None:
        if header.turn_count != turn_count or session.live_turns():
            raise ResearchKitError(message, f"Run: researchkit sessions wait {session.id}")

    return check


def seat_chosen(job: Job, common: CommonOptions) -> Job:
    job.join, job.skipped, notices = preflight.choose(common.choice, load_settings(), job.cwd)
    job.notices += notices
    return job


def seat_names(given: Sequence[str]) -> list[str]:
    """Each once, however they were separated."""
    return list(dict.fromkeys(seat.lower() for seat in members.split(given)))


def require_same_members(job: Job, common: CommonOptions, hint: str) -> None:
    """A session keeps its members, so on a follow-up the flags that choose them may only repeat themselves."""
    seated = [seat.member for seat in job.header().active]
    if common.choice.names_members:
        asked, _, _ = preflight.choose(common.choice, load_settings(), job.cwd)
    elif common.flagship:
        asked = [preflight.flagship(member, load_settings())[0] for member in seated]
    else:
        return
    if not _are_the_same(asked, seated):
        names = ", ".join(map(str, seated))
        raise ResearchKitError(f"--max, --preset and --harnesses cannot change a session's members ({names}).", hint)


def _are_the_same(asked: list[Member], seated: list[Member]) -> bool:
    unmatched = list(seated)
    most_exact_first = sorted(asked, key=lambda member: member.count(None))
    for member in most_exact_first:
        matches = [candidate for candidate in unmatched if _stands_for(member, candidate)]
        if not matches:
            return False
        unmatched.remove(matches[0])
    return not unmatched


def _stands_for(spec: Member, seated: Member) -> bool:
    """A bare name stands for any model and effort."""
    same_model = spec.model in (None, seated.model)
    same_effort = spec.effort in (None, seated.effort)
    return spec.harness == seated.harness and same_model and same_effort
