"""Asking about any result, asking again, letting a member go, and finding a session later."""

import hashlib

import pytest

from researchkit.drill.script import Fail, Say
from researchkit.drill.world import put
from tests.review.panel import EMPTY, INJECTION, Panel, is_check, verdicts
from tests.rig import FOR_EVER, in_turn, reading, saying, until

BOTH = "claude:one,claude:two"
VERDICT = saying(verdict="Cap the delay.", agreements=[], dissents=[], lone_findings=[], refuted=[], would_settle=[])


@pytest.fixture
def panel(rig):
    rig.fake_clis(others=[])
    return Panel(rig, BOTH)


def council(rig, **own):
    def reply(request):
        return (
            VERDICT
            if '"would_settle"' in request.text
            else own.get(request.model, Say(f"The view of {request.model}."))
        )

    rig.server.script = reply
    return ("Should it retry?", "--harnesses", BOTH)


def digest(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def sent_to(rig, model):
    return next(request for request in reversed(rig.server.requests) if request.model == model)


def test_a_review_is_asked_about_by_its_numbers_in_the_version_that_was_reviewed(panel):
    rig = panel.rig
    panel.write("new.py", "AS_REVIEWED = 1\n")
    panel.script(one=[INJECTION], two=[EMPTY])
    reviewed = panel.run()
    assert reviewed.out.endswith(f'researchkit ask --session {reviewed.id} "QUESTION"\nsession_id: {reviewed.id}\n')
    before = digest(rig.sessions / reviewed.id)
    panel.write("new.py", "EDITED_SINCE = 2\n")

    rig.script(reading("Because of that.", "new.py"))
    asked = rig.follow_up("Why is finding 2 medium?", "--only", "claude-2", session=reviewed.id)
    assert list(asked.by_seat) == ["claude-2"]
    request = sent_to(rig, "two")
    assert "#2 medium: Division by zero" in request.text
    assert "AS_REVIEWED" in request.tool_result
    assert f"`{rig.git('rev-parse', 'main').strip()}:PATH`" in request.text
    own = request.text.partition("<your_earlier_answer>")[2].partition("</your_earlier_answer>")[0]
    assert EMPTY["title"] in own
    assert INJECTION["title"] not in own
    assert digest(rig.sessions / reviewed.id) == before
    assert (rig.shown(asked.id)["about"], rig.shown(reviewed.id)["conversations"]) == (reviewed.id, [asked.id])
    assert asked.id in rig.run("sessions", "show", reviewed.id).out
    assert reviewed.id in rig.run("sessions", "show", asked.id).out

    rig.run("sessions", "rm", reviewed.id)
    rig.follow_up("And finding 1?", session=asked.id)
    assert INJECTION["title"] in sent_to(rig, "one").text.partition("<your_earlier_answer>")[2]
    assert "AS_REVIEWED" in sent_to(rig, "one").tool_result
    assert sent_to(rig, "two").text.count("<earlier_result>") == 1


def test_last_stays_with_the_conversation_and_says_how_to_ask_about_a_newer_review(panel):
    rig = panel.rig
    rig.script()
    conversation = rig.ask("Is it sound?", BOTH)
    panel.script([INJECTION])
    reviewed = panel.run()
    rig.script()
    asked = rig.run("ask", "And finding 1?", "--session", "last")
    assert asked.id == conversation.id
    assert f"{reviewed.id}. To ask about that, give its id instead." in asked.err


def test_a_councils_dissenter_knows_the_question_its_attachment_the_verdict_and_only_its_own_answer(panel):
    rig = panel.rig
    put(rig.project / "notes.txt", "An attached note.")
    judged = rig.run("council", *council(rig), "--context-file", "notes.txt")
    rig.follow_up("Why?", "--only", "claude-2", session=judged.id)
    text = sent_to(rig, "two").text
    assert all(each in text for each in ("Should it retry?", "An attached note.", "Cap the delay.", "The view of two."))
    assert "The view of one." not in text


@pytest.mark.real
def test_after_explore_members_get_the_project_and_no_web(rig):
    def reply(request):
        claims = [{"claim": "Budgets work.", "url": "https://docs.example/retries"}]
        return VERDICT if '"would_settle"' in request.text else saying(answer="Use one.", claims=claims)

    rig.script(reply)
    explored = rig.run("explore", "Retry budgets", "--harnesses", "claude")
    assert "WebSearch" in rig.server.requests[0].tools
    rig.script(reading("It has none."))
    rig.follow_up("Do we have one?", session=explored.id)
    request = rig.server.requests[-1]
    assert "https://docs.example/retries" in request.text
    assert "def retry" in request.tool_result
    assert not [tool for tool in request.tools if "web" in tool.lower()]


def test_a_persona_keeps_its_voice_and_its_limits(panel):
    rig = panel.rig
    put(
        rig.project / ".researchkit/personas/terse.md",
        "---\ndescription: Terse\nmember: claude\ntools: [glob]\n---\nBe terse.\n",
    )
    rig.script(Say("Yes."))
    consulted = rig.run("persona", "ask", "terse", "Is it fine?")
    tools = rig.server.requests[-1].tools
    for session in (consulted.id, "last"):
        rig.follow_up("Why?", session=session)
        assert rig.server.requests[-1].tools == tools == ["glob"]
        assert "Be terse." in rig.server.requests[-1].text


def test_a_running_session_cannot_be_asked_about_yet(panel):
    panel.script(Say("late", delay=FOR_EVER))
    running = panel.run("--detach").id
    assert "sessions wait" in panel.rig.run("ask", "Why?", "--session", running, code=2).err


def test_a_retry_asks_only_those_who_did_not_answer_and_gives_them_the_question_once(panel):
    rig = panel.rig
    put(rig.project / "notes.txt", "An attached note.")
    rig.script(lambda request: Say("First.") if request.model == "one" else Fail(402, "no credit"))
    first = rig.run("ask", "Is it sound?", "--harnesses", BOTH, "--context-file", "notes.txt")
    assert f"To ask claude-2 again: researchkit ask --session {first.id} --retry" in first.out
    rig.run("ask", "--retry", code=1)
    (rig.project / "notes.txt").unlink()

    rig.script(Say("Second."))
    again = rig.run("ask", "--retry", "--session", first.id, "--json")
    assert (list(again.by_seat), again.json["question"]) == (["claude-2"], "Is it sound?")
    assert sent_to(rig, "two").text.count("Is it sound?") == sent_to(rig, "two").text.count("An attached note.") == 1
    assert "has answered" in rig.run("ask", "--retry", code=2).err
    assert "does not apply" in rig.run("ask", "Another?", "--retry", code=2).err

    rig.script(VERDICT)
    rig.run("council", "--session", first.id)
    assert all(text in rig.server.requests[-1].text for text in ("First.", "Second."))
    rig.follow_up("Next?", session=first.id)
    assert sent_to(rig, "one").text.count("Is it sound?") == 1


def test_a_member_is_let_go_and_the_chair_goes_on(panel):
    rig = panel.rig
    session = rig.run("council", *council(rig, two=Say("late", delay=FOR_EVER)), "--detach").id
    until(lambda: len(rig.server.requests) == 2)
    assert "Did you mean claude" in rig.run("sessions", "cancel", session, "--member", "cluade", code=2).err
    assert "goes on without claude-2" in rig.run("sessions", "cancel", session, "--member", "claude-2").err
    turn = rig.run("sessions", "wait", session, "--json").json
    assert [answer["status"] for answer in turn["answers"]] == ["answered", "cancelled"]
    assert turn["verdict"]["verdict"] == "Cap the delay."
    assert "was not running" in rig.run("sessions", "cancel", session, "--member", "claude-2").err
    assert list(rig.sessions.glob("*/live/*")) == []


def test_a_checker_that_is_let_go_hands_over_and_a_review_without_finders_is_no_pass(panel):
    rig = panel.rig
    panel.script([INJECTION], check=in_turn(Say("late", delay=FOR_EVER), verdicts()))
    session = panel.run("--detach").id
    until(lambda: any(map(is_check, rig.server.requests)))
    rig.run("sessions", "cancel", session, "--member", "claude")
    assert rig.run("sessions", "wait", session, "--json").json["review"]["findings"][0]["checker"] == "claude-2"

    panel.script(Say("late", delay=FOR_EVER))
    panel.members = "claude:one"
    session = panel.run("--fresh", "--detach").id
    rig.run("sessions", "cancel", session, "--member", "claude")
    assert rig.run("sessions", "wait", session, "--json", code=1).json["review"]["outcome"] == "incomplete"


def test_a_list_gives_a_reviews_branch_and_open_findings_and_can_be_narrowed(panel):
    rig = panel.rig
    panel.script([INJECTION, EMPTY])
    reviewed = panel.run().id
    rig.run("review", "--dismiss", "2", "--why", "Never empty")
    rig.git("checkout", "main")
    rig.script(Say("Yes."))
    asked = rig.ask("Is it sound?", "claude").id

    def listed(*flags):
        return [(row["session_id"], row["open_findings"]) for row in rig.run("sessions", "list", *flags, "--json").json]

    assert listed("--kind", "review") == listed("--branch", "work") == [(reviewed, 1)]
    assert listed("--kind", "ask") == listed("--branch", "main") == [(asked, None)]
    heading, _, row = rig.run("sessions", "list").out.splitlines()
    assert (row[heading.index("OPEN")], row.split()[-1]) == ("1", "work")
    assert "Did you mean review" in rig.run("sessions", "list", "--kind", "reveiw", code=2).err
