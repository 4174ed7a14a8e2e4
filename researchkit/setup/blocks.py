"""Appending a block of lines to a text, in such a way that removing it gives the same bytes back."""

import re


def line_end(text: str) -> str:
    """The one that most of its lines have."""
    with_return = text.count("\r\n")
    without_return = text.count("\n") - with_return
    return "\r\n" if with_return > without_return else "\n"


def append(text: str, block: str) -> str:
    """After a blank line. A text that ended without a line break still does."""
    newline = line_end(text)
    block = block.replace("\n", newline)
    if not text:
        return block + newline
    if text.endswith("\n"):
        return text + newline + block + newline
    return text + newline + newline + block


def remove(text: str, start: int, end: int) -> str:
    """Take out the block between these positions, with the line breaks that `append` put around it."""
    before = text[:start]
    after = text[end:]
    if not after:
        return re.sub(r"(\r?\n){1,2}\Z", "", before)
    rest_of_line = re.match(r"\r?\n", after)
    if rest_of_line is None:  # somebody has written on its last line
        return before + after
    after = after[rest_of_line.end() :]
    blank_line = re.search(r"(?<=\n)\r?\n\Z", before[-3:])
    text_follows_directly = bool(after) and after[0] not in "\r\n"
    # Without the blank line, what follows would run on from what comes before.
    if blank_line and not text_follows_directly:
        before = before.removesuffix(blank_line[0])
    elif not before:
        after = re.sub(r"\A\r?\n", "", after)
    return before + after
