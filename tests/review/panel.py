"""A scripted panel: finders and checkers that tell each other apart by what they are asked."""

import json
import re

from researchkit.drill import calls
from researchkit.drill.script import Calls, Say
from researchkit.drill.world import put
from tests.rig import saying

SHOP = """\
import sqlite3


def find_user(db, name):
    return db.execute("SELECT * FROM users WHERE name = '" + name + "'")


def average(prices):
    return sum(prices) / len(prices)


def read_config(path):
    handle = open(path)
    return handle.read()
"""


def found(title, line=None, severity="high", path="shop.py", detail=""):
    return {"severity": severity, "title": title, "detail": detail, "path": path, "line": line}


INJECTION = found("SQL injection in find_user", 5, "critical", detail="A name with a quote rewrites the query.")
INJECTION_TOO = found("User name is concatenated into the SQL query", 5, detail="An attacker can inject a quote.")
EMPTY = found("Division by zero on an empty list", 9, "medium", detail="average([]) raises ZeroDivisionError.")
LEAK = found("The file handle is never closed", 13, "low", detail="Each read leaks a descriptor.")
THEIRS = found("A colleague's defect", 1, path="theirs.py")


def by_the_diff(request):
    reports = {'+    return db.execute("SELECT': INJECTION, "+colleagues_defect": THEIRS}
    return [report for line, report in reports.items() if line in request.text.partition("<diff>")[2]]


def is_check(request):
    return "<to_check>" in request.text


def to_check(request):
    return json.loads(re.search(r"<to_check>\n(.*?)\n</to_check>", request.text, re.DOTALL)[1])


def verdicts(by_id=None, default="confirmed"):
    def check(request):
        chosen = [(item["id"], (by_id or {}).get(item["id"], default)) for item in to_check(request)]
        reply = saying(checks=[{"id": id, "verdict": verdict, "reason": "I read it."} for id, verdict in chosen])
        closes = any(verdict in ("fixed", "rejected") for _, verdict in chosen)
        return after_reading(reply)(request) if closes else reply

    return check


def after_reading(reply):
    """A checker that first opens each file that it is asked about."""

    def check(request):
        paths = list(dict.fromkeys(item["path"] or "network_retry.py" for item in to_check(request)))
        return reply if request.tool_result else Calls([calls.read(request, path) for path in paths])

    return check


class Panel:
    """Its branch adds shop.py."""

    def __init__(self, rig, members):
        self.rig = rig
        self.members = members
        rig.commit("Begin")
        rig.git("checkout", "-b", "work")
        self.write("shop.py", SHOP)
        rig.commit("Add the shop, which is fully tested")
        self.script()

    def write(self, name, text):
        return put(self.rig.project / name, text)

    def script(self, default=(), *, check=None, **by_member):
        """A member is named by its vendor or its model. It gets a list of findings, a reply, or a function."""
        self._asked_before = len(self.rig.server.requests)

        def reply(request):
            if is_check(request):
                chosen = check or verdicts()
            else:
                chosen = by_member.get(request.model, by_member.get(request.vendor, default))
            chosen = chosen(request) if callable(chosen) else chosen
            return saying(findings=list(chosen)) if type(chosen) in (list, tuple) else chosen

        self.rig.server.script = reply

    @property
    def finder_requests(self):
        return [request for request in self.rig.server.requests[self._asked_before :] if not is_check(request)]

    @property
    def checker_requests(self):
        """Without those that only bring the result of a tool."""
        requests = self.rig.server.requests[self._asked_before :]
        return [request for request in requests if is_check(request) and request.tool_result is None]

    def run(self, *args, **options):
        return self.rig.run("review", "--harnesses", self.members, *args, **options)

    def review(self, *args, **options):
        return self.run("--json", *args, **options).json["review"]

    def again(self, *args, **options):
        return self.rig.run("review", "--session", "last", "--json", *args, **options).json["review"]


def statuses(review):
    return {finding["id"]: finding["status"] for finding in review["findings"]}


NOT_JSON = Say("Looks fine to me.")
