"""A well-formed reply for each structured mode."""

from researchkit.drill.script import Say
from tests.rig import saying

COUNSEL = saying(
    summary="Bound the loop.",
    reframed_problem="Nothing ends it.",
    do=["Add a deadline"],
    avoid=["A lower cap"],
    alternatives=["A queue"],
    risks=["Lost work"],
    assumptions=[{"assumption": "Calls are idempotent", "would_change": "A payment call"}],
)
RESULT = {"recommendation": "Split by feature.", "reasons": ["r"], "alternative": "a", "would_change_mind": "w"}
STANDING = saying(status="done", result=RESULT, evidence=[], artifacts=[], open=["o"])
QUESTION = saying(question="What hurts most?", options=["Hangs", "Load"])
REFRAMING = saying(reframed_problem="Callers hang.")
REPORT = saying(problem="Callers hang.", assessment="Poor.", recommendations=["A deadline"], assumptions=["One region"])


def fitting(request):
    return fitting_to(request.latest, otherwise=Say(f"said by {request.vendor}"))


def fitting_to(prompt, *, otherwise):
    """Whichever the prompt's schema asks for."""
    marks = {"lone_findings": saying(verdict="Yes."), "would_change_mind": STANDING, '"assessment"': REPORT}
    marks |= {"One unbroken passage": saying(answer="Add jitter.", claims=[])}
    marks |= {"<diff>": saying(findings=[])}
    marks |= {'"avoid"': COUNSEL, '"options"': QUESTION}
    return next((reply for mark, reply in marks.items() if mark in prompt), otherwise)
