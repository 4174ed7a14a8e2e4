"""In a real pseudo-terminal."""

import shutil
import threading

import pexpect
import pyte
import pytest

from researchkit.drill import calls
from researchkit.drill.script import Fail, Say
from researchkit.drill.world import put
from tests.model.server import BrokenOff
from tests.modes.replies import QUESTION, REPORT, fitting
from tests.rig import COMMAND, FOR_EVER, in_turn, until

pytestmark = pytest.mark.real


class Terminal:
    def __init__(self, rig, *args, columns=80):
        env = rig.env | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(COMMAND, list(args), cwd=rig.project, env=env, dimensions=(200, columns))
        self.screen = pyte.Screen(columns, 200)
        self._stream = pyte.ByteStream(self.screen)

    @property
    def text(self):
        try:
            while True:
                self._stream.feed(self.child.read_nonblocking(65536, 0.02))
        except (pexpect.TIMEOUT, pexpect.EOF):
            return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def shows(self, text):
        until(lambda: text in self.text)

    def type(self, keys, prompt=">"):
        until(lambda: self.text.endswith(prompt))
        before = self.text
        self.child.send(keys)
        until(lambda: self.text != before)

    def end(self):
        until(lambda: self.text and not self.child.isalive())
        return self.child.exitstatus


@pytest.mark.parametrize("columns", [80, 160])
def test_a_live_row_gives_way_to_rendered_markdown(rig, columns):
    seen = {"retry": threading.Event(), "read": threading.Event()}
    answer = Say("**Sound** in __init__.py for List<T>, [red]plainly[/red] &#27;[2J \x1b]0;owned\x07")
    held = lambda event, reply: lambda request: (seen[event].wait(120), reply(request))[1]  # noqa: E731
    rig.script(in_turn(Fail(429, "slow down"), held("retry", calls.read), held("read", lambda request: answer)))
    terminal = Terminal(rig, "advise-session", "q", "--harnesses", "claude", columns=columns)
    terminal.shows("retrying: 429")
    seen["retry"].set()
    terminal.shows("reading network_retry.py")
    seen["read"].set()
    assert terminal.end() == 0
    assert "Sound in __init__.py for List<T>, [red]plainly[/red]" in terminal.text
    assert "200 tokens in" in terminal.text
    assert "reading" not in terminal.text
    assert terminal.screen.title == ""
    assert terminal.text.splitlines()[-1].startswith("session_id: rks_")


def test_a_chat_has_paste_history_commands_and_a_ctrl_c_that_only_cancels_the_turn(rig):
    rig.script(lambda request: Say("late", FOR_EVER) if request.latest.strip().endswith("hang") else fitting(request))
    put(rig.project / "notes.md", "the notes")
    terminal = Terminal(rig, "advise-session", "-i", "--harnesses", "claude,codex")
    terminal.type("\x1b[200~line one\nline two\x1b[201~\r")
    terminal.shows("said by codex")
    assert "line one\nline two" in rig.sent("codex")[0].latest
    terminal.type("/only codex hang\r")
    until(lambda: len(rig.sent("codex")) == 2)
    terminal.child.sendintr()
    terminal.shows("cancelled")
    terminal.type("/file missing\r")
    terminal.shows("does not exist")
    terminal.type("/file notes.md\r")
    terminal.type("/diff\r")
    terminal.shows("notes.md, git diff")
    terminal.type("/share\r")
    until(lambda: len(rig.sent("codex")) == 3)
    assert all(part in rig.sent("codex")[-1].latest for part in ("the notes", "said by claude", "+MAX_DELAY"))
    terminal.type("/verdict\r")
    terminal.shows("Chaired by claude")
    terminal.type("\x1b[A")
    until(lambda: terminal.text.endswith("> /verdict"))
    terminal.child.send("\x15\x04")
    assert terminal.end() == 0
    turns = rig.shown(terminal.text.split()[-1])["turns"]
    assert [turn["status"] for turn in turns] == ["done", "cancelled", "done"]


def test_an_interview_runs_inline_and_can_be_stopped(rig):
    rig.script(in_turn(QUESTION, QUESTION, REPORT))
    terminal = Terminal(rig, "interview", "retries")
    terminal.shows("What hurts most?")
    terminal.type("1\r", prompt="now:")
    terminal.type("/stop\r", prompt="now:")
    assert terminal.end() == 0
    assert "The developer answers: Hangs" in rig.sent("claude")[1].latest
    assert "The report is in" in terminal.text


def test_the_live_view_shows_the_newest_lines_while_they_are_written(rig):
    lines = "".join(f"Line {number} of the draft\n" for number in range(1, 9))
    rig.script(BrokenOff(f"{lines}The last \x1b]0;owned\x07 line.", end="stalled"))
    terminal = Terminal(rig, "advise-session", "q", "--harnesses", "claude")
    terminal.shows("The last ␛]0;owned␇ line.")
    assert "Line 7 of the draft" in terminal.text
    assert "Line 1 of" not in terminal.text
    assert terminal.screen.title == ""
    terminal.child.sendintr()
    assert terminal.end() == 130
    assert "Line 1 of the draft" in rig.shown()["turns"][0]["answers"][0]["text"]


def test_at_80_columns_a_table_loses_nothing_and_places_and_failures_stand_beside_the_claim(rig):
    name = "x" * 90
    link = f"[here]({rig.project}/network_retry.py#L2)"
    rig.script(Say(f"# Title\n\nIt is {link}. See `network_retry.py:900` too.\n\n| a | b |\n|-|-|\n| {name} | c |"))
    (rig.root / "bin/gemini").unlink()
    terminal = Terminal(rig, "advise-session", "q")
    assert terminal.end() == 0
    text = " ".join(terminal.text.split())
    assert "It is here (network_retry.py:2). See network_retry.py:900 [citation failed:" in text
    assert "…" not in text
    assert text.count("x") - text.count("codex") == 2 * len(name)
    assert "\nTitle" in terminal.text
    assert "gemini is not installed: npm install" in text
    assert "Bottom line" in text


def test_a_chat_changes_seats_counts_exports_and_completes(rig):
    rig.script(fitting)
    put(rig.project / "notes-on-retry.md", "the notes")
    terminal = Terminal(rig, "advise-session", "-i", "--harnesses", "claude", "first")
    terminal.type("/add codex\r")
    terminal.shows("goes to claude, codex.")
    terminal.type("/drop claude\r")
    terminal.shows("goes to codex.")
    terminal.type("/file notes-\t")
    terminal.type("\r", prompt="/file notes-on-retry.md")
    terminal.type("/us\t")
    terminal.type("\r", prompt="/usage")
    terminal.shows("TOKENS IN")
    terminal.type("/export out.html\r")
    terminal.shows("Wrote out.html")
    terminal.type("/export out.html\r")
    terminal.shows("File exists")
    terminal.type("/quit\r")
    assert terminal.end() == 0
    assert "said by claude" in (rig.project / "out.html").read_text()


def test_install_offers_the_hosts_that_are_present(rig):
    (rig.root / "bin/gemini").unlink()
    for folder in (".gemini", ".cursor"):
        shutil.rmtree(rig.home / folder, ignore_errors=True)
    terminal = Terminal(rig, "install")
    terminal.type("y\r", prompt="[y/N]:")
    assert terminal.end() == 0
    assert (rig.project / ".codex/config.toml").exists()
    assert not (rig.project / ".gemini").exists()
    assert not (rig.project / ".cursor").exists()


def test_a_key_lets_go_of_a_slow_member_while_the_chair_goes_on(rig):
    rig.script(fitting, codex=Say("late", FOR_EVER))
    terminal = Terminal(rig, "council", "q", "--harnesses", "claude,codex")
    terminal.shows("Ctrl-\\ goes on without codex")
    terminal.child.send("\x1c")
    assert terminal.end() == 0
    assert "Verdict" in terminal.text
    assert [answer["status"] for answer in rig.shown()["turns"][0]["answers"]] == ["answered", "cancelled"]
