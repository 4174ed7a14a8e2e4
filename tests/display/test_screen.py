from pathlib import Path

import pytest

from researchkit.cli import screen, streams
from researchkit.sessions.events import Activity
from researchkit.sessions.model import Turn
from researchkit.sessions.store import Session
from tests.rig import until


def test_a_pipe_gets_a_heartbeat_on_stderr_that_says_what_each_member_is_doing(capfd, monkeypatch):
    monkeypatch.setattr(screen, "HEARTBEAT", 0.05)
    shown = screen.Screen(Session(Path("rks_x")), "session", screen.Output())
    shown(Activity(seat="codex", doing="reading a.py"))
    until(lambda: "rks_x is still running: codex reading a.py" in capfd.readouterr().err)
    shown.close(bool)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(("seconds", "is_terminal", "rings"), [(31, True, True), (29, True, False), (31, False, False)])
def test_a_terminal_is_notified_when_a_long_turn_ends(monkeypatch, capfd, seconds, is_terminal, rings):
    monkeypatch.setattr(streams, "is_terminal", lambda descriptor: is_terminal)
    shown = screen.Screen(Session(Path("rks_x")), "session", screen.Output())
    times = {"started_at": "2999-01-01T00:00:00Z", "finished_at": f"2999-01-01T00:00:{seconds}Z"}
    shown.notify_if_long(Turn(turn=1, question="q", cwd="/", **times))
    shown.close(lambda: False)
    assert capfd.readouterr().err == ("\x1b]9;researchkit: rks_x has ended\x1b\\\a" if rings else "")
