"""Kimi Code, in a private home so that the user's hooks and MCP servers do not start."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from researchkit.config.members import Member
from researchkit.harnesses.contract import JOINER, Account, Harness, Host, Launch, Request, Unable
from researchkit.harnesses.events import Ending, Event, Failed, Gone, Json, Opened, Reader, Retrying, target_of
from researchkit.harnesses.failures import Failure, classify
from researchkit.harnesses.settings import (
    bare_environment,
    flags,
    maybe_json,
    parsed,
    picked,
    string,
    table,
    toml_document,
    variables_in,
)

_TOOLS = {"read": ("Read", "reading"), "glob": ("Glob", "listing"), "grep": ("Grep", "searching")}
_CARRIED = ("default_model", "default_provider", "providers", "models", "services", "thinking", "telemetry")
# A refresh renames a file in `credentials` under a lock in `oauth`, so the folders are linked, not the files.
_LINKED = ("credentials", "oauth", "region", "device_id", "bin")

# Kimi takes its prompt only as an argument, which `ps` shows and Linux caps at 128 KiB. Node runs this first, and
# it swaps the real prompt in from a private file. The receipt proves that it did.
_PLACEHOLDER = "--prompt=researchkit-prompt-not-loaded"
_PRELOAD = f"""
const fs = require("fs"), at = process.argv.indexOf("{_PLACEHOLDER}");
if (at >= 0) {{
  process.argv[at] = "--prompt=" + fs.readFileSync(__dirname + "/prompt.txt", "utf8");
  fs.writeFileSync(__dirname + "/receipt", "");
}}
"""


class Kimi(Harness):
    name = "kimi"
    variables = (
        *("KIMI_CODE_HOME", "KIMI_API_KEY", "KIMI_MODEL_NAME", "KIMI_MODEL_API_KEY", "KIMI_MODEL_BASE_URL"),
        *("KIMI_WEB_SEARCH_BASE_URL", "KIMI_WEB_SEARCH_API_KEY"),
    )
    reads_outside = True
    needs_masks = True
    helpers = ("rg",)
    caveats = ("It reports neither its model nor its tokens. Only the npm build can be given a prompt privately.",)

    def settings_files(self, host: Host) -> dict[str, Path]:
        return {"config.toml": _home(host) / "config.toml"}

    def provider_variables(self, host: Host) -> list[str]:
        return variables_in(_config(host))

    def usual(self, host: Host) -> Member:
        model = None if host.env.get("KIMI_MODEL_NAME") else string(_config(host), "default_model")
        return Member(self.name, model, string(table(_config(host), "thinking"), "effort"))

    def launch(self, request: Request, host: Host) -> Launch:
        verbs = dict(_TOOLS[tool] for tool in request.tools)
        if request.access == "web":
            verbs = {"WebSearch": "searching the web"}
            if not _can_search(host):  # the tool would be silently absent
                hint = "Run `kimi login`, or add [services.moonshot_search] to its config.toml."
                raise Unable(Failure("vendor", "It has no search service.", hint), skipped=True)
        # Kimi's own prompt, ${base_prompt}, would bring in AGENTS.md even where that is a link to a private file.
        body = request.system.replace("${", f"${JOINER}{{") + ("\n\nThe project is ${cwd}." if request.tools else "")
        agent = f"name: researchkit-reader\ndescription: Adviser\ntools: [{', '.join(verbs)}]\nsubagents: []"
        hook = {"event": "PreToolUse", "matcher": "Read|Glob|Grep", "command": request.gate}
        files = {
            request.scratch / "agent.md": f"---\n{agent}\n---\n{body or 'Answer the question.'}\n",
            request.scratch / "preload.cjs": _PRELOAD,
            # A leading /goal starts a loop that these tools cannot end.
            request.scratch / "prompt.txt": re.sub(r"\A(?=\s*/)", "Question:\n", request.prompt),
            request.scratch / "ripgreprc": "".join(f"--iglob=!{pattern}\n" for pattern in request.hidden),
            request.state / "config.toml": toml_document(_config(host) | {"hooks": [hook]}),
        }
        own = [name for name in host.env if name.startswith(("KIMI_MODEL_", "KIMI_CODE_BASE", "KIMI_CODE_OAUTH"))]
        env = bare_environment(host, [*self.variables, *own, *self.provider_variables(host)]) | {
            "HOME": str(request.state),  # it reads ~/.agents whatever KIMI_CODE_HOME says
            "KIMI_CODE_HOME": str(request.state),
            "KIMI_CODE_NO_AUTO_UPDATE": "1",
            "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "6",
            "NODE_COMPILE_CACHE": str(request.cache),
            "NODE_OPTIONS": f"--require={json.dumps(str(request.scratch / 'preload.cjs'), ensure_ascii=False)}",
            "RIPGREP_CONFIG_PATH": str(request.scratch / "ripgreprc"),
        }
        if request.effort:
            env["KIMI_MODEL_THINKING_EFFORT"] = request.effort
        if request.max_turns:
            env["KIMI_LOOP_MAX_STEPS_PER_TURN"] = str(request.max_turns)
        # The agent, and with it the list of tools, is bound when a session opens.
        session = {"--session": request.resume} if request.resume else {"--agent-file": request.scratch / "agent.md"}
        args = ["--output-format", "stream-json", _PLACEHOLDER, *flags({**session, "-m": request.model})]
        args += [word for folder in request.extra_dirs for word in ("--add-dir", str(folder))]
        links = {request.state / name: _home(host) / name for name in _LINKED}
        return Launch(args, env, KimiReader(verbs), files=files, links=links, receipt=request.scratch / "receipt")

    def account(self, host: Host) -> Account:
        config = _config(host)
        models = {name: table(config, "models", name).get("support_efforts") for name in table(config, "models")}
        if host.env.get("KIMI_MODEL_API_KEY"):
            return Account("API key")
        provider = _provider(host)
        return Account("subscription" if "oauth" in provider else "API key" if provider else None, models or None)


def _home(host: Host) -> Path:
    return host.folder("KIMI_CODE_HOME", ".kimi-code")


def _config(host: Host) -> Json:
    return picked(parsed(host, "config.toml"), _CARRIED)


def _provider(host: Host) -> Json:
    config = _config(host)
    model = table(config, "models", string(config, "default_model") or "")
    return table(config, "providers", string(model, "provider") or "")


def _can_search(host: Host) -> bool:
    service = table(_config(host), "services", "moonshot_search") or host.env.get("KIMI_WEB_SEARCH_BASE_URL")
    return bool(service) or "oauth" in _provider(host)


class KimiReader(Reader):
    def __init__(self, verbs: dict[str, str]) -> None:
        super().__init__("kimi")
        self._verbs = verbs

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["role"], event.get("type"):
            case "assistant", _:
                self.texts[:] = [str(event.get("content") or "")]
                for call in event.get("tool_calls") or []:
                    name, arguments = call["function"]["name"], maybe_json(call["function"]["arguments"])
                    target = target_of(arguments) if name in self._verbs else name
                    yield from self.tool_called(call["id"], self._verbs.get(name, "refused"), target)
            case "tool", _:  # a result has no status, but a file's content comes with line numbers
                yield from self.tool_returned(event["tool_call_id"], ok=bool(re.match(r"\s*\d+\t", event["content"])))
            case "meta", "turn.step.retrying":
                status = event.get("status_code")
                found = classify("kimi", str(event.get("error_message")), status)
                yield Retrying(found, status, (event.get("delay_ms") or 0) / 1000)
            case "meta", "session.resume_hint":  # printed last, and only on success
                yield Opened(str(event["session_id"]))
                yield self.answer("".join(self.texts))

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if re.search(r'Session "[^"]*" not found|created under a different directory', stderr):
            return Gone()
        if unknown := re.search(r"unknown option '([\w-]+)", stderr):
            return self.unknown_option(unknown[1])
        if "max_steps_exceeded" in stderr:
            return self.fail("limit", "It reached its cap on turns.")
        reason = re.search(r"failed to run prompt: (.*)", stderr)
        return Failed(classify("kimi", reason[1]), self.said) if reason else None


HARNESS = Kimi()
