import pytest

from researchkit.exploring.quotations import Quotable
from researchkit.web.download import Download
from researchkit.web.reading import text_of


def is_found(page, quote):
    text = text_of(Download("", "text/html; charset=utf-8", page.encode())).text
    return bool(Quotable(text).find(quote))


@pytest.mark.parametrize(
    ("page", "quote"),
    [
        ("<p>It   is\n<b>not</b>&nbsp;safe.</p>", "it is not safe"),
        ("It\u2019s a \u201cfull\u201d jitter \u2014 always", 'It\'s a "full" jitter - always'),
        (
            "Set <code>max_delay</code> to <a href='/x'>the cap</a>",
            "Set `max_delay` to **[the cap](http://a.example/x)**",
        ),
        ("R&amp;D costs &lt; 5%", "R&amp;D costs <b>&lt; 5%</b>"),
        ("The e\ufb03cient re\u00adtry, in a cafe\u0301", "The efficient retry, in a caf\u00e9"),
        ("an exam-<br>ple of it", "an example of it"),
        ("up to 1,000 calls in 10\u201320 s at \u22125 C", "up to 1000 calls in 10-20 s at -5 C"),
        ("It caps at 30<sup><a href='#n'>1</a></sup> and stops.<sup>[2]</sup> Then", "It caps at 30 and stops. Then"),
        ("<table><tr><td>Cap</td><td>30</td><td>5</td></tr></table>", "| Cap | 30 | 5 |"),
        (
            "The first part is here, with an aside, and the last part is there.",
            "The first part is \u2026 the last part is",
        ),
        ("\u91cd\u8bd5\u4e0a\u9650\u662f30\u79d2\u3002", "\u4e0a\u9650\u662f 30 \u79d2"),
        ("See [the guide](http://a.example/g) for more", "See the guide for more"),
        ("It takes 10<sup>3</sup> tries", "It takes 10\u00b3 tries"),
        ("Up to 10&nbsp;000 calls[a] a day[note 1] here", "Up to 10 000 calls a day here"),
        ("Up to 10 000 calls", "Up to 10\u202f000 calls"),
        pytest.param(
            "It is the cap" + " x" * 400 + " It is the cap, say, of all the calls",
            "It is the cap ... of all the calls",
            id="twice",
        ),
    ],
)
def test_spacing_markup_and_typography_are_forgiven(page, quote):
    assert is_found(page, quote)


@pytest.mark.parametrize(
    ("page", "quote"),
    [
        ("The cap is 30 seconds", "The cap is 60 seconds"),
        ("The cap is 300 seconds", "The cap is 30"),
        ("It takes 1.5 seconds", "5 seconds"),
        ("It takes 1.5 seconds", "It takes 15 seconds"),
        ("It takes .5 seconds", "It takes 5 seconds"),
        ("It takes 1,500 ms", "It takes 1.500 ms"),
        ("It was -5 degrees", "It was 5 degrees"),
        ("It costs $5 a month", "It costs \u20ac5 a month"),
        ("It holds when n &lt; 5", "It holds when n > 5"),
        ("It holds when n != 5", "It holds when n = 5"),
        ("It rose 5% in a year", "It rose 5 in a year"),
        ("It takes 10<sup>3</sup> tries", "It takes 103 tries"),
        ("<table><tr><td>1</td><td>5</td></tr></table>", "15"),
        ("Use items[3] for it", "Use items[4] for it"),
        ("It is not safe to retry", "It is safe to retry"),
        ("It is not safe to retry", "It is ... safe to retry"),
        ("It is unsafe to retry", "safe to retry"),
        ("<script>It is safe</script>Other", "It is safe"),
        ("Anything", "..."),
        ("Anything", ""),
    ],
)
def test_a_changed_word_number_or_sign_is_not(page, quote):
    assert not is_found(page, quote)
