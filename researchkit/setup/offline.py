"""Keeping a rehearsal on loopback."""

from researchkit.process import network
from researchkit.rehearsal.world import World


def go_offline() -> str:
    """Returns a sentence that says how well it worked."""
    if network.leave():
        return "The CLIs have no network but loopback."
    return "This system cannot cut the CLIs off from the network, so their proxy is set to a dead end."


def dead_end_proxy(world: World) -> dict[str, str]:
    """The scripted server refuses to tunnel, which stops whatever honours a proxy from leaving the machine."""
    proxies = {"HTTPS_PROXY": world.server.url, "NO_PROXY": "127.0.0.1,localhost"}
    return proxies | {name.lower(): value for name, value in proxies.items()}
