"""A model's Markdown stays Markdown wherever it is put."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from researchkit.modes import verdicts
from researchkit.modes.advisers import interview
from researchkit.reviewing import report
from researchkit.sessions.model import Answer
from researchkit.text.markdown import as_list, fitted, harmless
from tests.recorded.pages import as_html, missing_from

WITH_BULLETS = "Add a deadline:\n- on connect\n- on read"
WITH_CODE = "Raise it:\n\n```python\nif late:\n\traise Late(f'{a}<b>')\n\n# [x](y)\n```"
SHAPES = [WITH_BULLETS, WITH_CODE, "```\nonly code\n```", "| a | b |\n|---|---|\n| 1 | 2 |", "Cut:\n~~~\nin the mid\n"]


def outermost_items(markdown):
    return sum(token.type == "list_item_open" and token.level == 1 for token in MarkdownIt().parse(markdown))


@pytest.mark.parametrize("text", [*SHAPES, f"1. {WITH_BULLETS}", f"12) {WITH_CODE}", "- Its own bullet"])
def test_an_item_stays_one_item_with_all_its_blocks(text):
    page = as_list(["Before", text, "After"])
    assert outermost_items(page) == 3
    assert missing_from(as_html(page), text.removeprefix("1. ").removeprefix("12) ").strip() + "\n") == []


def test_items_that_come_numbered_are_a_numbered_list():
    assert as_list(["1. First", "2. Second"]) == "1. First\n2. Second"


@pytest.mark.parametrize("text", SHAPES)
def test_every_result_keeps_the_blocks_of_every_field(text):
    text = text.strip()
    point = verdicts.Point(point=text, answers=["A"], evidence=text)
    lettered = {letter: Answer(seat=letter, member=letter, harness="claude") for letter in "AB"}
    verdict = verdicts.counted(verdicts.Verdict(verdict=text, dissents=[point], would_settle=[text]), lettered, "c")
    advice = interview.InterviewReport(problem=text, assessment=text, recommendations=[text], assumptions=[text])
    original = as_html(f"{text}\n")
    for page in (verdicts.substance(verdict), interview._report_text(advice, confirmed=True)):
        html = as_html(page)
        assert missing_from(html, f"{text}\n") == []
        assert [html.count(tag) for tag in ("<pre>", "<table>")] == [
            4 * original.count(tag) for tag in ("<pre>", "<table>")
        ]


def test_headings_move_down_together_and_code_does_not():
    assert fitted("A\n=\n## B\n```\n# c\n```", below=2) == "### A\n\n#### B\n```\n# c\n```"


def test_a_carriage_return_does_not_shift_the_lines():
    assert fitted("10%\r50%\n# Cause\nSee #12", below=2) == "10%\r50%\n### Cause\nSee #12"


@pytest.mark.parametrize(
    "text", ["a `x\ny` <img src=x> `z`", "|a|b|\n|-|-|\n| `x | <img src=x>` |", "[a](x`) <img> ` "]
)
def test_backticks_that_pair_oddly_let_no_html_through(text):
    assert "<img" not in MarkdownIt().enable("table").render(harmless(text))


@given(st.lists(st.sampled_from([*"`\\[]()!<>: \n\r#a=-", "<b>", "](", "``", "\n```", "\n# ", "    "])).map("".join))
def test_no_detail_becomes_a_heading_a_link_or_html_or_takes_in_what_follows(text):
    html = MarkdownIt().render(f"{report.as_written(text)}\n\n## Ours")
    assert html.endswith("<h2>Ours</h2>\n")
    assert [tag for tag in ("<h", "<a ", "<b>", "<img") if tag in html.replace("<h2>Ours", "").replace("<hr", "")] == []


def test_the_comparison_notices_code_and_items_that_were_flattened():
    for text in (WITH_BULLETS, WITH_CODE):
        assert missing_from(as_html(" ".join(text.split())), text) != []
