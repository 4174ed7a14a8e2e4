"""What one round asks."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from researchkit.config.prompts import paragraphs, prompt, tagged
from researchkit.door.view import ATTACHMENT
from researchkit.sessions.model import Attached, Policy, Turn


class Question(NamedTuple):
    text: str
    policy: Policy
    attachments: Sequence[Attached] = ()
    shape: type[BaseModel] | None = None  # the JSON that the reply must be; a reply that is not gets one repair

    @classmethod
    def of(cls, turn: Turn, shape: type[BaseModel] | None = None) -> "Question":
        """The turn's own question."""
        return cls(turn.policy.prompt or turn.question, turn.policy, turn.attachments, shape)

    def spelt_out(self, *, with_attachments: bool = True) -> str:
        attached = [_attachment(item, with_text=with_attachments) for item in self.attachments]
        return paragraphs(*attached, self.text)


def _attachment(item: Attached, *, with_text: bool) -> str:
    if item.is_image:
        body = prompt("image", file=f"{ATTACHMENT}{item.file}")
    elif item.file:
        what = "a PDF" if item.media_type else "a text"
        body = prompt("offered", what=what, size=f"{item.size:,}", file=f"{ATTACHMENT}{item.file}")
    elif with_text:
        body = item.text
    else:
        return f"[The attachment {item.name} is left out for length.]"
    return tagged("attachment", body, name=item.name)
