"""The Python API. Each function blocks, and returns the object that the same command prints with `--json`.

Bad input raises `ResearchKitError`. A member's failure is in its answer.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack, cast

from researchkit.api import calls, types
from researchkit.config.paths import project_dir
from researchkit.display import documents
from researchkit.display.export import exported
from researchkit.display.listing import listed
from researchkit.display.usage import of_all_sessions
from researchkit.engine import follow
from researchkit.errors import ResearchKitError
from researchkit.modes.advisers import decisions, persona_catalog
from researchkit.modes.advisers.decisions import RecordOptions
from researchkit.modes.advisers.persona import timeline_of
from researchkit.modes.advisers.standing import STANDING
from researchkit.modes.ask import ASK, change_seats_of
from researchkit.modes.registry import mode_of
from researchkit.sessions.search import Query, find
from researchkit.sessions.store import Session


def ask(question: str | None = None, **options: Unpack[types.AskOptions]) -> types.Turn:
    """One turn of a conversation: every member reads the project and answers. `session` may be of any kind."""
    return calls.run("session", options, question=question)


def change_seats(session: str, *, add: str | Sequence[str] = (), drop: str | Sequence[str] = ()) -> dict[str, Any]:
    """Seat or retire members of a conversation, and ask nobody."""
    options = ASK.parse({"add": add, "drop": drop})
    header = change_seats_of(_find(session, ASK.kind), options.add, options.drop)
    return documents.header_json(header)


def advise(question: str, **options: Unpack[types.AdviseOptions]) -> types.Turn:
    """One cold question: no project, and no memory."""
    return calls.run("advise", options, question=question)


def council(question: str | None = None, **options: Unpack[types.CouncilOptions]) -> types.Turn:
    """As `ask`, with the chair's result under `verdict`. With only `session`, it judges that conversation."""
    return calls.run("council", options, question=question)


def review(focus: str | None = None, **options: Unpack[types.ReviewOptions]) -> types.Turn:
    """A review or a re-review, under `review`. With `fail_on`, its `gate` lists the findings that block."""
    return calls.run("review", options, question=focus)


def backtest(**options: Unpack[types.BacktestOptions]) -> types.Turn:
    """Members review commits that were later fixed, under `backtest`. It spends quota without asking first."""
    return calls.run("backtest", options)


def review_report(session: str, format: str = "markdown") -> str:
    """A review's newest result as markdown, sarif, rdjson or github."""
    found = _find(session, "review")
    return mode_of("review").in_format(format, found.newest_turn(), whole=True)


def explore(topic: str | None = None, **options: Unpack[types.ExploreOptions]) -> types.Turn:
    """Web research, with `verdict`, `claims` and `sources`. With `session` it needs no topic."""
    return calls.run("explore", options, question=topic)


def checkpoint(question: str, **options: Unpack[types.CheckpointOptions]) -> types.Turn:
    """One reply from a fresh adviser, under `counsel`."""
    return calls.run("checkpoint", options, question=question)


def interview(topic: str | None = None, **options: Unpack[types.InterviewOptions]) -> types.Turn:
    """One step, under `interview`. Go on with `session` and `answer`, or `stop`."""
    return calls.run("interview", options, question=topic)


def standing(question: str, *, leaning: str, **options: Unpack[types.StandingOptions]) -> types.Turn:
    """Put a decision point to a standing adviser."""
    return calls.run("standing", options, question=question, leaning=leaning)


def standing_record(
    session: str,
    *,
    point: int | None = None,
    decision: str | None = None,
    changed: bool | None = None,
    why: str | None = None,
    outcome: str | None = None,
) -> dict[str, Any]:
    """Store the final decision at a point, and later its outcome."""
    entry = RecordOptions.parse(
        "record", {"point": point, "decision": decision, "changed": changed, "why": why, "outcome": outcome}
    )
    return decisions.record(_find(session, STANDING.kind), entry).as_json()


def standing_report(session: str, *, run_turns: int | None = None, run_tokens: int | None = None) -> dict[str, Any]:
    """The decision points, what changed, and the cost."""
    return decisions.report(_find(session, STANDING.kind), run_turns, run_tokens).model_dump()


def persona(name: str, question: str, **options: Unpack[types.PersonaOptions]) -> types.Turn:
    """Consult a persona."""
    return calls.run("persona", options, name=name, question=question)


def persona_list(*, cwd: str | Path | None = None) -> list[dict[str, Any]]:
    """The project's personas, your own and the starters."""
    report = persona_catalog.check(project_dir(cwd)).report()
    return [description.model_dump() for description in report.personas]


def persona_check(name: str | None = None, *, cwd: str | Path | None = None) -> dict[str, Any]:
    """The file, line and fix of each problem."""
    return persona_catalog.check(project_dir(cwd), name).report().model_dump()


def persona_new(name: str, *, user: bool = False, cwd: str | Path | None = None) -> dict[str, Any]:
    """Create a persona's file to edit."""
    path = persona_catalog.scaffold(name, project_dir(cwd), user=user)
    return {"persona": name, "path": str(path)}


def persona_timeline(name: str, *, cwd: str | Path | None = None) -> dict[str, Any]:
    """A persona's consultations in this project, with their cost."""
    return timeline_of(name, project_dir(cwd)).model_dump()


def escalate(packet: str | None = None, **options: Unpack[types.EscalateOptions]) -> types.Turn:
    """Send a packet to a stronger model than `caller`, which is MODEL@EFFORT."""
    return calls.run("escalate", options, question=packet)


def show(session: str) -> types.Session:
    """A stored session of any kind, with its `turns`."""
    found = _find(session)
    return cast(types.Session, documents.session_json(found.header(), found.turns()))


def wait(session: str, *, turn: int | None = None, timeout: float | None = None) -> types.Turn:
    """A turn, by default the newest, when it has ended. After `timeout` seconds it is returned as `running`."""
    found = _find(session)
    ended = follow.follow(found, found.turn_number(turn), calls.listener(), timeout, calls.SHOULD_STOP.get())
    return calls.concluded(documents.turn_json(found.id, found.header().kind, ended))


def cancel(session: str, *, member: str | None = None) -> dict[str, Any]:
    """End a session's running and queued turns, or only one member's part. Finished answers are kept."""
    found = _find(session)
    numbers = follow.cancel(found) if member is None else follow.let_go(found, member)
    return {"session_id": found.id, "cancelled": numbers}


def list_sessions(
    *,
    search: str = "",
    cwd: str | Path | None = None,
    since: str | None = None,
    limit: int | None = None,
    kind: str | None = None,
    branch: str | None = None,
) -> list[dict[str, Any]]:
    """Sessions of every kind, newest first."""
    rows, _ = listed(Query(kind=kind, folder=cwd, search=search, since=since, limit=limit, branch=branch))
    return documents.listing_json(rows)


def export(session: str, format: str = "md") -> str:
    """A session as a document to send: md or html."""
    return exported(_find(session), format)


def usage(*, since: str | None = None, cwd: str | Path | None = None) -> dict[str, Any]:
    """Each member's turns, failures, time, tokens, reported cost and findings."""
    return of_all_sessions(Query(folder=cwd, since=since)).model_dump()


def _find(reference: str, kind: str | None = None) -> Session:
    if not isinstance(reference, str):
        raise ResearchKitError(f"{reference!r} is not a session id.", 'Give a result\'s session_id, or "last".')
    return find(reference, kind, project_dir(None))
