"""The tools. A host keeps their listing in its context at all times, so every word here is paid for on each request."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from researchkit.config.vendors import vendors
from researchkit.display import tables
from researchkit.display.listing import listed
from researchkit.engine import follow
from researchkit.exploring.mode import ExploreOptions
from researchkit.mcp.arguments import Handler, takes
from researchkit.mcp.cancellation import Cancellations
from researchkit.mcp.waiting import WAIT, Ctx, Reply, awaited, explained, paged, started
from researchkit.modes.advisers import decisions, persona_catalog
from researchkit.modes.advisers.checkpoint import CheckpointOptions
from researchkit.modes.advisers.decisions import RecordOptions
from researchkit.modes.advisers.escalate import EscalateOptions
from researchkit.modes.advisers.interview import InterviewOptions
from researchkit.modes.advisers.persona import PersonaOptions
from researchkit.modes.advisers.standing import STANDING, StandingOptions
from researchkit.modes.ask import AskOptions
from researchkit.modes.options import FolderOptions, Options
from researchkit.modes.registry import mode_of
from researchkit.process.threads import in_thread
from researchkit.reviewing.options import ReviewOptions
from researchkit.sessions import search
from researchkit.sessions.search import Query
from researchkit.sessions.store import Session

_MOST_LISTED = 30  # sessions


class Handlers:
    """The server's current folder is the project, so relative paths are from there."""

    def __init__(self, project: Path, add_dirs: Sequence[Path], cancellations: Cancellations) -> None:
        """Only the user names `add_dirs`, when the server is started. No tool takes one."""
        self._project = project
        self._add_dirs = add_dirs
        self._cancellations = cancellations

    async def start(self, ctx: Ctx, kind: str, **given: object) -> Reply:
        mode = mode_of(kind)
        if issubclass(mode.options, FolderOptions):
            given["add_dirs"] = self._add_dirs
        return await started(ctx, lambda: mode.plan(mode.parse(given | {"by_model": True})), self._cancellations)

    async def _find(self, reference: str | None, kind: str | None = None) -> Session:
        return await in_thread(lambda: search.find(reference or "", kind, self._project))

    @takes(ExploreOptions, "deep")
    @takes(
        AskOptions,
        "question",
        "session",
        "harnesses",
        "max",
        "diff",
        "base",
        "share",
        "only",
        "retry",
        "cwd",
        files="context_files",
    )
    async def ask(
        self,
        ctx: Ctx,
        mode: Literal["session", "advise", "council", "explore"] = "session",
        **given: object,
    ) -> Reply:
        """Ask other vendors' models. session: they read the project; any session follows up.
        advise: no project. council: one verdict with dissent. explore: checked web research.
        council with a session and no question judges its last turn.
        harnesses: e.g. claude:opus@high. max: flagships. diff, base: attach changes."""
        return await self.start(ctx, mode, **given)

    @takes(
        ReviewOptions,
        *(
            "base",
            "diff",
            "staged",
            "commit",
            "pr",
            "paths",
            "files",
            "session",
            "fresh",
            "dismiss",
            "why",
            "reopen",
            "harnesses",
        ),
        focus="question",
    )
    async def review(self, ctx: Ctx, **given: object) -> Reply:
        """Other vendors' models review a git change, by default this branch and uncommitted work, or files:
        a plan or code. After fixing, call again. dismiss needs why."""
        return await self.start(ctx, "review", **given)

    @takes(
        CheckpointOptions,
        "task",
        "phase",
        "tried",
        "want",
        "prior",
        evidence_files="evidence",
        constraints="constraint",
    )
    async def checkpoint(self, ctx: Ctx, question: str, harness: str | None = None, **given: object) -> Reply:
        """One reply from a fresh adviser at a hard point. It reads the project and knows only what you send."""
        return await self.start(ctx, "checkpoint", question=question, harnesses=harness, **given)

    @takes(InterviewOptions, "session", "stop")
    async def interview(self, ctx: Ctx, text: str | None = None, harness: str | None = None, **given: object) -> Reply:
        """An adviser interviews the user. Give the topic as text. Relay each NEEDS_USER_INPUT question to the user,
        then send their answer as text with session, until ADVICE_READY. stop: report now."""
        given["answer" if given["session"] else "question"] = text
        return await self.start(ctx, "interview", harnesses=harness, **given)

    @takes(StandingOptions, "question", "leaning", "evidence", "blind")
    @takes(RecordOptions, "point", "decision", "changed", "why", "outcome")
    async def standing(
        self,
        ctx: Ctx,
        action: Literal["ask", "record", "report"],
        session: str | None = None,
        offset: int = 0,
        harness: str | None = None,
        **given: object,
    ) -> Reply:
        """One adviser kept for a run. ask: needs question and leaning (your decision without advice).
        record: decision and changed, later outcome. report: what the advice changed."""
        if action == "ask":
            return await self.start(ctx, "standing", session=session, harnesses=harness, caller=_caller(ctx), **given)
        given["harness"] = harness
        with explained():
            if action == "record":
                entry = RecordOptions.parse(action, given)
                found = await self._find(session, STANDING.kind)
                recorded = await in_thread(lambda: decisions.record(found, entry))
                text = f"Recorded point {recorded.point}."
            else:
                Options.parse(action, given)  # it takes none
                found = await self._find(session, STANDING.kind)
                text = decisions.render(await in_thread(lambda: decisions.report(found)))
        return paged(text, offset, "done", "this again with offset=%d").model_copy(update={"session_id": found.id})

    @takes(PersonaOptions, "question", "fresh")
    async def persona(self, ctx: Ctx, name: str | None = None, harness: str | None = None, **given: object) -> Reply:
        """Consult a project adviser that has a point of view and a memory. With no name, list them."""
        if name:
            return await self.start(ctx, "persona", name=name, harnesses=harness, **given)
        with explained():
            Options.parse("a call with no name", given | {"harness": harness})
            usable, errors, _ = await in_thread(lambda: persona_catalog.check(self._project))
        lines = [f"{found.name}: {found.summary}" for found in usable]
        return Reply(status="done", text="\n".join([*lines, *map(str, errors)]))

    def consulting(self, persona: str) -> Handler:
        """The one tool of a server that is only for this persona."""

        @takes(PersonaOptions, "fresh", files="context_files")
        async def consult(ctx: Ctx, question: str, **given: object) -> Reply:
            return await self.start(ctx, "persona", name=persona, question=question, **given)

        return consult

    @takes(EscalateOptions, "caller")
    async def escalate(self, ctx: Ctx, packet: str, **given: object) -> Reply:
        """A tool-free opinion on the packet from a stronger model than you. caller: your model@effort."""
        return await self.start(ctx, "escalate", question=packet, **given)

    async def wait(
        self,
        ctx: Ctx,
        session: str,
        turn: int | None = None,
        offset: int = 0,
        seconds: float = WAIT,
        answers: bool = False,
    ) -> Reply:
        """Wait for a running turn, or read a stored one from offset. answers: add each member's own."""
        with explained():
            found = await self._find(session)
            number = await in_thread(lambda: found.turn_number(turn))
        return await awaited(ctx, found, number, seconds, offset, answers=answers)

    async def sessions(
        self,
        action: Literal["list", "cancel"],
        session: str | None = None,
        search: str = "",
        kind: str | None = None,
        branch: str | None = None,
        member: str | None = None,
    ) -> Reply:
        """List this project's newest sessions, or cancel a running turn or one member."""
        with explained():
            if action == "list":
                return await in_thread(lambda: self._listing(Query(kind=kind, search=search, branch=branch)))
            found = await self._find(session)
            if member is not None:
                was_running = await in_thread(lambda: follow.let_go(found, member))
                text = f"The turn goes on without {member}." if was_running else f"{member} was not running."
                return Reply(status="done", text=text, session_id=found.id)
            numbers = await in_thread(lambda: follow.cancel(found))
        text = "Cancelled. Finished answers are kept." if numbers else "Nothing was running."
        return Reply(status="cancelled" if numbers else "done", text=text, session_id=found.id)

    def _listing(self, query: Query) -> Reply:
        found, _ = listed(query._replace(folder=self._project, limit=_MOST_LISTED + 1))
        text = tables.sessions(found[:_MOST_LISTED], with_kind=True) if found else "There are none."
        return Reply(
            status="done", text=text, next="Older ones are left out: use search." if found[_MOST_LISTED:] else None
        )


def _caller(ctx: Ctx) -> str | None:
    """The host's family, from the name that it gave when it connected."""
    client = ctx.session.client_params
    name = client.client_info.name.lower() if client else ""
    return next((harness for harness in vendors() if harness in name), None)
