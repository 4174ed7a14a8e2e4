"""A member's failure as a value, and telling its kind from a vendor's words."""

import re
from dataclasses import replace

from researchkit.config.endpoints import row_of
from researchkit.errors import Kind, Problem
from researchkit.text.wording import one_line


def with_reset(problem: Problem, seconds: float) -> Problem:
    """Only for a wait that the provider asked for, never for a back-off of the CLI's or ours."""
    sentence = problem.message if problem.message.endswith((".", "!", "?")) else f"{problem.message}."
    return replace(problem, message=f"{sentence} It resets in {seconds:.0f} s.")


# Kind, whether a retry may cure it, and the words that show it. The first match wins.
_SIGNS = [
    (Kind.QUOTA, True, r"not your usage limit|exhausted your capacity.{0,80}reset after (\d+ms|\d\d?(\.\d+)?s)\b"),
    (Kind.MODEL, False, r"requires data sharing|not authorized to perform: bedrock:InvokeModel"),
    (
        Kind.TOO_LARGE,
        False,
        r"too long|too_large|too large|ran out of room|context.(window|length)|maximum number of tok",
    ),
    (
        Kind.QUOTA,
        False,
        r"credit balance|usage.limit|insufficient.(quota|balance|credit)|out of credits|spending.limit|billing_error"
        r"|usage credits|out of (extra )?usage|seat type doesn|usage allocation|spending cap"
        r"|(hit|reached) your .{0,20}limit|limit: 0\b|exhausted your (daily|capacity)|^quota exceeded\. |\b402\b"
        r"|free-models-per-day|per day \([RT]PD\)",
    ),
    (
        Kind.AUTH,
        False,
        r"\b40[13]\b|unauthori[sz]ed|unauthenticated|not (logged|signed) in|api.key.{0,12}(not valid|invalid)"
        r"|(invalid|incorrect).{0,10}api.key|authentication_|auth_error|/login|no credential"
        r"|missing environment variable|(log|sign) in again",
    ),
    (Kind.QUOTA, True, r"\b429\b|rate.?limit|too many requests|resource.exhausted|quota"),
    (
        Kind.MODEL,
        False,
        r"model_not_found|unknown (model|effort)|model\b.{0,80}(not (found|exist|supported|configured))|\b404\b"
        r"|(invalid|unsupported|no such) model",
    ),
    (Kind.EMPTY, False, r"empty response"),
    (Kind.VENDOR, True, r"\b5\d\d\b|overloaded|high demand|at capacity|no capacity"),
    (
        Kind.NETWORK,
        True,
        r"connect|network|fetch failed|sending request|ENOTFOUND|EAI_AGAIN|timed out|timeout|dns error"
        r"|\bterminated\b|socket hang up|premature close|ECONNRESET",
    ),
    (Kind.REFUSED, False, r"usage polic|content.?(filter|policy)|safety settings"),
]
_BY_STATUS = {401: Kind.AUTH, 403: Kind.AUTH, 402: Kind.QUOTA, 404: Kind.MODEL, 413: Kind.TOO_LARGE}
_ANSI = re.compile(r"\x1b\[[0-9;]*m")

SANDBOXED = Problem(
    Kind.NETWORK,
    "The caller's sandbox blocks the network.",
    "Run researchkit outside the sandbox, or through its MCP server: see `researchkit install`.",
)
NO_TOOLS = Problem(
    Kind.VENDOR,
    "Its tools did not connect, so it would have answered without seeing anything.",
    "Run with RESEARCHKIT_LOG=debug to see why. A managed policy may forbid the MCP server called project.",
)
LOST_TOOLS = Problem(
    Kind.VENDOR, "It lost the connection to its tools, and saw nothing that it asked for.", "Ask again."
)
CUT_OFF = Problem(
    Kind.LIMIT,
    "Its reply was cut off at the model's cap on output.",
    "Ask for a shorter answer, or ask a narrower question.",
)


def plain(text: str) -> str:
    return _ANSI.sub("", text)


def classify(harness: str, message: str, status: int | None = None, clue: str = "") -> Problem:
    """`clue` is the vendor's own code for the error, which is matched and not shown."""
    message = one_line(plain(message), 600) or "It gave no reason."
    evidence = re.sub(r"https?://\S+|[\w-]{32,}", "", f"{message} {clue} {status or ''}")  # ports and ids hold digits
    kind, is_transient = _first_sign(evidence)
    if status in _BY_STATUS and (is_transient or kind == Kind.VENDOR):
        return problem_of(harness, _BY_STATUS[status], message)
    return replace(problem_of(harness, kind, message), is_transient=is_transient)


def _first_sign(evidence: str) -> tuple[Kind, bool]:
    """The kind of failure, and whether a retry may cure it."""
    for kind, is_transient, sign in _SIGNS:
        if re.search(sign, evidence, re.IGNORECASE):
            return kind, is_transient
    return Kind.VENDOR, False


def problem_of(harness: str, kind: Kind, message: str) -> Problem:
    vendor = row_of(harness)
    hints = {
        Kind.NOT_INSTALLED: vendor.install_hint,
        Kind.AUTH: vendor.login,
        Kind.QUOTA: "Wait for the limit to reset or add credit, then ask again.",
        Kind.MODEL: f"`researchkit doctor` lists the models that {harness} knows; name one as {harness}:MODEL.",
        Kind.TOO_LARGE: "Attach less; members can read the project's files themselves.",
        Kind.TIMEOUT: "Allow longer with --timeout SECONDS or RESEARCHKIT_CLI_TIMEOUT.",
        Kind.NETWORK: "Check the connection, any proxy and the base URL, then ask again.",
        Kind.EMPTY: "Ask again, or reword the question.",
        Kind.LIMIT: "Raise the cap, or ask a narrower question.",
        Kind.REFUSED: "Reword the question, or ask another member.",
        Kind.UNSAFE: f"Use {harness} {vendor.oldest} to {vendor.pinned}: `{vendor.install}@{vendor.pinned}`.",
    }
    return Problem(kind, message, hints.get(kind, "Ask again; if it recurs, run `researchkit doctor`."))
