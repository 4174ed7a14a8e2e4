"""Reading what a turn is about from its options: the question, the project, and what is attached."""

from collections.abc import Sequence
from pathlib import Path

from researchkit.config.paths import project_dir, readable_dir, real_path, repository_root
from researchkit.config.settings import load_settings
from researchkit.engine.plan import Subject
from researchkit.errors import ResearchKitError
from researchkit.modes.options import AskingOptions, ChangeOptions, FolderOptions
from researchkit.project import attachments
from researchkit.project.attachments import Attach, Attachment
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Tree
from researchkit.sessions.model import Attached
from researchkit.sessions.store import Session


def subject_of(
    options: AskingOptions,
    session: Session | None = None,
    *,
    question: str | None = None,
    more_files: Sequence[str | Path] = (),
) -> Subject:
    """`question` stands in for that of the options, and `more_files` are attached before theirs."""
    checked = attachments.checked_question(question or options.question)
    settings = load_settings()
    project = project_of(session) if session and options.cwd is None else project_dir(options.cwd)
    added = _added_dirs(options, session, project)
    secrets = Secrets.of([project, *added], settings)

    wanted = Attach(files=[*more_files, *options.context_files], by_model=options.by_model)
    if isinstance(options, ChangeOptions):
        wanted = wanted._replace(diff=options.diff, base=options.base)
    taken = [path.name for path in session.attachments()] if session else []
    attached, remarks = attachments.gather(wanted, Tree(project, secrets), taken)

    notices = [*secrets.notices, *remarks]
    if isinstance(options, FolderOptions) and session is None:
        notices += _folder_notices(project, added, was_named=options.cwd is not None)
    return Subject(
        question=checked,
        cwd=project,
        session=session,
        attachments=[_stored(item) for item in attached],
        files={item.file: item.content for item in attached if item.file and item.content},
        added_dirs=[str(path) for path in added],
        timeout=settings.call_timeout(options.timeout),
        notices=notices,
    )


def project_of(session: Session) -> Path:
    folder = session.header().cwd
    if not Path(folder).is_dir():
        message = f"The project of {session.id}, {folder}, is gone."
        raise ResearchKitError(message, "Say where it is now with --cwd DIR.")
    return project_dir(folder)


def _stored(item: Attachment) -> Attached:
    return Attached(name=item.name, text=item.text, file=item.file, media_type=item.media_type, size=item.size)


def _added_dirs(options: AskingOptions, session: Session | None, project: Path) -> list[Path]:
    """Those of the session, unless they have gone, and then the new ones."""
    if not isinstance(options, FolderOptions):
        return []
    kept = [Path(folder) for folder in session.header().added_dirs] if session else []
    new = [readable_dir(folder, "--add-dir") for folder in options.add_dirs]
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
