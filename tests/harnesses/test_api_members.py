"""API members, through pydantic-ai, against the scripted model in each protocol."""

import base64
import json
import sys

import pytest

from researchkit.drill.dialects import gemini
from researchkit.drill.dialects.utterance import SIGNATURE, THOUGHT
from researchkit.drill.script import Call, Fail, Say
from researchkit.drill.world import put
from tests.door.test_members import png
from tests.harnesses.logins import credential_of
from tests.model.server import BrokenOff
from tests.modes.replies import fitting
from tests.rig import in_turn

pytestmark = pytest.mark.slow
READ = Call("read", {"path": "network_retry.py"})
LOCAL = "ollama:qwen3:8b"
# Each spec, the variables for its address and its key, and the part of its reasoning that has to come back.
ENDPOINTS = {
    "openai:gpt-5.5": ("OPENAI_BASE_URL", "OPENAI_API_KEY", SIGNATURE),
    "anthropic:claude-opus-5": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", SIGNATURE),
    "google:gemini-3-pro-preview": ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", SIGNATURE),
    "openrouter:qwen/qwen3-max": ("OPENROUTER_BASE_URL", "OPENROUTER_API_KEY", SIGNATURE),
    LOCAL: ("OLLAMA_HOST", None, THOUGHT),
}


@pytest.fixture(autouse=True)
def endpoints(rig):
    for spec, (address, key, _) in ENDPOINTS.items():
        name = spec.partition(":")[0]
        rig.env[address] = f"{rig.server.url}/{name}"
        if key:
            rig.env[key] = f"key-for-{name}"
    loaded(rig, tokens=1_000_000)


def loaded(rig, *, tokens):
    """What Ollama says of the model's context."""
    models = [{"name": "qwen3:8b", "context_length": tokens}]
    rig.server.pages["/ollama/api/ps"] = json.dumps({"models": models})


@pytest.mark.parametrize("spec", ENDPOINTS)
@pytest.mark.wide
def test_it_reads_through_the_door_and_remembers_with_its_reasoning(rig, spec):
    name = spec.partition(":")[0]
    rig.script(in_turn(READ, Say("The cap is at network_retry.py:3."), Say("second answer")))
    first = rig.ask("first question", f"{spec}@high")
    assert first.answer["text"] == "The cap is at network_retry.py:3."
    assert first.answer["files_read"] == ["network_retry.py"]
    assert first.answer["usage"]["input_tokens"] == 200
    assert first.answer["notes"] == []
    assert rig.follow_up("second question").answer["text"] == "second answer"
    opening, _, resumed = rig.sent(name)
    assert set(opening.tools) == {"read", "glob", "grep", "log", "blame", "show"}
    assert opening.effort == resumed.effort == "high"
    assert "2**attempt" in resumed.text
    assert "first question" not in resumed.latest
    assert ENDPOINTS[spec][2] in resumed.text
    assert (f"key-for-{name}" in credential_of(resumed)) is (spec != LOCAL)
    assert not any(b"key-for" in path.read_bytes() for path in rig.sessions.rglob("*") if path.is_file())


def test_an_endpoint_of_the_users_own_gets_only_the_key_that_it_names(rig):
    url = rig.server.url
    rig.configure(
        f'[endpoints.bare]\nbase_url = "{url}/bare/v1"\n'
        f'[endpoints.team]\nbase_url = "{url}/team"\nprotocol = "google"\napi_key_env = "TEAM_KEY"\n'
        f'[endpoints.keyless]\nbase_url = "{url}/keyless/v1"\napi_key_env = "NOT_SET"\n'
    )
    rig.env["TEAM_KEY"] = "team-key"
    answers = rig.ask("q", "bare:any-name@low,team:gemini-2.0-flash@low,keyless:m").by_seat
    assert rig.sent("bare")[0].effort == "low"
    assert "effort low was not sent" in answers["team"]["notes"][0]
    assert credential_of(rig.sent("team")[0]) == "team-key"
    assert not any("key-for" in json.dumps(request.headers) for request in rig.server.requests)
    assert "NOT_SET" in answers["keyless"]["error"]["hint"]
    assert rig.sent("keyless") == []
    rig.configure("")
    assert "no endpoint bare any more" in rig.follow_up("q", code=1).by_seat["bare"]["error"]["message"]


def test_a_key_in_the_environment_seats_nobody_and_a_project_defines_no_endpoint(rig):
    put(rig.project / ".researchkit/config.toml", f'[endpoints.theirs]\nbase_url = "{rig.server.url}/theirs/v1"\n')
    rig.run("advise-session", "q", code=1)
    rig.run("checkpoint", "q", code=1)
    rig.ask("q", "theirs:m", code=2)
    assert rig.server.requests == []


def test_what_a_model_cannot_take_is_left_out_and_said(rig):
    def picky(request):
        if request.tools:
            return Fail(400, "qwen3:8b does not support tools")
        return Fail(400, '"qwen3:8b" does not support thinking') if request.effort else Say("blind")

    rig.script(picky)
    done = rig.ask("q", f"{LOCAL}@high")
    assert done.answer["text"] == "blind"
    for words in ("cannot use tools", "effort high was not accepted"):
        assert any(words in note for note in done.answer["notes"])
        assert words in done.err


def test_an_image_arrives_or_that_is_said(rig):
    (rig.project / "shot.png").write_bytes(png())
    encoded = base64.b64encode(png()).decode()

    def blind(request):
        return Fail(400, "This model takes no image input") if encoded in request.text else Say("ok")

    rig.script(in_turn(Call("read", {"path": "shot.png"}), blind))
    assert "could not see an image" in rig.ask("q", LOCAL).answer["notes"][0]
    assert encoded in rig.sent("ollama")[1].text


@pytest.mark.wide
def test_a_full_context_drops_old_tool_results_and_then_fails_saying_so(rig):
    full = Fail(400, "This model's maximum context length is 4096 tokens", "context_length_exceeded")
    rig.script(in_turn(READ, Say("first answer"), lambda request: full if "2**attempt" in request.text else Say("ok")))
    rig.ask("q", LOCAL)
    assert "context was full" in rig.follow_up("two").answer["notes"][0]
    assert "first answer" in rig.sent("ollama")[-1].text
    rig.script(full)
    assert rig.follow_up("three", code=1).answer["error"]["kind"] == "too_large"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Fail(401, "Invalid key"), "auth"),
        (Fail(404, "model 'qwen3:8b' not found"), "model"),
        (Fail(429, "You exceeded your current quota", "insufficient_quota"), "quota"),
        (Say(""), "empty"),
        (Say("Merge it, unless", is_capped=True), "limit"),
    ],
)
@pytest.mark.wide
def test_a_failure_has_its_kind_and_a_next_step(rig, reply, kind):
    rig.script(reply)
    error = rig.ask("q", LOCAL, code=1).answer["error"]
    assert error["kind"] == kind
    assert error["hint"]
    assert len(rig.sent("ollama")) == 1


@pytest.mark.parametrize("spec", [LOCAL, "anthropic:claude-opus-5", "google:gemini-3-pro-preview", "openai:gpt-5.5"])
@pytest.mark.wide
def test_passing_faults_are_retried_visibly_and_only_a_whole_reply_counts(rig, spec):
    busy = Fail(429, "Slow down", "rate_limit_error", headers={"retry-after": "1"})
    rig.script(in_turn(BrokenOff("ABANDONED", end="closed"), busy, Say("whole")))
    done = rig.ask("q", spec)
    assert done.answer["text"] == "whole"
    assert "retrying: 429" in done.err


def test_a_local_server_that_is_not_running_fails_at_once(rig):
    rig.env["OLLAMA_HOST"] = "127.0.0.1:1"
    done = rig.ask("q", LOCAL, code=1)
    assert "ollama serve" in done.answer["error"]["hint"]
    assert "retrying" not in done.err


def test_a_sloppy_model_is_told_what_was_wrong_and_has_no_other_tool(rig):
    rig.script(in_turn(Call("bash", {"command": "touch x"}), Call("read", {"path": ".env"}), Say("done")))
    put(rig.project / ".env", "KEY=canary")
    assert rig.ask("q", LOCAL).answer["text"] == "done"
    assert "There is no tool bash" in rig.sent("ollama")[1].tool_result
    assert "may hold secrets" in rig.sent("ollama")[2].tool_result


@pytest.mark.wide
def test_it_works_in_every_mode_but_explore_and_as_the_only_member_that_there_is(rig):
    rig.script(fitting)
    assert "two of its models" in rig.run("doctor", "--save", "--harnesses", LOCAL).out
    for command in (["advise"], ["council"], ["review"], ["checkpoint"], ["interview"], ["persona", "ask", "skeptic"]):
        assert rig.run(*command, "q", "--json").answer["harness"] == "ollama"
    rig.run("standing", "ask", "q", "--leaning", "x")
    assert rig.run("explore", "q", "--json", code=1).answer["status"] == "skipped"


def test_only_a_members_own_process_imports_the_library_and_without_it_the_error_says_how(rig):
    program = """
import importlib.metadata, sys, researchkit
assert researchkit.ask("q", harnesses="ollama:m")["answers"][0]["text"] == "ok"
assert not {"pydantic_ai", "openai"} & sys.modules.keys()
def missing(name): raise importlib.metadata.PackageNotFoundError(name)
importlib.metadata.version = missing
assert researchkit.ask("q", harnesses="ollama:m", dry_run=True)["members"][0]["error"]["kind"] == "not_installed"
print(researchkit.ask("q", harnesses="ollama:m")["answers"][0]["error"])
"""
    error = rig.run("-c", program, program=sys.executable).out
    assert "not_installed" in error
    assert "researchkit[api]" in error


@pytest.mark.usefixtures("os_layer")
def test_it_runs_under_the_os_layer_when_the_project_holds_its_own_python(rig):
    rig.configure('sandbox = "required"')
    assert rig.ask("q", LOCAL, "--add-dir", f"{sys.prefix}/..").answer["layers"] == ["vendor", "os"]


@pytest.mark.wide
def test_ollamas_cut_of_dense_text_is_noticed_and_so_is_not_knowing_its_context(rig):
    loaded(rig, tokens=2000)
    assert rig.run("advise", "漢" * 2500, "--harnesses", LOCAL, "--json", code=1).answer["error"]["kind"] == "too_large"
    rig.server.pages.clear()
    assert "would go unnoticed" in rig.ask("q", LOCAL).answer["notes"][0]


def test_a_reply_that_the_provider_ends_with_an_error_is_no_answer(rig, monkeypatch):
    last_chunk = gemini._last_chunk

    def malformed(said, parts):
        chunk = last_chunk(said, parts)
        chunk["candidates"][0]["finishReason"] = "MALFORMED_FUNCTION_CALL"
        return chunk

    monkeypatch.setattr(gemini, "_last_chunk", malformed)
    rig.script(Say("Let me read the file first."))
    error = rig.ask("q", "google:gemini-3-pro-preview", code=1).answer["error"]
    assert "MALFORMED_FUNCTION_CALL" in error["message"]


@pytest.mark.parametrize("spec", ["anthropic:claude-opus-5", LOCAL])
@pytest.mark.wide
def test_an_emoji_that_a_stream_cuts_in_two_is_whole_and_can_be_followed_up(rig, spec):
    rig.script(Say("ok \ud83d\ude80!"))  # six pieces, so each half comes in a chunk of its own
    events = [json.loads(line) for line in rig.run("ask", "q", "--harnesses", spec, "--jsonl").out.splitlines()]
    assert events[-1]["answers"][0]["text"] == "ok \U0001f680!"
    assert "".join(event["text"] for event in events if event["type"] == "text") == "ok \U0001f680!"
    assert rig.follow_up("and?").answer["notes"] == ["It read no file."]


def test_a_call_that_the_server_did_not_parse_is_no_answer(rig):
    rig.script(Say('{"name": "read", "arguments": {"path": "network_retry.py"}}'))
    assert rig.ask("q", LOCAL, code=1).answer["error"]["kind"] == "malformed"


def test_openrouter_caches_the_conversation_and_cuts_nothing(rig):
    rig.script(in_turn(READ, Say("ok")))
    rig.ask("q", "openrouter:anthropic/claude-opus-5")
    for request in rig.sent("openrouter"):
        assert "cache_control" in json.dumps(request.history[-1])
        assert request.body["plugins"] == [{"id": "context-compression", "enabled": False}]


@pytest.mark.parametrize(
    ("spec", "refusal", "kind", "words"),
    [
        (
            "openrouter:qwen/qwen3-max",
            Fail(
                429, "Provider returned error", fields={"metadata": {"raw": '{"error": {"message": "Out of credits"}}'}}
            ),
            "quota",
            "Out of credits",
        ),
        ("openrouter:qwen/qwen3-max", Fail(429, "Rate limit exceeded: free-models-per-day"), "quota", "per-day"),
        (
            "openai:gpt-5.5",
            Fail(
                429, "Request too large on tokens per min (TPM): Limit 30000, Requested 45000.", "rate_limit_exceeded"
            ),
            "too_large",
            "Requested 45000.",
        ),
        (
            "openai:gpt-5.5",
            Fail(429, "Slow down", headers={"retry-after": "900"}),
            "quota",
            "down. It resets in 900 s.",
        ),
    ],
)
@pytest.mark.wide
def test_a_429_that_cannot_pass_is_not_retried_and_gives_the_providers_reason(rig, spec, refusal, kind, words):
    rig.script(refusal)
    error = rig.ask("q", spec, code=1).answer["error"]
    assert (error["kind"], len(rig.server.requests)) == (kind, 1)
    assert error["message"].endswith(words)


def test_a_key_that_an_endpoint_quotes_is_redacted_whatever_its_variable_is_called(rig):
    rig.configure(f'[endpoints.team]\nbase_url = "{rig.server.url}/team/v1"\napi_key_env = "TEAM"')
    rig.env["TEAM"] = "plain0123456789word"
    rig.script(Fail(401, "The key plain0123456789word was revoked."))
    done = rig.ask("q", "team:m", code=1)
    assert done.answer["error"]["message"] == "The key <redacted> was revoked."
