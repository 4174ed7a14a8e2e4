"""The user's own logins and providers keep working. Every credential here is a dummy."""

import hashlib

import pytest

from researchkit.drill.world import DUMMY_KEY, put
from researchkit.harnesses.codex import user as codex_user
from researchkit.harnesses.contract import Host
from tests.harnesses.logins import LOGIN, claude_login, codex_login, credential, grok_login

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("name", "log_in"), [("claude", claude_login), ("codex", codex_login), ("grok", grok_login)])
def test_a_login_beats_a_key_unless_the_config_says_otherwise_and_a_lone_key_is_kept(rig, name, log_in):
    stored = log_in(rig)
    rig.ask("q", name)
    assert credential(rig, name) == LOGIN
    assert rig.run("doctor", "--harnesses", name, "--json").json["harnesses"][0]["billing"] == "subscription"
    rig.configure(f'prefer_api_key = ["{name}"]')
    rig.ask("q", name)
    assert credential(rig, name) == DUMMY_KEY
    rig.configure("")
    stored.unlink()
    rig.ask("q", name)
    assert credential(rig, name) == DUMMY_KEY


def test_claudes_key_helper_endpoint_model_and_deny_rules_come_from_the_users_settings(rig):
    del rig.env["ANTHROPIC_API_KEY"]
    env = {"ANTHROPIC_BASE_URL": rig.env.pop("ANTHROPIC_BASE_URL")}
    put(rig.home / ".claude/settings.json", {"apiKeyHelper": "echo from-helper", "env": env, "model": "sonnet"})
    rig.ask("q", "claude")
    assert credential(rig, "claude") == "from-helper"
    put(rig.home / ".claude/settings.json", {"apiKeyHelper": "echo from-helper", "env": env, "model": "haiku"})
    rig.follow_up("the session keeps the model that it opened with")
    assert ["sonnet" in request.model for request in rig.sent("claude")] == [True, True]


def test_codex_uses_a_local_provider_with_its_model_token_and_headers(rig):
    provider = f'name = "l"\nbase_url = "{rig.server.url}/codex/v1"\nexperimental_bearer_token = "literal"\n'
    config = f'model = "qwen3:8b"\nmodel_provider = "my.local"\n[model_providers."my.local"]\n{provider}'
    put(rig.home / ".codex/config.toml", config + 'http_headers = { "X-Team" = "blue" }\n')
    rig.ask("q", "codex")
    request = rig.sent("codex")[-1]
    assert request.model == "qwen3:8b"
    assert credential(rig, "codex") == "literal"
    assert request.headers["x-team"] == "blue"
    assert "read" in request.tools


def test_gemini_works_with_comments_in_its_settings_and_its_key_in_its_env_file(rig):
    del rig.env["GEMINI_API_KEY"]
    put(rig.home / ".gemini/.env", 'export GEMINI_API_KEY="from-file" # mine\n')
    settings = '{\n // how I sign in\n "security": {"auth": {"selectedType": "gemini-api-key"}} /* x */\n}'
    put(rig.home / ".gemini/settings.json", settings)
    rig.ask("q", "gemini")
    assert credential(rig, "gemini") == "from-file"


@pytest.mark.parametrize("vendor", ["kimi"], indirect=True)
def test_kimis_login_survives_its_private_home(rig, vendor):
    host, base = f"{rig.server.url}/oauth", f"{rig.server.url}/kimi/v1"
    digest = hashlib.sha256(f'{{"oauthHost":"{host}","baseUrl":"{base}"}}'.encode()).hexdigest()
    name = f"kimi-code-env-{digest[:16]}"
    put(
        rig.home / ".kimi-code/config.toml",
        f'default_model = "k"\n[providers."managed:kimi-code"]\ntype = "kimi"\nbase_url = "{base}"\n'
        f'oauth = {{storage = "file", key = "oauth/{name}", oauth_host = "{host}"}}\n'
        '[models.k]\nprovider = "managed:kimi-code"\nmodel = "k3"\nmax_context_size = 100000\n',
    )
    token = {"access_token": LOGIN, "refresh_token": "r", "expires_at": 4102444800, "expires_in": 3600}
    put(rig.home / f".kimi-code/credentials/{name}.json", token | {"scope": "kimi-code", "token_type": "Bearer"})
    rig.ask("q", vendor)
    assert credential(rig, vendor) == LOGIN


def test_codexs_own_providers_do_not_hide_those_of_the_system(tmp_path):
    files = {
        "system config.toml": 'model_provider = "firm"\n[model_providers.firm]\nbase_url = "https://example.com"',
        "config.toml": '[model_providers.mine]\nbase_url = "https://example.org"',
    }
    assert codex_user.provider(Host({}, tmp_path, files))["base_url"] == "https://example.com"
