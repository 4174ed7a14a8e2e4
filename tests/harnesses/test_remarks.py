import pytest

from researchkit.harnesses import remarks

FULL = "Do not merge. " + "The loop never ends, so a permanent failure hangs the caller. " * 5


@pytest.mark.parametrize(
    "earlier",
    [
        "Let me look.",
        "I'll read the file first.",
        "OK. Now let me check the callers:",
        "Reading the tests…",
        "First, I will quickly search for its uses.",
    ],
)
def test_an_announcement_is_a_remark_however_short_the_answer(earlier):
    assert remarks.sort([earlier, "No."]) == ("No.", [earlier])


@pytest.mark.parametrize(
    ("earlier", "final"),
    [
        ("Do not merge: the loop never ends. Let me check the tests.", "My review above stands."),
        ("Let me be clear, this must not ship.", "Confirmed."),
        ("Let me check one thing: the loop never ends", "Yes."),
        ("Reading the code, the loop never ends.", "Done."),
        ("不要合并。循环永远不会结束。", "结论不变。"),
        ("The cap at retry.py:3 is too low.", FULL),
        ("The loop never ends.", f"{FULL} So what I wrote above stands."),
        ("First part. " * 50, FULL * 3),
    ],
)
def test_what_may_be_part_of_the_answer_stays_in_it(earlier, final):
    assert remarks.sort([earlier, final]) == (f"{earlier}\n\n{final}", [])


def test_a_first_impression_gives_way_to_a_full_answer():
    assert remarks.sort(["This looks fine to merge so far.", FULL]) == (FULL, ["This looks fine to merge so far."])
