"""A GitHub with one pull request, for the real `gh`. It keeps its comments, and has the traps that schemas lack."""

import itertools
import json
import re
import socketserver
import subprocess
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import graphql

from tests.github import schemas

REPOSITORY = "acme/shop"
NUMBER = 7
BOT = "github-actions[bot]"
_REPO = "/repos/{owner}/{repo}"
_PULL = _REPO + "/pulls/{pull_number}"
_ISSUE = _REPO + "/issues/{issue_number}"
_LONGEST = 65_536


class Refusal(Exception):
    def __init__(self, status, message, **headers):
        self.status, self.message = status, message
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


class Request(NamedTuple):
    host: str
    method: str
    path: str
    body: dict | None

    @property
    def writes(self):
        return self.body["query"].lstrip().startswith("mutation") if self.path == "/graphql" else self.method != "GET"


class GitHub:
    """Its code is a bare repository, in which the pull request is refs/pull/7/head and its base is main."""

    def __init__(self, bare, socket_path):
        self.bare = bare
        self.login = BOT
        self.can_write = True
        self.can_resolve = True
        self.permissions = {"maintainer": "write", "visitor": "read"}
        self.description = "It is fully tested."
        self.head_repository = REPOSITORY
        self.author = {"login": "visitor", "type": "User"}
        self.page_size = 100
        self.bad_lines = set()  # that it refuses, though they are in the diff
        self.keeps_half_a_review = False
        self.before = self.after = lambda request: None  # each may raise a Refusal
        self.conversation, self.on_lines, self.resolved = [], [], set()
        self.requests, self.faults = [], []
        self._ids = itertools.count(4_000_001)
        self._routes = {
            ("GET", "/user"): self._user,
            ("GET", _PULL): self._pull,
            ("GET", _PULL + "/files"): self._files,
            ("GET", _PULL + "/comments"): lambda body: self.on_lines,
            ("GET", _ISSUE + "/comments"): lambda body: self.conversation,
            ("GET", _REPO + "/collaborators/{username}/permission"): self._permission,
            ("POST", _ISSUE + "/comments"): lambda body: self.say(self.login, body["body"]),
            ("PATCH", _REPO + "/issues/comments/{comment_id}"): self._edit,
            ("POST", _PULL + "/reviews"): self._review,
            ("POST", _PULL + "/comments"): self._on_a_line,
            ("POST", _PULL + "/comments/{comment_id}/replies"): self._reply,
        }
        self._server = socketserver.ThreadingUnixStreamServer(str(socket_path), _Handler)
        self._server.github = self
        self._server.handle_error = lambda *given: None  # a client that was killed
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    # What a test does, and sees

    def say(self, login, body, *, to=None):
        if len(body) > _LONGEST:
            raise Refusal(422, "Body is too long")
        comment = self._comment(login, body, "issuecomment-" if to is None else "discussion_r")
        if to is None:
            self.conversation.append(comment)
        else:
            self.on_lines.append(comment | {"in_reply_to_id": to["id"], "path": to["path"]})
        return comment

    @property
    def summary(self):
        (own,) = [each for each in self.conversation if each["user"]["login"] == self.login and "<!--" in each["body"]]
        return own["body"]

    @property
    def threads(self):
        """The first comment of each."""
        return [each for each in self.on_lines if "in_reply_to_id" not in each]

    def replies(self, thread):
        return [each["body"] for each in self.on_lines if each.get("in_reply_to_id") == thread["id"]]

    @property
    def writes(self):
        return [request for request in self.requests if request.writes]

    # Answering

    def answer(self, host, method, target, body):
        """The status, the headers and the reply."""
        path = re.sub(r"^/api(/v3)?", "", urlsplit(target).path)
        query = dict(parse_qsl(urlsplit(target).query))
        request = Request(host, method, path, body)
        self.requests.append(request)
        try:
            self.before(request)
            answer = (200, {}, self._graphql(body)) if path == "/graphql" else self._rest(request, query)
            self.after(request)
        except Refusal as refusal:
            return refusal.status, refusal.headers, {"message": refusal.message}
        except Exception:
            self.faults.append(f"{request}\n{traceback.format_exc()[:2000]}")
            return 400, {}, {"message": "The request or the reply breaks the schema"}
        return answer

    def _rest(self, request, query):
        ((template, found),) = [
            (template, found)
            for method, template in self._routes
            if method == request.method and (found := schemas.pattern_of(template).fullmatch(request.path))
        ]
        words = list(found.groups())
        if words and "/".join((words.pop(0), words.pop(0))).lower() != REPOSITORY:
            raise Refusal(404, "Not Found")
        if "_number}" in template and words.pop(0) != str(NUMBER):
            raise Refusal(404, "Not Found")
        operation = schemas.Operation(request.method, template)
        operation.check_request(query, request.body)
        if request.writes and not self.can_write:
            raise Refusal(403, "Resource not accessible by integration")

        given = self._routes[request.method, template](request.body, *words)
        headers = {}
        if isinstance(given, list):
            size, page = min(int(query.get("per_page", 30)), self.page_size), int(query.get("page", 1))
            if given[page * size :]:
                headers["Link"] = f'<https://{request.host}{request.path}?per_page={size}&page={page + 1}>; rel="next"'
            given = given[(page - 1) * size : page * size]
        status = 201 if request.method == "POST" and not template.endswith("reviews") else 200
        return status, headers, operation.reply(status, given)

    def _git(self, *args):
        env = {"PATH": "/usr/bin:/bin", "GIT_DIR": str(self.bare)}
        return subprocess.run(["git", *args], env=env, check=True, capture_output=True, text=True).stdout

    @property
    def head(self):
        return self._git("rev-parse", f"refs/pull/{NUMBER}/head").strip()

    def _user(self, body):
        if self.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return {"login": self.login, "type": "User", "user_view_type": "private"}

    def _pull(self, body):
        base = {"ref": "main", "sha": self._git("rev-parse", "main").strip(), "repo": {"full_name": REPOSITORY}}
        head = {"ref": "work", "sha": self.head, "repo": {"full_name": self.head_repository}}
        return {"title": "Add the shop", "body": self.description, "user": self.author, "base": base, "head": head}

    def _files(self, body=None):
        span = f"main...{self.head}"
        names = self._git("diff", "--name-only", "-z", span).split("\0")[:-1]
        patches = {name: self._git("diff", span, "--", name).partition("\n@@")[2] for name in names}
        return [{"filename": name} | ({"patch": f"@@{patch}"} if patch else {}) for name, patch in patches.items()]

    def _permission(self, body, login):
        if login not in self.permissions:
            raise Refusal(404, f"{login} is not a user")
        return {"permission": self.permissions[login]}

    def _comment(self, login, body, anchor):
        number = next(self._ids)
        return {
            "id": number,
            "body": body,
            "user": {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"},
            "html_url": f"https://github.com/{REPOSITORY}/pull/{NUMBER}#{anchor}{number}",
            "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(number)),
        }

    def _edit(self, body, number):
        (comment,) = [each for each in self.conversation if each["id"] == int(number)]
        assert comment["user"]["login"] == self.login
        if len(body["body"]) > _LONGEST:
            raise Refusal(422, "Body is too long")
        comment["body"] = body["body"]
        return comment

    def _takes(self, comment, files):
        patch = next((each.get("patch", "") for each in files if each["filename"] == comment["path"]), "")
        hunks = re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))?", patch)
        is_in_a_hunk = any(0 <= comment["line"] - int(first) < int(count or 1) for first, count in hunks)
        return is_in_a_hunk and comment["line"] not in self.bad_lines and len(comment["body"]) <= _LONGEST

    def _keep(self, given, commit):
        place = {"path": given["path"], "line": given["line"], "commit_id": commit}
        self.on_lines.append(self._comment(self.login, given["body"], "discussion_r") | place)
        return self.on_lines[-1]

    def _review(self, body):
        assert body["event"] == "COMMENT", "it would stay pending"
        assert body["body"]
        files = self._files()
        taken = list(itertools.takewhile(lambda each: self._takes(each, files), body["comments"]))
        is_whole = taken == body["comments"]
        for comment in taken if is_whole or self.keeps_half_a_review else ():
            self._keep(comment, body["commit_id"])
        if not is_whole:
            raise Refusal(422, "Unprocessable Entity")
        return {"id": next(self._ids)}

    def _on_a_line(self, body):
        if not self._takes(body, self._files()):
            raise Refusal(422, "Validation Failed")
        return self._keep(body, body["commit_id"])

    def _reply(self, body, number):
        (first,) = [each for each in self.threads if each["id"] == int(number)]
        self.say(self.login, body["body"], to=first)
        return self.on_lines[-1]

    def _graphql(self, body):
        root = {
            "viewer": {"login": self.login},
            "repository": {"pullRequest": self._pull_node},
            "resolveReviewThread": lambda info, input: self._resolve(input["threadId"], self.resolved.add),
            "unresolveReviewThread": lambda info, input: self._resolve(input["threadId"], self.resolved.remove),
        }
        document = graphql.parse(body["query"])
        assert not graphql.validate(schemas.graphql_schema(), document)
        result = graphql.execute(schemas.graphql_schema(), document, root, variable_values=body.get("variables"))
        assert all(isinstance(error.original_error, Refusal) for error in result.errors or ()), result.errors
        return result.formatted

    def _pull_node(self, info, number):
        if number != NUMBER:
            raise Refusal(200, "Could not resolve to a PullRequest")
        host = self.requests[-1].host.removeprefix("api.")
        url = f"https://{host}/{REPOSITORY}/pull/{NUMBER}"
        return {"id": "PR_1", "number": NUMBER, "url": url, "reviewThreads": self._threads_page}

    def _threads_page(self, info, first, after=None):
        start = int(after or 0)
        end = start + min(first, self.page_size)
        nodes = [
            {
                "id": str(each["id"]),
                "viewerCanResolve": self.can_resolve and each["id"] not in self.resolved,
                "viewerCanUnresolve": self.can_resolve and each["id"] in self.resolved,
                "comments": {"nodes": [{"databaseId": each["id"]}]},
            }
            for each in self.threads[start:end]
        ]
        return {"nodes": nodes, "pageInfo": {"hasNextPage": bool(self.threads[end:]), "endCursor": str(end)}}

    def _resolve(self, thread_id, change):
        if not self.can_resolve:
            raise Refusal(200, "Resource not accessible by integration")
        change(int(thread_id))
        return {"thread": {"id": thread_id}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self._content()
        body = json.loads(content) if content else None
        status, headers, reply = self.server.github.answer(self.headers["Host"], self.command, self.path, body)
        encoded = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(encoded)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(encoded)

    do_POST = do_PATCH = do_GET

    def _content(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *given):
        pass
