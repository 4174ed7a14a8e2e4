"""What a model writes stays text in a comment on a forge, and no member gets the forge's token."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from researchkit.text.comments import quiet

PIECES = [
    *("@octocat", "@acme/team", "&#64;octocat", "&commat;x", "#12", "acme/shop#3", "GH-4", "https://example.com/a"),
    *("![a](b)", "[a]: b", "[a]", "<img src=a>", "<!-- researchkit:now fixed -->", "/dismiss it", "suggestion"),
    *("`", "``", "```", "~~~", "\\", "\n", "\n\n", "\r", " ", "    ", "- ", "> ", "|", "\n-|-\n", "*", "_", "a"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_mix_of_markup_mentions_links_loads_or_commands(text):
    comment = quiet(text) + "\n\nOurs"
    page = LexborHTMLParser(MarkdownIt("commonmark").enable("table").render(comment))
    assert not page.css("img, a, code.language-suggestion")
    assert page.css("p")[-1].text() == "Ours"
    page.strip_tags(["code"])
    assert not re.search(r"@\w|#\d|\bGH-\d|https://\w", page.text(separator=" "))
    assert not re.search(r"<!-- researchkit|^\s*/dismiss\b", comment, re.MULTILINE)


def test_code_and_ordinary_words_are_left_as_they_are():
    text = "In `a@b`, see\n\n```python\n@property  # 12\n```\n\n- either/or, C#, x != 3"
    assert quiet(text) == text
    assert quiet("Ask @octocat, or see https://example.com/a.") == "Ask `@octocat`, or see `https://example.com/a`."


@pytest.mark.parametrize(
    "name", ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "ACTIONS_RUNTIME_TOKEN", "CI_JOB_TOKEN"]
)
def test_no_member_gets_the_forges_token(rig, name):
    rig.env |= {name: "forge", "COPILOT_GITHUB_TOKEN": "its own"}
    rig.stub("claude", f"init(); result(str([os.environ.get(each) for each in ({name!r}, 'COPILOT_GITHUB_TOKEN')]))")
    assert rig.ask("Which?", "claude").answer["text"] == "[None, 'its own']"
