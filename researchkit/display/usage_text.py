"""The count of usage as plain tables."""

from researchkit.config.prompts import paragraphs
from researchkit.display.tables import table
from researchkit.modes.prose import dollars, duration
from researchkit.modes.usage import Findings, MemberUsage, Report

_UNKNOWN = "-"
_ABOUT_COST = "Cost is what the vendor reported, at API prices. It is not a bill."
_ABOUT_PARTIAL_COST = "A cost with + leaves out turns for which none was reported."


def render(report: Report) -> str:
    if not report.members:
        return "No member was asked in that time." if report.since else "No member has been asked yet."
    spent = [("MEMBER", "TURNS", "FAILED", "TIME", "TOKENS IN", "OUT", "COST"), *map(_spent, report.members)]
    found = [_found(entry) for entry in report.members if entry.findings != Findings()]
    findings = table([("FINDINGS OF", "CONFIRMED", "REJECTED", "DISMISSED", "ONLY IT FOUND"), *found])
    notes = [_ABOUT_COST]
    if any(map(_has_partial_cost, report.members)):
        notes.append(_ABOUT_PARTIAL_COST)
    return paragraphs(table(spent), findings if found else None, "\n".join(notes))


def _has_partial_cost(entry: MemberUsage) -> bool:
    return 0 < entry.turns_with_cost < entry.turns


def _spent(entry: MemberUsage) -> tuple[str, ...]:
    cost = _UNKNOWN if entry.cost_usd is None else dollars(entry.cost_usd)
    if _has_partial_cost(entry):
        cost += "+"
    tokens = [_UNKNOWN if count is None else f"{count:,}" for count in (entry.input_tokens, entry.output_tokens)]
    return (entry.member, str(entry.turns), str(entry.failures), duration(entry.seconds), *tokens, cost)


def _found(entry: MemberUsage) -> tuple[str, ...]:
    findings = entry.findings
    counts = (findings.confirmed, findings.rejected, findings.dismissed, findings.alone)
    return (entry.member, *map(str, counts))
