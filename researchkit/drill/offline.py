"""Keeping a rehearsal on loopback."""

import os
import sys

from researchkit.process import network


def go_offline() -> str:
    """Returns a sentence that says how well it worked."""
    if network.leave():
        return "The CLIs have no network but loopback."
    return "This system cannot cut the CLIs off from the network, so their proxy is set to a dead end."


def main() -> None:
    """Runs the command in the arguments, with no network where that can be had."""
    network.leave()
    os.execv(sys.argv[1], sys.argv[1:])
