"""The debug log, and the traceback of a fault that is researchkit's own."""

import logging
import os
import sys
import traceback
from functools import cache
from pathlib import Path

from researchkit.config import private
from researchkit.errors import Kind, ResearchKitError
from researchkit.text.escaping import inert
from researchkit.text.wording import one_line

_logger = logging.getLogger("researchkit")


@cache
def _configure() -> None:
    """A program that uses the Python API can attach its own handler instead."""
    if os.environ.get("RESEARCHKIT_LOG", "").strip().lower() != "debug":
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s researchkit: %(message)s"))
    _logger.addHandler(handler)
    _logger.setLevel(logging.DEBUG)
    _logger.propagate = False


def enabled() -> bool:
    _configure()
    return _logger.isEnabledFor(logging.DEBUG)


def debug(message: str, *values: object) -> None:
    if enabled():
        _logger.debug("%s", inert(message % values))


def internal_error(error: BaseException, folder: Path) -> ResearchKitError:
    """Keeps the traceback in `folder`, and gives the error that names the file."""
    report = "".join(traceback.format_exception(error))
    debug("%s", report)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    message = f"researchkit failed: {type(error).__name__}: {one_line(str(error), 300).rstrip('.')}."
    path = folder / f"traceback-{os.urandom(3).hex()}.txt"
    try:
        private.make_dir(folder)
        private.write(path, report)
    except OSError:
        hint = "Please report this, with the traceback that RESEARCHKIT_LOG=debug prints."
        return ResearchKitError(message, hint, kind=Kind.INTERNAL, exit_code=1)
    return ResearchKitError(
        f"{message} The traceback is in {path}.", "Please report it.", kind=Kind.INTERNAL, exit_code=1
    )
