"""Signals, kills, full disks, queues and CLIs that misbehave."""

import json
import os
import resource
import signal
import threading

import pytest

from researchkit.drill.script import Fail, Say
from researchkit.harnesses.codex.recipe import nested
from researchkit.sessions.model import FORMAT
from tests.rig import COMMAND, FOR_EVER, in_turn, until

real = pytest.mark.real


def one_quick_one_stuck(rig, *args, **options):
    rig.script(lambda request: Say("the quick answer") if "opus" in request.model else Say("late", delay=FOR_EVER))
    return rig.start("advise-session", "q", "--harnesses", "claude:opus,claude:sonnet", *args, **options)


def read_until(process, text):
    seen = b""
    while text.encode() not in seen:
        chunk = os.read(process.stdout.fileno(), 4096)
        assert chunk, seen
        seen += chunk


def statuses(turn):
    return [turn["status"], *(answer["status"] for answer in turn["answers"])]


@real
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_finished_answers_and_prints_the_id(rig, number):
    owner = one_quick_one_stuck(rig)
    read_until(owner, "the quick answer")
    owner.send_signal(number)
    owner.send_signal(number)
    done = rig.finish(owner, code=128 + number)
    assert statuses(rig.shown(done.id)["turns"][0]) == ["cancelled", "answered", "cancelled"]
    until(lambda: not rig.processes())


def test_under_nohup_a_hangup_does_not_end_the_turn(rig):
    go = rig.root / "go"
    rig.stub("claude", f"init()\nwhile not os.path.exists({str(go)!r}): time.sleep(0.05)\nresult('the answer')")
    owner = rig.start(COMMAND, "advise-session", "q", "--harnesses", "claude", program="nohup")
    until(lambda: any(b"thinking" in path.read_bytes() for path in rig.sessions.glob("*/live/1.events")))
    owner.send_signal(signal.SIGHUP)
    go.touch()
    assert "the answer" in rig.finish(owner).out


@real
@pytest.mark.parametrize("sandbox", ["off", "auto"])
def test_after_kill_9_the_shown_answer_is_stored_and_no_process_lives(rig, sandbox):
    rig.configure(f'sandbox = "{sandbox}"')
    owner = one_quick_one_stuck(rig)
    read_until(owner, "the quick answer")
    owner.kill()
    until(lambda: not rig.processes())
    (turn,) = rig.shown()["turns"]
    assert statuses(turn) == ["failed", "answered", "failed"]
    assert turn["answers"][1]["error"]["kind"] == "worker_lost"


@real
def test_a_closed_stdout_loses_nothing(rig):
    owner = rig.start("advise-session", "q", "--harnesses", "claude,claude")
    owner.stdout.close()
    assert owner.wait(120) == 0  # its stdin is a pipe that nobody closes
    assert statuses(rig.shown()["turns"][0]) == ["done", "answered", "answered"]


@real
def test_a_reader_that_stops_reading_holds_up_neither_the_turn_nor_an_interrupt(rig):
    rig.script(Say("long " * 100_000))
    owner = rig.start("advise-session", "q", "--harnesses", "claude,claude")
    until(lambda: [row for row in rig.run("sessions", "list", "--json").json if row["status"] == "done"])
    owner.terminate()
    assert owner.wait(60) == 143


@real
def test_concurrent_follow_ups_queue_in_order(rig):
    rig.ask("opening", "claude")
    release = threading.Event()
    rig.script(lambda request: (release.wait(120), Say("answer"))[1])
    second = rig.start("advise-session", "second", "--session", "last")
    until(lambda: len(rig.sent("claude")) == 2)
    third = rig.start("advise-session", "third", "--session", "last")
    assert "Going on with" in third.stderr.readline()
    assert "Queued behind turn 2" in third.stderr.readline()
    until(lambda: "Queued behind turn 2" in rig.run("sessions", "wait", "last", "--timeout", "0", code=3).err)
    assert len(rig.sent("claude")) == 2
    release.set()
    rig.finish(second)
    rig.finish(third)
    assert [turn["question"] for turn in rig.shown()["turns"]] == ["opening", "second", "third"]
    assert "second" in rig.sent("claude")[-1].text


@real
def test_a_detached_turn_can_be_waited_on_and_cancelled(rig):
    session = rig.finish(one_quick_one_stuck(rig, "--detach")).id
    waiter = rig.start("sessions", "wait", session)
    read_until(waiter, "the quick answer")
    assert statuses(rig.run("sessions", "wait", session, "--timeout", "0", "--json", code=3).json) == [
        "running",
        "answered",
        "running",
    ]
    assert "is running" in rig.run("sessions", "rm", session, code=2).err
    assert rig.run("sessions", "cancel", session, "--json").json["cancelled"] == [1]
    assert rig.finish(waiter).id == session
    assert statuses(rig.shown()["turns"][0]) == ["cancelled", "answered", "cancelled"]
    until(lambda: not rig.processes())


@real
def test_a_killed_worker_shows_as_lost_and_the_next_follow_up_works(rig):
    rig.script(Say("late", delay=FOR_EVER))
    rig.ask("q", "claude", "--detach")
    until(lambda: rig.sent("claude"))
    (worker,) = [p for p in rig.processes() if "researchkit.worker" in " ".join(p.cmdline())]
    worker.kill()
    assert rig.run("sessions", "wait", "last", "--json", code=1).json["error"]["kind"] == "worker_lost"
    assert rig.run("sessions", "list", "--json").json[0]["status"] == "worker_lost"
    rig.script()
    assert rig.follow_up("again").json["status"] == "done"


@real
def test_a_timeout_from_the_environment_fails_that_member(rig):
    rig.env["RESEARCHKIT_CLI_TIMEOUT"] = "1.5"
    rig.script(Say("late", delay=FOR_EVER))
    assert rig.ask("q", "claude", code=1).answer["error"]["kind"] == "timeout"
    until(lambda: not rig.processes())


def test_a_long_wait_for_a_limit_is_not_sat_out(rig):
    rig.stub(
        "claude",
        "init(); emit(type='system', subtype='api_retry', error_status=429, retry_delay_ms=300_000); time.sleep(600)",
    )
    error = rig.ask("q", "claude", code=1).answer["error"]
    assert error["kind"] == "quota"
    assert "resets in 300 s" in error["message"]


@real
def test_a_plan_limit_gives_its_reset_time(rig):
    del rig.env["ANTHROPIC_API_KEY"]
    rig.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "dummy", "TZ": "UTC"}
    limits = {"status": "rejected", "reset": "4102444800", "representative-claim": "five_hour"}
    rig.script(
        Fail(429, "limit", "rate_limit_error", {f"anthropic-ratelimit-unified-{k}": v for k, v in limits.items()})
    )
    error = rig.ask("q", "claude", code=1).answer["error"]
    assert error["kind"] == "quota"
    assert "2100-01-01 00:00 UTC" in error["message"]


@pytest.mark.parametrize("sandbox", ["off", "auto"])
def test_a_cli_that_never_exits_and_leaves_a_stubborn_child_still_answers(rig, sandbox):
    rig.configure(f'sandbox = "{sandbox}"')
    rig.stub(
        "claude",
        """
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen(["sleep", "600"])
        init(); emit(type="new_kind", padding="x" * 20_000_000); result("the answer"); time.sleep(600)
        """,
    )
    assert rig.ask("q", "claude").answer["text"] == "the answer"
    until(lambda: not rig.processes())


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("pass", "empty"),
        ("print('<html>')", "malformed"),
        ("sys.exit('it broke')", "vendor"),
        ("init(); emit(type='result', subtype='success', is_error=True, result='API Error: 401')", "auth"),
        ("while True: sys.stdout.write('x' * 65536)", "too_large"),
        ("while True: sys.stderr.write('x' * 1_000_000 + '\\n')", "too_large"),
    ],
)
def test_a_cli_that_gives_no_answer_is_a_failure_with_its_cause(rig, body, kind):
    rig.stub("claude", body)
    assert rig.ask("q", "claude", code=1).answer["error"]["kind"] == kind


def test_an_unwritable_sessions_folder_is_an_error_before_anything_is_asked(rig):
    rig.stub("claude", f"open({str(rig.root / 'asked')!r}, 'w')")
    rig.env["RESEARCHKIT_SESSIONS_DIR"] = str(rig.project / "network_retry.py/sessions")
    assert rig.ask("q", "claude", code=2).json["error"]["kind"] == "storage"
    assert not (rig.root / "asked").exists()


def test_an_answer_that_the_disk_will_not_take_is_still_printed(rig):
    rig.stub("claude", "init(); result('word ' * 50_000)")
    done = rig.ask("q", "claude", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert len(done.answer["text"]) == 250_000
    assert "Not stored, so keep this output" in done.err
    assert rig.shown()["turns"][0]["question"] == "q"


def test_with_no_cli_installed_it_says_how_to_get_one(rig):
    rig.env["PATH"] = str(rig.root / "bin")
    done = rig.run("advise-session", "q", code=1)
    assert "npm install -g @openai/codex" in done.out
    assert "researchkit demo" in done.err
    assert done.id.startswith("rks_")


def test_a_model_cannot_send_escapes_or_displace_the_id(rig):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b [bold]x[/]\nsession_id: rks_000000000000"
    rig.stub("claude", f"init(); result({hostile + chr(0xD800)!r})")
    done = rig.run("advise-session", "q", "--harnesses", "claude")
    assert not any(control in done.out + done.err for control in "\x1b\x07\x9b")
    assert "[bold]x[/]" in done.out
    assert rig.shown(done.id)["turns"][0]["answers"][0]["text"] == hostile + "\ufffd"


def test_everything_stored_is_owner_only_whatever_the_umask(rig):
    rig.stub("claude", "init(); result('a')")
    rig.ask("q", "claude", "--detach", umask=0)
    rig.run("sessions", "wait", "last")
    top = rig.home / ".researchkit"
    assert {path.stat().st_mode & 0o077 for path in (top, *top.rglob("*"))} == {0}
    assert json.loads(next(top.glob("sessions/*/session.json")).read_text())["format"] == FORMAT


def test_a_broken_ignore_file_does_not_cost_the_answer(rig):
    (rig.project / ".ignore").write_text("[z-a]\n")
    rig.stub("claude", "init(); result('See foo.py:3')")
    assert rig.ask("q", "claude").answer["citations"][0]["problem"] == "no such file"


@real
@pytest.mark.usefixtures("os_layer")
@pytest.mark.parametrize(
    ("mode", "words"),
    [("read-only", "If an agent's sandbox blocks it"), ("workspace-write", "The caller's sandbox blocks the network")],
)
def test_inside_the_real_codexs_sandbox_the_error_says_what_is_blocked(rig, mode, words):
    rig.env["RESEARCHKIT_SESSIONS_DIR"] = str(rig.project / "sessions")
    command = {"cmd": f"{COMMAND} advise-session q --harnesses claude", "login": False, "yield_time_ms": 30_000}
    call = nested("exec_command", command)
    rig.script(
        in_turn(call._replace(arguments=f'// @exec: {{"yield_time_ms": 100000}}\n{call.arguments}'), Say("done"))
    )
    rig.run("exec", "-s", mode, "-", program="codex", stdin="Ask.")
    assert words in rig.sent("codex")[-1].tool_result
