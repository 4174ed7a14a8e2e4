"""Gemini CLI, in a private home so that none of the user's hooks, extensions or allow rules apply."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from researchkit.config.members import Member
from researchkit.config.vendors import same_model
from researchkit.harnesses.contract import JOINER, Account, Harness, Host, Launch, Probe, Request
from researchkit.harnesses.events import (
    AnsweredBy,
    Ending,
    Event,
    Failed,
    Gone,
    Json,
    Opened,
    Reader,
    Resolved,
    Retrying,
    Spent,
    target_of,
)
from researchkit.harnesses.failures import classify
from researchkit.harnesses.settings import flags, parsed, string, table, toml_document, without

_TOOLS = {
    "read": {"read_file": "reading"},
    "glob": {"glob": "listing", "list_directory": "listing"},
    "grep": {"grep_search": "searching"},
}
_NO_EXTRAS = ["--allowed-mcp-server-names", "none", "-e", "none"]
_SET = {
    # With folder trust off, either makes the project untrusted; 0.58 knows only the second.
    "GEMINI_RESTRICTED_MODE": "true",
    "GEMINI_CLI_TRUST_WORKSPACE": "false",
    "GEMINI_CLI_NO_RELAUNCH": "true",
    "GEMINI_SANDBOX": "false",
    "NO_BROWSER": "true",
    "NO_COLOR": "1",
}
# The first two make it write a prompt file; the rest attach it to an editor and its open folders.
_UNSET = (
    *("GEMINI_WRITE_SYSTEM_MD", "GEMINI_SYSTEM_MD"),
    *("GEMINI_CLI_IDE_WORKSPACE_PATH", "GEMINI_CLI_IDE_SERVER_PORT"),
)
_LOGIN_FILES = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
# Gemini uses ripgrep only from these folders, and only ripgrep honours our ignore file.
_TRUSTED_RIPGREP = re.compile(r"/(usr/)?s?bin/|/(usr/local|opt/homebrew)/(bin|Cellar)/")
_BILLING = {"oauth-personal": "Google login", "gemini-api-key": "API key", "vertex-ai": "Vertex AI"}


class Gemini(Harness):
    name = "gemini"
    variables = (
        *("GEMINI_API_KEY", "GEMINI_MODEL", "GEMINI_CLI_HOME", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_API_KEY"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_USE_VERTEXAI"),
        "GOOGLE_APPLICATION_CREDENTIALS",
    )
    needs_masks = True
    helpers = ("rg",)
    caveats = ("Without the OS layer or a system ripgrep, it loses grep in a project that holds secrets.",)

    def settings_files(self, host: Host) -> dict[str, Path]:
        home = _home(host)
        files = {"settings.json": home / "settings.json", "login": home / "oauth_creds.json"}
        return files | {
            "stored": home / "gemini-credentials.json",
            "env": home / ".env",
            "home env": home.parent / ".env",
        }

    def usual(self, host: Host) -> Member:
        return Member(self.name, string(host.env, "GEMINI_MODEL") or string(table(_user(host), "model"), "name"))

    def launch(self, request: Request, host: Host) -> Launch:
        verbs = {name: verb for tool in request.tools for name, verb in _TOOLS[tool].items()}
        if request.access == "web":
            verbs = {"google_web_search": "searching the web"}
        notes = []
        ripgrep = _TRUSTED_RIPGREP.match(str(host.helpers.get("rg")))
        if request.exposed and not ripgrep and "grep_search" in verbs:
            del verbs["grep_search"]
            notes.append("It had no grep, which would have shown it hidden files. Install ripgrep to restore that.")

        private = request.state / ".gemini"
        # On stdin, /init would write GEMINI.md and any @word would inline a file. A custom command's text is
        # sent as it is, but for three sequences. Its name is new each time, so no project can define it.
        command = f"ask-{request.new_id}"
        prompt = re.sub(r"[!@](?=\{)|\{(?=\{args\}\})", rf"\g<0>{JOINER}", request.prompt)
        files = {
            private / "commands" / f"{command}.toml": toml_document({"prompt": prompt}),
            private / "settings.json": json.dumps(_settings(request, host, list(verbs))),
            request.scratch / "policy.toml": _policy(list(verbs)),
            request.scratch / "hidden": "\n".join(request.hidden),
        }
        env = without({**_dotenv(host), **host.env}, _UNSET) | _SET
        env |= {"GEMINI_CLI_HOME": str(request.state), "NODE_COMPILE_CACHE": str(request.cache)}
        if request.replace_system:
            env["GEMINI_SYSTEM_MD"] = str(request.scratch / "system.md")
            files[request.scratch / "system.md"] = request.system.replace("${", f"${JOINER}{{")
        elif request.system:  # in GEMINI.md, @path imports a file
            files[private / "GEMINI.md"] = re.sub(r"(?<!\S)@", f"@{JOINER}", request.system)

        args = ["-o", "stream-json", "--approval-mode", "default", *_NO_EXTRAS]
        args += flags({"--admin-policy": request.scratch / "policy.toml", "-m": request.model})
        args += ["--resume", request.resume] if request.resume else ["--session-id", request.new_id]
        args += [word for folder in request.extra_dirs for word in ("--include-directories", str(folder))]
        return Launch(
            args,
            env,
            GeminiReader(verbs, request.model or ""),
            f"/{command}",
            files,
            links={private / name: _home(host) / name for name in _LOGIN_FILES},
            needs=[host.home / ".config/gcloud"] if _auth_type(host) == "vertex-ai" else [],
            stdout_to_file=True,  # on a pipe it exits without flushing
            session_file=f".gemini/tmp/*/chats/*{(request.resume or '')[:8]}*",
            notes=notes,
        )

    def account_probes(self, host: Host) -> dict[str, Probe]:
        return {"models": Probe(["--list-models", "-o", "json", *_NO_EXTRAS], {**host.env, **_SET})}

    def account(self, host: Host) -> Account:
        kind = _auth_type(host)
        stored_key = table(_user(host), "security", "auth").get("selectedType") == kind and "stored" in host.files
        present = {"oauth-personal": "login" in host.files, "gemini-api-key": _has_key(host) or stored_key}
        billing = _BILLING.get(kind, kind) if present.get(kind, True) else None
        return Account(
            billing, dict.fromkeys(re.findall(r'"(?:id|name)": "([a-z][^"]+)"', host.probes["models"])) or None
        )


def _home(host: Host) -> Path:
    return host.folder("GEMINI_CLI_HOME", "") / ".gemini"


def _user(host: Host) -> Json:
    return parsed(host, "settings.json")


def _dotenv(host: Host) -> dict[str, str]:
    """The user's own .env, which gemini would not look for from a private home."""
    pattern = r"""(?m)^\s*(?:export\s+)?((?:GEMINI|GOOGLE)_\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s#]*))"""
    found = re.findall(pattern, host.files.get("env") or host.files.get("home env", ""))
    return {name: "".join(spellings) for name, *spellings in found}


def _has_key(host: Host) -> bool:
    return bool(host.env.get("GEMINI_API_KEY") or _dotenv(host).get("GEMINI_API_KEY"))


def _auth_type(host: Host) -> str:
    chosen = string(table(_user(host), "security", "auth"), "selectedType")
    if chosen not in (None, "oauth-personal"):
        return str(chosen)
    if not chosen and {**_dotenv(host), **host.env}.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    if _has_key(host) and (host.prefer_key or "login" not in host.files):
        return "gemini-api-key"
    return "oauth-personal" if chosen or "login" in host.files else "gemini-api-key"


def _settings(request: Request, host: Host, tools: list[str]) -> Json:
    user = _user(host)
    # An absolute path is silently ignored here, so the file is reached by climbing out of the project.
    ignore_file = "../" * len(request.cwd.parts) + str(request.scratch / "hidden").lstrip("/")
    settings: Json = {
        "security": {
            "auth": table(user, "security", "auth") | {"selectedType": _auth_type(host)},
            "folderTrust": {"enabled": False},
        },
        "privacy": table(user, "privacy"),
        "tools": {"core": tools},
        "context": {
            "includeDirectoryTree": False,
            "fileFiltering": {"customIgnoreFilePaths": [ignore_file], "enableRecursiveFileSearch": False},
        },
        "general": {
            "maxAttempts": 4,
            "enableAutoUpdate": False,
            "enableAutoUpdateNotification": False,
            "topicUpdateNarration": False,
            "sessionRetention": {"enabled": False},
        },
        "advanced": {"ignoreLocalEnv": True},
        "hooksConfig": {"enabled": False},
        "skills": {"enabled": False},
        "experimental": {"enableAgents": False},
        "model": {"maxSessionTurns": request.max_turns or -1},
    }
    if request.effort:
        config = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": request.effort.upper()}}}
        settings["modelConfigs"] = {"customOverrides": [{"match": {"isChatModel": True}, "modelConfig": config}]}
    return settings


def _policy(tools: list[str]) -> str:
    """Holds by itself, as `tools.core` does. Both are set because a system policy makes gemini ignore this one."""
    rules: list[Json] = [{"toolName": "*", "decision": "deny", "priority": 997}]
    rules += [{"toolName": tool, "decision": "allow", "priority": 998} for tool in tools]
    unfiltered = {"argsPattern": '"no_ignore":true', "denyMessage": "Search without no_ignore."}
    rules.append({"toolName": "grep_search", "decision": "deny", "priority": 999, **unfiltered})
    return "".join(f"[[rule]]\n{toml_document(rule)}" for rule in rules)


class GeminiReader(Reader):
    def __init__(self, verbs: dict[str, str], model: str) -> None:
        super().__init__("gemini")
        self._verbs = verbs
        self._model = model
        self._forbidden: dict[str, str] = {}
        self._complaint = ""
        self._status: int | None = None

    def on_event(self, event: Json) -> Iterable[Event]:
        match event["type"]:
            case "init":
                yield Opened(str(event["session_id"]))
            case "message" if event["role"] == "assistant":
                self.texts.append(str(event["content"]))
            case "tool_use" if event["tool_name"] in self._verbs:
                verb = self._verbs[event["tool_name"]]
                yield from self.tool_called(event["tool_id"], verb, target_of(event["parameters"]))
            case "tool_use":
                self._forbidden[event["tool_id"]] = event["tool_name"]
                yield from self.tool_called(event["tool_id"], "refused", event["tool_name"])
            case "tool_result" if event["status"] == "success" and event["tool_id"] in self._forbidden:
                yield self.fail("unsafe", f"It ran {self._forbidden[event['tool_id']]}, which was turned off.")
            case "tool_result":
                yield from self.tool_returned(event["tool_id"], ok=event["status"] == "success")
            case "error":
                self._complaint = str(event["message"])
            case "result":
                yield from self._result(event)

    def _result(self, event: Json) -> Iterable[Event]:
        stats = event.get("stats") or {}
        # A search or a router adds its own small model to the list.
        output = {name: spent.get("output_tokens") or 0 for name, spent in (stats.get("models") or {}).items()}
        used = sorted((name for name in output if output[name] or not any(output.values())), key=lambda n: -output[n])
        if model := next((name for name in used if same_model(self._model, name)), used[0] if used else None):
            yield AnsweredBy(model)
            if same_model(self._model, model) and event["status"] == "success":
                yield Resolved(model)
            yield Spent(stats.get("input_tokens"), stats.get("output_tokens"))
        error = event.get("error") or {}
        if event["status"] == "success" and not used and not self.texts:
            yield self.fail("too_large", "It sent nothing: the conversation would not fit the model's context.")
        elif event["status"] == "success":
            yield self.answer("".join(self.texts))
        elif "TurnLimited" in str(error.get("type")):
            yield self.fail("limit", "It reached its cap on turns.")
        elif error:
            yield Failed(classify("gemini", str(error.get("message")), self._status), self.said)
        else:
            blocked = re.search("safety|blocked|recitation", self._complaint, re.IGNORECASE)
            yield self.fail("refused" if blocked else "empty", self._complaint or "The model's reply was empty.")

    def on_stderr(self, line: str) -> Iterable[Event]:
        if retry := re.match(r"Attempt \d+ failed(?: with status (\d+))?[.:] (.*Retrying.*)", line):
            self._status = int(retry[1]) if retry[1] else None
            delay = re.search(r"Retrying after (\d+)ms", line)
            reason = re.sub(r"Retrying (with backoff|after \d+ms)\.\.\.", "", retry[2])
            status = self._status or (429 if delay else None)
            yield Retrying(classify("gemini", reason, status), status, int(delay[1]) / 1000 if delay else 0)

    def on_exit(self, code: int | None, stderr: str) -> Ending | None:
        if "Error resuming session" in stderr:
            return Gone()
        if unknown := re.search(r"Unknown arguments?: ([\w-]+)", stderr):
            return self.unknown_option(f"--{unknown[1]}")
        if tier := re.search(r".*IneligibleTier.*", stderr):
            return Failed(classify("gemini", tier[0]))
        if code == 41:
            return self.fail("auth", " ".join(stderr.split())[-400:] or "It has no credentials.")
        return self.fail("limit", "It reached its cap on turns.") if code == 53 else None


HARNESS = Gemini()
