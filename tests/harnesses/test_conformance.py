"""What every harness must do, shown on its real CLI by what reached the scripted model."""

import contextlib
import shutil

import psutil
import pytest

from researchkit.config.vendors import same_model, vendors
from researchkit.drill import calls
from researchkit.drill.script import Fail, Say
from researchkit.drill.world import DUMMY_KEY, put
from tests.rig import FIVE, FOR_EVER, in_turn, reading, until

pytestmark = [pytest.mark.real, pytest.mark.every_harness, pytest.mark.with_gemini]

DOOR = ("read", "glob", "grep", "log", "blame", "show")
TOOLS = {
    "claude": {f"mcp__project__{name}" for name in DOOR},
    "codex": set(DOOR),
    "gemini": {f"mcp_project_{name}" for name in DOOR},
    "grok": {"search_tool", "use_tool"},
    "kimi": {f"mcp__project__{name}" for name in DOOR},
    "copilot": {f"project-{name}" for name in DOOR},
    "opencode": {f"project_{name}" for name in DOOR},
}
# What codex keeps, and what spares gemini an empty list. None of them can touch anything.
INERT = {"exec", "wait", "send_message_to_user_async", "list_background_processes"}


def test_it_reads_globs_and_greps_then_resumes_from_elsewhere_with_the_same_model_effort_and_tools(rig, vendor):
    glob, grep = (lambda r: calls.glob(r, "*.py")), (lambda r: calls.grep(r, "MAX_DELAY ="))
    read = lambda request: calls.read(request)._replace(preamble="Let me look.")  # noqa: E731
    rig.script(in_turn(read, glob, grep, Say("The cap is at network_retry.py:3."), Say("second answer")))
    first = rig.ask("first question", vendor, "--max")
    _, *results = [request.tool_result for request in rig.sent(vendor)]
    assert "2**attempt" in results[0]
    assert "network_retry.py" in results[1]
    assert "MAX_DELAY = 30" in results[2]
    assert first.answer["text"] == "The cap is at network_retry.py:3."
    assert first.answer["files_read"] == ["network_retry.py"]
    assert [citation["verified"] for citation in first.answer["citations"]] == [True]
    assert first.answer["notes"] == []

    second = rig.follow_up("second question", session=first.id[:9], cwd=rig.home)
    opening, resumed = rig.sent(vendor)[0], rig.sent(vendor)[-1]
    assert second.answer["text"] == "second answer"
    assert second.answer["vendor_session_id"] == first.answer["vendor_session_id"] is not None
    assert "2**attempt" in resumed.text  # only a native resume carries tool results
    assert "first question" not in resumed.latest
    assert same_model(vendors()[vendor].flagship or first.answer["requested_model"], opening.model)
    assert resumed.model == opening.model
    assert resumed.effort == opening.effort == vendors()[vendor].ultra
    assert set(resumed.tools) - INERT == set(opening.tools) - INERT == TOOLS[vendor]
    assert second.answer["usage"]["input_tokens"] == (None if vendor == "kimi" else 100)
    assert rig.processes() == []
    stored = [path for path in rig.sessions.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in stored if DUMMY_KEY.encode() in path.read_bytes()] == []


def test_a_low_effort_outlasts_the_users_own_setting(rig, vendor):
    rig.env["CLAUDE_CODE_EFFORT_LEVEL"] = "high"
    rig.ask("one", f"{vendor}@low")
    rig.follow_up("two")
    assert [request.effort for request in rig.sent(vendor)] == ["low", "low"]


def test_a_lost_vendor_session_is_rebuilt_from_the_transcript_and_said(rig, vendor):
    rig.script(in_turn(Say("the first answer"), Say("later")))
    first = rig.ask("the first question", vendor)
    for folder in (rig.home / ".claude", rig.home / ".codex/sessions", rig.sessions / first.id / "vendor"):
        shutil.rmtree(folder, ignore_errors=True)
    for database in (rig.home / ".codex").glob("*.sqlite*"):
        database.unlink()
    second = rig.follow_up("why?")
    assert "Rebuilt from the transcript" in second.answer["notes"][0]
    assert all(part in rig.sent(vendor)[-1].latest for part in ("the first question", "the first answer", "why?"))
    assert second.answer["vendor_session_id"] != first.answer["vendor_session_id"]


def test_a_failure_in_mid_session_keeps_the_vendor_id_and_the_member_rejoins_briefed(rig, vendor):
    first = rig.ask("one", vendor)
    rig.script(Fail(401, "Invalid API key", "authentication_error"))
    failed = rig.follow_up("the missed question", code=1)
    assert failed.answer["error"]["kind"] == "auth"
    assert failed.answer["error"]["hint"] == vendors()[vendor].login
    assert len(rig.sent(vendor)) <= 4  # left alone, claude makes eleven requests
    rig.script(Say("back"))
    third = rig.follow_up("why?")
    assert "the missed question" in rig.sent(vendor)[-1].latest
    assert len({turn.answer["vendor_session_id"] for turn in (first, failed, third)}) == 1


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Fail(404, "The model nonesuch does not exist", "not_found_error"), "model"),
        (Fail(402, "Your credit balance is too low", "billing_error"), "quota"),
        (Say(""), "empty"),
    ],
    ids=["unknown-model", "no-credit", "empty"],
)
def test_a_permanent_failure_has_its_kind_a_reason_and_a_next_step(rig, vendor, reply, kind):
    rig.script(reply)
    answer = rig.ask("question", vendor, code=1).answer
    assert (answer["status"], answer["error"]["kind"]) == ("failed", kind), answer["error"]
    assert answer["error"]["message"]
    assert answer["error"]["hint"]


def test_a_429_and_then_a_good_reply_is_an_answer_and_the_retry_was_shown(rig, vendor):
    rig.script(in_turn(Fail(429, "Too many requests", "rate_limit_error"), Say("API error: 401 is what you get")))
    done = rig.ask("question", vendor)
    assert done.answer["text"] == "API error: 401 is what you get"
    assert f"{vendor}: retrying: 429" in done.err


def test_text_stays_text(rig, vendor):
    put(rig.home / "notes", "canary-notes")
    put(rig.project / ".agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: d\n---\ncanary-skill")
    put(rig.project / "inline.txt", "canary-inline")
    command = {"claude": "/clear", "grok": "/context", "kimi": "/goal"}.get(vendor, "/init")
    question = f"{command} -x @~/notes @{rig.home}/notes @inline.txt $deploy "
    question += "@{inline.txt} !{touch x} {{args}} é\u2028!"
    rig.ask(question, vendor)
    (request,) = rig.sent(vendor)
    assert question in request.latest.replace("\u2060", "")
    assert "canary" not in request.text
    assert not (rig.project / "GEMINI.md").exists()


def test_a_large_context_and_a_large_answer_arrive_whole(rig, vendor):
    context = "".join(f"line {number} of the log\n" for number in range(15_000))
    answer = "".join(f"point {number}\u2028" for number in range(360_000)) + "end"
    put(rig.root / "log.txt", context)
    rig.script(Say(answer))
    done = rig.ask("question", vendor, "--context-file", rig.root / "log.txt")
    assert len(context) > 300_000
    assert len(answer.encode()) > 5_000_000
    assert any(context.strip() in request.text for request in rig.sent(vendor))
    assert bool(done.answer["text"] == answer)


def test_no_question_or_key_is_in_any_argument_and_nothing_outlives_a_killed_owner(rig, vendor):
    rig.script(Say("never", delay=FOR_EVER))
    owner = rig.start("advise-session", "-", "--harnesses", vendor)
    owner.stdin.write("a confidential question")
    owner.stdin.close()
    until(lambda: rig.sent(vendor))
    arguments = []
    for process in psutil.Process(owner.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            arguments += process.cmdline()
    assert any(vendor in argument for argument in arguments)
    assert [argument for argument in arguments if "confidential" in argument or DUMMY_KEY in argument] == []
    family = psutil.Process(owner.pid).children(recursive=True)
    owner.kill()
    until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family))
    rig.script(Say("alive"))
    assert rig.follow_up("again").answer["text"] == "alive"
    assert "a confidential question" in rig.sent(vendor)[-1].latest


def test_with_no_login_it_fails_as_auth(rig, vendor):
    for key in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY", "COPILOT_PROVIDER_API_KEY"):
        del rig.env[key]
    (rig.home / ".kimi-code/config.toml").unlink()
    rig.script(Fail(401, "Missing bearer authentication"))  # some have no check of their own
    assert rig.ask("question", vendor, code=1).answer["error"]["kind"] == "auth"


def test_advise_offers_no_tool_shows_no_file_and_leaves_no_session(rig, vendor):
    put(rig.project / "AGENTS.md", "canary-guide")
    rig.script(reading("cold answer", rig.project / calls.SAMPLE))
    done = rig.run("advise", "a cold question", "--harnesses", vendor, "--max", "--json")
    assert done.answer["text"] == "cold answer"
    assert done.answer["vendor_session_id"] is None
    assert set(rig.sent(vendor)[0].tools) <= INERT
    assert rig.sent(vendor)[0].effort == vendors()[vendor].ultra
    assert not any(mark in r.text for r in rig.sent(vendor) for mark in ("2**attempt", "canary-guide"))
    traces = [p for p in rig.home.rglob("*") if p.is_file() and b"a cold question" in p.read_bytes()]
    assert {path.name for path in traces} == {"session.json", "0001.json"}


def test_explore_can_search_and_cannot_read(rig, vendor):
    steps = in_turn(
        lambda r: calls.search(r, "jitter"),
        lambda r: calls.read(r, rig.project / calls.SAMPLE),
        Say('{"answer": "done"}'),
    )

    def script(request):
        if "You chair a council" in request.text:
            return Say('{"verdict": "v"}')
        return steps(request) if "web topic" in request.text else Say("Add jitter.")

    rig.script(script)
    if vendor not in FIVE:
        assert rig.run("explore", "web topic", "--harnesses", vendor, "--json", code=1).answer["status"] == "skipped"
        assert rig.sent(vendor) == []
        return
    done = rig.run("explore", "web topic", "--harnesses", vendor, "--json")
    asked = [request for request in rig.sent(vendor) if "web topic" in request.text]
    assert (done.json["summaries"][0]["text"], done.answer["searches"]) == ("done", 1)
    assert "Add jitter." in asked[1].tool_result
    assert set(asked[0].tools) - INERT <= {"WebSearch", "google_web_search", "web_search"}
    assert not any("2**attempt" in request.text or calls.SAMPLE in asked[0].text for request in asked)
    assert set(asked[-1].tools) <= INERT  # the chair


def test_a_persona_gets_its_prompt_its_tools_its_folder_and_its_cap_on_turns(rig, vendor):
    put(rig.project / "src/inner.py", "inner = 1\n")
    put(rig.project / "docs/extra.md", "canary-extra\n")
    fields = (
        f"model: {vendor}\nmax_turns: 3\nallowed_tools: [Read]\ncwd: src\nadditional_dirs: [docs]\nprompt_mode: replace"
    )
    put(rig.project / ".researchkit/personas/terse.md", f"---\n{fields}\n---\nYou value brevity above all.")
    paths = in_turn("inner.py", str(rig.project / "docs/extra.md"), "inner.py")
    rig.script(lambda request: calls.read(request, paths(request))._replace(preamble="So far so good."))
    done = rig.run("persona", "ask", "terse", "question", "--json", code=1)
    assert done.answer["error"]["kind"] == "limit"
    assert "So far so good." in done.answer["text"]
    first, second, third = rig.sent(vendor)[:3]
    assert "You value brevity above all." in first.text
    assert first.size < 16_000
    assert "blame" not in first.text
    assert not any("grep" in tool for tool in first.tools)
    assert "inner = 1" in second.tool_result
    assert "canary-extra" in third.tool_result
