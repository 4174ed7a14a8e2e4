"""Settings that make the command start sooner. They change the whole process, so the Python API does without."""

import gc
import sys
from types import ModuleType

_OBJECTS_AT_START_UP = 70_000  # about as many as loading makes, and hardly any of them is garbage


def shorten() -> None:
    _put_off_collecting_garbage()
    _go_without_pydantic_plugins()


def _put_off_collecting_garbage() -> None:
    """Only the first time. After that, rare collections would let a big review's memory grow."""
    usual = gc.get_threshold()

    def collect_as_usual(phase: str, details: object) -> None:
        gc.freeze()  # so that no collection looks at what was loaded
        gc.set_threshold(*usual)
        gc.callbacks.remove(collect_as_usual)

    gc.set_threshold(_OBJECTS_AT_START_UP)
    gc.callbacks.append(collect_as_usual)


def _go_without_pydantic_plugins() -> None:
    """Pydantic reads every installed package's metadata to find them, which takes a tenth of our start-up.

    Its own switch, PYDANTIC_DISABLE_PLUGINS, spares only a part of that, and every member would inherit it.
    """
    loader = ModuleType("pydantic.plugin._loader")
    vars(loader)["get_plugins"] = list
    sys.modules.setdefault(loader.__name__, loader)
