"""A model's API as a member. Its program is our own `researchkit.api_member`, so it has no tool but ours."""

import json
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from researchkit.config.endpoints import Endpoint, endpoint_named
from researchkit.config.members import Member
from researchkit.config.paths import settings_path
from researchkit.config.vendors import data
from researchkit.errors import Kind, ResearchKitError
from researchkit.harnesses.api.reader import ApiReader
from researchkit.harnesses.contract import Account, CannotSearch, Harness, Host, Launch, Request
from researchkit.harnesses.failures import problem_of
from researchkit.harnesses.settings import CERTIFICATES, PROXIES

MODULE = "researchkit.api_member.main"
KEY_VARIABLE = "RESEARCHKIT_API_KEY"
_LIBRARY = "pydantic-ai-slim"
# Nothing else is passed on, so that no library can pick up a key that the spec did not name.
_KEPT_VARIABLES = (*PROXIES, *CERTIFICATES, "PATH", "LANG", "LD_LIBRARY_PATH", "RESEARCHKIT_MEMBER")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Api(Harness):
    variables = ()
    helper_module = MODULE

    def __init__(self, name: str) -> None:
        self.name = name

    def own_version(self) -> str:
        try:
            return metadata.version(_LIBRARY)
        except metadata.PackageNotFoundError:
            raise ResearchKitError.of(problem_of(self.name, Kind.NOT_INSTALLED, "API members need an extra.")) from None

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {}

    def with_defaults(self, member: Member, host: Host) -> Member:
        return member

    def provider_variables(self, host: Host) -> list[str]:
        variable = self._endpoint(host).api_key_env
        return [variable] if variable else []

    def launch(self, request: Request, host: Host) -> Launch:
        if request.web:
            raise CannotSearch("An API member has no web search.")
        endpoint = self._endpoint(host)
        env = {name: host.env[name] for name in _KEPT_VARIABLES if name in host.env}
        env["HOME"] = str(request.cwd)
        if endpoint.api_key_env:
            env[KEY_VARIABLE] = host.env.get(endpoint.api_key_env, "").strip()
            if not env[KEY_VARIABLE]:
                raise ResearchKitError.of(problem_of(self.name, Kind.AUTH, f"{endpoint.api_key_env} is not set."))
        if _is_local(endpoint):
            env["no_proxy"] = env["NO_PROXY"] = "*"
        session_id = request.resume or request.new_id
        order = {
            "protocol": endpoint.protocol,
            "base_url": endpoint.base_url,
            "model": request.model,
            "effort": request.effort,
            "system": request.system,
            "prompt": request.prompt,
            "door": str(request.scratch) if request.tools else None,
            "history": str(request.state / f"{session_id}.json") if request.persist else None,
            "max_turns": request.max_turns,
        }
        return Launch(
            args=[],
            env=env,
            reader=ApiReader(self.name, session_id, address=_without_secrets(endpoint), is_local=_is_local(endpoint)),
            stdin=json.dumps(order),
            reads=[Path(sys.prefix), Path(__file__).parents[2]],
            session_file=f"{session_id}.json",
            renames_models=self.name not in data("endpoints")["endpoint"],
        )

    def account(self, host: Host) -> Account:
        endpoint = self._endpoint(host)
        notes = [f"It is asked at {_without_secrets(endpoint)}, which only --probe tries."]
        if endpoint.api_key_env is None:
            return Account("no key", notes=notes)
        return Account("API key" if host.env.get(endpoint.api_key_env) else None, notes=notes)

    def _endpoint(self, host: Host) -> Endpoint:
        endpoint = endpoint_named(self.name, host.env)
        if endpoint is None:
            hint = f"Put [endpoints.{self.name}] back in {settings_path()}, or retire its seat with --drop."
            raise ResearchKitError(f"There is no endpoint {self.name} any more.", hint, kind=Kind.MODEL)
        return endpoint


def _is_local(endpoint: Endpoint) -> bool:
    return urlsplit(endpoint.base_url).hostname in _THIS_MACHINE


def _without_secrets(endpoint: Endpoint) -> str:
    parts = urlsplit(endpoint.base_url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
