"""The tools. A host keeps their listing in its context at all times, so every word here is paid for on each request."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from researchkit.config.vendors import vendors
from researchkit.display import tables
from researchkit.engine import follow
from researchkit.mcp.cancellation import Cancellations
from researchkit.mcp.replies import WAIT, Ctx, Reply, awaited, explained, paged, started
from researchkit.modes import decisions, mode_of, persona_catalog
from researchkit.modes.mode import refuse
from researchkit.process.threads import in_thread
from researchkit.sessions import index
from researchkit.sessions.store import Session

Texts = list[str] | None


class Tools:
    """The server's current folder is the project, so relative paths are from there."""

    def __init__(self, project: Path, add_dirs: Sequence[Path], cancellations: Cancellations) -> None:
        """Only the user names `add_dirs`, when the server is started. No tool takes one."""
        self._project = project
        self._add_dirs = add_dirs
        self._cancellations = cancellations

    async def start(self, ctx: Ctx, kind: str, **options: Any) -> Reply:
        plan = partial(mode_of(kind).plan, add_dirs=self._add_dirs, by_model=True, **options)
        return await started(ctx, plan, self._cancellations)

    async def _find(self, reference: str | None, kind: str | None = None) -> Session:
        return await in_thread(lambda: Session.find(reference or "", kind, self._project))

    async def ask(
        self,
        ctx: Ctx,
        question: str | None = None,
        mode: Literal["session", "advise", "council", "explore"] = "session",
        session: str | None = None,
        harnesses: Texts = None,
        max: bool = False,
        files: Texts = None,
        diff: bool = False,
        base: str | None = None,
        share: bool = False,
        cwd: str | None = None,
    ) -> Reply:
        """Ask other vendors' models in parallel. session: they read the project; pass session to follow up.
        advise: no project. council: one verdict with dissent. explore: a council on the web.
        council with a conversation's session and no question judges its last turn.
        harnesses: e.g. codex, claude:opus@high. max: flagships. diff, base: attach git changes."""
        return await self.start(
            ctx,
            mode,
            question=question,
            cwd=cwd,
            session=session,
            harnesses=harnesses,
            flagship=max,
            context_files=files,
            diff=diff,
            base=base,
            share=share,
        )

    async def review(
        self,
        ctx: Ctx,
        focus: str | None = None,
        base: str | None = None,
        diff: bool = False,
        staged: bool = False,
        commit: str | None = None,
        paths: Texts = None,
        session: str | None = None,
        dismiss: list[int] | None = None,
        why: str | None = None,
        reopen: list[int] | None = None,
        harnesses: Texts = None,
    ) -> Reply:
        """Other vendors' models review a git change, by default this branch and uncommitted work. Findings are
        checked and numbered. After fixing, pass session to re-review. dismiss needs why."""
        return await self.start(
            ctx,
            "review",
            question=focus,
            base=base,
            diff=diff,
            staged=staged,
            commit=commit,
            paths=paths,
            session=session,
            dismiss=dismiss,
            why=why,
            reopen=reopen,
            harnesses=harnesses,
        )

    async def checkpoint(
        self,
        ctx: Ctx,
        question: str,
        task: str | None = None,
        phase: str | None = None,
        evidence_files: Texts = None,
        tried: Texts = None,
        constraints: Texts = None,
        want: str | None = None,
        prior: Texts = None,
        harness: str | None = None,
    ) -> Reply:
        """One reply from a fresh adviser at a hard point. It reads the project and knows only what you send."""
        return await self.start(
            ctx,
            "checkpoint",
            question=question,
            task=task,
            phase=phase,
            evidence=evidence_files,
            tried=tried,
            constraint=constraints,
            want=want,
            prior=prior,
            harnesses=_one(harness),
        )

    async def interview(
        self,
        ctx: Ctx,
        text: str | None = None,
        session: str | None = None,
        stop: bool = False,
        harness: str | None = None,
    ) -> Reply:
        """An adviser interviews the user. Give the topic as text. Relay each NEEDS_USER_INPUT question to the user,
        then send their answer as text with session, until ADVICE_READY. stop: report now."""
        words = {"answer" if session else "question": text}
        return await self.start(ctx, "interview", session=session, stop=stop, harnesses=_one(harness), **words)

    async def standing(
        self,
        ctx: Ctx,
        action: Literal["ask", "record", "report"],
        session: str | None = None,
        question: str | None = None,
        leaning: str | None = None,
        evidence: str | None = None,
        blind: bool = False,
        point: int | None = None,
        decision: str | None = None,
        changed: bool | None = None,
        why: str | None = None,
        outcome: str | None = None,
        offset: int = 0,
        harness: str | None = None,
    ) -> Reply:
        """One adviser kept for a run. ask: needs question and leaning (your decision without advice).
        record: decision and changed, later outcome. report: what the advice changed."""
        asking = {"question": question, "leaning": leaning, "evidence": evidence, "blind": blind}
        recording: dict[str, Any] = {
            "point": point,
            "decision": decision,
            "changed": changed,
            "why": why,
            "outcome": outcome,
        }
        with explained():
            if action != "ask":
                refuse(action, harness=harness, **asking)
            if action != "record":
                refuse(action, **recording)
            if action == "ask":
                who = {"session": session, "harnesses": _one(harness), "caller": _caller(ctx)}
                return await self.start(ctx, "standing", **who, **asking)
            found = await self._find(session, decisions.KIND)
            if action == "record":
                recorded = await in_thread(lambda: decisions.record(found, decisions.Entry(**recording)))
                text = f"Recorded point {recorded.point}."
            else:
                text = decisions.render(await in_thread(lambda: decisions.report(found)))
        reply = paged(text, offset, "done", "this again with offset=%d")
        reply.session_id = found.id
        return reply

    async def persona(
        self,
        ctx: Ctx,
        name: str | None = None,
        question: str | None = None,
        fresh: bool = False,
        harness: str | None = None,
    ) -> Reply:
        """Consult a project adviser that has a point of view and a memory. With no name, list them."""
        if name:
            return await self.start(ctx, "persona", name=name, question=question, fresh=fresh, harnesses=_one(harness))
        with explained():
            refuse("a call with no name", question=question, fresh=fresh, harness=harness)
            usable, errors, _ = await in_thread(lambda: persona_catalog.check(self._project))
        lines = [f"{found.name}: {found.summary}" for found in usable]
        return Reply(status="done", text="\n".join([*lines, *map(str, errors)]))

    async def escalate(self, ctx: Ctx, packet: str, caller: str | None = None) -> Reply:
        """A tool-free opinion on the packet from a stronger model than you. caller: your model@effort."""
        return await self.start(ctx, "escalate", question=packet, caller=caller)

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

    async def sessions(self, action: Literal["list", "cancel"], session: str | None = None, search: str = "") -> Reply:
        """List this project's newest sessions, or cancel a session's running turn."""
        with explained():
            if action == "list":
                query = index.Query(folder=self._project, search=search, limit=31)  # one more tells of older ones
                rows, _ = await in_thread(lambda: index.listing(query))
                text = tables.sessions(rows[:30], with_kind=True) if rows else "There are none."
                return Reply(
                    status="done", text=text, next="Older ones are left out: use search." if rows[30:] else None
                )
            found = await self._find(session)
            numbers = await in_thread(lambda: follow.cancel(found))
        text = "Cancelled. Finished answers are kept." if numbers else "Nothing was running."
        return Reply(status="cancelled" if numbers else "done", text=text, session_id=found.id)


def _one(harness: str | None) -> list[str]:
    return [harness] if harness else []


def _caller(ctx: Ctx) -> str | None:
    """The host's family, from the name that it gave when it connected."""
    client = ctx.session.client_params
    name = client.client_info.name.lower() if client else ""
    return next((harness for harness in vendors() if harness in name), None)
