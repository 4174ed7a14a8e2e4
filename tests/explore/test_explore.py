import json
import re
import threading

import pytest
from selectolax.lexbor import LexborHTMLParser

from researchkit.drill.script import Call, Fail, Say
from researchkit.drill.world import put
from researchkit.exploring.pages import MOST_PAGES
from tests.explore.site import Served, Site, pdf, redirect
from tests.rig import in_turn, saying

pytestmark = pytest.mark.fake
GUIDE = "http://docs.example/guide"
PROSE = """<p>A client should wait a random time before it retries, or all clients come back at the same moment.</p>
<p>We cap the delay at 30 seconds, which keeps a recovering service from being flooded a second time.</p>
<p>It is a myth that retries are always safe for a request which changes something on the server.</p>"""
CAP = {"claim": "The delay is capped at 30 s.", "url": GUIDE, "quote": "We cap the delay at 30 seconds"}
MYTH = {"claim": "Retries are always safe.", "url": GUIDE, "quote": "retries are always safe"}
REFUSAL = Fail(400, "No.")


def cited(url, quote="We cap the delay at 30 seconds"):
    return {"claim": f"{quote}, says {url.rpartition('/')[2]}.", "url": url, "quote": quote}


def role_of(request):
    marks = {"<case id=": "judge", "You chair a council": "chair", "Split it into at most": "planner"}
    return next((role for mark, role in marks.items() if mark in request.text), "member")


def judging(request):
    cases = re.findall(r'<case id="(\d+)">\n<claim>\n(.*)', request.text)
    verdicts = {number: "contradicted" if "always safe" in claim else "supported" for number, claim in cases}
    return saying(checks=[{"id": id, "verdict": verdict, "reason": "I read it."} for id, verdict in verdicts.items()])


class Web:
    def __init__(self, rig, site):
        self.rig = rig
        self.site = site
        site.pages[GUIDE] = f"<title>Retry guide</title><nav>Home</nav>{PROSE}"
        rig.env["http_proxy"] = site.url

    def script(self, judge=judging, chair=None, planner=None, **by_vendor):
        """A member with a list of claims searches, and then gives them."""
        roles = {"judge": judge, "chair": chair or saying(verdict="Cap it [1]."), "planner": planner}

        def reply(request):
            chosen = roles.get(role_of(request)) or by_vendor[request.vendor]
            chosen = chosen(request) if callable(chosen) else chosen
            if not isinstance(chosen, list):
                return chosen
            if request.tool_result is None:
                return Call("WebSearch", {"query": "retries"})
            return saying(answer="My own prose.", claims=chosen)

        self.rig.script(reply)

    def run(self, *args, members="claude,codex", **options):
        return self.rig.run("explore", "How to retry?", "--harnesses", members, *args, **options)

    def asked(self, role):
        return [each for each in self.rig.server.requests if role_of(each) == role and each.tool_result is None]


@pytest.fixture
def web(rig):
    with Site() as site:
        yield Web(rig, site)


def test_of_a_quotation_in_many_places_the_judge_sees_the_one_that_the_claim_is_about(web):
    names = [f"old{letter}" for letter in "abcdefgh"]
    filler = "<p>Something else is described here at length.</p>" * 60
    web.site.pages[GUIDE] = filler.join(f"<h2>{name}</h2><p>Deprecated since 3.0.</p>" for name in names)
    web.script(claude=[{"claim": "oldf is deprecated.", "url": GUIDE, "quote": "Deprecated since 3.0"}], codex=[])
    web.run()
    (judge,) = web.asked("judge")
    shown = re.findall(r"(old[a-h])\s+Deprecated", judge.text)
    assert "oldf" in shown
    assert len(shown) == 3


def test_each_claim_gets_the_status_that_its_page_gives_it(web):
    web.site.pages |= {
        "http://short.example/x": redirect(GUIDE),
        "http://docs.example/paper": pdf("Full jitter halved the num-", "ber of calls in our trial."),
        "http://news.example/paid": Served("Pay first", 402),
        "http://news.example/teaser": "<p>Retries are in the news.</p><p>Subscribe to keep reading.</p>",
        "http://news.example/marked": '<script>{"isAccessibleForFree": false}</script>' + "<p>A long start.</p>" * 200,
        "http://app.example/shell": "<script>render()</script>",
        "http://docs.example/picture": Served(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", headers=()),
    }
    expected = [
        (CAP, "supported"),
        (MYTH, "contradicted"),
        (cited(GUIDE, "We cap the delay at 60 seconds"), "quote_missing"),
        (cited(GUIDE, ""), "quote_missing"),
        (cited("http://short.example/x"), "supported"),
        (cited("http://docs.example/paper", "Full jitter halved the number of calls"), "supported"),
        (cited("http://docs.example/gone"), "dead"),
        *((cited(f"http://news.example/{name}"), "unreadable") for name in ("paid", "teaser", "marked")),
        (cited("http://app.example/shell"), "unreadable"),
        (cited("http://docs.example/picture"), "unreadable"),
        (cited(f"{web.site.url}/ours"), "unreadable"),
        ({"claim": "From memory."}, "unchecked"),
    ]
    web.script(claude=[claim for claim, _ in expected], codex=[])
    result = web.run("--json").json
    assert [(each["claim"], each["status"]) for each in result["claims"]] == [(c["claim"], s) for c, s in expected]
    assert not [path for path in web.site.asked if path.endswith("/ours")]
    assert "a myth" in "".join(path.read_text() for path in web.rig.sessions.glob("*/materials/pages/*"))

    (judge,) = web.asked("judge")
    assert (judge.vendor, judge.tools) == ("codex", [])
    assert "It is a myth that" in judge.text
    (chair,) = web.asked("chair")
    assert CAP["claim"] in chair.text
    assert not any(words in chair.text for words in ("always safe", "60 seconds", "says gone"))

    report = web.rig.run("sessions", "show", "last").out
    assert '"answer"' not in report
    failed, _, unchecked = report.partition("Claims that failed the check")[2].partition("could not be checked")
    assert "**Contradicted:** Retries are always safe." in failed
    assert "**Unreadable:**" in unchecked
    assert "**Unreadable:**" not in failed


def test_copies_and_spellings_of_a_page_are_one_source(web):
    menu = "".join(f"<li>Menu entry {word}</li>" for word in "abcdefghijklmnopqrstuvwxyz" * 3)
    web.site.pages["http://blog.example/copy"] = f"<ul>{menu}</ul>{PROSE}<footer>Reposted</footer>"
    web.site.pages["http://blog.example/own"] = (
        f"<ul>{menu}</ul><p>We cap the delay at 30 seconds too, for reasons of our own."
    )
    web.script(
        claude=[CAP, cited("http://blog.example/copy"), cited("http://blog.example/own")],
        codex=lambda request: [CAP | {"url": GUIDE + "?utm_source=x#cap"}],
    )
    result = web.run("--json").json
    assert [(each["number"], sorted(each["cited_by"]), each["copy_of"]) for each in result["sources"]] == [
        (1, ["claude", "codex"], None),
        (1, ["claude"], GUIDE),
        (2, ["claude"], None),
    ]
    assert sorted(result["claims"][0]["seats"]) == ["claude", "codex"]
    assert len(web.site.asked) == 3
    assert "rest on 2 sources" in web.rig.run("sessions", "show", "last").out


def test_a_shared_footer_makes_no_copy_and_a_wrong_spelling_spoils_no_right_one(web):
    footer = "<p>All of the material on this site is offered as it is, and with no promise of any kind.</p>"
    web.site.pages[GUIDE] += footer
    web.site.pages["http://docs.example/prices"] = f"<table><tr><td>Small</td><td>5</td></tr></table>{footer}"
    web.script(claude=[cited("http://docs.example/prices", "Small 5"), CAP | {"url": f"{GUIDE}/"}, CAP])
    result = web.run("--json", members="claude").json
    assert [(each["status"], each["source"]) for each in result["claims"]] == [("supported", 1), ("supported", 2)]
    assert result["sources"][1]["redirects_to"] == GUIDE


def test_one_member_that_did_not_search_is_named_and_nothing_is_called_agreement(web):
    point = [{"point": "Cap it.", "answers": ["A"]}]
    reply = Say("```\ncurl http://code.example/x\n```\n" + json.dumps({"answer": "From memory.", "claims": [CAP]}))
    web.script(
        claude=reply, chair=saying(verdict="Yes.", agreements=point, lone_findings=point, unanswered=["Why 30?"])
    )
    report = web.run(members="claude").out
    assert "claude did not search" in report
    assert "own family" in report
    assert "### Unanswered\n\n- Why 30?" in report
    assert not re.search("(?i)agree|vendors|lone|code.example", report)


def test_every_link_in_an_export_is_a_source_and_other_peoples_text_stays_text(web):
    odd = "http://docs.example/a_(b)?c=1&d=2"
    web.site.pages[odd] = "<title>[Click](http://evil.example) &lt;img src=x></title>Words."
    hostile = "[x](http://evil.example) ![y](http://evil.example) <script>1</script>"
    claims = [CAP, cited(odd) | {"claim": f"\n# Big {hostile}"}, cited("javascript:alert(1)")]
    web.script(claude=claims, chair=saying(verdict=f"Cap it [1], see [2, 9] and `a[1]`, args[0]![1] {hostile}"))
    verdict = web.run("--json", members="claude").json["verdict"]["verdict"]
    assert verdict.startswith("Cap it [1], see [2] (failed the check)[no such source] and `a[1]`, args[0]![1]")
    page = LexborHTMLParser(web.rig.run("sessions", "export", "last", "--format", "html").out)
    links = {link.text(): link.attributes["href"] for link in page.css("a")}
    assert set(links.values()) == {GUIDE, "http://docs.example/a_%28b%29?c=1&d=2"}
    assert links["[1]"] == GUIDE
    assert "](" not in page.css_first(".result p").text().partition("[x]")[0]
    assert page.css("img, script") == []
    assert f"[[1]]({GUIDE})" in web.rig.run("sessions", "export", "last").out


def test_a_judge_that_fails_is_replaced_and_with_none_the_claim_is_unchecked(web):
    web.script(claude=[CAP], codex=[], judge=lambda request: REFUSAL if request.vendor == "codex" else judging(request))
    assert [(each["status"], each["judge"]) for each in web.run("--json").json["claims"]] == [("supported", "claude")]
    web.script(claude=[CAP], codex=[], judge=REFUSAL)
    done = web.run()
    assert "**Unchecked:**" in done.out
    assert "No claim was found to be supported" in done.out


def test_a_member_that_cannot_search_is_skipped_and_still_judges(web):
    config = web.rig.home / ".codex/config.toml"
    put(config, config.read_text().replace("supports_standalone_web_search = true", ""))
    web.script(claude=[CAP])
    assert "Skipped codex: Its custom provider has no web search." in web.run().err
    assert [role_of(request) for request in web.rig.sent("codex")] == ["judge"]


def test_without_a_chair_or_the_form_nothing_that_was_written_is_lost(web):
    web.script(claude=[CAP], codex=Say("Only prose, twice."), chair=REFUSAL)
    report = web.run(code=1).out
    assert '"answer"' not in report
    assert all(words in report for words in ("My own prose.", "Only prose, twice.", "1 supported"))


def test_a_member_that_keeps_to_prose_has_answered_and_nothing_of_it_counts_as_checked(web):
    web.script(claude=Say("Only prose, twice."))
    done = web.run("--json", members="claude").json
    (answer,) = done["answers"]
    assert (answer["status"], answer["text"], done["claims"]) == ("answered", "Only prose, twice.", [])
    report = web.rig.run("sessions", "show", "last").out
    assert "No claim was found to be supported" in report
    assert "which nobody has checked\n\n- claude: Only prose, twice." in report
    assert "not in the form asked for" in report


def test_with_no_answer_no_chair_is_asked_and_a_reply_that_could_not_be_repaired_is_shown(web):
    web.script(claude=in_turn(Say("Only prose."), REFUSAL))
    assert "Only prose." in web.run(members="claude", code=1).out
    assert not web.asked("chair")


def test_pages_are_fetched_side_by_side_and_only_so_many(web):
    together = threading.Barrier(10)
    urls = [f"http://docs.example/{number}" for number in range(MOST_PAGES + 2)]
    web.site.pages |= dict.fromkeys(urls, lambda: together.wait(60) >= 0 and PROSE)
    web.script(claude=[cited(url) for url in urls])
    claims = web.run("--json", members="claude").json["claims"]
    assert [each["status"] for each in claims] == ["supported"] * MOST_PAGES + ["unchecked"] * 2
    assert len(web.asked("judge")) == 3


def test_deep_searches_three_parts_and_then_the_gaps_within_what_a_dry_run_says(web):
    def member(request):
        return (
            [CAP, cited(GUIDE, "wait a random time") | {"replaces": 2}]
            if "Search only for the gaps" in request.text
            else [CAP, MYTH]
        )

    chair = in_turn(saying(verdict="First.", unanswered=["Why wait?"]), saying(verdict="Second.", unanswered=["More?"]))
    web.script(claude=member, codex=member, chair=chair, planner=saying(parts=["A?", "B?", "C?", "D?"]))
    planned = web.run("--deep", "--dry-run", "--json").json["options"]
    assert f"At most {planned['calls']} calls" in web.run("--deep", "--dry-run").out
    assert web.rig.server.requests == []

    result = web.run("--deep", "--json").json
    assert (result["parts"], result["verdict"]["verdict"]) == (["A?", "B?", "C?"], "Second.")
    assert [each["status"] for each in result["claims"]] == ["supported", "contradicted", "supported"]
    searches = web.asked("member")
    assert len(searches) == planned["searches"] == 8
    assert all(words in searches[-1].text for words in ("Why wait?", MYTH["claim"]))
    assert web.site.asked == [GUIDE]
    assert "**Supported in its place:** wait a random time" in web.rig.run("sessions", "show", "last").out


def test_if_planning_fails_the_question_is_used_and_without_gaps_that_is_all(web):
    web.script(claude=[CAP], planner=Say("I would rather not."))
    assert "Planning failed" in web.run("--deep", members="claude").err
    (search,) = web.asked("member")
    assert "How to retry?" in search.text


@pytest.mark.parametrize("question", [[], ["And the cap?"]])
def test_a_session_goes_deeper_keeps_its_numbers_and_fetches_no_page_twice(web, question):
    gone = cited("http://docs.example/gone")
    web.script(claude=[CAP, gone], chair=saying(verdict="Cap it [1].", unanswered=["Why 30?"]))
    first = web.run(members="claude")
    web.site.pages["http://short.example/x"] = redirect(GUIDE)
    web.script(claude=[cited("http://short.example/x"), MYTH, gone, CAP])
    result = web.rig.run("explore", *question, "--session", first.id, "--json").json
    assert all(words in web.asked("member")[-1].text for words in ("How to retry?", "Cap it", "Why 30?", *question))
    assert [(each["status"], each["source"]) for each in result["claims"]] == [
        ("supported", 1),
        ("dead", 2),
        ("supported", 1),
        ("contradicted", 1),
    ]
    assert sorted(web.site.asked) == [gone["url"], GUIDE, "http://short.example/x"]
    assert CAP["claim"] not in web.asked("judge")[-1].text
