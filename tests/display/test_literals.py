import pytest

from researchkit.cli import terminal


@pytest.mark.parametrize(
    "literal",
    ["List<T>", "<!-- a comment -->", "&#27;[2J", "&lt;", "pkg/__init__.py", "<https://example.com/a>", "a < b && c"],
)
@pytest.mark.parametrize("frame", ["{}", "See {} here", "`{}`", "```\n{}\n```", "- {}", "| h |\n|---|\n| {} |", "# {}"])
def test_a_terminal_shows_what_a_renderer_would_swallow(literal, frame, capfd):
    terminal.show(frame.format(literal))
    assert literal in capfd.readouterr().out


def test_a_links_address_is_kept(capfd):
    terminal.show("[it](pkg/__init__.py?a=1&b=2)")
    assert "pkg/__init__.py?a=1&b=2" in capfd.readouterr().out
