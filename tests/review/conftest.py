import pytest

from tests.review.panel import Panel


@pytest.fixture
def panel(rig):
    """Two seats of a fake claude, whose models are `one` and `two`."""
    rig.fake_clis(others=[])
    return Panel(rig, "claude:one,claude:two")


@pytest.fixture
def vendors(rig):
    """The default three, for a test marked `real` or `fake`."""
    return Panel(rig, "claude,codex,gemini")
