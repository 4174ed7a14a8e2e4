"""Ask several vendors' coding CLIs one question at once. The public API is what `__all__` names."""

from researchkit.errors import ResearchKitError

__version__ = "0.2.0"
__all__ = [
    "ResearchKitError",
    "__version__",
    "advise",
    "ask",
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

TYPE_CHECKING = False  # spares every helper process the import of `typing`
if TYPE_CHECKING:
    from researchkit.api import (
        advise,
        ask,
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
        if name == "aio":
            from importlib import import_module

            return import_module("researchkit.aio")
        if name not in __all__:
            raise AttributeError(f"module 'researchkit' has no attribute {name!r}")
        from researchkit import api

        return getattr(api, name)
