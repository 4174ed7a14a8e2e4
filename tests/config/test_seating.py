"""Who can be seated, whose model each runs, and who is asked on a machine that lacks the usual three."""

import pytest

from researchkit.config import members
from researchkit.config.endpoints import endpoint_named
from researchkit.drill.world import put
from researchkit.modes import verdicts
from researchkit.reviewing import checkers
from researchkit.reviewing.findings import Finding, Report
from researchkit.sessions.model import Answer


@pytest.mark.parametrize(
    ("spec", "family"),
    [
        ("claude", "claude"),
        ("claude:team/large", "claude"),
        ("copilot:claude-opus-5.5", "claude"),
        ("opencode:amazon-bedrock/us.anthropic.claude-sonnet-5", "claude"),
        ("openrouter:openai/gpt-5.5", "codex"),
        ("google:gemini-3.8-flash", "gemini"),
        ("codex:qwen3:8b", "qwen"),
        ("openrouter:qwen/qwq-32b:free", "qwen"),
        ("ollama:deepseek-r1:14b@high", "deepseek"),
        ("copilot:auto", "copilot"),
        ("claude:deepseek-chat", "deepseek"),
        ("ollama:deepseek-r1-distill-qwen", "deepseek"),
        ("openai:databricks-claude-sonnet-4", "claude"),
        ("openai:azure-gpt-4o", "codex"),
    ],
)
def test_a_family_is_that_of_the_model(home, spec, family):
    assert members.parse_one(spec).family == family


def test_one_model_in_two_clis_is_one_opinion_and_not_the_checker():
    models = {"claude": "claude-opus-5", "copilot": "claude-sonnet-5", "ollama": "qwen3:8b"}
    answers = [Answer(seat=name, member=name, harness=name, model=model) for name, model in models.items()]
    verdict = verdicts.Verdict(verdict="v", agreements=[{"point": "p", "answers": ["A", "B"]}])
    counted = verdicts.counted(verdict, dict(zip("ABC", answers, strict=True)), chair="claude")
    assert counted.agreements[0].support == "1 of 2 vendors"

    words = {"title": "t", "detail": "", "severity": "low"}
    finding = Finding(id=1, found_in_turn=1, **words)
    finding.add([Report(seat="claude", family="claude", turn=1, **words)])
    (batch,) = checkers.batches([finding], {answer.seat: answer.family for answer in answers})
    assert batch.seats == ("ollama",)


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("gpt-5.5", "codex:gpt-5.5 or openai:gpt-5.5"),
        ("qwen3:8b", "ollama:qwen3:8b"),
        ("deepseek/deepseek-v4", "openrouter:deepseek/deepseek-v4"),
        ("ollama", "ollama:MODEL"),
        ("olama:qwen3", "Did you mean ollama"),
        ("antigravity", "google:MODEL"),
        ("cursor:auto", "copilot:MODEL"),
    ],
)
def test_what_cannot_be_seated_is_skipped_with_what_would_work(home, spec, advice):
    assert advice in members.parse(spec).hint


@pytest.mark.parametrize(
    ("given", "url"),
    [("", "http://127.0.0.1:11434/v1"), ("0.0.0.0", "http://127.0.0.1:11434/v1"), ("box:99", "http://box:99/v1")],
)
def test_ollamas_variable_is_read_as_ollama_reads_it(home, given, url):
    assert endpoint_named("ollama", {"OLLAMA_HOST": given}).base_url == url


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ('[endpoints.a]\nbase_url = "localhost:80"', "http://"),
        ('[endpoints.a]\nbase_url = "http://x"\napi_key = "sk-secret"', "api_key_env"),
        ('[endpoints.a]\nbase_url = "http://x"\napi_key_env = "sk-secret"', "name of a variable"),
        ('[endpoints.a]\nbase_url = "http://x"\nprotocol = "grpc"', "'chat'"),
        ('[endpoints.claude]\nbase_url = "http://x"', "another name"),
    ],
)
def test_a_bad_endpoint_is_explained_without_quoting_a_key(rig, table, advice):
    rig.configure(table)
    error = rig.ask("q", "a:m", code=2).err
    assert advice in error
    assert "sk-secret" not in error


def test_an_endpoint_that_replaces_a_built_in_one_does_not_get_its_key(home):
    put(home / ".config/researchkit/config.toml", '[endpoints.openai]\nbase_url = "http://localhost:8080/v1"')
    assert endpoint_named("openai", {"OPENAI_API_KEY": "k"}).api_key_env is None


@pytest.mark.parametrize("address", ["http://[::1:8080/v1", "localhost:8080/v1"])
def test_a_bad_address_in_a_variable_is_named(rig, address):
    rig.env["OPENAI_BASE_URL"] = address
    assert "OPENAI_BASE_URL is not an address" in rig.run("doctor", "--harnesses", "openai:m", code=2).err


def test_doctor_gives_whole_install_commands_and_max_keeps_a_named_effort(rig):
    assert "@xai-official/grok" in rig.run("doctor", code=1).out
    assert seats(rig, "advise", "q", "--harnesses", "ollama:m@low", "--max") == ["ollama:m@low"]


def seats(rig, *command):
    return [member["member"] for member in rig.run(*command, "--dry-run", "--json").json["members"]]


def test_with_none_of_the_usual_three_those_that_are_installed_are_asked(rig):
    assert seats(rig, "advise", "q") == ["claude", "codex", "gemini"]
    rig.stub("grok", "")
    rig.stub("copilot", "")
    assert seats(rig, "advise", "q") == ["grok", "copilot"]
    assert "so this asks grok, copilot" in rig.run("advise", "q", "--dry-run").err
    assert seats(rig, "persona", "ask", "skeptic", "q") == ["grok"]
    assert seats(rig, "persona", "ask", "skeptic", "q", "--harnesses", "ollama:m@low") == ["ollama:m@low"]
    assert len(seats(rig, "advise", "q", "--preset", "all")) == 5
    rig.stub("codex", "")
    assert seats(rig, "advise", "q") == ["claude", "codex", "gemini"]


def test_a_standing_adviser_is_of_another_family_than_the_callers_model(rig):
    ask = ["standing", "ask", "q", "--leaning", "x", "--caller"]
    rig.stub("claude", "")
    rig.stub("grok", "")
    assert seats(rig, *ask, "copilot:gpt-5.5")[0].startswith("claude")
    assert seats(rig, *ask, "copilot")[0].startswith("grok")  # it runs Claude here, and codex is missing


@pytest.mark.real
def test_doctor_saves_what_is_ready_and_never_over_the_users_own(rig):
    for name in ("codex", "gemini", "grok", "kimi", "copilot", "opencode"):
        (rig.root / "bin" / name).unlink(missing_ok=True)  # two need a newer Node than there may be
    assert "--harnesses claude:opus,claude:sonnet" in " ".join(rig.run("doctor", "--save").out.split())
    assert seats(rig, "advise", "q") == ["claude"]
    saved = rig.run("doctor", "--save", "--harnesses", "claude:opus,claude:sonnet,codex", "--json").json["saved"]
    assert saved["advice"][0] == "codex is not ready, so it was left out."
    assert seats(rig, "advise", "q") == saved["members"] == ["claude:opus", "claude:sonnet"]
    own = put(rig.home / ".config/researchkit/presets/default.toml", 'members = ["claude:haiku"]')
    rig.run("doctor", "--save", code=1)
    assert own.read_text() == 'members = ["claude:haiku"]'


def test_doctor_shows_an_exhausted_quota_until_the_member_answers(rig):
    rig.env["XDG_CACHE_HOME"] = str(rig.root / "cache")
    limit = "You have hit your usage limit. Try again in 3 hours."
    rig.stub("claude", f"init(); emit(type='result', subtype='success', is_error=True, result={limit!r})")
    rig.ask("q", "claude", code=1)
    assert limit in rig.run("doctor", "--harnesses", "claude", code=None).out
    rig.stub("claude", "init(); result('back')")
    rig.ask("q", "claude")
    assert limit not in rig.run("doctor", "--harnesses", "claude", code=None).out


@pytest.mark.parametrize("spec", ["team:m1", "team:large", "http://localhost:8080/v1"])
def test_an_endpoint_that_is_not_set_up_leads_to_the_config(rig, spec):
    said = rig.run("ask", "q", "--harnesses", spec, code=2).err
    assert "[endpoints." in said
    assert str(rig.home / ".config/researchkit/config.toml") in said


def test_somebody_with_no_cli_or_only_one_is_told_the_next_step(rig):
    assert "doctor --save --harnesses ollama:MODEL" in rig.run("doctor", code=1).out
    assert "npm install -g @openai/codex" in rig.run("doctor", "--save", "--harnesses", "codex", code=1).err
    rig.stub("claude", "init(); result('An answer.')")
    assert "researchkit doctor --save" in rig.run("ask", "q").err
