"""Settings that make the command start sooner. They change the whole process, so the Python API does without."""

import gc
import sys
from types import ModuleType

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # start-up makes about as many, and none of them is garbage


def shorten() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _go_without_pydantic_plugins()


def _go_without_pydantic_plugins() -> None:
    """Pydantic reads every installed package's metadata to find them, which takes a tenth of our start-up.

    Its own switch, PYDANTIC_DISABLE_PLUGINS, spares only a part of that, and every member would inherit it.
    """
    loader = ModuleType("pydantic.plugin._loader")
    vars(loader)["get_plugins"] = list
    sys.modules.setdefault(loader.__name__, loader)
