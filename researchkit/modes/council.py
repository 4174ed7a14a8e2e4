"""`council`: members answer apart, and a chair who does not know who said what gives one verdict."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from researchkit.config import members
from researchkit.config.paths import project_dir, sessions_dir
from researchkit.config.prompts import prompt, tagged
from researchkit.engine import transcript
from researchkit.engine.plan import Plan, Subject
from researchkit.engine.seating import Seating, choose_seats, require_same_members
from researchkit.engine.turn import RunningTurn
from researchkit.errors import ResearchKitError
from researchkit.modes import chairs, verdicts
from researchkit.modes.ask import ASK
from researchkit.modes.chairs import CHAIR, ChairOptions
from researchkit.modes.mode import Mode
from researchkit.modes.options import ChangeOptions, FolderOptions, SessionOptions
from researchkit.modes.subject import project_of, subject_of
from researchkit.modes.verdicts import CountedVerdict, Verdict
from researchkit.process.threads import in_thread
from researchkit.sessions import search
from researchkit.sessions.model import Frozen, ModeData, Policy, Status, Turn
from researchkit.sessions.store import Session
from researchkit.text.wording import cut, paragraphs

_EARLIER_QUESTIONS = 5  # of a conversation, that a chair who judges it is told


class CouncilOptions(SessionOptions, ChairOptions, FolderOptions, ChangeOptions):
    pass


class CouncilTask(Frozen):
    chair: str | None = None
    conversation: str | None = None  # the session whose last answers it judges
    shared: bool = False  # whether that session's members were shown each other's answers


class CouncilResult(Frozen):
    verdict: CountedVerdict | None = None


class Council(Mode[CouncilOptions, CouncilResult]):
    kind = "council"
    options = CouncilOptions
    result = CouncilResult
    answers_are = "fallback"
    other_rounds: ClassVar = {"chairs": CHAIR}

    def _plan(
        self, options: ChairOptions, subject: Subject, seating: Seating, policy: Policy, *, chair: str | None
    ) -> Plan:
        named = [members.parse_one(chair)] if chair else []
        task = CouncilTask(chair=str(named[0]) if named else None)
        return Plan(
            kind=self.kind,
            subject=subject,
            seating=seating,
            policy=policy,
            quorum=options.quorum,
            task=task,
            helpers=named,
        )

    async def run(self, turn: RunningTurn) -> Status:
        turn.report(CouncilResult())
        await turn.ask(turn.calls_to_seats(), quorum=turn.stored.quorum)
        if not turn.stored.answered:
            return "failed"

        task = turn.stored.task.read(CouncilTask)
        verdict = await _verdict(turn, task)
        turn.report(CouncilResult(verdict=verdict))
        if task.conversation:
            await in_thread(partial(verdicts.leave_for, Session(sessions_dir() / task.conversation), verdict))
        return "done"

    def render(self, result: CouncilResult, turn: Turn) -> str:
        if result.verdict is None:
            return ""
        return verdicts.render(result.verdict, turn.answered, chairs=turn.in_round(CHAIR))

    def render_task(self, task: ModeData) -> str:
        chair = task.read(CouncilTask).chair or "The first member that answered"
        return f"### Chair\n\n- {chair}: gets the question, the attachments and every answer."

    def plan(self, options: CouncilOptions) -> Plan:
        if options.session is not None and not options.question:
            return self.plan_verdict(options, self._conversation_to_judge(options, options.session))
        session = options.find_session(self.kind)
        subject = subject_of(options, session)
        if session:
            return self._follow_up(options, subject, session)
        seating = choose_seats(options.choice, subject.cwd)
        policy = _policy(options.lenses_for(len(seating.join)))
        return self._plan(options, subject, seating, policy, chair=options.chair)

    def _follow_up(self, options: CouncilOptions, subject: Subject, session: Session) -> Plan:
        """The chair and the lenses stay as they were, unless others are named."""
        header = session.header()
        previous = session.newest_turn()
        if header.active:
            require_same_members(options.choice, header, subject.cwd, hint="Start a new council.")
            seating = Seating()
        elif options.choice.names_members or options.max:
            seating = choose_seats(options.choice, subject.cwd)
        else:  # it judged a conversation, whose members now take their seats
            seating = Seating(join=[members.parse_one(answer.member) for answer in previous.answered])

        policy = _policy(options.lenses_for(len(header.active) + len(seating.join)) or previous.policy.lenses)
        chair = options.chair or previous.task.read(CouncilTask).chair
        plan = self._plan(options, subject, seating, policy, chair=chair)
        return replace(plan, prompt=_after_earlier_verdicts(session, subject.question))

    def _conversation_to_judge(self, options: CouncilOptions, reference: str) -> Session:
        unused = ["lenses", "lens", "harnesses", "preset", "max", "quorum", "context_files", "diff", "base"]
        if not options.by_model:  # the MCP server adds its own to every call
            unused.append("add_dirs")
        options.refuse("a verdict on a conversation", *unused)
        here = project_dir(options.cwd)
        if reference.lower() != "last" and search.find(reference, None, here).header().kind == self.kind:
            raise ResearchKitError("A follow-up on a council needs a question.", "Put it before --session, in quotes.")
        return search.find(reference, ASK.kind, here)

    def plan_verdict(self, options: CouncilOptions, conversation: Session) -> Plan:
        """A council on the answers of a conversation's last turn, which are not asked for again."""
        last = conversation.newest_turn()
        if last.status == "running":
            hint = f"Wait for it: researchkit sessions wait {conversation.id}"
            raise ResearchKitError("The last turn is still running.", hint)
        answered = [answer for answer in transcript.answers_to(conversation, last) if answer.status == "answered"]
        if last.imported or not answered:
            raise ResearchKitError("The last turn has no answer to judge.", "Ask a question first.")

        as_it_was_asked = FolderOptions(
            question=last.question,
            cwd=options.cwd or project_of(conversation),
            timeout=options.timeout,
            add_dirs=tuple(last.extra_dirs),
        )
        offered = {item.file for item in last.attachments}
        files = {path.name: path.open("rb") for path in conversation.attachments() if path.name in offered}
        asked_in = last.retry_of or last.turn
        earlier = [conversation.turn(number) for number in range(max(asked_in - _EARLIER_QUESTIONS, 1), asked_in)]
        named = [members.parse_one(options.chair)] if options.chair else []
        turns, _ = conversation.readable_turns()
        shared = any(turn.policy.share for turn in turns)
        return Plan(
            kind=self.kind,
            subject=replace(subject_of(as_it_was_asked), attachments=last.attachments, files=files),
            seating=Seating(only=()),
            policy=Policy(remember=False),
            prompt=paragraphs(
                *(tagged("earlier_result", turn.background.result) for turn in turns[:1] if turn.background),
                *(tagged("earlier_question", turn.question) for turn in earlier),
                last.question,
            ),
            task=CouncilTask(chair=str(named[0]) if named else None, conversation=conversation.id, shared=shared),
            borrowed=answered,
            helpers=named,
            notices=conversation.how_found,
        )


COUNCIL = Council()


def _policy(lenses: dict[str, str]) -> Policy:
    return Policy(system=prompt("instructions/ask"), remember=False, lenses=lenses)


_NEWEST_TURNS = 4  # that a council is told of, beside its first
_LONGEST_QUESTIONS = 100_000  # characters, with attachments, shared among those turns


def _after_earlier_verdicts(session: Session, question: str) -> str:
    count = session.header().turn_count
    numbers = sorted({1, *range(max(count - _NEWEST_TURNS, 0) + 1, count + 1)})
    turns, _ = session.readable_turns(numbers)
    earlier = []
    for turn in turns:
        room = _LONGEST_QUESTIONS // len(turns)
        attached = transcript.spelt_out("", turn.attachments)
        asked = paragraphs(cut(attached, room), cut(turn.question, room))
        verdict = turn.result.read(CouncilResult).verdict
        earlier.append((asked, verdicts.for_a_prompt(verdict) if verdict else None))
    return prompt("council-follow-up", earlier=earlier, question=question)


async def _verdict(turn: RunningTurn, task: CouncilTask) -> CountedVerdict:
    """From the chair that was named, or else from each member that answered, until one gives it."""
    stored = turn.stored
    lettered = transcript.shuffled(stored.answered)
    question = transcript.spelt_out(stored.prompt or stored.question, stored.attachments)
    text = prompt(
        "chair",
        shared=task.shared,
        question=cut(question, transcript.MAX_TRANSCRIPT // 2),
        answers=transcript.unnamed(lettered),
    )
    candidates = [task.chair, *(answer.member for answer in stored.answered)]
    verdict, chair = await chairs.ask(turn, candidates, text, Policy(remember=False), Verdict)
    return verdicts.counted(verdict, lettered, chair=chair)
