import json
import shutil

import pytest

from researchkit.errors import ResearchKitError
from researchkit.modes.advisers.escalate import route


@pytest.mark.parametrize(
    ("model", "effort", "target"),
    [
        ("claude-sonnet-5-6", "low", "low"),
        ("opus", "max", "max"),
        ("gpt-6.1-terra", "high", "high"),
        ("Luna", "medium", "medium"),
        ("claude-fable-5-2[1m]", "low", "medium"),
        ("gpt-6.2-sol", "xhigh", "max"),
        ("gpt-6.3-astra", "high", "xhigh"),
    ],
)
def test_the_route_is_always_stronger(model, effort, target):
    assert str(route(model, effort)) == f"claude:fable@{target}"


@pytest.mark.parametrize(
    ("model", "effort", "kind"),
    [
        ("fable", "max", "ceiling"),
        ("sol", "ultra", "ceiling"),
        ("solar", "low", "unknown_context"),
        ("opus", "", "unknown_context"),
        ("opus-fable", "low", "ambiguous_context"),
    ],
)
def test_no_route_is_an_error_of_its_own(model, effort, kind):
    with pytest.raises(ResearchKitError) as raised:
        route(model, effort)
    assert raised.value.kind == kind


@pytest.mark.real
def test_the_caller_is_found_in_a_transcript_that_the_real_claude_wrote(rig):
    session = json.loads(rig.run("-p", "hi", "--model", "fable", "--output-format", "json", program="claude").out)[
        "session_id"
    ]
    rig.run("-p", "again", "--model", "sonnet", "--resume", session, program="claude")
    (transcript,) = rig.home.glob(f".claude/projects/*/{session}.jsonl")
    with transcript.open("a") as file:
        print(
            json.dumps({"type": "assistant", "isSidechain": True, "message": {"model": "claude-fable-5-2"}}), file=file
        )
    rig.env |= {"CLAUDE_CODE_SESSION_ID": session, "CLAUDE_EFFORT": "high"}

    taken = rig.run("escalate", "--json", stdin="the packet").json["route"]
    request = rig.server.requests[-1]
    assert "fable" in request.model
    assert request.effort == "high"
    assert request.tools == []
    assert "the packet" in request.latest
    assert "sonnet" in taken["from"]
    assert taken["model"] == request.model
    assert taken["model_status"] == "verified"
    assert taken["effort_status"] == "requested"
    assert list(rig.home.glob(".claude/projects/*/*.jsonl")) == [transcript]
    assert "packet only, not the whole conversation" in rig.run("sessions", "show", "last").out

    shutil.copytree(transcript.parent, transcript.parent.with_name("copy"))
    assert rig.run("escalate", "--json", stdin="p", code=2).json["error"]["kind"] == "ambiguous_context"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("init(); time.sleep(600)", "model"),
        ("init(['Read'], 'claude-fable-5-2'); time.sleep(600)", "unsafe"),
        ("print('garbage')", "malformed"),
        ("init([], 'claude-fable-5-2'); result('from nobody')", "malformed"),
        ("sys.exit(3)", "vendor"),
        ("time.sleep(600)", "timeout"),
    ],
)
def test_each_fault_of_the_child_ends_in_its_own_error(rig, body, kind):
    rig.stub("claude", body)
    timeout = "0.5" if kind == "timeout" else "100"
    done = rig.run("escalate", "--from", "opus@low", "--timeout", timeout, "--json", stdin="packet", code=1).json
    assert done["error"]["kind"] == kind
    assert done["route"]["model_status"] == "requested"


def test_bad_context_and_bad_packets_send_nothing(rig):
    def refusal(*args, stdin="packet"):
        return rig.run("escalate", *args, "--json", stdin=stdin, code=2).json["error"]["kind"]

    assert refusal() == "unknown_context"
    assert refusal("--from", "opus@low", stdin="x" * 200_001) == "too_large"
    assert refusal("--from", "opus@low", stdin=" ") == "usage"
    rig.env["RESEARCHKIT_MEMBER"] = "claude"
    assert refusal("--from", "opus@low") == "recursion"
    assert not rig.sessions.exists()
