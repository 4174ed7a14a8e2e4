"""A member's failure as a value, and telling its kind from a vendor's words."""

import re
from typing import NamedTuple

from researchkit.config.endpoints import row_of
from researchkit.config.text import one_line


class Failure(NamedTuple):
    kind: str
    message: str
    hint: str = ""
    is_transient: bool = False  # a retry may cure it

    def with_reset(self, seconds: float) -> "Failure":
        """Only for a wait that the provider asked for, never for a back-off of the CLI's or ours."""
        sentence = self.message if self.message.endswith((".", "!", "?")) else f"{self.message}."
        return self._replace(message=f"{sentence} It resets in {seconds:.0f} s.")


# Kind, whether a retry may cure it, and the words that show it. The first match wins.
_SIGNS = [
    ("quota", True, r"not your usage limit|exhausted your capacity.{0,80}reset after (\d+ms|\d\d?(\.\d+)?s)\b"),
    ("model", False, r"requires data sharing|not authorized to perform: bedrock:InvokeModel"),
    ("too_large", False, r"too long|too_large|too large|ran out of room|context.(window|length)|maximum number of tok"),
    (
        "quota",
        False,
        r"credit balance|usage.limit|insufficient.(quota|balance|credit)|out of credits|spending.limit|billing_error"
        r"|usage credits|out of (extra )?usage|seat type doesn|usage allocation|spending cap"
        r"|(hit|reached) your .{0,20}limit|limit: 0\b|exhausted your (daily|capacity)|^quota exceeded\. |\b402\b"
        r"|free-models-per-day|per day \([RT]PD\)",
    ),
    (
        "auth",
        False,
        r"\b40[13]\b|unauthori[sz]ed|unauthenticated|not (logged|signed) in|api.key.{0,12}(not valid|invalid)"
        r"|(invalid|incorrect).{0,10}api.key|authentication_|auth_error|/login|no credential"
        r"|missing environment variable|(log|sign) in again",
    ),
    ("quota", True, r"\b429\b|rate.?limit|too many requests|resource.exhausted|quota"),
    (
        "model",
        False,
        r"model_not_found|unknown (model|effort)|model\b.{0,80}(not (found|exist|supported|configured))|\b404\b"
        r"|(invalid|unsupported|no such) model",
    ),
    ("empty", False, r"empty response"),
    ("vendor", True, r"\b5\d\d\b|overloaded|high demand|at capacity|no capacity"),
    (
        "network",
        True,
        r"connect|network|fetch failed|sending request|ENOTFOUND|EAI_AGAIN|timed out|timeout|dns error"
        r"|\bterminated\b|socket hang up|premature close|ECONNRESET",
    ),
    ("refused", False, r"usage polic|content.?(filter|policy)|safety settings"),
]
_BY_STATUS = {401: "auth", 403: "auth", 402: "quota", 404: "model", 413: "too_large"}
_ANSI = re.compile(r"\x1b\[[0-9;]*m")

SANDBOXED = Failure(
    "network",
    "The caller's sandbox blocks the network.",
    "Run researchkit outside the sandbox, or through its MCP server: see `researchkit install`.",
)
NO_TOOLS = Failure(
    "vendor",
    "Its tools did not connect, so it would have answered without seeing anything.",
    "Run with RESEARCHKIT_LOG=debug to see why. A managed policy may forbid the MCP server called project.",
)
LOST_TOOLS = Failure("vendor", "It lost the connection to its tools, and saw nothing that it asked for.", "Ask again.")
CUT_OFF = Failure(
    "limit",
    "Its reply was cut off at the model's cap on output.",
    "Ask for a shorter answer, or ask a narrower question.",
)


def plain(text: str) -> str:
    return _ANSI.sub("", text)


def classify(harness: str, message: str, status: int | None = None, clue: str = "") -> Failure:
    """`clue` is the vendor's own code for the error, which is matched and not shown."""
    message = one_line(plain(message), 600) or "It gave no reason."
    evidence = re.sub(r"https?://\S+|[\w-]{32,}", "", f"{message} {clue} {status or ''}")  # ports and ids hold digits
    kind, is_transient = _first_sign(evidence)
    if status in _BY_STATUS and (is_transient or kind == "vendor"):
        return failure(harness, _BY_STATUS[status], message)
    return failure(harness, kind, message)._replace(is_transient=is_transient)


def _first_sign(evidence: str) -> tuple[str, bool]:
    """The kind of failure, and whether a retry may cure it."""
    for kind, is_transient, sign in _SIGNS:
        if re.search(sign, evidence, re.IGNORECASE):
            return kind, is_transient
    return "vendor", False


def failure(harness: str, kind: str, message: str) -> Failure:
    vendor = row_of(harness)
    hints = {
        "not_installed": vendor.install_hint,
        "auth": vendor.login,
        "quota": "Wait for the limit to reset or add credit, then ask again.",
        "model": f"`researchkit doctor` lists the models that {harness} knows; name one as {harness}:MODEL.",
        "too_large": "Attach less; members can read the project's files themselves.",
        "timeout": "Allow longer with --timeout SECONDS or RESEARCHKIT_CLI_TIMEOUT.",
        "network": "Check the connection, any proxy and the base URL, then ask again.",
        "empty": "Ask again, or reword the question.",
        "limit": "Raise the cap, or ask a narrower question.",
        "refused": "Reword the question, or ask another member.",
        "unsafe": f"Use {harness} {vendor.oldest} to {vendor.pinned}: `{vendor.install}@{vendor.pinned}`.",
    }
    return Failure(kind, message, hints.get(kind, "Ask again; if it recurs, run `researchkit doctor`."))
