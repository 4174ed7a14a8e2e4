"""Replays recorded reviews through `review`'s grouping. Usage: benchmarks/grouping.py FILE [TOOL ...]

FILE is an `evaluations.json` of Martian's Code Review Bench: pull request, then tool, then its `true_positives`,
`false_positives` and `false_negatives`. Two findings are the same when they match the same known issue.
"""

import argparse
import json
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from researchkit.reviewing.grouping import Claim, group

USUAL_TOOLS = ["claude", "copilot", "gemini", "augment", "bugbot"]
PANEL = 3
Review = dict[str, Any]  # of one pull request, by tool


class Recorded(NamedTuple):
    tool: str
    text: str
    issues: set[str]  # the known ones that it matches


def findings_of(review: Review, tools: list[str]) -> list[Recorded]:
    findings = []
    for tool in tools:
        issues_by_text: dict[str, set[str]] = {}
        for entry in review.get(tool, {}).get("true_positives") or ():
            issues_by_text.setdefault(entry["matched_candidate"], set()).add(entry["golden_comment"])
        for entry in review.get(tool, {}).get("false_positives") or ():
            issues_by_text.setdefault(entry["candidate"], set())
        findings += [Recorded(tool, text, issues) for text, issues in issues_by_text.items() if text]
    return findings


def known_issues(review: Review) -> set[str]:
    lists = [tool.get(key) or () for tool in review.values() for key in ("true_positives", "false_negatives")]
    return {entry["golden_comment"] for entries in lists for entry in entries}


def grouped(findings: list[Recorded]) -> list[list[Recorded]]:
    groups = group([Claim(source=finding.tool, text=finding.text) for finding in findings])
    return [[findings[position] for position in positions] for positions in groups]


def percent(part: int, whole: int) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "-"


def pair_lines(reviews: list[Review], tools: list[str]) -> list[str]:
    pairs: Counter[str] = Counter()
    for review in reviews:
        findings = findings_of(review, tools)
        for one, other in combinations(findings, 2):
            pairs["true"] += one.tool != other.tool and bool(one.issues & other.issues)
        for joined in grouped(findings):
            for one, other in combinations(joined, 2):
                pairs["rightly joined"] += bool(one.issues & other.issues)
                pairs["both known"] += bool(one.issues and other.issues)
                pairs["either known"] += bool(one.issues or other.issues)
    right = pairs["rightly joined"]
    measures = {
        "Pair recall": pairs["true"],
        "Pair precision among known issues": pairs["both known"],
        "Pair precision counting unmatched findings": pairs["either known"],
    }
    return [f"{name}: {percent(right, whole)} ({right} of {whole})" for name, whole in measures.items()]


def panel_lines(reviews: list[Review], tools: list[str]) -> list[str]:
    """Totals over every panel of three of the tools."""
    levels = range(1, PANEL + 1)
    rows = {f"{words} {level}": Counter[str]() for words in ("Exactly", "At least") for level in levels}
    issues = 0
    for panel in combinations(tools, PANEL):
        for review in reviews:
            issues += len(known_issues(review))
            groups = grouped(findings_of(review, list(panel)))
            for level in levels:
                tally(rows[f"Exactly {level}"], [each for each in groups if len(each) == level])
                tally(rows[f"At least {level}"], [each for each in groups if len(each) >= level])
    lines = ["| Finders, in a panel of three | Findings | Precision | Recall |", "|---|---|---|---|"]
    for name, row in rows.items():
        precision = percent(row["matched"], row["findings"])
        lines.append(f"| {name} | {row['findings']} | {precision} | {percent(row['issues'], issues)} |")
    return lines


def tally(row: Counter[str], groups: list[list[Recorded]]) -> None:
    row["findings"] += len(groups)
    row["matched"] += sum(any(finding.issues for finding in each) for each in groups)
    row["issues"] += len({issue for each in groups for finding in each for issue in finding.issues})


def measure(path: Path, tools: list[str]) -> str:
    reviews = list(json.loads(path.read_bytes()).values())
    present = sorted({tool for review in reviews for tool in review})
    if unknown := [tool for tool in tools if tool not in present]:
        raise ValueError(f"it has no tool {unknown[0]}, only {', '.join(present)}")
    if not tools:
        tools = USUAL_TOOLS if set(USUAL_TOOLS) <= set(present) else present
    heading = f"{len(reviews)} pull requests, reviewed by {', '.join(tools)}"
    return "\n".join([heading, "", *pair_lines(reviews, tools), "", *panel_lines(reviews, tools)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("tools", nargs="*", help=f"by default {', '.join(USUAL_TOOLS)}")
    arguments = parser.parse_args()
    try:
        print(measure(arguments.file, arguments.tools))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        parser.error(f"{arguments.file} cannot be replayed: {error}")


if __name__ == "__main__":
    main()
