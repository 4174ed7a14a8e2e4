from researchkit.cli import screen
from researchkit.sessions.events import Activity
from tests.rig import until


def test_a_pipe_gets_a_heartbeat_on_stderr_that_says_what_each_member_is_doing(capfd, monkeypatch):
    monkeypatch.setattr(screen, "HEARTBEAT", 0.05)
    shown = screen.Screen("rks_x", "session", screen.Output())
    shown(Activity(seat="codex", doing="reading a.py"))
    until(lambda: "rks_x is still running: codex reading a.py" in capfd.readouterr().err)
    shown.close(bool)
    assert capfd.readouterr().out == ""
