"""Dummy logins, stored as each CLI stores a real one."""

import base64
import json

from researchkit.drill.world import DUMMY_KEY, put

LOGIN = "dummy-login"


def credential_of(request):
    names = ("x-api-key", "x-goog-api-key", "api-key", "authorization")
    return next((request.headers[name].removeprefix("Bearer ") for name in names if name in request.headers), None)


def credential(rig, vendor):
    return credential_of(rig.sent(vendor)[-1])


def claude_login(rig, plan=None):
    token = {"accessToken": LOGIN, "refreshToken": "r", "expiresAt": 4102444800000, "scopes": ["user:inference"]}
    return put(rig.home / ".claude/.credentials.json", {"claudeAiOauth": token | {"subscriptionType": plan}})


def codex_login(rig, plan="plus"):
    claims = {
        "exp": 4102444800,
        "https://api.openai.com/auth": {"chatgpt_plan_type": plan, "chatgpt_account_id": "a"},
    }
    parts = [
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims)
    ]
    tokens = {"id_token": ".".join([*parts, "x"]), "access_token": LOGIN, "refresh_token": "r", "account_id": "a"}
    url = rig.server.url
    put(rig.home / ".codex/config.toml", f'openai_base_url = "{url}/codex/v1"\nchatgpt_base_url = "{url}/chatgpt"\n')
    rig.env["CODEX_API_KEY"] = DUMMY_KEY
    return put(
        rig.home / ".codex/auth.json",
        {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"},
    )


def grok_login(rig):
    entry = {"key": LOGIN, "auth_mode": "oidc", "user_id": "u"}
    entry |= {"create_time": "2026-01-01T00:00:00Z", "expires_at": "2099-01-01T00:00:00Z"}
    return put(rig.home / ".grok/auth.json", {"https://auth.x.ai::b1a00492-073a-47ea-816f-4c329264a828": entry})
