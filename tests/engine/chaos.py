"""One turn of any mode under a fault, and the promises that it has to keep all the same."""

import contextlib
import json
import re
import socket
import subprocess
import threading
import time
from pathlib import Path
from signal import SIGINT, SIGKILL, SIGTERM
from typing import NamedTuple

import psutil

from researchkit.drill import calls
from researchkit.drill.script import Call, Fail, Say
from tests.model.server import BrokenOff
from tests.recorded.pages import RECORDINGS
from tests.review.panel import is_check, verdicts
from tests.rig import Result, saying, until

API_MEMBER = "openai:gpt-5.5"
NONSENSE = "{not what was asked for"


class Mode(NamedTuple):
    command: tuple[str, ...]
    result: str  # the field that holds it
    seats: int = 1
    follows_up: bool = False
    tool: tuple[str, dict] | None = None  # and its arguments, over MCP


def asking(mode):
    return "ask", {"mode": mode, "question": "q"}


MODES = {
    "ask": Mode(("ask", "q"), "answers", seats=2, follows_up=True, tool=asking("session")),
    "review": Mode(("review",), "review", seats=2, follows_up=True, tool=("review", {})),
    "council": Mode(("council", "q"), "verdict", seats=2, follows_up=True, tool=asking("council")),
    "advise": Mode(("advise", "q"), "answers", seats=2, tool=asking("advise")),
    "explore": Mode(("explore", "q"), "verdict", follows_up=True, tool=asking("explore")),
    "backtest": Mode(("backtest", "--case", "HEAD~1:HEAD", "--fresh"), "backtest"),
    "checkpoint": Mode(("checkpoint", "q"), "counsel", tool=("checkpoint", {"question": "q"})),
    "interview": Mode(("interview", "q", "--relay"), "interview", tool=("interview", {"text": "q"})),
    "standing": Mode(("standing", "ask", "q", "--leaning", "x"), "counsel", follows_up=True),
    "persona": Mode(("persona", "ask", "skeptic", "q", "--fresh"), "adviser"),
    "escalate": Mode(("escalate", "q", "--from", "opus@low"), "route", seats=0),
}
FACES = ("command", "command", "detached", "mcp")
PAGE = "http://docs.example/retries"
# These come with a request to the model, so they fall in any round however slow the machine is.
AT_A_REQUEST = ("error", "nonsense", "cut", "kill", "term", "interrupt", "cli", "relay", "garbage", "rm", "cancel")
FAULTS = (*AT_A_REQUEST, "between rounds", "kill at any time", "rm at any time")
_NEED_A_TARGET = ("cli", "relay", "garbage")
_SIGNALS = {"kill": SIGKILL, "term": SIGTERM, "interrupt": SIGINT}
_GARBAGE = b'\xff\x00\n[1]\n{"id": 1, "method": "tools/call", "params": 7}\n' + b"x" * 5_000_000
# A key of its schema, and the recording whose first step ends with such a reply.
_STRUCTURED = {
    "lone_findings": "council",
    "would_change_mind": "standing",
    '"avoid"': "checkpoint",
    '"options"': "interview",
}


def recorded(name):
    return [conversation.reply for step in RECORDINGS[name].steps for conversation in step.conversations]


class Trial:
    def __init__(self, rig, chance, mode, fault):
        self._rig = rig
        self._chance = chance
        self._mode = mode
        self._fault = fault
        self._spared = chance.choice([0, 0, 1, 1, 2, 3][: 2 * mode.seats + 2])  # requests before the fault
        self._whole_answer = f"{chance.choice(recorded('ask'))}\n\nAnswer {chance.random()}."
        self._lock = threading.Lock()
        self._started = threading.Event()
        self._was_tried = False
        self._good_replies = 0
        self._removal = None
        self._removals_in_the_run = []
        self.events = []
        self.session = None
        self.has_struck = False
        self.code = None

    def run(self, face, seats, session=None):
        self.session = session
        self._rig.server.requests.clear()
        self._rig.script(self._model)
        flags = ["--session", session] if session else [word for seat in seats for word in ("--harnesses", seat)]
        if face == "command":
            self._watcher = self._rig.start(*self._mode.command, *flags, "--jsonl", stdin=subprocess.DEVNULL)
            self._owner = psutil.Process(self._watcher.pid)
        elif face == "detached":
            self._rig.run(*self._mode.command, *flags, "--detach")
            self._watch_the_worker()
        else:
            server = self._call_the_tool(seats)
            self._watch_the_worker()
            if self._chance.random() < 0.3:  # the turn has to outlive it
                server.kill()
        striker = threading.Thread(target=self._strike_at_any_time, args=[self._chance.random()])
        striker.start()
        hang = threading.Timer(240, self._watcher.kill)
        hang.start()
        self._follow()
        said = self._watcher.stderr.read()
        self.code = self._watcher.wait()
        assert hang.is_alive(), "it hung"
        hang.cancel()
        self._started.set()
        striker.join()
        assert "Traceback" not in said, said
        if face == "mcp":
            self._check_the_reply(server)
        until(lambda: not self._rig.processes(), seconds=20)
        self._check(said)

    def _call_the_tool(self, seats):
        name, arguments = self._mode.tool
        members = {"harnesses": seats} if name in ("ask", "review") else {"harness": seats[0]}
        arguments = arguments | ({"session": self.session} if self.session else members)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        server = self._rig.start("mcp")
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": name, "arguments": arguments}},
        ):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
            if message.get("id") == 1:
                server.stdout.readline()
        return server

    def _watch_the_worker(self):
        """The model holds its first reply until this has begun, so the worker cannot have ended."""

        def worker():
            for process in self._rig.processes():
                with contextlib.suppress(psutil.Error):
                    words = process.cmdline()
                    if words[1:2] == ["-I"] and "researchkit.worker" in words[3]:
                        return process, Path(words[4]).name
            return None

        self._owner, session = until(worker)
        self._watcher = self._rig.start("sessions", "wait", session, "--jsonl", stdin=subprocess.DEVNULL)
        self.session = None  # until the watcher has it

    def _check_the_reply(self, server):
        """It has none if it was killed."""
        reply = next((line for line in server.stdout if line.endswith("\n") and json.loads(line).get("id") == 2), "{}")
        assert "Traceback" not in server.communicate(timeout=120)[1]
        status = json.loads(reply).get("result", {}).get("structuredContent", {}).get("status")
        if status == "done" and not self.was_removed:
            assert self._rig.shown(self.session)["turns"][-1]["status"] == "done"

    def _is_running(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            return self._owner.status() != psutil.STATUS_ZOMBIE
        return False

    @property
    def was_removed(self):
        return self._removal is not None and self._removal.code == 0

    def _follow(self):
        waiting = set()
        for line in self._watcher.stdout:
            if not line.endswith("\n"):  # it was killed in the middle
                break
            event = json.loads(line)
            self.events.append(event)
            if event["type"] == "started":
                self.session = event["session_id"]
                self._started.set()
            elif event["type"] == "activity" and event["doing"] == "starting":
                waiting.add(event["seat"])
            elif event["type"] == "answer":
                waiting.discard(event["seat"])
                if self._fault == "between rounds" and not waiting:
                    self._signal(SIGKILL)

    def _signal(self, number):
        self.has_struck |= self._is_running()
        with contextlib.suppress(psutil.NoSuchProcess):
            self._owner.send_signal(number)

    def _strike_at_any_time(self, share):
        if self._fault == "kill at any time":
            time.sleep(share * 4)
            self._signal(SIGKILL)
        if self._fault == "rm at any time":
            if self.session is None:  # a follow-up's session can go before the turn is stored
                self._started.wait()
            time.sleep(share**3 * 4)
            self.has_struck = self._is_running()
            self._removal = self._sessions("rm")

    def _model(self, request):
        self._started.wait()
        with self._lock:
            is_due = self._fault in AT_A_REQUEST and self._spared <= 0
            is_lasting = self._fault in ("error", "nonsense") and self._chance.random() < 0.7
            self._spared -= 1
            strikes = is_due and (is_lasting or not self._was_tried)
            self._was_tried |= strikes
            self.has_struck |= strikes and self._fault not in _NEED_A_TARGET
        if strikes and (reply := self._strike()):
            return reply
        if request.tool_result is None and any(name.endswith("read") for name in request.tools):
            return Call("read", {"path": calls.SAMPLE}) if request.vendor == "openai" else calls.read(request)
        self._good_replies += 1
        if is_check(request):
            return verdicts()(request)
        if "<reviewed_commit>" in request.text:
            matches = [{"id": id, "matches": False} for id in re.findall(r'<finding id="(\d+)', request.text)]
            return saying(defect="It retries for ever.", is_fair=True, matches=matches)
        if "<case id=" in request.text:
            ids = re.findall(r'<case id="(\d+)', request.text)
            return saying(checks=[{"id": id, "verdict": "supported"} for id in ids])
        if "One unbroken passage" in request.text:
            return saying(
                answer="Add jitter.", claims=[{"claim": self._whole_answer, "url": PAGE, "quote": "Add jitter"}]
            )
        if "<diff>" in request.text:
            return Say(self._chance.choice(recorded("review")[:3]))  # each finder's first has a critical finding
        for mark, name in _STRUCTURED.items():
            if mark in request.text:
                return Say(RECORDINGS[name].steps[0].conversations[-1].reply)
        return Say(self._whole_answer)

    def _strike(self):
        """The model's reply, if that is the fault."""
        match self._fault:
            case "error":
                return Fail(self._chance.choice([400, 402]), "scripted fault")
            case "nonsense":
                return Say(NONSENSE)
            case "cut":
                return BrokenOff("Half of an", end="closed")
            case "kill" | "term" | "interrupt":
                self._signal(_SIGNALS[self._fault])
            case "cli":
                self._kill_descendants(lambda process: process.ppid() == self._owner.pid)
            case "relay":
                self._kill_descendants(lambda process: any("door.connect" in word for word in process.cmdline()[4:5]))
            case "garbage":
                self._shout_at_the_doors()
            case "rm":
                self._removals_in_the_run.append(self._sessions("rm"))
            case "cancel":
                self._sessions("cancel")
        return None

    def _kill_descendants(self, is_wanted):
        for process in self._owner.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if is_wanted(process):
                    self.has_struck = True
                    process.kill()

    def _shout_at_the_doors(self):
        for number, door in enumerate((self._rig.sessions / self.session).glob("vendor/*/run/door")):
            short = self._rig.root / f"door-{number}"  # a socket's address cannot be long
            short.symlink_to(door)
            with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
                connection.settimeout(10)
                connection.connect(str(short))
                self.has_struck = True
                connection.sendall(_GARBAGE)
            short.unlink()

    def _sessions(self, command):
        process = self._rig.start("sessions", command, self.session or "rks_none")
        out, err = process.communicate(timeout=120)
        return Result(process.returncode, out, err)

    def _check(self, said):
        assert '"internal"' not in json.dumps(self.events), self.events
        for removal in self._removals_in_the_run:
            assert removal.code == 2, "a running session was removed"
            assert "is running" in removal.err
        if self._mode.result == "review":
            assert self.code != 0, "the gate passed, although every review that ends has a critical finding"
        if self._removal:
            assert self._removal.code == 0 or "is running" in self._removal.err or not self.session, self._removal
        if self.was_removed:
            return self._check_removed(said)
        if not any(event["type"] == "started" for event in self.events):
            assert self.code == -SIGKILL, said
            return None
        shown = self._rig.shown(self.session)["turns"][-1]
        assert shown["status"] != "running"
        self._check_nothing_was_lost()
        if self.code == 0:
            self._check_the_success(shown)
        if not self.has_struck or self._fault in ("garbage", "rm", "rm at any time"):
            assert self.code == (4 if self._mode.result == "review" else 0), (said, self.events[-1])
        assert not list(self._rig.sessions.glob("*/vendor/*/run")), "settings that may hold a key were left"
        return None

    def _check_removed(self, said):
        """It went before the turn was stored, or after its end."""
        assert not (self._rig.sessions / self.session).exists(), "a removed session came back"
        assert self.code in (0, 4) or self.session in said, said
        assert "Not stored" not in said

    def _check_nothing_was_lost(self):
        number = self.events[0]["turn"]
        stored = json.loads((self._rig.sessions / self.session / f"turns/{number:04}.json").read_text())
        answers = self._stored_answers = stored["answers"]
        kept = {(answer["seat"], answer["text"]) for answer in answers if answer["status"] == "answered"}
        for event in self.events:
            if event["type"] == "answer" and event["status"] == "answered":
                assert (event["seat"], event["text"]) in kept
                assert "Half of an" not in event["text"], "a part was passed off as an answer"

    def _check_the_success(self, shown):
        assert shown[self._mode.result]
        was_ended_elsewhere = self._fault == "cancel" or self._owner.pid != self._watcher.pid
        kept_an_answer = self._mode.result == "answers" and was_ended_elsewhere  # which is a result, for ask and advise
        assert shown["status"] == "done" or kept_an_answer
        answers = self._stored_answers if self._mode.result == "backtest" else shown["answers"]
        answered = [answer for answer in answers if answer["status"] == "answered"]
        assert answered
        if self._mode.result in ("answers", "adviser", "route"):
            assert {answer["text"] for answer in answered} <= {self._whole_answer, NONSENSE}
        else:
            assert self._good_replies
