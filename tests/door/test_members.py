"""What reaches a model through each real CLI, and what the record then says."""

import base64
import io
import json
import struct
import zlib

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from researchkit.drill import calls
from researchkit.drill.script import Calls, Say
from researchkit.drill.world import SAMPLE_CODE, put
from tests.rig import in_turn, reading, until

pytestmark = pytest.mark.real


def png():
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0)
    rows = zlib.compress((b"\0" + b"\xff\0\0" * 64) * 64)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def pdf(text):
    def table(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, content, out = PdfWriter(), DecodedStreamObject(), io.BytesIO()
    page = writer.add_blank_page(200, 200)
    font = table(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = table(Font=table(F=font))
    content.set_data(f"BT /F 12 Tf 9 99 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(out)
    return out.getvalue()


def together(*tools):
    return in_turn(lambda r: Calls([calls.through_door(r, name, **given) for name, given in tools]), Say("ok"))


@pytest.mark.every_harness
def test_every_member_gets_the_same_from_several_calls_at_once(rig, vendor):
    put(rig.project / ".gitignore", "*.log\n")
    rig.commit("A subject to find")
    put(rig.project / "ci.log", "an ignored log\n")
    put(rig.project / "long.txt", "".join(f"row-{number:04} {'x' * 60}\n" for number in range(1, 900)))
    sibling = put(rig.root / "sibling/lib.py", "from the sibling\n")
    reads = [("read", {"file_path": path}) for path in ("ci.log", "long.txt", sibling)]
    rig.script(together(*reads, ("log", {}), ("show", {"revision": "HEAD"})))
    answer = rig.ask("q", vendor, "--add-dir", sibling.parent).answer
    seen = rig.sent(vendor)[-1].text
    assert str(rig.project) in rig.sent(vendor)[0].text
    for part in ("an ignored log", "from the sibling", "A subject to find", "+MAX_DELAY = 30"):
        assert part in seen
    assert all(f"row-{number:04}" in seen for number in range(1, 480)), "a full page was cut on its way"
    assert sorted(answer["files_read"]) == [str(sibling), "ci.log", "long.txt"]

    rig.script(reading("ok", sibling))
    assert rig.follow_up("the added folder stays").answer["files_read"] == [str(sibling)]


def test_a_big_log_and_a_pdf_are_offered_as_files(rig, vendor):
    log = put(rig.root / "big.log", "a line of noise\n" * 400_000 + "the failure\n")
    (rig.root / "spec.pdf").write_bytes(pdf("Retries must stop"))
    search = ("grep", {"pattern": "failure", "path": "attachment:big.log"})
    rig.script(together(search, ("read", {"path": "attachment:spec.pdf"})))
    files = ("--context-file", log, "--context-file", rig.root / "spec.pdf")
    rig.run("advise", "q", "--harnesses", vendor, *files)
    request = rig.sent(vendor)[-1]
    assert "400001:the failure" in request.text
    assert "Retries must stop" in request.text
    assert request.size < 200_000


@pytest.mark.every_harness
def test_an_image_reaches_the_model_or_the_note_says_that_it_could_not(rig, vendor):
    (rig.root / "shot.png").write_bytes(png())
    rig.script(in_turn(reading("ok", "attachment:shot.png"), Say("ok")))  # some send the image after the result
    answer = rig.ask("q", vendor, "--context-file", rig.root / "shot.png").answer
    arrived = base64.b64encode(png()).decode() in json.dumps(rig.sent(vendor)[-1].body)
    assert arrived is (vendor not in ("kimi", "copilot"))  # kimi's model here lists no image_in
    assert arrived is not any("could not see" in note for note in answer["notes"])


def test_an_image_in_the_project_can_be_read(rig, vendor):
    config = rig.home / ".kimi-code/config.toml"
    put(config, config.read_text().replace('"tool_use"', '"tool_use", "image_in"'))
    (rig.project / "shot.png").write_bytes(png())
    rig.script(reading("ok", "shot.png"))
    rig.ask("q", vendor)
    assert base64.b64encode(png()).decode() in json.dumps(rig.sent(vendor)[-1].body)


def test_citations_are_held_against_what_was_read_and_an_edit_during_the_turn_is_reported(rig):
    put(rig.project / "unread.py", "x = 1\n")

    def edit_then_answer(request):
        put(rig.project / calls.SAMPLE, "gone\n")
        return Say("See network_retry.py:12 `while True:` and unread.py:1.")

    rig.script(in_turn(calls.read, edit_then_answer))
    citations = rig.ask("q", "claude").answer["citations"]
    assert [(each["verified"], each["opened"]) for each in citations] == [(True, True), (True, False)]
    rig.script(Say("See unread.py:1."))
    assert "never opened" in rig.run("advise-session", "again", "--session", "last").out
    assert calls.SAMPLE in rig.sent("claude")[-1].latest


@pytest.mark.every_harness
def test_a_persona_near_its_turn_limit_is_told_to_answer(rig, vendor):
    put(rig.project / ".researchkit/personas/busy.md", f"---\nmodel: {vendor}\nmax_turns: 3\n---\nRead on.\n")

    def read_until_told(request):
        if "answer now" in request.latest.lower():
            return Say("What I have so far.")
        return calls.through_door(request, "read", path=calls.SAMPLE, offset=len(rig.sent(vendor)))

    rig.script(read_until_told)
    assert rig.run("persona", "ask", "busy", "q", "--json").answer["text"] == "What I have so far."
    assert len(rig.sent(vendor)) == 3


def test_from_a_subfolder_only_that_is_read_and_a_notice_says_how_to_give_more(rig):
    put(rig.project / "AGENTS.md", "Our rules.\n")
    put(rig.project / "sub/a.py", SAMPLE_CODE)
    rig.script(reading("ok", "../AGENTS.md"))
    done = rig.ask("q", "claude", cwd=rig.project / "sub")
    assert f"--add-dir {rig.project}" in done.err
    assert "Our rules" not in rig.sent("claude")[-1].text
    rig.ask("q", "claude", "--add-dir", "..", cwd=rig.project / "sub")
    assert str(rig.project / "AGENTS.md") in rig.sent("claude")[-2].text
    assert "Our rules" in rig.sent("claude")[-1].text


@pytest.mark.parametrize("vendor", ["claude", "codex"], indirect=True)
@pytest.mark.parametrize("in_the_project", [True, False])
def test_a_vendor_session_of_format_1_is_resumed_unless_it_was_opened_in_the_project(rig, vendor, in_the_project):
    rig.script(Say("the first answer"))
    first = rig.ask("q", vendor)
    seat = rig.sessions / first.id / f"seats/{vendor}.json"
    stored = {key: value for key, value in json.loads(seat.read_text()).items() if key != "format"}
    put(seat, stored if in_the_project else stored | {"opened_in_project": False})
    rig.script(Say("ok"))
    notes = rig.follow_up("again").answer["notes"]
    assert "the first answer" in rig.sent(vendor)[-1].text
    assert any("Rebuilt" in note for note in notes) is in_the_project


def test_citations_of_attachments_and_of_searched_lines_are_held_against_those(rig):
    put(rig.project / "logs/big.log", "one line\n")
    log = put(rig.root / "big.log", "noise\n" * 100_000 + "the failure\n")

    def edit_then_answer(request):
        put(rig.project / calls.SAMPLE, "gone\n")
        return Say("See attachment:big.log:100001 and network_retry.py:12.")

    searches = [calls.grep, "failure", "attachment:big.log"], [calls.grep, "while True"]
    rig.script(in_turn(lambda r: Calls([call(r, *args) for call, *args in searches]), edit_then_answer, Say("ok")))
    citations = rig.ask("q", "claude", "--context-file", log).answer["citations"]
    assert [(each["verified"], each["opened"]) for each in citations] == [(True, True), (True, True)]
    assert calls.SAMPLE in rig.follow_up("again").answer["notes"][0]


def losing_its_tools(rig):
    def end_the_relay_then_read(request):
        relays = [process for process in rig.processes() if "door.connect" in "".join(process.cmdline()[4:5])]
        for relay in relays:
            relay.kill()
        until(lambda: not set(relays) & set(rig.processes()))
        return calls.read(request)

    return end_the_relay_then_read


def test_a_member_that_loses_its_tools_connects_again_or_fails_and_does_not_answer_blind(rig, vendor):
    rig.script(in_turn(losing_its_tools(rig), Say("It is fine.")))
    answer = rig.ask("q", vendor, code=None).answer
    assert answer["text"] == "It is fine."
    if vendor in ("claude", "kimi"):
        assert (answer["status"], answer["files_read"]) == ("answered", [calls.SAMPLE])
    else:
        assert "lost the connection to its tools" in answer["error"]["message"]


def test_one_that_loses_them_after_reading_keeps_its_answer_with_a_note(rig):
    rig.script(in_turn(calls.read, losing_its_tools(rig), Say("It is fine.")))
    assert "lost the connection to its tools" in rig.ask("q", "codex").answer["notes"][0]


def test_a_reply_that_the_relay_did_not_live_to_pass_on_does_not_count_as_seen(rig):
    rig.stub(
        "claude",
        """
        init()
        server = json.load(open(sys.argv[sys.argv.index("--mcp-config") + 1]))["mcpServers"]["project"]
        call = dict(id=1, method="tools/call", params=dict(name="read", arguments=dict(path="network_retry.py")))
        subprocess.run([server["command"], *server["args"]], input=json.dumps(call) + "\\n", stdout=-3, text=True)
        time.sleep(2)
        result("It is fine.")
        """,
    )
    assert "lost the connection to its tools" in rig.ask("q", "claude", code=1).answer["error"]["message"]
