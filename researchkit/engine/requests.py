"""From a round's question to the request that a harness gets. It reads attached images, so it blocks."""

import base64
import uuid
from pathlib import Path

from researchkit.door import server
from researchkit.door.view import ATTACHMENT
from researchkit.engine import briefing
from researchkit.engine.question import Question
from researchkit.engine.staging import shared_cache
from researchkit.engine.workspace import Workspace
from researchkit.harnesses.contract import Harness, Picture, Request
from researchkit.sessions.model import Memory


def request_for(
    harness: Harness, *, prompt: str, question: Question, memory: Memory, workspace: Workspace, folder: Path
) -> Request:
    """`folder` is the seat's own."""
    policy = question.policy
    return Request(
        prompt=prompt,
        cwd=folder / "home" / "empty",
        state=folder / "home",
        scratch=folder / "run",
        cache=shared_cache(harness.name, folder / "cache"),
        new_id=str(uuid.uuid4()),
        resume=memory.vendor_id,
        persist=policy.remember,
        model=memory.model,
        effort=memory.effort,
        system=briefing.system_prompt(policy, workspace),
        replace_system=policy.replace_system,
        web=policy.access == "web",
        tools=workspace.tools(policy),
        door=server.relay(folder / "run"),
        pictures=_pictures(question, workspace) if harness.takes_pictures else [],
        max_turns=policy.max_turns,
        budget_usd=policy.budget_usd,
    )


def _pictures(question: Question, workspace: Workspace) -> list[Picture]:
    files = workspace.view(question.policy).attachments
    pictures = []
    for item in question.attachments:
        if item.is_image:
            path = files[f"{ATTACHMENT}{item.file}"]
            data = base64.b64encode(path.read_bytes()).decode()
            pictures.append(Picture(path=path, media_type=str(item.media_type), data=data))
    return pictures
