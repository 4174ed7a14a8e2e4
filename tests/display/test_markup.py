import pytest

from researchkit.display import markup
from researchkit.engine.transcript import key_to_letters, with_seats
from researchkit.modes.comparison import bottom_line
from researchkit.sessions.model import Answer, Citation

FAILED = [Citation(path="src/a.py", line=9, verified=False, problem="short")]
MARK = " **[citation failed: short]**"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("# Review\n\n**Verdict:**\n\nIt is **not** sound, e.g. in a.py. More.", "It is not sound, e.g. in a.py."),
        ("No. The cap is\nmissing. More.", "No. The cap is missing."),
        ("```py\nx = 1\n```\n- First point\n- Second", "First point"),
        ("上限がないので、これは安全ではありません。理由は次の通り。", "上限がないので、これは安全ではありません。"),
        ("**Not safe to merge**\n\nThe tests pass.", "Not safe to merge"),
        ("Use `**kwargs` in `f[a](b)`, [here](a.py).", "Use `**kwargs` in `f[a](b)`, here."),
        ("Findings\n\nThe loop never ends. More.", "The loop never ends."),
        ("**Key findings:**\nThe loop never ends.", "The loop never ends."),
        ("What I found in the retry code\n---\n1. The loop never ends.", "The loop never ends."),
        ("Not safe\n\nThe tests pass.", "Not safe"),
        ("The cap is\nmissing. More.", "The cap is missing."),
        ("Thirty seconds", "Thirty seconds"),
        ("```\nonly code\n```", "-"),
    ],
)
def test_a_bottom_line_is_the_first_sentence_of_prose(text, line):
    assert bottom_line(text) == line


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("At `src/a.py:9`, and b.py:9.", f"At `src/a.py:9`{MARK}, and b.py:9."),
        ("See line 9 of a.py now", f"See line 9 of a.py{MARK} now"),
        ("At src/a.py:90 or other/a.py:9", "At src/a.py:90 or other/a.py:9"),
        ("```\nsrc/a.py:9\n```", "```\nsrc/a.py:9\n```"),
    ],
)
def test_only_the_citation_that_failed_is_marked(text, marked):
    assert markup.with_failures_marked(text, FAILED, inline=True) == marked


def test_only_a_link_to_a_line_of_a_file_becomes_a_place():
    text = "[a.py](/p/src/a.py:9) [web](https://example.com:80) [it](b.py#L1-L3)"
    assert markup.with_plain_places(text, FAILED) == "`src/a.py:9` [web](https://example.com:80) it (`b.py:1-3`)"
    assert markup.with_plain_places("`f[i](x:3)`", FAILED) == "`f[i](x:3)`"


def test_a_citation_that_held_is_not_marked_for_its_namesake():
    citations = [*FAILED, Citation(path="lib/src/a.py", line=9, verified=True)]
    marked = markup.with_failures_marked("src/a.py:9 lib/src/a.py:9", citations, inline=True)
    assert marked == f"src/a.py:9{MARK} lib/src/a.py:9"


def test_letters_become_seats_in_prose_only():
    lettered = {letter: Answer(seat=seat, member=seat, harness=seat) for letter, seat in (("A", "kimi"), ("B", "grok"))}
    assert (
        with_seats("Answers **A** and (B) agree, unlike answer Z", lettered) == "kimi and grok agree, unlike answer Z"
    )
    untouched = "`struct member A`, the response B-tree\n```\n// answer A\n```"
    assert with_seats(untouched, lettered) == untouched


def test_a_bare_letter_gets_a_key_whatever_follows_it():
    assert key_to_letters("A overlooks the cap.", {"A": "kimi", "B": "grok"}) == "A is kimi, B is grok"
    assert key_to_letters("I agree with kimi.", {"A": "kimi"}) is None
