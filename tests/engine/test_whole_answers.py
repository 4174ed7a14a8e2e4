"""The answer is what the model finally said, whole, and one member's trouble reaches no other."""

import json
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from researchkit.drill import calls
from researchkit.drill.script import Fail, Say
from researchkit.drill.world import DUMMY_KEY, put
from tests.model.server import BrokenOff
from tests.rig import COMMAND, FOR_EVER, in_turn, until

real = pytest.mark.real


def after_writing(preamble):
    return lambda request: calls.read(request)._replace(preamble=preamble)


@real
def test_a_chairs_draft_is_not_its_verdict(rig):
    rig.script(Say('I lean to {"verdict": "merge"}. But the loop never ends.\n{"verdict": "do not merge"}'))
    assert rig.run("council", "q", "--harnesses", "claude", "--json").json["verdict"]["verdict"] == "do not merge"


@real
@pytest.mark.every_harness
def test_a_short_review_before_a_last_check_is_in_the_answer_and_every_remark_is_stored(rig, vendor):
    review = "Do not merge: the loop has no limit on attempts, so a permanent failure hangs the caller."
    rig.script(in_turn(after_writing("Let me look."), after_writing(review), Say("My review above stands.")))
    rig.ask("q", vendor)
    (answer,) = rig.shown()["turns"][0]["answers"]
    assert answer["text"] == f"{review}\n\nMy review above stands."
    assert answer["remarks"] == ["Let me look."]


@real
@pytest.mark.parametrize("end", ["dropped", "closed"])
@pytest.mark.every_harness
def test_after_a_broken_connection_the_answer_is_the_new_reply_alone(rig, vendor, end):
    whole = "Do not merge. <!-- a comment is text too -->"
    rig.script(in_turn(Say("earlier turn"), BrokenOff("Merge it, the ABANDONED half", end=end), Say(whole)))
    rig.ask("q", vendor)
    done = rig.follow_up("and now?")
    assert done.answer["text"] == whole
    assert "ABANDONED" not in done.out
    if vendor == "claude":  # it tells its model to go on from whatever the history holds
        assert "ABANDONED" not in rig.sent(vendor)[-1].text


@real
@pytest.mark.every_harness
def test_a_reply_that_ends_at_the_output_cap_is_marked_as_cut_and_kept(rig, vendor):
    rig.script(Say("Merge it, unless", is_capped=True))
    answer = rig.ask("q", vendor, code=1).answer
    assert answer["error"]["kind"] == "limit"
    assert "cut off" in answer["error"]["message"]
    assert answer["text"].startswith("Merge it, unless")


def test_a_list_of_tools_that_cannot_be_read_fails_closed(rig):
    rig.stub("claude", "emit(type='system', subtype='init', tools=['Bash'], mcp_servers=['x']); result('ran')")
    assert rig.ask("q", "claude", code=1).answer["error"]["kind"] == "unsafe"


@real
@pytest.mark.parametrize("env", [{"A=B": "x"}, {"A": "x\0"}, {"A": "\ud800"}])
def test_a_variable_that_no_process_can_have_fails_its_member_alone_by_name(rig, env):
    put(rig.home / ".claude/settings.json", {"env": env})
    seats = rig.ask("q", "claude,codex").by_seat
    assert seats["codex"]["text"] == "ok"
    assert re.search(r"env in \S+settings.json has 'A", seats["claude"]["error"]["message"])


def with_patch(rig, patch, *arguments, **options):
    program = f"{patch}\nfrom researchkit.cli.main import main\nmain()"
    return rig.run("-c", program, *arguments, program=sys.executable, **options)


def test_a_fault_of_ours_in_one_member_keeps_its_traceback_and_spares_the_other(rig):
    rig.stub("claude", "init(); time.sleep(0 if 'haiku' in sys.argv else 1); result(' '.join(sys.argv))")
    patch = """
from researchkit.harnesses.claude import ClaudeReader
stdout = ClaudeReader.stdout
def broken(self, line):
    if "haiku" in line: raise RuntimeError("a bug")
    return stdout(self, line)
ClaudeReader.stdout = broken
"""
    done = with_patch(rig, patch, "advise-session", "q", "--harnesses", "claude:haiku,claude:opus", "--json")
    error = done.by_seat["claude"]["error"]
    assert done.by_seat["claude-2"]["status"] == "answered"
    assert error["kind"] == "internal"
    assert "RuntimeError: a bug." in error["message"]
    kept = Path(re.search(r"is in (\S+)\.$", error["message"])[1])
    assert kept.parent == rig.sessions / done.id
    assert "in broken" in kept.read_text()


def test_a_fault_of_ours_outside_a_turn_is_one_line_that_names_its_traceback(rig):
    patch = "from researchkit.sessions import search; search.listing = None"
    error = with_patch(rig, patch, "sessions", "list", "--json", code=1).json["error"]
    assert error["kind"] == "internal"
    assert "TypeError" in Path(re.search(r"is in (\S+)\.$", error["message"])[1]).read_text()


@real
def test_the_debug_log_shows_each_launch_its_stderr_and_its_exit_but_no_key_or_prompt(rig, vendor):
    put(rig.project / ".researchkit/personas/p.md", f"---\nmodel: {vendor}\n---\nA confidential persona.")
    rig.env["RESEARCHKIT_LOG"] = "debug"
    rig.script(Fail(400, f"You sent {DUMMY_KEY} with: a confidential question"))
    done = rig.run("persona", "ask", "p", "a confidential question", "--json", code=1)
    log = "\n".join(line for line in done.err.splitlines() if " researchkit: " in line)
    assert re.search(rf"{vendor} starts: .*bin/{vendor}", log)
    assert f"{vendor} exits with status" in log
    assert "confidential" not in log
    assert DUMMY_KEY not in log


def test_the_log_has_stderr_and_is_off_by_default(rig):
    rig.stub("claude", "print('a warning', file=sys.stderr, flush=True); init(); result('a')")
    assert rig.ask("q", "claude").err == ""
    rig.env["RESEARCHKIT_LOG"] = "debug"
    assert "claude stderr: a warning" in rig.ask("q", "claude").err


def test_an_answer_that_is_stored_before_its_check_says_so(rig):
    listing, go = rig.root / "listing", rig.root / "go"
    git = (rig.root / "bin/git").resolve()
    (rig.root / "bin/git").unlink()
    wait = f'case "$*" in *ls-files*) touch {listing}; until [ -e {go} ]; do sleep 0.05; done;; esac'
    put(rig.root / "bin/git", f'#!/bin/sh\n{wait}\nexec {git} "$@"\n').chmod(0o755)
    rig.stub(
        "claude",
        f"""
        init()
        while "haiku" in sys.argv and not os.path.exists({str(listing)!r}): time.sleep(0.05)
        result("plain" if "haiku" in sys.argv else "See absent.py:3")
        """,
    )
    owner = rig.start("advise-session", "q", "--harnesses", "claude:opus,claude:haiku", "--json")

    def stored():
        turns = [json.loads(path.read_text()) for path in rig.sessions.glob("rks_*/turns/0001.json")]
        return turns and turns[0]["answers"][1]["status"] == "answered" and turns[0]["answers"]

    unchecked = until(lambda: (answers := stored()) and answers[0]["text"] and answers[0])
    assert "Its citations could not be checked." in unchecked["notes"]
    go.touch()
    checked = rig.finish(owner).answer
    assert checked["citations"][0]["problem"] == "no such file"
    assert "Its citations could not be checked." not in checked["notes"]


def test_the_timeout_covers_a_repair(rig):
    rig.stub("claude", "init([], 'claude-fable-5-2'); time.sleep(2); result('not the shape')")
    assert rig.run("checkpoint", "q", "--timeout", "3", "--json", code=1).answer["error"]["kind"] == "timeout"


def test_a_quorum_that_is_not_reached_is_said(rig):
    rig.stub("claude", "init(); result('a')")
    assert "The quorum of 2 was not reached: 1 member answered." in rig.ask("q", "claude,codex", "--quorum", "2").err


def test_an_answer_that_arrived_while_we_were_stopped_past_the_timeout_is_kept(rig):
    started, go = rig.root / "started", rig.root / "go"
    rig.stub(
        "claude",
        f"""
        init(); open({str(started)!r}, "w")
        while not os.path.exists({str(go)!r}): time.sleep(0.05)
        result("word " * 100_000)
        """,
    )
    owner = rig.start("advise-session", "q", "--harnesses", "claude", "--timeout", "4", "--json")
    until(started.exists)
    owner.send_signal(signal.SIGSTOP)
    go.touch()
    time.sleep(4.5)
    owner.send_signal(signal.SIGCONT)
    assert len(rig.finish(owner).answer["text"]) == 500_000


def test_a_dry_run_says_who_would_fail(rig):
    put(rig.home / ".gemini/settings.json", "{")
    notices = rig.run("advise-session", "-", "--dry-run", "--json", stdin="word " * 240_000).json["notices"]
    assert [notice.split()[0] for notice in notices] == ["codex", "gemini"]
    assert "codex takes 1,048,576" in notices[0]


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_detached_turn_runs_with_standard_streams_closed(rig, closing):
    rig.stub("claude", "init(); result('the answer')")
    rig.run("-c", f"{COMMAND} advise-session q --harnesses claude --detach {closing}", program="/bin/sh")
    assert rig.run("sessions", "wait", "last", "--json").answer["text"] == "the answer"


def test_standing_evidence_is_attached_when_it_names_a_file(rig):
    put(rig.project / "ci.log", "the failing test")

    def planned(evidence):
        return rig.run("standing", "ask", "q", "--leaning", "x", "--evidence", evidence, "--dry-run", "--json").json

    assert "the failing test" in planned("ci.log")["members"][0]["prompt"]
    assert "<evidence>\nci.log is red\n" in planned("ci.log is red")["members"][0]["prompt"]
    assert "There is no file ci.lgo" in planned("ci.lgo")["notices"][0]


@real
@pytest.mark.parametrize("vendor", ["kimi"], indirect=True)
@pytest.mark.parametrize("command", ["council", "advise-session"])
@pytest.mark.every_harness
def test_a_key_that_a_killed_turn_left_is_cleared_by_the_next_command(rig, vendor, command):
    def holding_the_key():
        files = [path for path in rig.sessions.rglob("*") if path.is_file() and not path.is_symlink()]
        return [path for path in files if DUMMY_KEY.encode() in path.read_bytes()]

    rig.script(Say("late", FOR_EVER))
    owner = rig.start(command, "q", "--harnesses", vendor)
    until(lambda: rig.sent(vendor))
    rig.run("persona", "list")
    assert holding_the_key()
    owner.kill()
    until(lambda: not rig.processes())
    rig.run("persona", "list")
    assert holding_the_key() == []


@real
@pytest.mark.every_harness
def test_a_stream_that_closes_after_a_tool_call_is_not_taken_for_the_answer(rig, vendor):
    rig.script(in_turn(calls.read, BrokenOff("Half of an", end="closed"), Say("The whole answer.")))
    assert rig.ask("q", vendor).answer["text"] == "The whole answer."


@real
@pytest.mark.parametrize("vendor", ["claude", "gemini", "opencode"], indirect=True)
def test_an_emoji_that_a_stream_cuts_in_two_is_whole(rig, vendor):
    rig.script(Say("ok \ud83d\ude80!"))  # six pieces, so each half comes in a chunk of its own
    assert rig.ask("q", vendor).answer["text"] == "ok \U0001f680!"
