"""What `install` wrote, kept beside it, so that it never has to guess what is its own."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

NAME = "installed.json"


class Written(BaseModel):
    """Our part of one file."""

    created: bool = False  # there was no such file
    servers: dict[str, dict[str, Any]] = {}  # each entry as it was written
    digest: str | None = None  # of a skill, or of the standing instruction
    # What a JSON file needed before it could hold an entry.
    added_root: bool = False
    added_table: bool = False
    opened_root: bool = False  # it was written as {}
    opened_table: bool = False


class Edit(NamedTuple):
    """What one file should become."""

    text: str
    written: Written  # what is ours in it afterwards
    remarks: Sequence[str] = ()  # for the user; each follows the file's path


class Receipt(BaseModel):
    """Paths are from the project, or else absolute."""

    files: dict[str, Written] = {}
    created: list[str] = []  # the files and folders that were not there before


def digest(text: str) -> str:
    """The same whichever line ends git checked the file out with."""
    content = text.replace("\r\n", "\n").encode()
    return hashlib.sha256(content).hexdigest()[:16]
