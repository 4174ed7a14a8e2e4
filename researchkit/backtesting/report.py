"""A backtest as a page: the figures, what follows from them, each case, and how far to trust it."""

from researchkit.backtesting.cases import Case
from researchkit.backtesting.scores import (
    FEWEST_CASES,
    FEWEST_CATCHES,
    LEFT_OUT,
    Backtest,
    Outcome,
    Rematch,
    Score,
    interval,
)
from researchkit.text.markdown import listed, plain, quoted
from researchkit.text.wording import counted, dollars, duration, paragraphs

QUIET = "Quiet commits, for which no later fix was found"
_HOW = {"trailer": "a Fixes: trailer", "revert": "a revert", "blame": "blame", "named": "--case"}
_MOST_WITH_EVERY_PANEL = 4  # members
_BY_CHANCE = 0.05
_CAVEATS = (
    "A finding that matches no fix is not thereby false: a commit can have other defects. None was checked.",
    "A model may remember public code, and its fixes.",
    "A member that failed on a commit is left out of it, and has not missed it.",
)


def render(backtest: Backtest) -> str:
    cases = backtest.cases
    counts = [f"{counted(sum(case.status == 'counted' for case in cases), 'case')} counted"]
    for status in (*LEFT_OUT, "unfinished"):
        if number := sum(case.status == status for case in cases):
            counts.append(f"{number} {status}")
    return paragraphs(
        f"## Backtest: {', '.join(counts)}",
        _table(backtest),
        _advice(backtest),
        listed("A second vendor, or a second run", map(_rematch, backtest.rematches)),
        listed("Caught by only one", _alone(backtest)),
        listed("Cases", map(_outcome, cases)),
        listed(QUIET, map(_outcome, backtest.quiet)),
        _not_finished(backtest),
        quoted([_who_judged(backtest), *_CAVEATS]),
    )


def _who_judged(backtest: Backtest) -> str:
    judges = list(dict.fromkeys(case.judge for case in backtest.cases if case.judge))
    also = " It was also a reviewer." if set(judges) & set(backtest.members.values()) else ""
    return f"The labels are a model's: {', '.join(judges) or 'a judge'} matched unnamed findings to each fix.{also}"


def case_line(case: Case) -> str:
    line = f"`{case.commit[:12]}` {plain(case.subject)}"
    if case.fixed_by is None or case.found_by is None:
        return line
    return f"{line}, fixed by `{case.fixed_by[:12]}` (found by {_HOW[case.found_by]})"


def _table(backtest: Backtest) -> str:
    scores = backtest.scores
    note = "Findings, time and cost are means for one commit. A panel's repeated findings are joined by their words."
    if len(backtest.members) > _MOST_WITH_EVERY_PANEL:
        best = {len(score.seats): score for score in sorted(scores, key=lambda score: score.caught)}
        scores = [score for score in scores if len(score.seats) == 1 or score is best[len(score.seats)]]
        note += " Of each size, only the panel that caught most is shown; `--json` has them all."
    heading = (
        "| Members | Caught | 95% interval | Findings in a case | In a quiet commit | Time | Cost |\n"
        + "| --- " * 7
        + "|"
    )
    return "\n".join([heading, *map(_row, scores), "", note])


def _row(score: Score) -> str:
    cells = [
        " + ".join(score.seats),
        f"{score.caught} of {score.cases}",
        "{:.0%} to {:.0%}".format(*score.interval) if score.interval else "-",
        *(
            "-" if each is None else f"{each:.1f}"
            for each in (score.findings_per_case, score.findings_per_quiet_commit)
        ),
        "-" if score.seconds_per_commit is None else duration(score.seconds_per_commit),
        "-" if score.cost_per_commit_usd is None else dollars(score.cost_per_commit_usd),
    ]
    return f"| {' | '.join(cells)} |"


def _advice(backtest: Backtest) -> str:
    best = backtest.recommendation
    if len(backtest.members) == 1:
        return "With one member there is nothing to compare, so nothing is recommended."
    if best is None:
        needed = f"{FEWEST_CASES} cases that two or more members all reviewed, and {FEWEST_CATCHES} catches"
        return f"**There are too few cases to tell, so nothing is recommended.** That takes {needed}. Raise `--limit`."
    lead = f"**The smallest panel that keeps all {best.caught} catches is {' + '.join(best.seats)}.**"
    lead += f" It was chosen on these same {best.cases} cases"
    if len(best.seats) < len(backtest.members):
        lead += f", so the others could still add a catch in up to {interval(0, best.cases)[1]:.0%} of cases"
    return f"{lead}. To save it as your default preset:\n\n```\n{best.command}\n```"


def _rematch(rematch: Rematch) -> str:
    mixed = " + ".join(rematch.mixed)
    twice = " + ".join(rematch.twice)
    counts = f"{mixed} caught {rematch.only_mixed} that {twice} did not, and missed {rematch.only_twice} that it caught"
    winner = "The second vendor" if rematch.only_mixed > rematch.only_twice else "The second run"
    verdict = f"{winner} is better" if rematch.p < _BY_CHANCE else "That could be chance"
    return f"In {counted(rematch.cases, 'case')}, {counts}. {verdict} (sign test, p = {rematch.p:.2g})."


def _alone(backtest: Backtest) -> list[str]:
    lone = [case for case in backtest.cases if len(case.caught_by) == 1 < len(case.reviewed_by)]
    catches = [(case, next(each for each in case.findings if each.matches)) for case in lone]
    return [f"{each.seat}, in `{case.commit[:12]}`, as {each.severity}: {plain(each.title)}" for case, each in catches]


def _outcome(case: Outcome) -> str:
    line = case_line(case)
    if case.status == "unfair":
        return f"{line}. **Unfair, so not counted:** {plain(case.why_unfair or case.defect or '')}"
    if case.status == "skipped":
        return f"{line}. **Skipped:** {plain(case.why_skipped or '')}"
    if case.status == "unfinished":
        return f"{line}. Not {'judged' if case.findings else 'finished'}."
    if case.fixed_by is None:
        counts = [f"{seat} {sum(each.seat == seat for each in case.findings)}" for seat in case.reviewed_by]
        return f"{line}. Findings: {', '.join(counts)}."
    missed = [seat for seat in case.reviewed_by if seat not in case.caught_by]
    said = [
        f"{verb} by {', '.join(seats)}." for verb, seats in (("Caught", case.caught_by), ("Missed", missed)) if seats
    ]
    if others := sum(not each.matches for each in case.findings):
        said.append(f"{counted(others, 'other finding')}.")
    return f"{line}. {' '.join(said)}"


def _not_finished(backtest: Backtest) -> str | None:
    if backtest.is_complete:
        return None
    outcomes = [each for each in (*backtest.cases, *backtest.quiet) if each.status not in LEFT_OUT]
    lines = []
    for seat in backtest.members:
        if missing := [each for each in outcomes if seat not in each.reviewed_by]:
            why = next((each.failures[seat] for each in missing if seat in each.failures), "")
            lines.append(f"{seat} is not counted in {counted(len(missing), 'commit')}. {plain(why)}")
    return paragraphs(
        listed("Not finished", lines), "`researchkit backtest --session last` asks only for what is missing."
    )
