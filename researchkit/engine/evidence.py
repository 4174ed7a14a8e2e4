"""Holding an answer against what its member was served."""

from collections.abc import Iterable

from researchkit.door.record import Record
from researchkit.door.view import ATTACHMENT, View
from researchkit.engine.plan import Call
from researchkit.project.citing import citations
from researchkit.sessions.model import Attached, Citation


def checked_citations(text: str, call: Call, view: View, record: Record, earlier: Iterable[str]) -> list[Citation]:
    """`earlier` are the files that it read on earlier turns."""
    pasted = [item for item in call.attachments if item.file is None]
    seen = {*record.files_read, *record.glimpsed, *earlier}
    shown = citations.Shown(
        versions={path: list(versions.values()) for path, versions in record.versions.items()},
        read=set(record.files_read),
        seen=seen,
        attachments={**view.attachments, **{item.name: item.text for item in pasted}},
        texts=[call.prompt, *(item.text for item in pasted), *record.patches],
    )
    found = []
    for place in citations.check(text, view.tree, shown):
        opened = place.path in seen or _was_pasted(place.path, pasted)
        if not view.tree.has(place.path):
            meant = citations.attachments_meant(place.path, shown.attachments)
            opened = opened or any(name in seen or name not in view.attachments for name in meant)
        citation = Citation(
            path=place.path,
            line=place.line,
            end_line=place.end_line,
            commit=place.commit,
            verified=place.problem is None,
            checked=place.is_sure,
            problem=place.problem,
            opened=opened,
        )
        found.append(citation)
    return found


def citation_notes(checked: list[Citation]) -> list[str]:
    if len(checked) < citations.MAX_CITATIONS:
        return []
    return [f"Only its first {citations.MAX_CITATIONS} citations were checked."]


def _was_pasted(path: str, pasted: Iterable[Attached]) -> bool:
    """As a file of its own, or as part of a diff."""
    return any(f"/{item.name}".endswith(f"/{path}") or f" b/{path}\n" in item.text for item in pasted)


def reading_notes(record: Record, *, has_read_before: bool) -> list[str]:
    if record.files_read:
        return []
    when = " this turn" if has_read_before else ""
    instead = "; it only searched" if record.searched else ""
    return [f"It read no file{when}{instead}."]


def attachment_notes(call: Call, record: Record, *, sees_images: bool, was_given_pictures: bool) -> list[str]:
    """About each attachment that was offered as a file and never reached the model."""
    notes = []
    for item in (item for item in call.attachments if item.file):
        was_opened = f"{ATTACHMENT}{item.file}" in {*record.files_read, *record.glimpsed}
        if item.is_image and not sees_images:
            notes.append(f"It could not see {item.name}: its CLI or model takes no images.")
        elif not was_opened and not (item.is_image and was_given_pictures):
            notes.append(f"It did not open the attachment {item.name}.")
    return notes
