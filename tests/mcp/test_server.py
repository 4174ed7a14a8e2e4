import contextlib
import json
import os
import threading

import pytest
from mcp import Client, StdioServerParameters

from researchkit.drill.script import Call, Fail, Say
from researchkit.drill.world import put
from researchkit.mcp import waiting
from tests.modes.replies import fitting
from tests.review.panel import INJECTION, LEAK, Panel
from tests.rig import COMMAND, FOR_EVER, reading, until

real = pytest.mark.real
SHORT_WAIT = "from researchkit.mcp import waiting; waiting.WAIT = 0.3; from researchkit.cli.main import main; main()"


@contextlib.asynccontextmanager
async def connected(rig, *args, impatient=False):
    """An impatient server waits 0.3 s where the real one waits 45."""
    command = [COMMAND.replace("bin/researchkit", "bin/python"), "-c", SHORT_WAIT] if impatient else [COMMAND]
    parameters = StdioServerParameters(
        command=command[0], args=[*command[1:], "mcp", *args], env=rig.env, cwd=rig.project
    )
    async with Client(parameters) as client:
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_the_listing_is_small_typed_and_true_and_errors_say_what_to_do(rig):
    async with connected(rig) as client:
        tools = (await client.list_tools()).tools
        assert "Give rks_" in await refusal(client, "wait", session="../x")
        assert "does not apply" in await refusal(client, "ask", question="q", mode="advise", deep=True)
        assert "It takes: mode, question, " in await refusal(client, "ask", question="q", context_files=["a.py"])
        rig.stub("claude", "")
        assert "private address" in await refusal(client, "interview", text=f"{rig.server.url}/page")
        put(rig.project / ".env", "KEY=1")
        for secret in (".env", "~/.kimi-code/config.toml"):
            assert "may hold secrets" in await refusal(client, "ask", question="q", files=[secret])
        assert "npm install -g" in await refusal(client, "ask", question="q", harnesses=["kimi"])
    assert len(tools) <= 9
    assert len(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])) < 8000
    assert all("session_id" in tool.output_schema["properties"] for tool in tools)
    assert [tool.name for tool in tools if tool.annotations.read_only_hint] == ["wait"]
    assert waiting.WAIT < 60


@real
async def test_an_agent_reviews_and_dismisses(rig):
    panel = Panel(rig, "claude")
    panel.script([INJECTION])
    async with connected(rig) as client:
        first = await call(client, "review", harnesses=["claude"], base="", dismiss=[0])
        assert "#1 critical: SQL injection" in first["text"]
        second = await call(client, "review", session=first["session_id"], dismiss=[1], why="Known")
        plan = await call(client, "review", files=["shop.py"], harnesses=["claude"])
        assert f'ask(session="{plan["session_id"]}", question=...)' in plan["text"]
        rig.script(Fail(402, "no credit"))
        await refusal(client, "ask", session=plan["session_id"], question="Why?", only=["claude"])
        rig.script(Say("Because."))
        assert "Because." in (await call(client, "ask", retry=True))["text"]
        assert "#1 critical" in rig.server.requests[-1].text
        assert len((await call(client, "sessions", action="list", kind="review"))["text"].splitlines()) == 3
    assert "no open findings" in second["text"]


@real
async def test_every_mode_is_reachable_and_a_session_goes_on_in_the_cli(rig):
    rig.script(fitting)
    async with connected(rig) as client:
        opened = await call(client, "ask", question="opening", harnesses=["claude"])
        for mode, part in (("advise", "said by claude"), ("council", "Verdict"), ("explore", "Sources")):
            assert part in (await call(client, "ask", question="q", mode=mode, harnesses=["claude"]))["text"]
        assert "Bound the loop." in (await call(client, "checkpoint", question="q"))["text"]
        assert "NEEDS_USER_INPUT" in (await call(client, "interview", text="topic"))["text"]
        assert "ADVICE_READY" in (await call(client, "interview", session="last", stop=True))["text"]
        await call(client, "standing", action="ask", question="q", leaning="x")
        await call(client, "standing", action="record", session="last", decision="x", changed=False)
        assert "not changed" in (await call(client, "standing", action="report", session="last"))["text"]
        assert "skeptic: " in (await call(client, "persona"))["text"]
        assert "said by" in (await call(client, "persona", name="skeptic", question="q"))["text"]
        assert "(verified)" in (await call(client, "escalate", packet="p", caller="opus@low"))["text"]
        assert opened["session_id"] in (await call(client, "sessions", action="list"))["text"]
        rig.script(Fail(402, "no credit"))
        assert "add credit" in await refusal(client, "ask", question="q", session="last")
    rig.script()
    assert rig.follow_up("from the CLI", session=opened["session_id"]).json["turn"] == 3


@real
async def test_a_slow_turn_outlives_the_server_and_its_long_answer_is_paged_whole(rig):
    release, answer = threading.Event(), "".join(f"point {number} é\n" for number in range(5000)) + "end"
    rig.script(lambda request: (release.wait(120), Say(answer))[1])
    progress = []

    async def heard(value, total, message):
        progress.append(message)

    async with connected(rig, impatient=True) as client:
        reply = await call(client, "ask", question="q", harnesses=["claude"])
        await client.call_tool("wait", {"session": reply["session_id"]}, progress_callback=heard)
    assert reply["status"] == "running"
    assert reply["session_id"] in reply["next"]
    assert reply["session_id"] in progress[0]
    release.set()
    pages = []
    async with connected(rig) as client:
        while "next_offset" in reply:
            reply = await call(client, "wait", session=reply["session_id"], offset=reply["next_offset"])
            pages.append(reply["text"])
    assert len(pages) >= 3
    assert answer in "".join(pages)


@real
async def test_cancelling_ends_the_turn(rig):
    rig.script(Say("late", FOR_EVER))
    async with connected(rig, impatient=True) as client:
        session = (await call(client, "ask", question="q", harnesses=["claude"]))["session_id"]
        await call(client, "sessions", action="cancel", session=session)
        assert (await call(client, "wait", session=session))["status"] == "cancelled"
    until(lambda: not rig.processes())


async def test_a_persona_is_served_under_its_own_name_and_description(rig):
    put(rig.project / ".researchkit/personas/p.md", "---\ntool_name: opine\ndescription: Has views.\n---\nx")
    async with connected(rig, "--persona", "p") as client:
        tool, waiter = (await client.list_tools()).tools
    assert tool.name == "opine"
    assert tool.description == "Has views."
    assert waiter.name == "wait"


@real
@pytest.mark.parametrize(("host", "members"), [("claude", ["codex", "gemini"]), ("codex", ["claude", "gemini"])])
@pytest.mark.wide
def test_after_install_a_real_host_gets_answers_from_real_members(rig, host, members):
    rig.env["MCP_CONNECT_TIMEOUT_MS"] = "120000"  # on a busy machine claude would go on without the server
    put(rig.project / ".researchkit/personas/critic.md", "---\nmodel: gemini\n---\nYou value rigour.")
    rig.run("install", "--yes", "--host", host)
    wanted = [
        ("researchkit", "ask", {"question": "q", "harnesses": members}),
        ("critic", "critic_consult", {"question": "q"}),
    ]
    if host == "claude":
        steps = [Call(f"mcp__{server}__{tool}", arguments) for server, tool, arguments in wanted]
        argv = ["-p", "--allowedTools", "mcp__researchkit,mcp__critic"]
    else:
        steps = [
            Call("exec", f'// @exec: {{"yield_time_ms": 100000}}\ntext(await tools.mcp__{s}__{t}({json.dumps(a)}))')
            for s, t, a in wanted
        ]
        with (rig.home / ".codex/config.toml").open("a") as config:
            config.write(f'[projects."{rig.project}"]\ntrust_level = "trusted"\n')
        # Codex does not hold its first request for an optional server, and this model asks at once.
        awaited = [f"-cmcp_servers.{server}.required=true" for server, _, _ in wanted]
        argv = ["exec", *awaited, "-"]
    rig.script(fitting, **{host: lambda request: steps.pop(0) if steps else Say("host done")})
    assert "host done" in rig.run(*argv, program=host, stdin="Get a second opinion.").out
    assert host != "claude" or "mcp__researchkit__ask" in rig.sent(host)[0].tools
    asked, consulted = (request.tool_result for request in rig.sent(host)[-2:])
    assert all(f"said by {member}" in asked for member in members), asked
    assert "said by gemini" in consulted
    assert "You value rigour." in rig.sent("gemini")[-1].text


async def test_a_model_cannot_attach_a_secret_by_another_name_or_from_another_folder(rig):
    os.link(put(rig.project / ".env", "KEY=1"), rig.project / "linked.txt")
    credentials = put(rig.home / ".aws/credentials", "key")
    outside = put(rig.root / "other/.env", "KEY=2")
    os.link(outside, outside.with_name("linked.txt"))
    async with connected(rig) as client:
        for name in ("linked.txt", "../other/linked.txt", "/dev/stdin", "/proc/self/environ"):
            assert "may hold secrets" in await refusal(client, "ask", question="q", files=[name])
        assert "may hold secrets" in await refusal(client, "ask", question="q", files=[str(credentials)], cwd="~/.aws")
        assert "may hold secrets" in await refusal(
            client, "standing", action="ask", question="q", leaning="x", evidence=".env"
        )


async def test_empty_values_count_as_left_out(rig):
    rig.stub("claude", "init(); result('said')")
    async with connected(rig) as client:
        empty = {
            "mode": "",
            "session": "",
            "max": None,
            "files": [""],
            "diff": 0,
            "base": "",
            "share": None,
            "cwd": " ",
        }
        asked = await call(client, "ask", question="q", harnesses=["claude", ""], **empty)
        waited = await call(client, "wait", session=asked["session_id"], turn=0, offset=None, seconds=0)
        assert "said" in waited["text"]
        assert asked["session_id"] in (await call(client, "sessions", action="list", session=0, search=None))["text"]
        assert "blank" in await refusal(client, "ask", question="")


@real
async def test_a_standing_adviser_can_be_named(rig):
    rig.script(fitting)
    async with connected(rig) as client:
        await call(client, "standing", action="ask", question="q", leaning="x", harness="gemini", point=0, why="")
    assert {request.vendor for request in rig.server.requests} == {"gemini"}


@real
async def test_only_the_user_adds_a_folder(rig):
    other = put(rig.root / "other/a.txt", "from the other folder")
    rig.script(reading("ok", other))
    for args, is_served in (((), False), (("--add-dir", str(other.parent)), True)):
        async with connected(rig, *args) as client:
            assert "no argument add_dirs" in await refusal(client, "ask", question="q", add_dirs=[str(other.parent)])
            await call(client, "ask", question="q", harnesses=["claude"])
        assert ("from the other folder" in rig.sent("claude")[-1].text) is is_served


async def test_a_server_that_cursor_starts_in_the_home_folder_finds_the_workspace(rig):
    rig.stub("claude", "init(); result('said')")
    rig.run("install", "-y", "--user", "--host", "cursor")
    args = json.loads((rig.home / ".cursor/mcp.json").read_text())["mcpServers"]["researchkit"]["args"][-2:]
    assert args == ["--cwd", "${workspaceFolder}"]
    workspace, rig.project = rig.project, rig.home
    async with connected(rig, *args) as client:
        assert f"The project is {rig.home}" in (await call(client, "ask", question="q", harnesses=["claude"]))["text"]
    rig.env["WORKSPACE_FOLDER_PATHS"] = f"{workspace},{rig.root}"
    async with connected(rig, *args) as client:
        asked = await call(client, "ask", question="q", harnesses=["claude"])
    assert rig.shown(asked["session_id"])["cwd"] == str(workspace)


@real
async def test_a_conversation_is_judged_and_the_members_answers_can_be_had(rig):
    rig.script(fitting)
    async with connected(rig) as client:
        talk = await call(client, "ask", question="q", harnesses=["claude"])
        judged = await call(client, "ask", mode="council", session=talk["session_id"])
        assert "## Verdict" in judged["text"]
        again = await call(client, "ask", question="why?", mode="council", session=judged["session_id"])
        assert "## claude" not in again["text"]
        assert "## claude" in (await call(client, "wait", session=again["session_id"], answers=True))["text"]


async def test_a_running_review_gives_progress_and_then_the_whole_report(rig):
    rig.fake_clis(others=[])
    panel = Panel(rig, "")
    release = threading.Event()
    panel.script(one=[LEAK], two=lambda request: release.wait(120) and [INJECTION])
    async with connected(rig, impatient=True) as client:
        reply = await call(client, "review", harnesses=["claude:one", "claude:two"])
        while "claude answered" not in reply["text"]:
            reply = await call(client, "wait", session=reply["session_id"], offset=reply["next_offset"])
        assert "#1" not in reply["text"]
        release.set()
        while reply["status"] == "running":
            reply = await call(client, "wait", session=reply["session_id"], offset=reply["next_offset"])
    assert reply["text"].startswith("## Review: 2 open findings")
    assert "#1 critical" in reply["text"]


@pytest.mark.parametrize(("how", "status"), [("cancel", "cancelled"), ("cancel the wait", "done"), ("go away", "done")])
def test_only_cancelling_the_call_that_began_a_turn_ends_it(rig, how, status):
    rig.fake_clis(others=[])
    release = threading.Event()
    rig.script(lambda request: (release.wait(120), Say("late"))[1])
    server = rig.start("mcp")

    def send(method, request_id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": request_id} if request_id else {})
        print(json.dumps(message), file=server.stdin, flush=True)

    send("initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "t", "version": "1"})
    server.stdout.readline()
    send("notifications/initialized")
    send("tools/call", 2, name="ask", arguments={"question": "q", "harnesses": ["claude:one"]})
    until(lambda: rig.server.requests)
    send("tools/call", 3, name="wait", arguments={"session": "last"})
    if how != "go away":
        send("notifications/cancelled", requestId=2 if how == "cancel" else 3)
        send("ping", 4)
        server.stdout.readline()
    if how != "cancel":
        rig.finish(server)
        release.set()
    assert rig.run("sessions", "wait", "last", "--json", code=None).json["status"] == status
