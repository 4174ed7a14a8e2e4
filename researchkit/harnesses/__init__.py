"""One file per vendor, with no I/O: a request and the vendor's settings give a launch; lines and exit give events."""

from importlib import import_module

from researchkit.harnesses.contract import Harness


def harness_named(name: str) -> Harness:
    """`name` is a row of `presets/data/harnesses.toml`, and so a module here that defines `HARNESS`."""
    harness: Harness = import_module(f"{__name__}.{name}").HARNESS
    return harness
