"""A vendor's session that is there, and cannot be used."""

import pytest

from researchkit.drill import calls
from researchkit.drill.script import Fail, Say
from tests.rig import in_turn

pytestmark = pytest.mark.real
FULL = Fail(400, "Your input exceeds the context window of this model.", "context_length_exceeded")


def notes_of(done):
    return " ".join(done.answer["notes"])


@pytest.mark.parametrize(
    ("vendor", "refusal", "said"),
    [
        ("codex", FULL, "was full"),
        ("opencode", FULL, "was full"),
        ("codex", Fail(400, "The encrypted content could not be verified."), "could not be used"),
        ("gemini", Fail(400, "Corrupted thought signature."), "could not be used"),
    ],
    indirect=["vendor"],
)
def test_it_is_rebuilt_from_the_transcript_and_that_is_said(rig, vendor, refusal, said):
    rig.script(in_turn(calls.read, Say("the first answer")))
    rig.ask("the first question", vendor)
    rig.script(lambda request: refusal if "MAX_DELAY" in request.text else Say("the second answer"))
    done = rig.follow_up("and?")
    assert done.answer["text"] == "the second answer"
    assert f"Rebuilt from the transcript: its session with {vendor} {said}" in notes_of(done)
    assert "the first answer" in rig.sent(vendor)[-1].text
    assert "Rebuilt" not in notes_of(rig.follow_up("once more"))


@pytest.mark.parametrize(
    ("vendor", "files"), [("codex", ".codex/sessions/*/*/*/*.jsonl"), ("opencode", ".researchkit/**/opencode*.db*")]
)
def test_one_whose_file_is_damaged_is_rebuilt(rig, vendor, files):
    rig.ask("the first question", vendor)
    for path in list(rig.home.glob(files)):
        path.write_bytes(b"\xff not what it was " * 500)
    assert "Rebuilt from the transcript" in notes_of(rig.follow_up("and?"))
    assert "the first question" in rig.sent(vendor)[-1].text


def test_a_transcript_that_does_not_fit_either_is_shortened(rig):
    rig.script(Say("word " * 20_000))
    rig.ask("the first question", "codex")
    rig.script(lambda request: FULL if request.text.count("word") > 5000 else Say("fits"))
    done = rig.follow_up("and?")
    assert done.answer["text"] == "fits"
    assert "Left out of its briefing" in notes_of(done)


def test_a_session_that_was_not_to_blame_is_kept(rig):
    first = rig.ask("q", "codex").answer
    rig.script(Fail(400, "Not today."))
    assert "Rebuilt" not in notes_of(rig.follow_up("and?", code=1))
    rig.script()
    assert rig.follow_up("now?").answer["vendor_session_id"] == first["vendor_session_id"]
