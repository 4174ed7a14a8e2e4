"""Keeping a rehearsal on loopback."""

from researchkit.process import network


def go_offline() -> str:
    """Returns a sentence that says how well it worked."""
    if network.leave():
        return "The CLIs have no network but loopback."
    return "This system cannot cut the CLIs off from the network, so their proxy is set to a dead end."
