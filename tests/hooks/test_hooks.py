"""The hooks, given what a host would send. The agent is codex, and its reviewer is a stand-in for claude."""

import json
import shutil
import threading

import pytest

from researchkit.drill.script import Fail
from researchkit.drill.world import put
from tests.review.panel import EMPTY, INJECTION, SHOP, Panel, found, verdicts
from tests.rig import saying

pytestmark = pytest.mark.fake
PLAN = "# Plan\n\n1. Drop the table.\n2. Copy its rows.\n"
OUT_OF_ORDER = found("The table is dropped before it is copied", 3, path="plan.md")


class Agent:
    def __init__(self, rig):
        self.rig = rig
        self.request = 0
        self.is_sent_back = False

    def hook(self, name, **fields):
        moment = {"session_id": "s", "cwd": str(self.rig.project), "turn_id": f"t{self.request}", "model": "gpt-6"}
        out = self.rig.run("hook", name, stdin=json.dumps(moment | fields), cwd=self.rig.root).out
        return json.loads(out) if out else None

    def begin(self):
        self.request += 1
        self.is_sent_back = False
        assert self.hook("start") is None

    def stop(self, **fields):
        reply = self.hook("stop", stop_hook_active=self.is_sent_back, **fields)
        self.is_sent_back = bool(reply and reply.get("decision") == "block")
        return reply

    def edit(self, text=SHOP + "# edited\n"):
        put(self.rig.project / "shop.py", text)

    def present(self, text, **fields):
        return self.hook("plan", tool_input={"plan": text, **fields})


@pytest.fixture
def panel(rig):
    put(rig.home / ".config/researchkit/presets/pair.toml", 'members = ["claude", "codex"]')
    rig.configure('sandbox = "off"\npreset = "pair"')
    made = Panel(rig, "claude")
    made.script([INJECTION, EMPTY])
    return made


@pytest.fixture
def agent(rig, panel):
    rig.run("hook", "on")
    made = Agent(rig)
    made.begin()
    return made


def test_they_are_off_until_the_user_turns_them_on_whatever_the_project_says(rig, panel):
    put(rig.project / ".researchkit/hooks.toml", '[user]\non = ["stop", "plan"]\n')
    put(rig.project / ".researchkit/config.toml", '[hooks]\non = ["stop", "plan"]\n')
    agent = Agent(rig)
    assert (agent.stop(), agent.present(PLAN), rig.server.requests) == (None, None, [])
    assert "off" in rig.run("hook", "status").out
    assert "quota" in rig.run("hook", "on").out
    assert agent.stop()["decision"] == "block"


def test_while_they_are_off_they_say_nothing_of_a_folder_that_is_gone(rig):
    assert rig.run("hook", "stop", stdin='{"session_id": "s", "cwd": "/no/such"}').out == ""


def test_a_projects_switch_holds_in_its_worktrees_and_comes_before_the_users(rig, panel):
    def is_on(folder):
        return rig.run("hook", "status", cwd=folder).out.startswith("On")

    tree = rig.root / "tree"
    rig.git("worktree", "add", tree, "main")
    rig.run("hook", "on")
    assert (is_on(tree), is_on(rig.home)) == (True, False)
    rig.run("hook", "on", "--user")
    rig.run("hook", "off", cwd=tree)
    assert (is_on(rig.project), is_on(rig.home)) == (False, True)
    rig.run("hook", "on")
    rig.run("hook", "off", "--user")
    assert (is_on(rig.project), is_on(rig.home)) == (False, False)


def test_one_hook_can_be_on_alone(rig, agent):
    rig.run("hook", "on", "--only", "plan")
    agent.edit()
    assert (agent.stop(), rig.server.requests) == (None, [])


def test_a_member_never_runs_them(rig, agent):
    agent.edit()
    rig.env["RESEARCHKIT_MEMBER"] = "codex"
    assert (agent.stop(), agent.present(PLAN), rig.server.requests) == (None, None, [])


def test_without_an_edit_of_the_agents_nobody_is_asked(rig, agent):
    assert agent.stop() is None
    agent.edit()  # by the user, between two requests
    agent.begin()
    rig.commit()
    assert (agent.stop(), rig.server.requests) == (None, [])


def test_an_edit_from_before_an_interruption_is_still_reviewed(agent):
    agent.edit()
    agent.begin()
    assert agent.stop()["decision"] == "block"


def test_it_is_sent_back_twice_for_each_request_and_then_the_user_is_told(rig, agent):
    agent.edit()
    reason = agent.stop()["reason"]
    assert "#1 critical: SQL injection" in reason
    assert "--dismiss N --why" in reason
    assert EMPTY["title"] not in reason
    calls = len(rig.server.requests)
    assert "will not be sent back again" in agent.stop()["reason"]
    last = agent.stop()
    assert list(last) == ["systemMessage"]
    assert "#1 critical: SQL injection" in last["systemMessage"]
    assert (agent.stop(), len(rig.server.requests)) == (None, calls)
    assert {request.vendor for request in rig.server.requests} == {"claude"}

    agent.begin()
    assert agent.stop() is None
    agent.begin()
    put(rig.project / "notes.md", "More\n")
    assert agent.stop()["decision"] == "block"


@pytest.mark.parametrize("names_its_request", [True, False])
def test_edits_that_never_fix_it_do_not_start_the_count_again(rig, agent, names_its_request):
    sent_back = []
    for number in range(4):
        put(rig.project / "notes.md", f"{number}\n")
        reply = agent.hook("stop", stop_hook_active=number > 0, turn_id=f"new{number}" if names_its_request else None)
        sent_back.append("decision" in reply)
    assert sent_back == [True, True, False, False]


def test_a_finding_that_nobody_confirmed_is_only_told_to_the_user(agent, panel):
    panel.script([INJECTION], check=verdicts(default="unsure"))
    agent.edit()
    reply = agent.stop()
    assert list(reply) == ["systemMessage"]
    assert "(unsure)" in reply["systemMessage"]


def test_an_agents_dismissal_is_shown_as_such_and_holds_for_the_push(rig, agent, panel):
    agent.edit()
    agent.stop()
    rig.env["CODEX_THREAD_ID"] = "t"
    rig.run("review", "--dismiss", "1", "--why", "Names are ours")
    del rig.env["CODEX_THREAD_ID"]
    rig.run("review", "--dismiss", "2", "--why", "Never empty")
    told = agent.stop()["systemMessage"]
    assert "dismissed by the agent: Names are ours" in told
    assert "Never empty" not in told
    assert rig.run("sessions", "show", "last").out.count("An agent (codex) dismissed it") == 1

    calls = len(rig.server.requests)
    rig.commit()
    head = rig.git("rev-parse", "HEAD").strip()
    rig.run("review", "--pre-push", stdin=f"refs/heads/work {head} refs/heads/work {'0' * 40}\n")
    assert len(rig.server.requests) == calls


def test_the_agents_own_family_keeps_its_seat_for_a_review_by_hand(rig, agent):
    agent.edit()
    agent.stop()
    assert [member["seat"] for member in rig.run("review", "--dry-run", "--json").json["members"]] == ["codex"]


def test_with_only_its_own_family_the_user_is_told_so(rig, agent):
    (rig.root / "bin/codex").unlink()
    agent.edit()
    assert "own family" in agent.stop(model="claude-opus-5-6")["systemMessage"]


@pytest.mark.parametrize("how", ["commit", "amend", "push", "first commit"])
def test_what_it_commits_to_the_default_branch_is_reviewed(rig, agent, how):
    rig.git("branch", "-M", "main")
    if how == "first commit":
        shutil.rmtree(rig.project / ".git")
        rig.git("init")
    agent.stop()
    agent.begin()
    agent.edit(SHOP.replace("users", "people"))
    rig.git("add", "-A")
    rig.git("commit", "-m", "Work", *["--amend"] * (how == "amend"))
    if how == "push":
        rig.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert [agent.stop().get("decision") for _ in range(3)] == ["block", "block", None]


def test_to_switch_branch_or_folder_is_no_edit_and_hides_none(rig, agent):
    rig.run("hook", "on", "--user")
    other = rig.root / "other"
    rig.git("clone", rig.project, other)
    put(other / "shop.py", "theirs = 1\n")
    for branch in ("main", "work"):
        agent.begin()
        rig.git("checkout", branch)
        assert (agent.stop(cwd=str(other)), rig.server.requests) == (None, [])
    agent.begin()
    agent.edit()
    assert agent.stop(cwd=str(other))["decision"] == "block"


def test_a_reviewer_that_fails_does_not_hold_the_agent(rig, agent, panel):
    agent.edit()
    assert agent.stop()["decision"] == "block"
    rig.script(Fail(401, "Invalid API key", "authentication_error"))
    put(rig.project / "notes.md", "More\n")
    reply = agent.stop()
    assert list(reply) == ["systemMessage"]
    assert "No review" in reply["systemMessage"]
    assert "claude failed" in reply["systemMessage"]


def test_a_slow_reviewer_does_not_hold_the_agent_and_its_review_is_kept(rig, agent, panel):
    may_answer = threading.Event()
    panel.script(lambda request: may_answer.wait(90) and saying(findings=[INJECTION]))
    rig.run("hook", "on", "--wait", "1")
    agent.edit()
    reply = agent.stop()
    may_answer.set()
    assert list(reply) == ["systemMessage"]
    assert "No review happened" in reply["systemMessage"]
    assert INJECTION["title"] in rig.run("sessions", "wait", "last").out


def test_where_it_cannot_count_it_does_not_send_back(rig, agent):
    rig.env["XDG_CACHE_HOME"] = str(put(rig.root / "a-file", ""))
    agent.edit()
    assert list(agent.stop()) == ["systemMessage"]


@pytest.mark.parametrize("given", ["", "not json", "[]", '{"session_id": "s", "cwd": "/no/such"}'])
def test_bad_input_never_gives_the_exit_that_blocks(rig, agent, given):
    assert list(rig.run("hook", "stop", stdin=given).json) == ["systemMessage"]


def test_many_long_findings_fit_in_what_a_host_passes_on(agent, panel):
    panel.script([found(f"Defect {word}", path=f"{word}.py", detail=f"{word} " * 5000) for word in "abcdefgh"])
    agent.edit()
    reason = agent.stop()["reason"]
    assert len(reason) < 9000
    assert "There are 3 more" in reason


@pytest.mark.parametrize("is_saved", [True, False])
def test_a_plan_is_sent_back_once_and_never_approved_for_the_user(rig, agent, panel, is_saved):
    path = put(rig.home / ".claude/plans/plan.md", PLAN if is_saved else "An older plan")
    panel.script([OUT_OF_ORDER])
    denial = agent.present(PLAN, planFilePath=str(path))["hookSpecificOutput"]
    assert denial["permissionDecision"] == "deny"
    assert OUT_OF_ORDER["title"] in denial["permissionDecisionReason"]
    assert "Drop the table" in panel.finder_requests[0].text
    calls = len(rig.server.requests)

    revised = agent.present(PLAN + "3. Test.\n")
    assert list(revised) == ["systemMessage"]
    assert "not reviewed again" in revised["systemMessage"]
    assert (agent.present(PLAN), len(rig.server.requests)) == (None, calls)

    agent.begin()
    panel.script([found("Nothing is kept", 3, path="plan.md")])
    assert OUT_OF_ORDER["title"] not in agent.present("# Another\n\nDrop it all.\n")["systemMessage"]


def test_a_sound_plan_goes_to_the_user(agent, panel):
    panel.script([])
    assert agent.present(PLAN) == {"systemMessage": "researchkit: claude reviewed the plan: no open findings."}
