"""The Python API, blocking and as coroutines, each in a program of its own."""

import json
import sys
import textwrap
import typing

import pytest

import researchkit
from researchkit import aio
from researchkit.api import types
from researchkit.cli.main import cli
from tests.modes.replies import fitting

COMMANDS = {"ask": "advise-session", "standing": "standing ask", "persona": "persona ask"}
ASKING = ("ask", "review", "advise", "council", "explore", "checkpoint", "interview", "standing", "persona", "escalate")
OF_THE_TERMINAL = {
    "pre_push",
    "words",
    "as_json",
    "as_jsonl",
    "verbose",
    "relay",
    "listing",
    "interactive",
    "format_name",
}


def program(rig, source):
    header = "import asyncio, contextlib, json, researchkit\nfrom researchkit import aio\n"
    return json.loads(rig.run("-c", header + textwrap.dedent(source), program=sys.executable).out)


@pytest.mark.parametrize("name", ASKING)
def test_a_function_takes_every_option_of_its_command(name):
    command = cli
    for word in COMMANDS.get(name, name).split():
        command = command.get_command(None, word)
    flags = {param.name for param in command.params}
    flags -= OF_THE_TERMINAL
    hints = typing.get_type_hints(getattr(researchkit, name))
    (options,) = typing.get_args(hints["options"])
    assert flags <= {*hints, *typing.get_type_hints(options)}


def test_aio_has_the_same_names():
    assert {name for name in researchkit.__all__ if name.islower() and name[0] != "_"} <= set(vars(aio))


@pytest.mark.real
def test_every_mode_gives_a_dict_of_its_published_type(rig):
    rig.script(fitting)
    turns = program(
        rig,
        """
        one = dict(harnesses="claude")
        turns = [getattr(researchkit, name)("q", **one) for name in ("ask", "advise", "council", "explore")]
        turns += [researchkit.checkpoint("q", evidence="network_retry.py", tried="x", **one)]
        turns += [researchkit.interview("q", **one), researchkit.interview(session="last", stop=True)]
        turns += [researchkit.standing("q", leaning="x", **one), researchkit.persona("skeptic", "q")]
        turns += [researchkit.escalate("p", caller="opus@low")]
        turns += [researchkit.wait(researchkit.ask("again", session="last", detach=True)["session_id"])]
        researchkit.standing_record("last", decision="x", changed=False)
        assert researchkit.standing_report("last")["unrecorded"] == []
        assert researchkit.ask("q", dry_run=True, max=True, **one)["members"][0]["model"] == "fable"
        assert len(researchkit.list_sessions(cwd=".")) == 9
        print(json.dumps(turns))
        """,
    )
    assert [turn["status"] for turn in turns] == ["done"] * 11
    for turn in turns:
        assert turn.keys() <= typing.get_type_hints(types.Turn).keys()
        assert turn["answers"][0].keys() == typing.get_type_hints(types.Answer).keys()


def test_an_option_that_cannot_apply_is_refused_in_the_same_words(project):
    for call in (lambda: researchkit.explore("q", diff=True), lambda: researchkit.ask("q", harneses="claude")):
        with pytest.raises(researchkit.ResearchKitError, match="does not apply"):
            call()
    with pytest.raises(researchkit.ResearchKitError, match="Did you mean context_files"):
        researchkit.ask("q", context_file="a.txt")


def test_coroutines_run_side_by_side_and_give_their_events(rig):
    both_started = (
        "open(os.environ['MET'], 'a').write('x')\nwhile os.path.getsize(os.environ['MET']) < 2: time.sleep(0.02)"
    )
    rig.stub("claude", f"init()\n{both_started}\nresult('said')")
    rig.env["MET"] = str(rig.root / "met")
    turn, events = program(
        rig,
        """
        async def listen():
            return [event async for event in aio.events(aio.advise("q", harnesses="claude"))]
        async def main():
            print(json.dumps(await asyncio.gather(aio.ask("q", harnesses="claude"), listen())))
        asyncio.run(main())
        """,
    )
    assert turn["answers"][0]["text"] == "said"
    assert [event["type"] for event in (events[0], *events[-2:])] == ["started", "answer", "done"]
    assert {event["session_id"] for event in (events[0], events[-1])} != {turn["session_id"]}


@pytest.mark.parametrize("how", ["task.cancel(); await asyncio.wait([task])", "await stream.aclose()"])
def test_cancelling_ends_the_members_and_stores_the_turn(rig, how):
    rig.stub("claude", "init(); time.sleep(600)")
    status, children = program(
        rig,
        f"""
        import psutil
        async def main():
            stream = aio.events(aio.ask("q", harnesses="claude"))
            while (await anext(stream)).get("doing") != "thinking":
                pass
            task = asyncio.ensure_future(anext(stream)) if {"task" in how} else None
            await asyncio.sleep(0)
            {how}
            left = [child.name() for child in psutil.Process().children()]
            print(json.dumps([(await aio.show("last"))["turns"][0]["status"], left]))
        asyncio.run(main())
        """,
    )
    assert status == "cancelled"
    assert set(children) <= {"git"}  # which may still be listing the project


def test_personas_and_seats_give_what_their_commands_print(rig):
    rig.stub("claude", "init(); result('said')")
    listed, created, checked, timeline, seats = program(
        rig,
        """
        researchkit.persona("skeptic", "q")
        first = researchkit.ask("q", harnesses="claude")
        print(json.dumps([
            researchkit.persona_list(),
            researchkit.persona_new("mine"),
            researchkit.persona_check("mine"),
            researchkit.persona_timeline("skeptic"),
            researchkit.change_seats(first["session_id"], add="codex", drop="claude"),
        ]))
        """,
    )
    assert listed == [found for found in rig.run("persona", "list", "--json").json if found["name"] != "mine"]
    assert created["path"] == str(rig.project / ".researchkit/personas/mine.md")
    assert checked == rig.run("persona", "check", "mine", "--json").json
    assert timeline == rig.run("persona", "timeline", "skeptic", "--json").json
    assert [seat["seat"] for seat in seats["seats"] if not seat["retired"]] == ["codex"]


def test_an_id_that_is_not_text_is_refused(project):
    with pytest.raises(researchkit.ResearchKitError, match="not a session id"):
        researchkit.show(None)
