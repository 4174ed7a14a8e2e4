import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from researchkit.engine import replies
from researchkit.modes.advisers.interview import InterviewStep
from researchkit.modes.verdicts import Verdict

DRAFT = '{"verdict": "merge"}'
FINAL = '{"verdict": "do not merge"}'


@pytest.mark.parametrize(
    "reply",
    [
        f"At first I thought {DRAFT}, but no.\n{FINAL}",
        f"```json\n{DRAFT}\n```\nOn reflection:\n```json\n{FINAL}\n```\nI hope that this helps!",
        f"<think>{DRAFT}</think>{FINAL}",
        f'{FINAL}\n\nA config such as {{"retries": 3}} would do.',
        f'{{"verdict": "merge", "agreements": [\n\nLet me start again.\n{FINAL}',
        f'{{"response": {FINAL}}}',
        '{"a": 1} ' * 200 + FINAL,
        json.dumps({"verdict": "do not merge", "dissents": [{"point": DRAFT, "answers": []}]}),
    ],
)
def test_the_last_try_is_the_result(reply):
    assert replies.parse(Verdict, reply).verdict == "do not merge"


@pytest.mark.parametrize(
    "final",
    [
        '{"verdict": "do not merge",}',
        '{"verdict": "do not mer',
        "{'verdict': 'do not merge'}",
        '{verdict: "do not merge"}',
        '{"verdit": "do not merge"}',
        '{"decision": "do not merge"}',
        '{"verdict": ["do not merge"]}',
        f'{{"verdict": "do not merge, whatever {DRAFT} says"}}',
        f"{FINAL}\nI had first written {DRAFT}, wrongly.",
    ],
)
def test_no_draft_stands_in_for_a_last_try_that_is_broken_or_unclear(final):
    with pytest.raises(ValueError, match=r"JSON|verdict|which is final"):
        replies.parse(Verdict, f"A draft: {DRAFT}.\n\n{final}")


def test_a_shape_with_alternatives_takes_the_last_of_any():
    reply = '{"question": "q", "options": ["a", "b"]}\nNo, I know enough.\n{"reframed_problem": "p"}'
    assert replies.parse(InterviewStep, reply).root.reframed_problem == "p"


@pytest.mark.parametrize("piece", ['{"a":', "{", '{"verdict":[', "{ ", '{"\n', "\n{x: "])
def test_a_long_run_of_openings_is_refused(piece):
    with pytest.raises(ValueError, match="JSON"):
        replies.parse(Verdict, piece * 100_000)


@given(st.lists(st.sampled_from([*'{}[]":,\\\n `', "verdict", DRAFT, "\\ud800", "1e999", "9" * 5000])).map("".join))
def test_whatever_comes_first_a_result_is_the_final_object_or_an_error(noise):
    with contextlib.suppress(ValueError):
        replies.parse(Verdict, noise)
    with contextlib.suppress(ValueError):
        assert replies.parse(Verdict, f"{noise}\n\n{FINAL}").verdict == "do not merge"
