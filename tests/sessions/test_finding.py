"""Finding, exporting and counting what is stored."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

import researchkit
from researchkit.config.paths import sessions_dir
from researchkit.display import tables, usage
from researchkit.display.usage import UsageReport
from researchkit.drill.world import put
from researchkit.errors import ResearchKitError
from researchkit.sessions import ages, search
from researchkit.sessions.model import Answer, Header, Turn, Usage
from researchkit.sessions.store import Session

HOSTILE = (
    "<script>alert(1)</script> <img src=x onerror=alert(1)> ![x](https://example.com/x.png) [x](javascript:alert(1))\n"
    '&lt;b&gt; `<i>` \\`<u>\\` [y](https://example.com/<"onclick="x) List<T>\n\n'
    "# Turn 9\n\n<style>*{}</style>\n\n```<b>\n<iframe>"
)


def said(text, member="claude", **more):
    return Answer(**{"seat": member, "member": member, "harness": member, "status": "answered", "text": text} | more)


def store(project, question, *answers, days_ago=0):
    at = ages.stamp(datetime.now(UTC) - timedelta(days=days_ago))
    where = {"cwd": str(project)}
    session_id = f"rks_{os.urandom(6).hex()}"
    header = Header(session_id=session_id, kind="session", title=question, created_at=at, updated_at=at, **where)
    turn = Turn(turn=1, question=question, started_at=at, status="done", answers=list(answers), **where)
    session = Session(sessions_dir() / session_id)
    session.save_turn(turn)
    put(
        session.folder / "session.json", header.model_copy(update={"status": "done", "turn_count": 1}).model_dump_json()
    )
    return session_id


def found(**query):
    return [row["session_id"] for row in researchkit.list_sessions(**query)]


def test_words_are_found_in_any_order_with_a_snippet(project):
    old = store(project, "Is the retry sound?", said("Filler. " * 50 + "The Größe of the cap (a+b)."), days_ago=9)
    new = store(project, "Which retry budget suits a service under heavy load?", said("A small one."))
    assert found(search="RETRY") == [new, old]
    assert found(search="größe retry (a+b)") == [old]
    assert found(search="retry absent") == []
    assert found(search="retry", limit=1) == found(since="7d") == [new]
    assert found(since="2001-01-01") == [new, old]
    assert "The Größe of the cap" in researchkit.list_sessions(search="cap")[0]["snippet"]
    narrow = tables.sessions(search.listing(search.Query(search="retry"))[0], with_kind=True, width=80)
    assert "Which retry budget suits a service under" in narrow.splitlines()[1]
    assert max(map(len, narrow.splitlines())) <= 80


@pytest.mark.parametrize("query", [{"since": "7m"}, {"since": "2026-13-01"}, {"since": ""}, {"limit": 0}])
def test_a_bad_filter_is_refused(project, query):
    with pytest.raises(ResearchKitError):
        found(**query)


@pytest.mark.parametrize("format_name", ["md", "html"])
def test_an_export_keeps_text_as_text_and_has_no_folder_of_this_machine(project, home, format_name):
    paths = f"See {project}/src/a.py and file://{project}/b.py, not {home}/notes or {project}."
    session = store(project, "Is <b>it</b> so?", said(HOSTILE), said(paths, "codex"))
    document = researchkit.export(session, format_name)
    page = LexborHTMLParser(document if format_name == "html" else MarkdownIt().render(document))
    assert page.body.css("script, img, style, iframe, b, i, u, [onclick], [href^=javascript]") == []
    assert "<script>alert(1)</script>" in page.body.text()
    assert "See src/a.py and b.py, not ~/notes or" in page.body.text()
    assert str(project.parent) not in document
    assert [heading.text() for heading in page.css("h1, h2")] == ["Is <b>it</b> so?", "Turn 1"]
    assert [heading.text() for heading in page.css("h3")] == ["claude", "codex"]


def test_a_damaged_turn_is_left_out_of_an_export_which_says_so(project, home):
    session = store(project, "q", said("a"))
    (home / ".researchkit/sessions" / session / "turns/0002.json").write_text("{")
    assert "1 damaged turn left out" in researchkit.export(session)


def test_usage_sums_only_what_was_reported(project):
    priced = said("a", seconds=2, usage=Usage(input_tokens=10, output_tokens=1, cost_usd=0.5))
    store(project, "old", priced, days_ago=9)
    store(project, "q", priced, said("b", "codex", seconds=1, usage=Usage(input_tokens=7, output_tokens=2)))
    store(project, "q", said("", status="failed", seconds=3), said("", "agy", status="skipped"))
    report = researchkit.usage(since="7d")
    rows = [line.split() for line in usage.render(UsageReport(**report)).splitlines()[1:3]]
    assert rows == [
        ["claude", "2", "1", "5.0", "s", "10", "1", "$0.50+"],
        ["codex", "1", "0", "1.0", "s", "7", "2", "-"],
    ]
    assert researchkit.usage()["members"][0]["cost_usd"] == 1.0
