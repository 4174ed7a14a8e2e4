"""Wherever a CLI works by hand it works as a member, with the same endpoint, credential, model and effort."""

import json
import shutil

import pytest

from researchkit.config.vendors import vendors
from researchkit.drill.world import put
from tests.harnesses.logins import claude_login, codex_login, credential_of, grok_login
from tests.harnesses.tunnel import Tunnel, private_authority

pytestmark = [pytest.mark.real, pytest.mark.wide]
BY_HAND = {
    "claude": ["-p", "q"],
    "codex": ["exec", "--skip-git-repo-check", "q"],
    "gemini": ["--skip-trust", "-p", "q"],
    "grok": ["-p", "q"],
    "kimi": ["-p", "q"],
    "copilot": ["-p", "q"],
    "opencode": ["run", "--title", "t", "q"],
}
FILES = {"codex": ".codex/config.toml", "grok": ".grok/config.toml", "kimi": ".kimi-code/config.toml"}
OPENCODE = ".config/opencode/opencode.json"
SET_UPS = []


def set_up(*names):
    def register(function):
        SET_UPS.extend(pytest.param(name, function, id=f"{name}-{function.__name__}") for name in names or vendors())
        return function

    return register


def add_toml(rig, vendor, top="", bottom=""):
    path = rig.home / FILES[vendor]
    put(path, f"{top}\n{path.read_text() if path.exists() else ''}\n{bottom}\n")


def add_json(rig, vendor, **settings):
    path = rig.home / f".{vendor}/settings.json"
    put(path, (json.loads(path.read_text()) if path.exists() else {}) | settings)


def move_endpoint(rig, url):
    for name, value in rig.env.items():
        if name.endswith("BASE_URL"):
            rig.env[name] = value.replace(rig.server.url, url)
    for path in (rig.home / FILES["codex"], rig.home / FILES["kimi"], rig.home / OPENCODE):
        put(path, path.read_text().replace(rig.server.url, url))


@set_up()
def nothing_saved(rig, vendor):
    pass


@set_up()
def shims_that_need_the_home(rig, vendor):
    """As asdf and mise make them, for the CLI and for Node."""
    for name in (vendor, "node"):
        shim = rig.root / "bin" / name
        (rig.home / ".tools").mkdir(exist_ok=True)
        shutil.move(shim, rig.home / ".tools" / name)
        put(shim, f'#!/bin/sh\nexec "$HOME/.tools/{name}" "$@"\n').chmod(0o755)


@set_up()
def a_proxy(rig, vendor):
    move_endpoint(rig, "http://model.test")
    rig.env |= dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"), Tunnel(rig.server).url)


@set_up()
def a_ca_bundle_in_the_project(rig, vendor):
    (rig.project / "certs").mkdir()
    move_endpoint(rig, Tunnel(rig.server, private_authority(rig.project / "certs")).url)
    names = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "GROK_EXTRA_CA_BUNDLE")
    rig.env |= dict.fromkeys(names, str(rig.project / "certs/ca.pem"))


@set_up("claude", "codex", "grok")
def a_subscription(rig, vendor):
    {"claude": claude_login, "codex": codex_login, "grok": grok_login}[vendor](rig)
    rig.server.upgrade_status = 101
    for key in ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "XAI_API_KEY"):
        rig.env.pop(key, None)


@set_up("claude")
def an_effort_saved_for_one_model(rig, vendor):
    add_json(rig, vendor, model="claude-opus-5-6", modelSettings={"claude-opus-5-6": {"effortLevel": "xhigh"}})


@set_up("claude")
def a_saved_model_and_effort_among_unknown_keys(rig, vendor):
    add_json(rig, vendor, model="sonnet", effortLevel="low", includeCoAuthoredBy=False, fromTheFuture={"x": 1})


@set_up("claude")
def a_gateway_with_its_own_names(rig, vendor):
    del rig.env["ANTHROPIC_API_KEY"]
    env = {
        "ANTHROPIC_AUTH_TOKEN": "gateway-token",
        "ANTHROPIC_DEFAULT_OPUS_MODEL": "team/large",
        "API_TIMEOUT_MS": 9000,
    }
    add_json(rig, vendor, model="opus", env=env | {"ANTHROPIC_BASE_URL": rig.env.pop("ANTHROPIC_BASE_URL") + "/gw"})


@set_up("claude")
def a_key_helper(rig, vendor):
    del rig.env["ANTHROPIC_API_KEY"]
    put(rig.home / "key", "from-helper")
    add_json(rig, vendor, apiKeyHelper="cat ~/key")


@set_up("claude")
def settings_that_it_cannot_parse(rig, vendor):
    put(rig.home / ".claude/settings.json", '{"model": "haiku", // mine\n}')


@set_up("codex")
def a_saved_model_and_effort_among_old_keys(rig, vendor):
    top = 'model = "gpt-5.6-sol"\nmodel_reasoning_effort = "low"\ndisable_response_storage = true'
    add_toml(rig, vendor, top, "from_the_future = 1")


@set_up("codex")
def a_provider_key_in_its_env_file(rig, vendor):
    add_toml(rig, vendor, 'model = "my-deployment"', 'env_key = "TEAM_KEY"\nquery_params = { api-version = "2026" }')
    put(rig.home / ".codex/.env", "TEAM_KEY=from-file\n")


def built_in_provider(rig, upgrade_status):
    put(rig.home / FILES["codex"], f'openai_base_url = "{rig.server.url}/codex/v1"\n')
    rig.env["CODEX_API_KEY"] = "dummy-key"
    rig.server.upgrade_status = upgrade_status


@set_up("codex")
def the_built_in_provider_over_a_websocket(rig, vendor):
    built_in_provider(rig, 101)


@set_up("codex")
def a_proxy_that_forbids_websockets(rig, vendor):
    built_in_provider(rig, 403)


@set_up("codex")
def a_gateway_without_websockets(rig, vendor):
    built_in_provider(rig, 404)


@set_up("gemini")
def a_saved_model_among_unknown_keys(rig, vendor):
    add_json(rig, vendor, model={"name": "gemini-2.5-flash"}, theme="Dracula", fromTheFuture=[1])


@set_up("gemini")
def an_alias_of_the_users_own(rig, vendor):
    aliases = {"mine": {"extends": "chat-base-2.5", "modelConfig": {"model": "gemini-2.5-pro"}}}
    add_json(rig, vendor, model={"name": "mine"}, modelConfigs={"customAliases": aliases})


@set_up("gemini")
def a_proxy_key_and_model_in_its_env_file(rig, vendor):
    move_endpoint(rig, "http://model.test")
    for name in ("GEMINI_API_KEY", "HTTPS_PROXY", "https_proxy"):
        del rig.env[name]
    rig.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    lines = [f"HTTPS_PROXY={Tunnel(rig.server).url}", "GEMINI_API_KEY=from-file", "GEMINI_MODEL=gemini-2.5-pro"]
    put(rig.home / ".gemini/.env", "\n".join(lines))


@set_up("grok")
def a_model_of_the_users_own(rig, vendor):
    model = f'model = "team-large"\nbase_url = "{rig.server.url}/grok/gw/v1"\nenv_key = "TEAM_KEY"'
    add_toml(rig, vendor, f'[models]\ndefault = "team"\n[model.team]\n{model}\napi_backend = "responses"')
    rig.env["TEAM_KEY"] = "team-key"


@set_up("grok")
def a_retired_model_and_a_saved_effort(rig, vendor):
    add_toml(rig, vendor, '[models]\ndefault = "grok-2"\ndefault_reasoning_effort = "low"\nfrom_the_future = 1')


@set_up("kimi")
def a_saved_effort_among_unknown_keys(rig, vendor):
    add_toml(rig, vendor, "from_the_future = 1", '[thinking]\neffort = "low"')


@set_up("kimi")
def an_effort_that_its_model_lacks(rig, vendor):
    add_toml(rig, vendor, bottom='[thinking]\neffort = "medium"')


@set_up("kimi")
def a_model_given_in_variables(rig, vendor):
    rig.env |= {"KIMI_MODEL_NAME": "k2", "KIMI_MODEL_API_KEY": "from-env"}
    rig.env["KIMI_MODEL_BASE_URL"] = f"{rig.server.url}/kimi/gw/v1"


@set_up("copilot")
def a_saved_model_in_a_moved_home(rig, vendor):
    del rig.env["COPILOT_MODEL"]
    rig.env |= {"COPILOT_HOME": str(rig.home / "moved"), "COPILOT_PROVIDER_MODEL_ID": "claude-sonnet-4.6"}
    saved = '// mine\n{"model": "claude-sonnet-4.6", "effortLevel": "low", "fromTheFuture": 1}'
    put(rig.home / "moved/settings.json", saved)


@set_up("copilot")
def an_anthropic_gateway_with_a_key_command(rig, vendor):
    del rig.env["COPILOT_PROVIDER_API_KEY"]
    put(rig.home / "key", "from-the-command")
    rig.env |= {"COPILOT_PROVIDER_TYPE": "anthropic", "COPILOT_PROVIDER_API_KEY_COMMAND": "cat ~/key"}
    rig.env["COPILOT_PROVIDER_BASE_URL"] = f"{rig.server.url}/copilot"


def opencode_provider(rig):
    config = json.loads((rig.home / OPENCODE).read_text())
    del config["provider"]["rehearsal"]["options"]["apiKey"]
    return config, config["provider"]["rehearsal"]["options"]


@set_up("opencode")
def a_stored_login_and_the_model_that_was_last_picked(rig, vendor):
    config, _ = opencode_provider(rig)
    config["provider"]["rehearsal"]["models"]["picked"] = {}
    del config["model"]
    put(rig.home / OPENCODE, config)
    put(rig.home / ".local/share/opencode/auth.json", {"rehearsal": {"type": "api", "key": "from-the-login"}})
    put(rig.home / ".local/state/opencode/model.json", {"recent": [{"providerID": "rehearsal", "modelID": "picked"}]})


@set_up("opencode")
def a_key_in_a_file_and_a_second_config_with_comments(rig, vendor):
    config, options = opencode_provider(rig)
    options["apiKey"] = "{file:key.txt}"
    put(rig.home / OPENCODE, config)
    put(rig.home / ".config/opencode/key.txt", "from-the-file")
    more = {"model": "{env:MY_MODEL}", "provider": {"rehearsal": {"models": {"other": {}}}}}
    put(rig.home / f"{OPENCODE}c", f"// mine\n{json.dumps(more)}")
    rig.env["MY_MODEL"] = "rehearsal/other"


def sent(rig, vendor):
    request = rig.sent(vendor)[-1]
    rig.server.requests.clear()
    endpoint = request.headers["host"], request.path, request.headers.get("upgrade")
    return {
        "endpoint": endpoint,
        "credential": credential_of(request),
        "model": request.model,
        "effort": request.effort,
    }


@pytest.mark.parametrize(("vendor", "arrange"), SET_UPS, indirect=["vendor"])
def test_a_member_sends_what_the_bare_cli_sends(rig, vendor, arrange):
    arrange(rig, vendor)
    rig.run(*BY_HAND[vendor], program=rig.root / "bin" / vendor)
    by_hand = sent(rig, vendor)
    assert rig.ask("q", vendor).answer["text"] == "ok"
    assert sent(rig, vendor) == by_hand
