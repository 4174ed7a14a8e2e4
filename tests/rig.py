"""Driving the real command in a throwaway world."""

import contextlib
import json
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from researchkit.config.settings import load_settings
from researchkit.config.vendors import vendors
from researchkit.drill import calls
from researchkit.drill.script import Say
from researchkit.drill.world import put
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Tree
from tests import forking
from tests.model import fake_cli

COMMAND = str(Path(sys.executable).with_name("researchkit"))
_ROOT = str(Path(__file__).parents[1])
FAKED_COMMAND = [
    sys.executable,
    "-c",
    f"import sys; sys.path.append({_ROOT!r}); from tests.model.fake_cli import main; main()",
]
_STARTS_PYTHON = re.compile("PYTHON|LC_")  # variables that it reads only then
FOR_EVER = 600  # seconds of a reply's delay; closing the server cuts it short
THREE = ["claude", "codex", "gemini"]
FIVE = [name for name, row in vendors().items() if row.flagship]
OLDEST = [(name, row.oldest) for name, row in vendors().items() if row.oldest != row.pinned]


# The start of a stand-in for claude. Use one only for what the real CLI cannot be made to do.
STUB = """\
#!{python}
import json, os, signal, subprocess, sys, time
if "--version" in sys.argv:
    print("{version}"); sys.exit()
def emit(**event): print(json.dumps(event), flush=True)
def door():
    if "--mcp-config" not in sys.argv: return []
    server = json.load(open(sys.argv[sys.argv.index("--mcp-config") + 1]))["mcpServers"]["project"]
    with subprocess.Popen([server["command"], *server["args"]], stdin=-1, stdout=-1, text=True) as relay:
        print(json.dumps(dict(id=1, method="tools/list")), file=relay.stdin, flush=True)
        return ["mcp__project__" + tool["name"] for tool in json.loads(relay.stdout.readline())["result"]["tools"]]
def init(tools=(), model="claude-opus-5-6"):
    servers = [dict(name="project", status="connected")] * ("--mcp-config" in sys.argv)
    emit(type="system", subtype="init", session_id="s", model=model, tools=[*door(), *tools], mcp_servers=servers)
def result(text): emit(type="result", subtype="success", is_error=False, result=text)
"""


# A stand-in for claude that asks the scripted model, for a turn that runs in a process where no fake can be put.
RELAY = """
import urllib.request
prompt = json.loads(sys.stdin.readline())["message"]["content"]
model = sys.argv[sys.argv.index("--model") + 1] if "--model" in sys.argv else "claude-opus-5-6"
init(model=model)
body = dict(model=model, max_tokens=9, messages=[dict(role="user", content=prompt)])
request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
try:
    result(json.load(urllib.request.urlopen(request))["content"][-1]["text"])
except urllib.error.HTTPError as error:
    emit(type="result", subtype="success", is_error=True, result=error.read().decode(), api_error_status=error.code)
"""


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def answer(self):
        return self.json["answers"][0]

    @property
    def by_seat(self):
        return {answer["seat"]: answer for answer in self.json["answers"]}

    @property
    def id(self):
        return self.json["session_id"] if self.out.startswith("{") else self.out.split()[-1]


def _checked(done, code):
    assert "Traceback" not in done.err, done.err
    assert code in (None, done.code), f"exit {done.code}\n{done.out[:3000]}\n{done.err[:3000]}"
    return done


class Rig:
    def __init__(self, world):
        self.world, self.server, self.env = world, world.server, world.env
        self.root, self.home, self.project = world.root, world.home, world.project
        self.sessions = self.home / ".researchkit/sessions"
        self._started = []
        self.configure("")

    def configure(self, settings):
        self.world.configure(settings)

    def start(self, *args, cwd=None, program=COMMAND, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        is_faked = program == COMMAND and fake_cli.SERVER in self.env
        process = subprocess.Popen(
            [*(FAKED_COMMAND if is_faked else [program]), *map(str, args)],
            cwd=cwd or self.project,
            env=self.env,
            text=True,
            **pipes,
        )
        self._started.append(process)
        return process

    def run(self, *args, stdin="", code=0, cwd=None, **options):
        """In a fork, unless the test is about how the process starts, or about what outlives it."""
        starts_unusually = self.env.get("LANG") != "C.UTF-8" or any(map(_STARTS_PYTHON.match, self.env))
        if options or starts_unusually or "--detach" in args:
            return self.finish(self.start(*args, cwd=cwd, **options), stdin=stdin, code=code)
        done = forking.run([COMMAND, *map(str, args)], cwd=cwd or self.project, env=self.env, stdin=stdin, timeout=240)
        return _checked(Result(done.returncode, done.stdout, done.stderr), code)

    def finish(self, process, stdin="", code=0):
        out, err = process.communicate(stdin, timeout=240)
        return _checked(Result(process.returncode, out, err), code)

    def ask(self, question, harnesses, *args, **options):
        return self.run("advise-session", question, "--harnesses", harnesses, "--json", *args, **options)

    def follow_up(self, question, *args, session="last", **options):
        return self.run("advise-session", question, "--session", session, "--json", *args, **options)

    def plan(self, *args, **options):
        """What a dry run of `advise-session` prints."""
        return self.run("advise-session", "q", *args, "--dry-run", "--json", **options).json

    def shown(self, session="last"):
        return self.run("sessions", "show", session, "--json").json

    def script(self, default=None, **by_vendor):
        """Each is a reply or a function that gives one."""

        def reply(request):
            chosen = by_vendor.get(request.vendor, default or Say("ok"))
            return chosen(request) if callable(chosen) else chosen

        self.server.script = reply

    def sent(self, vendor):
        return [request for request in self.server.requests if request.vendor == vendor]

    def stub(self, name, body):
        path = self.root / "bin" / name
        path.unlink(missing_ok=True)
        put(path, STUB.format(python=sys.executable, version=vendors()[name].pinned) + textwrap.dedent(body)).chmod(
            0o755
        )

    def fake_clis(self, others=("codex", "gemini")):
        """claude and the others are then installed, and answer through `fake_cli`."""
        self.stub("claude", RELAY)
        self.configure('sandbox = "off"')
        for name in others:
            put(self.root / "bin" / name, f"#!/bin/sh\necho {vendors()[name].pinned}\n").chmod(0o755)
        self.env[fake_cli.SERVER] = self.server.url

    def git(self, *args, **options):
        settings = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always")
        return self.run(*settings, *args, program="git", **options).out

    def commit(self, message="work", **options):
        self.git("add", "-A", **options)
        self.git("commit", "--allow-empty", "-m", message, **options)

    def processes(self):
        """Those alive that were started in this world."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if str(self.root) in process.environ().get("TMPDIR", "") and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def close(self):
        for process in self._started:
            with contextlib.suppress(OSError), process:
                process.kill()
        for mark in self.sessions.glob("*/live/*.lock"):
            mark.with_suffix(".cancel").touch()


def until(condition, seconds=90):
    """The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def reading(text, path=calls.SAMPLE):
    """A script that reads a file and then answers."""
    return lambda request: calls.read(request, path) if request.tool_result is None else Say(text)


def in_turn(*replies):
    """A script that gives these in order, and repeats the last."""
    left = list(replies)

    def reply(request):
        chosen = left.pop(0) if left[1:] else left[0]
        return chosen(request) if callable(chosen) else chosen

    return reply


def saying(**fields):
    return Say(json.dumps(fields))


def tree_of(folder):
    return Tree(folder, Secrets.of([folder], load_settings()))
