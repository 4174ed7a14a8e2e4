"""Whole conversations that a model wrote, played again. All that it said must arrive."""

import json
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

from researchkit.config.paths import cache_dir
from researchkit.drill import recording, sample
from researchkit.drill.recording import Recording, Replay, Step
from researchkit.drill.world import put
from tests.recorded.pages import BY_LETTER, RECORDINGS, as_html, missing_from, object_in, strings_in

fake = pytest.mark.fake
real = pytest.mark.real
IN_THEIR_OWN_WORDS = ("ask", "advise", "persona", "escalate")
READ_THE_PROJECT = ("ask", "council", "checkpoint", "standing", "persona", "interview")


def project_in(rig, subfolder):
    if subfolder:
        (rig.project / "network_retry.py").unlink()
    folder = rig.project / subfolder
    sample.begin(rig.world, folder)
    return folder


def play(rig, step, folder, *flags, code=0):
    replay = rig.server.script = Replay(step)
    done = rig.run(*step.command, *flags, cwd=folder, code=code)
    assert replay.is_over
    return done


def require_stored_whole(rig, step, session):
    """With no repair, and no citation called false: each of these is true."""
    turn = json.loads(max((rig.sessions / session / "turns").iterdir()).read_text())
    answers = turn["answers"]
    for conversation in step.conversations:
        pieces = BY_LETTER.split(conversation.reply)
        assert any(all(piece in answer["text"] for piece in pieces) for answer in answers), conversation.reply
    assert {answer["status"] for answer in answers} == {"answered"}
    assert [each for answer in answers for each in answer["citations"] if each["checked"] != each["verified"]] == []
    assert "could not be checked" not in json.dumps(turn)
    return turn


def exports(rig, session):
    markdown, html = (rig.run("sessions", "export", session, "--format", name).out for name in ("md", "html"))
    return [as_html(markdown), html]


@pytest.mark.parametrize(
    ("name", "subfolder"),
    [
        *(pytest.param(name, "", marks=real if name == "ask" else fake) for name in RECORDINGS if name != "review"),
        *(pytest.param(name, "shop/hooks", marks=fake) for name in READ_THE_PROJECT),
    ],
)
def test_every_answer_arrives(rig, name, subfolder):
    folder = project_in(rig, subfolder)
    written = []
    for step in RECORDINGS[name].steps:
        done = play(rig, step, folder)
        turn = require_stored_whole(rig, step, done.id)
        replies = [conversation.reply for conversation in step.conversations]
        shown = replies if name in IN_THEIR_OWN_WORDS else strings_in(object_in(replies[-1]))
        if name != "interview":
            assert [missing_from(as_html(done.out), text) for text in shown] == [[]] * len(shown)
            written += shown + ([object_in(replies[0])["answer"]] if name == "explore" else replies[:-1])
        elif report := turn["result"]["interview"].get("report_path"):
            assert [missing_from(as_html(Path(report).read_text()), text) for text in shown] == [[]] * len(shown)
            written += shown
        else:
            asked = " ".join(strings_in(json.loads(done.out.split("\n")[1])))
            assert [text for text in shown if text not in asked] == []
    for page in exports(rig, done.id):
        assert [piece for text in written for piece in missing_from(page, text)] == []


@fake
def test_a_citation_of_history_is_checked_at_its_commit(rig):
    step = RECORDINGS["ask"].steps[0]
    done = play(rig, step, project_in(rig, ""), "--harnesses", "claude,codex,gemini", "--json")
    (cited,) = [citation for citation in done.by_seat["gemini"]["citations"] if citation["commit"]]
    assert cited["verified"]
    assert rig.git("rev-parse", "HEAD").startswith(cited["commit"])


def bring_about(rig, scope):
    if scope == "index":
        rig.git("add", "--all")
    if scope == "commit":
        rig.commit()


@pytest.mark.parametrize(
    ("scope", "subfolder", "flags", "flags_again"),
    [
        pytest.param("working tree", "", [], [], marks=real),
        pytest.param("index", "", ["--staged"], [], marks=fake),
        pytest.param("commit", "", ["--commit", "HEAD"], ["--commit", "main..HEAD"], marks=fake),
        pytest.param(
            "commit", "shop/hooks", ["--base", "main", "--cwd", "."], ["--base", "main", "--cwd", "."], marks=fake
        ),
    ],
)
def test_a_review_its_check_and_its_fix_arrive_in_every_format(rig, scope, subfolder, flags, flags_again):
    folder = project_in(rig, subfolder)
    rig.git("checkout", "-b", "work")
    reviews = []
    for step, its_flags in zip(RECORDINGS["review"].steps, (flags, flags_again), strict=True):
        sample.write(step.version, folder)
        bring_about(rig, scope)
        done = play(rig, step, folder, *its_flags, "--fail-on", "high", code=4)
        review = require_stored_whole(rig, step, done.id)["result"]["review"]
        require_in_the_report(step, review, [as_html(done.out), *exports(rig, done.id)])
        require_in_the_formats(rig, done.id, review, subfolder)
        reviews.append({finding["id"]: finding["status"] for finding in review["findings"]})
    assert reviews[0] == {1: "open", 2: "open", 3: "open", 5: "open"}
    assert reviews[1] == {1: "fixed", 2: "fixed", 3: "open", 5: "fixed", 6: "open", 7: "rejected"}


def require_in_the_report(step, review, pages):
    replies = [object_in(conversation.reply) for conversation in step.conversations]
    by_id = {finding["id"]: finding for finding in review["findings"]}
    status_of = {report["detail"]: each["status"] for each in review["findings"] for report in each["reports"]}
    written = []
    for found in (found for reply in replies for found in reply.get("findings", [])):
        written += [found["title"], found["detail"]] if status_of[found["detail"]] == "open" else [found["title"]]
    written += [check["reason"] for reply in replies for check in reply.get("checks", []) if check["id"] in by_id]
    for page in pages:
        assert [piece for text in written for piece in missing_from(page, text)] == []


def require_in_the_formats(rig, session, review, subfolder):
    sarif, rdjson, github = (
        rig.run("sessions", "show", session, "--format", name) for name in ("sarif", "rdjson", "github")
    )
    still_open = [finding for finding in review["findings"] if finding["status"] == "open"]
    entries = zip(sarif.json["runs"][0]["results"], rdjson.json["diagnostics"], github.out.splitlines(), strict=True)
    for finding, (result, diagnostic, annotation) in zip(still_open, entries, strict=True):
        assert diagnostic["location"] == {
            "path": str(Path(subfolder, finding["path"])),
            "range": {"start": {"line": finding["line"]}},
        }
        messages = [text.format() for text in result["message"].values()]  # SARIF doubles braces
        messages += [diagnostic["message"], unquote(annotation.split("::", 2)[2])]
        for text in (finding["title"], finding["detail"], finding["reason"]):
            assert [missing_from(as_html(message), text) for message in messages] == [[]] * 4


@real
def test_what_the_recorder_records_can_be_played_again(rig):
    script = Path(__file__).parents[2] / "scripts/record_replies.py"
    step = Step(version="change", command=["ask", "How often?", "--harnesses", "claude"])
    path = put(rig.root / "new.json", Recording(written_by="A test", steps=[step]).model_dump_json())
    call = '[{"tool": "read", "arguments": {"path": "network_retry.py"}}]'
    moves = f"{call}\n.\nFive times.\n\nSee network_retry.py:4.\n.\n"
    rig.env["XDG_CACHE_HOME"] = str(cache_dir().parent)
    assert "MAX_ATTEMPTS = 5" in rig.run(script, path, program=sys.executable, stdin=moves).out

    (recorded,) = recording.load(path).steps
    sample.write("change", project_in(rig, ""))
    answer = play(rig, recorded, rig.project, "--json").answer
    assert (answer["text"], answer["files_read"]) == ("Five times.\n\nSee network_retry.py:4.", ["network_retry.py"])
