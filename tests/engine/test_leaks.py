"""What must not be printed, stored, left behind or shown to other users under default settings."""

import json
import socket

import pytest

from researchkit.drill.script import Fail, Say
from researchkit.drill.world import DUMMY_KEY
from researchkit.text.redaction import Redactor
from tests.rig import in_turn, until

real = pytest.mark.real


@real
@pytest.mark.parametrize("vendor", ["claude", "gemini", "grok", "kimi", "opencode"], indirect=True)
def test_a_key_that_an_error_quotes_is_not_printed_stored_or_exported(rig, vendor):
    rig.ask("q", vendor)
    rig.script(Fail(400, f"The key {DUMMY_KEY} was revoked."))
    done = rig.follow_up("and?", code=1)
    assert "<redacted> was revoked" in done.answer["error"]["message"]
    assert DUMMY_KEY not in done.out + done.err + rig.run("sessions", "export", "last").out
    assert [
        path for path in rig.sessions.rglob("*") if path.is_file() and DUMMY_KEY.encode() in path.read_bytes()
    ] == []


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Bad key abcdef0123456789.", "Bad key <redacted>."),
        ("Bad key abcdef012…", "Bad key <redacted>…"),
        ("X-Team was headervalue1", "X-Team was <redacted>"),
        ("No from-a-dotenv-file", "No <redacted>"),
        ("Missing environment variable: TEAM_KEY", "Missing environment variable: TEAM_KEY"),
        ("Cannot open /etc/google.json, Someone", "Cannot open /etc/google.json, Someone"),
    ],
)
def test_only_keys_are_redacted(said, shown):
    env = {"A_KEY": "abcdef0123456789", "CUSTOM_HEADERS": "X-Team: headervalue1", "GIT_AUTHOR_NAME": "Someone"}
    env["GOOGLE_APPLICATION_CREDENTIALS"] = "/etc/google.json"
    assert Redactor(env, ['env_key = "TEAM_KEY"', "TEAM_KEY=from-a-dotenv-file\n"])(said) == shown


@real
def test_a_codex_providers_query_is_sent_and_is_in_no_arguments(rig):
    with (rig.home / ".codex/config.toml").open("a") as config:
        config.write('\nquery_params = { code = "query-secret" }\n')
    seen = []

    def look_around(request):
        seen.extend(" ".join(process.cmdline()) for process in rig.processes())
        return Say("ok")

    rig.script(look_around)
    first = rig.ask("q", "codex").answer
    assert rig.follow_up("and?").answer["vendor_session_id"] == first["vendor_session_id"]
    assert {request.query for request in rig.sent("codex")} == {"code=query-secret"}
    assert any("--strict-config" in command for command in seen)
    assert [command for command in seen if "query-secret" in command] == []
    assert list(rig.sessions.rglob("config.toml")) == []


def copies(rig):
    return {*rig.home.glob(".claude/projects/*/*.jsonl"), *rig.home.glob(".codex/sessions/*/*/*/*.jsonl")}


@real
def test_removing_a_session_removes_the_vendors_copies_of_it_and_no_other(rig):
    other = rig.ask("another question", "claude,codex").id
    kept = copies(rig)
    rig.script(codex=in_turn(Fail(429, "slow down"), Say("ok")))  # which leaves a thread that no answer names
    doomed = rig.ask("q", "claude,codex").id
    assert len(copies(rig) - kept) == 3
    assert rig.run("sessions", "rm", doomed).err == ""
    assert copies(rig) == kept
    answers = rig.follow_up("and?", session=other).json["answers"]
    assert [note for answer in answers for note in answer["notes"] if "Rebuilt" in note] == []
    (rig.sessions / other / "vendor-sessions").unlink()  # as an earlier release stored it
    rig.run("sessions", "rm", other)
    assert copies(rig) == set()


def test_the_door_answers_with_a_protocol_version_that_it_supports(rig):
    go = rig.root / "go"
    rig.stub("claude", f"init()\nwhile not os.path.exists({str(go)!r}): time.sleep(0.05)\nresult('ok')")
    owner = rig.start("ask", "q", "--harnesses", "claude")
    (rig.root / "door").symlink_to(until(lambda: next(rig.sessions.glob("*/vendor/*/run/door"), None)))
    agreed = []
    with socket.socket(socket.AF_UNIX) as connection:
        until(lambda: connection.connect_ex(str(rig.root / "door")) == 0)
        stream = connection.makefile("rw")
        for offered in ("2025-03-26", "2099-01-01"):
            request = {"id": 1, "method": "initialize", "params": {"protocolVersion": offered}}
            print(json.dumps(request), file=stream, flush=True)
            agreed.append(json.loads(stream.readline())["result"]["protocolVersion"])
    go.touch()
    rig.finish(owner)
    assert agreed == ["2025-03-26", "2025-11-25"]
