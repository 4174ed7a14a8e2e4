"""Requests to GitHub. `gh` makes them, so logins and enterprise hosts are its business."""

import email
import itertools
import json
import os
import re
import threading
import time
from collections.abc import Mapping
from email.message import Message
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from researchkit.errors import Kind, ResearchKitError
from researchkit.process import programs
from researchkit.process.programs import Captured
from researchkit.text.wording import duration, one_line

T = TypeVar("T")

_PLAIN = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_FORCE_TTY": "", "CLICOLOR_FORCE": "0"}
_NOT_LOGGED_IN = 4  # gh's exit code
_TRIES = 4
_LONGEST_WAIT = 120  # seconds, for a rate limit to end
_USUAL_WAIT = 60  # GitHub's advice for a limit that names no time
_LOG_IN = "Run `gh auth login`, or set GH_TOKEN."
_HINTS = {
    401: _LOG_IN,
    403: "The token needs `pull-requests: write` to post. By default a fork's or Dependabot's run can only read.",
    404: "Check the number, and that `gh auth status` shows an account that can reach the repository.",
}


class GitHubError(ResearchKitError):
    def __init__(self, message: str, hint: str, status: int | None = None) -> None:
        super().__init__(message, hint, kind=Kind.GITHUB, exit_code=1)
        self.status = status


class Response(NamedTuple):
    status: int
    headers: Message
    body: bytes
    complaint: str | None  # gh's, which it also makes of a GraphQL error under status 200

    @property
    def seconds_to_wait(self) -> float | None:
        """None unless a rate limit refused it."""
        if self.complaint is None:
            return None
        retry_after = self.headers.get("Retry-After", "")
        reset = self.headers.get("X-RateLimit-Reset", "")
        if self.status in (403, 429) and retry_after.isdigit():
            return int(retry_after)
        if self.status != 429 and "rate limit" not in self.complaint.lower():
            return None
        if self.headers.get("X-RateLimit-Remaining") == "0" and reset.isdigit():
            return max(int(reset) - time.time(), 0) + 1
        return _USUAL_WAIT


def run(*arguments: str, cwd: Path | str = "/", stdin: bytes = b"") -> Captured:
    program = programs.find("gh")
    if program is None:
        raise ResearchKitError("gh, GitHub's own command, is not on the PATH.", f"Install it. Then: {_LOG_IN}")
    env = {**os.environ, **_PLAIN, "PATH": programs.search_path()}
    done = programs.capture([str(program), *arguments], cwd=cwd, env=env, stdin=stdin)
    if done.code == _NOT_LOGGED_IN:
        raise GitHubError("gh is not logged in.", _LOG_IN)
    return done


def complaint_in(done: Captured) -> str:
    return one_line(done.stderr.decode(errors="replace"), 400).removeprefix("gh: ").rstrip(".")


class Api:
    def __init__(self, host: str) -> None:
        self._host = host
        self.stopped = threading.Event()  # once it is set, no further request is made

    def get(self, shape: type[T], path: str) -> T:
        return _parsed(shape, self._request("GET", path, may_repeat=True))

    def all_pages(self, shape: type[list[T]], path: str) -> list[T]:
        """Page by page, so that a rate limit costs only the page that it struck."""
        items: list[T] = []
        for page in itertools.count(1):
            response = self._request("GET", f"{path}?per_page=100&page={page}", may_repeat=True)
            items += _parsed(shape, response)
            if 'rel="next"' not in response.headers.get("Link", ""):
                break
        return items

    def send(self, shape: type[T], method: str, path: str, body: Mapping[str, object]) -> T:
        """A POST that failed may have been carried out all the same, so it is not repeated."""
        return _parsed(shape, self._request(method, path, body, may_repeat=method != "POST"))

    def graphql(self, shape: type[T], query: str, **variables: object) -> T:
        body = {"query": query, "variables": variables}
        return _parsed(shape, self._request("POST", "graphql", body, may_repeat=True))

    def _request(self, method: str, path: str, body: object = None, *, may_repeat: bool) -> Response:
        for tries_left in reversed(range(_TRIES)):
            response = self._try(method, path, body)
            if response.complaint is None:
                return response
            wait = response.seconds_to_wait
            if wait is not None and (wait > _LONGEST_WAIT or not tries_left):
                raise GitHubError("GitHub's rate limit is reached.", f"Run this again in {duration(wait)}.")
            if wait is None and not (may_repeat and response.status >= 500 and tries_left):
                break
            self.stopped.wait(1 if wait is None else wait)
        hint = _HINTS.get(response.status, "Run this again.")
        raise GitHubError(f"GitHub refused {method} {path}: {response.complaint}.", hint, response.status)

    def _try(self, method: str, path: str, body: object) -> Response:
        if self.stopped.is_set():
            raise GitHubError("It was stopped.", "Run this again.")
        arguments = ["api", path, "--hostname", self._host, "--method", method, "--include"]
        if body is not None:
            arguments += ["--input", "-"]
        done = run(*arguments, stdin=json.dumps(body).encode())
        parts = re.match(rb"HTTP/\S+ (\d+)[^\n]*\n(.*?)^\r?\n(.*)", done.stdout, re.DOTALL | re.MULTILINE)
        if parts is None:
            message = f"gh could not reach {self._host}: {complaint_in(done)}."
            raise GitHubError(message, "Check the network and `gh auth status`, and run this again.")
        complaint = complaint_in(done) if done.code else None
        return Response(int(parts[1]), email.message_from_bytes(parts[2]), parts[3], complaint)


def _parsed(shape: type[T], response: Response) -> T:
    try:
        return TypeAdapter(shape).validate_json(response.body)
    except ValidationError as error:
        reason = error.errors()[0]
        message = f"GitHub's reply cannot be read: {'.'.join(map(str, reason['loc']))} {reason['msg']}."
        raise GitHubError(message, "Run this again.") from None
