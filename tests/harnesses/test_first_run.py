"""What a real plan, key or gateway does to a first question. Error bodies follow the vendors' docs and reports."""

import json

import pytest

from researchkit.drill import calls, pinned
from researchkit.drill.script import Calls, Fail, Say
from researchkit.drill.world import DUMMY_KEY, put
from tests.harnesses.logins import claude_login, codex_login, credential
from tests.modes.replies import COUNSEL
from tests.rig import OLDEST, in_turn, reading, until

pytestmark = pytest.mark.real
ENCRYPT = """
const crypto = require("crypto"), os = require("os"), iv = crypto.randomBytes(16);
const key = crypto.scryptSync("gemini-cli-oauth", `${os.hostname()}-${os.userInfo().username}-gemini-cli`, 32);
const cipher = crypto.createCipheriv("aes-256-gcm", key, iv);
const text = cipher.update(process.argv[1], "utf8", "hex") + cipher.final("hex");
process.stdout.write([iv.toString("hex"), cipher.getAuthTag().toString("hex"), text].join(":"));
"""
RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "2s"}


def test_a_free_gemini_key_is_told_that_its_plan_lacks_the_model(rig):
    metric = "generativelanguage.googleapis.com/generate_content_free_tier_requests"
    message = (
        f"You exceeded your current quota.\n* Quota exceeded for metric: {metric}, limit: 0, model: gemini-3.1-pro"
    )
    rig.script(Fail(429, message, "RESOURCE_EXHAUSTED", fields={"details": [RETRY_INFO]}))
    error = rig.ask("q", "gemini", code=1).answer["error"]
    assert "gemini:flash" in error["hint"]
    assert "reset" not in error["hint"]
    assert len(rig.sent("gemini")) == 1


def test_a_limit_that_passes_in_seconds_is_waited_out(rig):
    claude_login(rig)
    cause = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "RATE_LIMIT_EXCEEDED"}
    details = {"details": [cause | {"domain": "cloudcode-pa.googleapis.com"}, RETRY_INFO]}
    capacity = "You have exhausted your capacity on this model. Your quota will reset after 2s."
    throttled = Fail(429, "Rate limited", "rate_limit_error", {"anthropic-ratelimit-unified-status": "rejected"})
    rig.script(
        gemini=in_turn(Fail(429, capacity, "RESOURCE_EXHAUSTED", fields=details), Say("ok")),
        claude=in_turn(throttled, Say("ok")),
    )
    assert [answer["text"] for answer in rig.ask("q", "gemini,claude").json["answers"]] == ["ok", "ok"]


def test_being_out_of_usage_credits_is_final_at_once(rig):
    claude_login(rig, "pro")
    state = {"status": "rejected", "overage-status": "rejected", "overage-disabled-reason": "out_of_credits"}
    rig.script(Fail(429, "no", "rate_limit_error", {f"anthropic-ratelimit-unified-{k}": v for k, v in state.items()}))
    error = rig.ask("q", "claude", "--max", code=1).answer["error"]
    assert error["kind"] == "quota"
    assert "usage credits" in error["message"]
    assert len(rig.sent("claude")) == 1


@pytest.mark.parametrize(("plan", "warned"), [("pro", True), ("max", False)])
def test_a_model_that_may_bill_outside_the_plan_is_announced_first_and_never_swapped(rig, plan, warned):
    rig.env["XDG_CACHE_HOME"] = str(rig.root / "cache")  # with no other test's quota error in it
    claude_login(rig, plan)
    planned = rig.run("advise-session", "q", "--harnesses", "claude", "--max", "--dry-run")
    assert ("usage credits" in planned.out + planned.err) is warned
    assert ("usage credits" in rig.run("doctor", "--harnesses", "claude").out) is warned
    rig.script(Say("ok", delay=600))
    running = rig.start("checkpoint", "q", "--max", "--evidence", calls.SAMPLE)
    until(lambda: rig.sent("claude"))
    assert "fable" in rig.sent("claude")[0].model
    if warned:
        assert "usage credits" in running.stderr.readline()


def test_the_users_own_name_for_a_model_is_no_substitution(rig):
    rig.env["ANTHROPIC_DEFAULT_OPUS_MODEL"] = "team/large"
    put(rig.project / ".researchkit/personas/mine.md", "---\nmodel: opus\n---\nBe brief.\n")
    answer = rig.run("persona", "ask", "mine", "q", "--json").answer
    assert answer["text"] == "ok"
    assert answer["model"] == "team/large"


def test_a_free_codex_plan_gets_a_model_that_it_has(rig):
    codex_login(rig, "free")
    rig.server.upgrade_status = 101
    rig.script(reading("ok"))
    result = rig.ask("q", "codex", "--max")
    assert result.answer["files_read"] == ["network_retry.py"]
    assert "astra" not in rig.sent("codex")[-1].model
    assert any("flagship" in notice for notice in result.json["notices"])


def install_oldest(rig, name):
    (rig.root / "bin" / name).unlink()
    (rig.root / "bin" / name).symlink_to(pinned.fetch(name, dict(OLDEST)[name]).resolve())


@pytest.mark.wide
def test_an_old_gemini_that_garbles_its_history_on_resuming_is_rebuilt(rig):
    install_oldest(rig, "gemini")
    rig.script(in_turn(lambda request: Calls([calls.read(request), calls.glob(request, "*")]), Say("ok")))
    rig.ask("first", "gemini")
    assert "Rebuilt" in rig.follow_up("second").answer["notes"][0]
    assert "function response parts" in rig.server.refusals.pop()


@pytest.mark.wide
def test_an_old_codex_is_not_forced_onto_a_model_that_it_lacks(rig):
    install_oldest(rig, "codex")
    rig.ask("q", "codex", "--max")
    listed = rig.run("doctor", "--harnesses", "codex", "--json", code=None).json["harnesses"][0]
    assert listed["ready"]
    assert "astra" not in rig.sent("codex")[-1].model


def test_gemini_falls_back_from_a_dead_login_to_a_key_and_says_so(rig):
    url = rig.server.url
    source = {"file": str(put(rig.home / "token", "dummy"))}
    login = {"type": "external_account", "audience": "a", "token_url": f"{url}/token", "credential_source": source}
    put(rig.home / ".gemini/oauth_creds.json", login | {"subject_token_type": "urn:ietf:params:oauth:token-type:jwt"})
    put(rig.home / ".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    rig.env["CODE_ASSIST_ENDPOINT"] = url
    reason = "This client is no longer supported for Gemini Code Assist for individuals."
    tier = {"reasonCode": "UNSUPPORTED_CLIENT", "reasonMessage": reason, "tierId": "free-tier"}
    rig.server.fixed["/token"] = {"access_token": "dummy", "expires_in": 3600, "token_type": "Bearer"}
    rig.server.fixed[":loadCodeAssist"] = {"ineligibleTiers": [tier]}
    rig.server.fixed[":onboardUser"] = {"done": True}
    answer = rig.ask("q", "gemini").answer
    assert credential(rig, "gemini") == DUMMY_KEY
    assert "API key" in " ".join(answer["notes"])


@pytest.mark.parametrize(
    ("model", "thinking"), [("gemini-2.5-pro", {"thinkingBudget": 1024}), ("gemini-3.1-pro", {"thinkingLevel": "LOW"})]
)
def test_gemini_gets_the_one_thinking_setting_that_its_model_takes(rig, model, thinking):
    rig.ask("q", f"gemini:{model}@low")
    assert rig.sent("gemini")[-1].body["generationConfig"]["thinkingConfig"] == {"includeThoughts": True, **thinking}


def test_claude_is_rebuilt_when_the_api_no_longer_accepts_its_stored_thinking(rig):
    rig.ask("first", "claude")
    refusal = Fail(400, "messages.1.content.0: Invalid `signature` in `thinking` block.", "invalid_request_error")
    rig.script(lambda request: Say("ok") if len(request.history) < 3 else refusal)
    answer = rig.follow_up("second").answer
    assert answer["text"] == "ok"
    assert "Rebuilt" in " ".join(answer["notes"])


@pytest.mark.wide
def test_gemini_is_ready_and_answers_with_a_key_that_only_it_has_stored(rig):
    """Without a keychain it keeps the key in a file, encrypted under the names of the machine and the user."""
    del rig.env["GEMINI_API_KEY"]
    rig.env["GEMINI_FORCE_FILE_STORAGE"] = "true"
    doctor = ("doctor", "--harnesses", "gemini", "--json")
    assert rig.run(*doctor, code=1).json["harnesses"][0]["logged_in"] is False
    entry = {"serverName": "default-api-key", "token": {"accessToken": "stored-dummy", "tokenType": "ApiKey"}}
    store = json.dumps({"gemini-cli-api-key": {"default-api-key": json.dumps(entry)}})
    put(rig.home / ".gemini/gemini-credentials.json", rig.run("-e", ENCRYPT, store, program=rig.root / "bin/node").out)
    assert rig.run(*doctor).json["harnesses"][0]["billing"] == "API key"
    rig.ask("q", "gemini")
    assert credential(rig, "gemini") == "stored-dummy"


@pytest.mark.real
def test_codex_is_asked_for_its_default_model_once_until_its_settings_change(rig):
    real = (rig.root / "bin/codex").resolve()
    counted = rig.root / "listings"
    (rig.root / "bin/codex").unlink()
    put(rig.root / "bin/codex", f'#!/bin/sh\n[ "$1" != debug ] || echo >>{counted}\nexec {real} "$@"\n').chmod(0o755)
    models = {rig.ask("q", "codex").answer["requested_model"] for _ in range(2)}
    assert len(models - {None}) == 1
    assert counted.read_text() == "\n"
    with (rig.home / ".codex/config.toml").open("a") as config:
        config.write("\n# edited\n")
    rig.ask("q", "codex")
    assert counted.read_text() == "\n\n"


@pytest.mark.parametrize(
    "command",
    [["checkpoint", "q"], ["interview", "q"], ["standing", "ask", "q", "--leaning", "x", "--caller", "codex"]],
)
def test_an_adviser_that_nobody_named_stays_within_the_plan(rig, command):
    def planned(*flags):
        plan = rig.run(*command, *flags, "--dry-run", "--json").json
        return plan["members"][0]["model"], " ".join(plan["notices"])

    claude_login(rig, "pro")
    model, notices = planned()
    assert model == "opus"
    assert "The adviser is claude:opus@max" in notices
    assert "usage credits" not in notices
    assert planned("--max")[0] == planned("--harnesses", "claude:fable")[0] == "fable"
    claude_login(rig, "max")
    assert planned()[0] == "fable"


@pytest.mark.parametrize("router", ["auto-gemini-3", "auto"])
def test_an_adviser_gets_the_flagship_in_place_of_a_router(rig, router):
    rig.env["GEMINI_MODEL"] = router
    rig.script(COUNSEL)
    done = rig.run("checkpoint", "q", "--harnesses", "gemini", "--json")
    assert "pro" in done.json["adviser"]["model"]
    assert f"{router} is a router" in done.err
    assert not any("in place of" in note for note in rig.ask("q", "gemini").answer["notes"])
