"""Removing a session together with the copies of its conversations that CLIs keep in the user's home."""

import contextlib
import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from researchkit.config.paths import sessions_dir
from researchkit.config.settings import Settings
from researchkit.config.vendors import vendors
from researchkit.engine.installed import host_for, program_of
from researchkit.errors import ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import Copy
from researchkit.process import programs
from researchkit.sessions import removal
from researchkit.sessions.store import Session, VendorSession


def remove_sessions(ids: Sequence[str]) -> list[str]:
    """Returns a notice for each copy that could not be removed."""
    removal.drop_copies_of_originals(ids)
    removal.require_removable(ids)
    notices = []
    for session_id in ids:
        opened = _opened_by(Session(sessions_dir() / session_id))
        removal.remove(session_id)
        for vendor_session in sorted(opened):
            try:
                _erase(vendor_session)
            except (OSError, ResearchKitError) as error:
                notices.append(f"{vendor_session.harness} still has its conversation {vendor_session.id}: {error}")
    return notices


def _opened_by(session: Session) -> set[VendorSession]:
    """As far as a damaged session tells. What an imported one goes on with belongs to its original."""
    opened = set(session.vendor_sessions())
    with contextlib.suppress(ResearchKitError):
        turns, _ = session.readable_turns()
        if any(turn.imported for turn in turns):
            return opened
        for answer in (answer for turn in turns for answer in turn.answers):
            if answer.harness and answer.vendor_session_id:
                opened.add(VendorSession(answer.harness, answer.vendor_session_id))
    return opened


def _erase(vendor_session: VendorSession) -> None:
    name = vendor_session.harness
    if name not in vendors() or not _is_uuid(vendor_session.id):  # anything else could match other files too
        return
    host = host_for(name, Settings())
    copy = harness_named(name).copy_of(vendor_session.id, host)
    if copy is None or not _files_of(copy):
        return
    program = program_of(name)
    refused = None
    if copy.delete_args and program:
        done = programs.capture([str(program), *copy.delete_args], env=host.env)
        refused = done.code
    for path in _files_of(copy):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if refused:
        raise OSError(f"`{name} {' '.join(copy.delete_args)}` failed.")


def _files_of(copy: Copy) -> list[Path]:
    return [path for pattern in copy.globs for path in copy.folder.glob(pattern)]


def _is_uuid(text: str) -> bool:
    try:
        return str(uuid.UUID(text)) == text
    except ValueError:
        return False
