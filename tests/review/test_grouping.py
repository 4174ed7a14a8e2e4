import json
import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from researchkit.reviewing.grouping import Claim, group


def are_joined(one, other, places=((), ())):
    return group([Claim("a", one, *places[0]), Claim("b", other, *places[1])]) == [[0, 1]]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("maxRetryDelay is ignored when retrying", "The retry loop ignores max_retry_delay"),
        ("user may be None, which crashes save", "Null user raises in save"),
        ("The lock is released before the cache is written", "Cache writes happen after releasing the lock"),
        ("空列表导致除零错误", "列表为空时会发生除零错误"),
    ],
)
def test_one_defect_in_other_words_is_joined(one, other):
    assert are_joined(one, other)


def test_different_defects_on_one_line_stay_apart():
    place = ("a.py", 5, "def average(prices):")
    assert not are_joined("average divides by zero on empty prices", "average(prices) has no docstring", (place, place))


def test_the_same_words_about_two_files_stay_apart():
    assert not are_joined("Missing null check", "Missing null check", (("a.py", 5), ("b.py", 5)))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.text("xy z_A列", max_size=12), st.sampled_from([None, "p", "q"]))))
def test_every_report_is_in_one_group_with_no_other_of_its_reply_or_of_another_file(given):
    claims = [Claim(*fields) for fields in given]
    groups = group(claims)
    assert sorted(position for each in groups for position in each) == list(range(len(claims)))
    for each in groups:
        assert len({claims[position].source for position in each}) == len(each)
        assert len({claims[position].path for position in each} - {None}) <= 1


def test_the_benchmark_counts_pairs_and_agreement(tmp_path):
    def tool(matched, unmatched, missed):
        return {
            "true_positives": [{"matched_candidate": text, "golden_comment": issue} for text, issue in matched],
            "false_positives": [{"candidate": text} for text in unmatched],
            "false_negatives": [{"golden_comment": issue} for issue in missed],
        }

    review = {
        "a": tool([("The cache lock is released early", "1"), ("Wrong currency", "2")], [], ["3"]),
        "b": tool([("Early release of the cache lock", "1"), ("Euros, not dollars", "2")], [], ["3"]),
        "c": tool([], ["The cache lock is released too early"], ["1", "2", "3"]),
    }
    (tmp_path / "recorded.json").write_text(json.dumps({"pull request": review}))
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks/grouping.py")
    printed = benchmark["measure"](tmp_path / "recorded.json", ["a", "b", "c"])
    assert "Pair recall: 50% (1 of 2)" in printed
    assert "among known issues: 100% (1 of 1)" in printed
    assert "counting unmatched findings: 33% (1 of 3)" in printed
    assert "| At least 3 | 1 | 100% | 33% |" in printed
