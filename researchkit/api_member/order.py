"""What the member is asked, and how it reports back. `harnesses/api/` is the other end."""

import json
from pathlib import Path

from pydantic import BaseModel


class Order(BaseModel):
    protocol: str
    base_url: str
    model: str
    effort: str | None
    system: str
    prompt: str
    door: Path | None  # the folder of the socket on which its tools are served
    history: Path | None  # where its conversation is kept
    max_turns: int | None


def emit(kind_of_event: str, /, **fields: object) -> None:
    print(json.dumps({"type": kind_of_event, **fields}), flush=True)
