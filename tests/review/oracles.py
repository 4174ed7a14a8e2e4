"""Reviewers that are always right about marked defects, in varying words, and are sometimes sloppy about saying so.

A mark such as `D3` on a line is a defect. `G3` is one unless some file has its guard. `B3` on a function's first line
breaks that function's caller, in another file. `C3` is a colleague's. They see only their prompts and their tools.
"""

import json
import random
import re

from researchkit.engine import attempt
from researchkit.errors import Kind, Problem
from researchkit.harnesses import events

MARK = re.compile(r"\b[DGBC]\d+\b")
WORDS = ["the request has no timeout", "the request is not verified", "the value is lost", "the value is not checked"]


def marks_of(finding):
    return set(MARK.findall(json.dumps(finding["reports"])))


def defects_in(text):
    return {mark for mark in MARK.findall(text) if f"guard_{mark} =" not in text}


def _tagged(prompt, tag):
    found = re.search(rf"<{tag}>\n(.*?)\n?</{tag}>", prompt, re.DOTALL)
    return found[1] if found else ""


class Oracles:
    """`fault` says what goes wrong in this turn."""

    def __init__(self, seed):
        self.seed = seed
        self.turn = 0
        self.fault = None
        self.calls = 0
        self.marks_by_id = {}  # what somebody who reads the earlier findings would understand them to be
        self._repairs = {}

    def as_attempt(self):
        oracles = self

        class Asked(attempt.Attempt):
            async def _run(self):
                request = self._staged.request
                self._take([events.Opened(request.resume or request.new_id)])
                self._end(oracles.reply(request, self._tools))

        return Asked

    def reply(self, request, tools):
        self.calls += 1
        if request.resume:
            return events.Answered(self._repairs.pop(request.resume))
        is_check = "<to_check>" in request.prompt
        # Members are asked in no fixed order, so each has dice of its own.
        self.random = random.Random(f"{self.seed} {self.turn} {request.model}")
        fails = {"one member": request.model == "two", "every member": True, "the checker": is_check}
        if fails.get(self.fault):
            return events.Failed(Problem(Kind.QUOTA, "No credit."))

        def call(tool, **arguments):
            return tools.call(tool, arguments)["content"][0]["text"]

        first, self._repairs[request.new_id] = (self._check if is_check else self._find)(request.prompt, call)
        return events.Answered(first)

    def _find(self, prompt, call):
        project = call("grep", pattern=r"\b[DGBC]\d+\b|guard_")
        known = _tagged(prompt, "known")
        diff = _tagged(prompt, "diff")
        written = MARK.findall("\n".join(re.findall(r"(?m)^ *\d+ \+.*", diff)))
        # It does not think again about a defect that it is told is fixed, when only a guard elsewhere has gone.
        unguarded = [mark for mark in re.findall(r"(?m)^ *-guard_(G\d+)", diff) if mark not in MARK.findall(known)]
        findings = []
        for mark in sorted(defects_in(project).intersection([*written, *unguarded])):
            is_known = re.search(rf"\((open|dismissed)\) .*\b{mark}\b", known)
            if not is_known or self.random.random() < 0.4:
                findings.append(self._finding(mark, project, call))
        return self._perhaps_sloppily(findings)

    def _finding(self, mark, project, call):
        path, line, text = re.search(rf"(?m)^(.*?):(\d+):(.*\b{mark}\b.*)", project).groups()
        detail = self.random.choice(WORDS)
        if mark[0] == "G":
            detail += f", since nothing sets guard_{mark}"
        if mark[0] == "B":
            function = re.search(r"def (\w+)", text)[1]
            path, line, _ = call("grep", pattern=rf"^{function}\(").split(":", 2)
        severity = "medium" if mark[0] == "B" else ("critical", "high", "medium", "low")[int(mark[1:]) % 4]
        title = f"{mark}: {self.random.choice(WORDS)}"
        return {"severity": severity, "title": title, "detail": detail, "path": path, "line": int(line)}

    def _perhaps_sloppily(self, findings):
        """Its reply, and what it gives if it is asked for a repair."""
        whole = json.dumps({"findings": findings})
        nothing = json.dumps({"findings": []})
        if self.fault != "sloppy":
            return whole, whole
        sloppy = [
            json.dumps({"findings": findings[1:], "vulnerabilities": findings[:1]}),
            f"{whole}\nAnd the other files:\n{nothing}",
            whole[:-1] + ', "findings": []}',
            whole[:-20],
            json.dumps({"findings": [], "not_reviewed": ["all of it"]}),
        ]
        first = self.random.choice(sloppy)
        may_forget = len(findings) < 2 or first != whole[:-20]
        return first, self.random.choice([whole, nothing if may_forget else whole, first])

    def _check(self, prompt, call):
        items = json.loads(_tagged(prompt, "to_check"))
        if self.fault == "a lazy checker":
            checks = [{"id": item["id"], "verdict": "rejected", "reason": "I could not open it."} for item in items]
            return (json.dumps({"checks": checks}),) * 2

        true = defects_in(call("grep", pattern=r"\b[DGBC]\d+\b|guard_"))
        others = re.findall(r"(?m)^#(\d+) \((\w+)\)(.*)", _tagged(prompt, "others"))
        listed = {int(number): self.marks_by_id.get(int(number), set(MARK.findall(line))) for number, _, line in others}
        dismissed = [int(number) for number, status, _ in others if status == "dismissed"]
        set_aside = {mark for number in dismissed for mark in listed[number]}
        checks = []
        for item in items:
            call("read", path=item["path"])
            call("read", path="callers.py")
            marks = set(MARK.findall(json.dumps(item)))
            same = [number for number in (*dismissed, *listed) if marks <= listed[number]]
            if marks <= set_aside and not item.get("already_confirmed"):
                same = [number for number in dismissed if marks & listed[number]]
            elif marks - set_aside or item.get("already_confirmed"):
                marks -= set_aside
            verdict = "confirmed" if marks & true else "fixed" if item.get("from_an_earlier_round") else "rejected"
            if self.fault == "a doubting checker" and verdict == "confirmed" and item.get("already_confirmed"):
                verdict = "rejected"
            check = {"id": item["id"], "verdict": verdict, "reason": "I traced it.", "same_as": next(iter(same), None)}
            checks.append(check | ({"origin": "the_latest_edits"} if item.get("give_its_origin") else {}))
        return (json.dumps({"checks": checks}),) * 2
