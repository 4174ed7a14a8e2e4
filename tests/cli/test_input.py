"""Flags and input as people really give them."""

import json
import os
import re
import sys

import pytest

from researchkit.drill.world import put


def plan(rig, *args, **options):
    return rig.run("advise-session", *args, "--dry-run", "--json", **options).json


def seated(rig, *args):
    return [member["member"] for member in plan(rig, *args)["members"]]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["  "], "blank"),
        (["two", "words"], "quotes"),
        (["is", "this", "ok", "--harnesses", "claude"], "quotes"),
        (["q", "--context-file", "missing"], "does not exist"),
        (["q", "--context-file", "."], "is a folder"),
        (["q", "--context-file", "/bin/sh"], "binary"),
        (["q", "--context-file", "/dev/zero"], "binary"),
        (["q", "--session", "../x"], "not a session id"),
        (["q", "--session", "rks_abc"], "no session"),
        (["q", "--session", "last"], "no session"),
        (["q", "--cwd", "nowhere"], "not a folder"),
        (["q", "--timeout", "nan"], "above zero"),
        (["q", "--quorum", "4"], "1 to 3"),
        (["q", "--only", "claude"], "follow-up"),
        (["q", "--harnesses", "gemini@max"], "no effort"),
        (["q", "--harnesses", "gpt-5.5"], "codex:gpt-5.5"),
        (["q", "--harnesses", "claude", "--preset", "all"], "one of them"),
        (["q", "--preset", "al"], "Did you mean all?"),
        (["q", "--list"], "does not apply"),
        (["q", "--sesion", "x"], "--session"),
        (["q", "--base", "--output=x"], "no merge base"),
        (["-i"], "needs a terminal"),
    ],
)
def test_bad_input_is_one_line_and_exit_2_with_nothing_stored(rig, args, words):
    done = rig.run("advise-session", *args, code=2)
    assert done.out == ""
    assert done.err.count("\n") == 1
    assert words in done.err
    assert list(rig.sessions.glob("*")) == []


def test_what_no_longer_fits_is_offered_as_a_file_up_to_100_mib(rig):
    files = [f"--context-file={put(rig.root / name, name * 300_000)}" for name in "ab"]
    sent = plan(rig, "q", *files)["members"][0]["prompt"]
    assert "a" * 300_000 in sent
    assert "attachment:b" in sent
    assert "bbbb" not in sent
    os.truncate(rig.root / "b", 101 * 2**20)
    assert plan(rig, "q", *files, code=2)["error"]["kind"] == "too_large"


def test_a_question_may_start_with_a_dash_or_come_from_stdin(rig):
    assert plan(rig, "-x is what flag?")["question"] == "-x is what flag?"
    assert plan(rig, "-", stdin="\ufeffline one\r\nline two\r\n")["question"] == "line one\nline two"


def test_api_model_ids_and_agy_are_skipped_with_a_notice(rig):
    put(rig.home / ".config/researchkit/presets/mine.toml", 'members = ["codex", "claude-opus-5", "agy"]')
    done = rig.run("advise-session", "q", "--preset", "mine", "--json", code=1)
    assert [answer["status"] for answer in done.json["answers"]] == ["failed", "skipped", "skipped"]
    assert "Did you mean claude:claude-opus-5 or anthropic:claude-opus-5?" in done.err
    assert "consumer terms reportedly forbid" in done.err
    assert "google:MODEL" in done.err


def test_a_dry_run_shows_the_prompts_and_stores_nothing(rig):
    put(rig.project / "notes.md", "the notes")
    assert "the notes" in plan(rig, "q", "--context-file", "notes.md")["members"][0]["prompt"]
    assert "grok: gets the question" in rig.run("council", "q", "--chair", "grok", "--dry-run").out
    assert not rig.sessions.exists()


def test_a_follow_up_may_repeat_its_members_but_not_change_them(rig):
    rig.ask("q", "claude,codex", "--max", code=1)
    for same in (["--max"], ["--harnesses", "codex,claude"]):
        assert len(seated(rig, "q", "--session", "last", *same)) == 2
    for other in (
        ["--preset", "default"],
        ["--harnesses", "claude:opus,codex"],
        ["--drop", "claude,codex"],
        ["--only", "x"],
    ):
        plan(rig, "q", "--session", "last", *other, code=2)


def test_seats_change_without_a_question_and_a_refused_change_stores_nothing(rig):
    rig.ask("q", "claude,codex", code=1)
    change = ("advise-session", "--session", "last")
    assert "goes to codex, gemini." in rig.run(*change, "--drop", "claude,CLAUDE", "--add", "gemini").out
    for bad in (["--drop", "codex,gemini"], ["--drop", "codex", "--add", "gpt-5.5"], ["--drop", "codex", "--dry-run"]):
        rig.run(*change, *bad, code=2)
    assert [row["seat"] for row in plan(rig, "q", "--session", "last")["members"]] == ["codex", "gemini"]
    assert rig.shown()["turn_count"] == 1


@pytest.mark.parametrize("args", [("persona", "skeptic", "q"), ("standing", "Split by layer?")])
def test_a_question_without_its_ask_is_told_so(rig, args):
    assert f"researchkit {args[0]} ask" in rig.run(*args, code=2).err


@pytest.mark.parametrize(
    ("args", "unwanted"),
    [
        (["--help"], {"pydantic", "anyio", "rich"}),
        (["advise-session", "--list"], {"mcp", "pydantic_ai", "rich"}),
    ],
)
def test_help_and_list_import_nothing_heavy(rig, args, unwanted):
    rig.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = {line.rpartition("|")[2].strip() for line in rig.run(*args).err.splitlines()}
    assert "click" in imported
    assert imported & unwanted == set()


def test_python_m_imports_nothing_from_the_project(rig):
    put(rig.project / "click.py", "raise SystemExit(9)")
    assert "advise-session" in rig.run("-m", "researchkit", program=sys.executable).out


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8 names")
def test_a_folder_whose_name_is_not_text_is_refused(rig):
    (rig.root / "caf\udce9").mkdir()
    assert "Rename" in rig.run("advise-session", "q", cwd=rig.root / "caf\udce9", code=2).err


def test_a_diff_of_the_home_folder_leaves_out_the_vendors_stores_and_our_sessions(rig):
    rig.git("init", rig.home)
    for name in (".bash_history", ".researchkit/sessions/x/turn.json"):
        put(rig.home / name, "canary")
    put(rig.home / "notes.txt", "in plain sight")
    sent = plan(rig, "q", "--diff", cwd=rig.home)["members"][0]["prompt"]
    assert "in plain sight" in sent
    assert "canary" not in sent
    assert "not-a-key" not in sent


def test_piped_input_that_is_not_read_gets_a_notice_and_can_be_attached(rig):
    for attach, notices in (([], 1), (["--context-file", "/dev/stdin"], 0)):
        done = rig.run("advise", "q", *attach, "--dry-run", "--json", stdin="the log").json
        assert ("the log" in done["members"][0]["prompt"]) == bool(attach)
        assert len(done["notices"]) == notices


def test_a_pdf_that_cannot_be_read_is_refused_before_anything_is_sent(rig):
    damaged = put(rig.root / "d.pdf", "%PDF-1.4\nno more than that")
    assert "cannot be read" in plan(rig, "q", "--context-file", damaged, code=2)["error"]["message"]


@pytest.mark.parametrize(("name", "meant"), [("adviser", "escalate"), ("kongming", "checkpoint")])
def test_another_tools_name_for_an_adviser_leads_to_ours(rig, name, meant):
    assert f"Did you mean {meant}?" in rig.run(name, "q", code=2).err


def test_ask_is_advise_session_and_help_leads_with_three_commands(rig):
    assert rig.run("ask", "q", "--dry-run", "--json").json == rig.plan()
    start = rig.run().out.partition("Start here:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^  ([\w-]+)", start, re.MULTILINE) == ["advise-session", "ask", "review", "council"]


@pytest.mark.parametrize("command", ["sessions show", "sessions wait", "sessions export", "standing report"])
def test_an_id_is_an_argument_or_a_flag_but_not_both(rig, command):
    assert "There is no session rks_1" in rig.run(*command.split(), "--session", "rks_1", code=2).err
    for ids in ([], ["last", "--session", "last"]):
        assert "Say once" in rig.run(*command.split(), *ids, code=2).err


def test_escalate_takes_its_packet_in_quotes(rig):
    plan = rig.run("escalate", "Why is it slow?", "--caller", "opus@high", "--dry-run", "--json").json
    assert "Why is it slow?" in plan["members"][0]["prompt"]


def test_last_is_taken_from_the_folder_that_cwd_names(rig):
    rig.stub("claude", "init(); result('An answer.')")
    session = rig.ask("q", "claude").id
    for command in ("show", "wait", "cancel"):
        rig.run("sessions", command, "last", cwd=rig.home, code=2)
        assert rig.run("sessions", command, "last", "--cwd", rig.project, cwd=rig.home).id == session
    exported = rig.run("sessions", "export", "last", "--format", "markdown", "--cwd", rig.project, cwd=rig.home)
    assert exported.out == rig.run("sessions", "export", "last", "--format", "md").out
    removing = ("sessions", "rm", "--session", "last", "--cwd", rig.project, "--json")
    assert rig.run(*removing, "--dry-run", cwd=rig.home).json == {"would_remove": [session]}
    assert rig.run(*removing, cwd=rig.home).json == {"removed": [session]}
    assert "Say which" in rig.run("sessions", "rm", code=2).err


@pytest.mark.parametrize("command", [("explore", "q"), ("escalate", "q", "--from", "opus@low")])
def test_a_command_that_reads_no_project_is_still_filed_under_one(rig, command):
    planned = rig.run(*command, "--cwd", rig.project, "--dry-run", "--json", cwd=rig.home).json
    assert planned["cwd"] == str(rig.project)


def test_a_standing_adviser_gets_each_piece_of_evidence(rig):
    put(rig.project / "run.log", "a line of the log")
    evidence = ("--evidence", "first fact", "--evidence", "run.log", "--evidence", "second fact")
    planned = rig.run("standing", "ask", "q", "--leaning", "x", *evidence, "--dry-run", "--json").out
    assert [text for text in ("first fact", "a line of the log", "second fact") if text not in planned] == []


def test_prune_can_be_held_to_one_folder(rig):
    rig.stub("claude", "init(); result('An answer.')")
    sessions = [rig.ask("q", "claude", cwd=folder).id for folder in (rig.project, rig.root / "tmp")]
    for session in sessions:
        header = rig.sessions / session / "session.json"
        put(header, json.loads(header.read_text()) | {"updated_at": "2020-01-01T00:00:00+00:00"})
    assert rig.run("sessions", "prune", "--older-than", "1d", "--cwd", ".", "--json").json == {"removed": sessions[:1]}
