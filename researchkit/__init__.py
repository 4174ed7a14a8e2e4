"""Ask several vendors' coding CLIs one question at once. The public API is what `__all__` names."""

from importlib import import_module
from typing import TYPE_CHECKING

from researchkit.errors import ResearchKitError

__version__ = "0.3.0"
__all__ = [
    "ResearchKitError",
    "__version__",
    "advise",
    "ask",
    "backtest",
    "cancel",
    "change_seats",
    "checkpoint",
    "council",
    "escalate",
    "explore",
    "export",
    "interview",
    "list_sessions",
    "persona",
    "persona_check",
    "persona_list",
    "persona_new",
    "persona_timeline",
    "review",
    "review_report",
    "show",
    "standing",
    "standing_record",
    "standing_report",
    "usage",
    "wait",
]

if TYPE_CHECKING:
    from researchkit.api import (
        advise,
        ask,
        backtest,
        cancel,
        change_seats,
        checkpoint,
        council,
        escalate,
        explore,
        export,
        interview,
        list_sessions,
        persona,
        persona_check,
        persona_list,
        persona_new,
        persona_timeline,
        review,
        review_report,
        show,
        standing,
        standing_record,
        standing_report,
        usage,
        wait,
    )
else:

    def __getattr__(name: str) -> object:
        """The API loads every command, which the command line and our helper programs do without."""
        if name == "aio":
            return import_module("researchkit.aio")
        if name not in __all__:
            raise AttributeError(f"module 'researchkit' has no attribute {name!r}")
        return getattr(import_module("researchkit.api"), name)
