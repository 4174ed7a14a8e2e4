"""One package per vendor, with no I/O: a request and settings give a launch; lines and an exit give events."""

from importlib import import_module

from researchkit.config.vendors import vendors
from researchkit.harnesses.api import Api
from researchkit.harnesses.contract import Harness
from researchkit.harnesses.recipe import Recipe


def harness_named(name: str) -> Harness:
    """A row of `presets/data/harnesses.toml` is a package here that defines `HARNESS`. Any other is an endpoint."""
    if name not in vendors():
        return Api(name)
    harness: Harness = import_module(f"{__name__}.{name}").HARNESS
    return harness


def recipe_named(name: str) -> Recipe:
    """From that package's `recipe.py`."""
    recipe: Recipe = import_module(f"{__name__}.{name}.recipe").RECIPE
    return recipe
