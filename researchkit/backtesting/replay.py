"""The calls of a backtest, and what their answers say. All is read from stored answers, so none is paid for twice."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from researchkit.backtesting.cases import Case
from researchkit.config.members import Member
from researchkit.config.prompts import prompt
from researchkit.config.settings import load_settings
from researchkit.engine import replies
from researchkit.engine.plan import Call, Subject
from researchkit.errors import ResearchKitError
from researchkit.process import scratch
from researchkit.project.diff.attachment import commit_messages
from researchkit.project.diff.files import changed_files
from researchkit.project.diff.span import of_commits
from researchkit.project.git import Git, repository_of
from researchkit.project.secrets import Secrets
from researchkit.project.tree import Tree
from researchkit.reviewing import finders, planning, reading, scope
from researchkit.reviewing.findings import Severity
from researchkit.reviewing.forms import Findings
from researchkit.reviewing.planning import Wishes
from researchkit.sessions.model import Answer, Policy, Seat, Stored, Usage
from researchkit.text.wording import cut

JUDGE = "judge"
_LONGEST_DIFF = 100_000  # characters, for a judge


class ReplayedFinding(Stored):
    id: int  # it says nothing of who found it
    seat: str
    severity: Severity
    title: str
    detail: str
    path: str | None
    line: int | None
    matches: bool | None = None  # whether it describes the fixed defect; None until a judge has said
    reason: str | None = None


class Match(BaseModel):
    id: int
    reason: str = ""
    matches: bool


class Judgment(BaseModel):
    defect: str = Field(description="What the fix corrects, in a sentence")
    is_fair: bool
    why_unfair: str | None = None
    matches: list[Match] = Field([], description="One entry for each finding")


class Reviewed(NamedTuple):
    """One seat's whole review of one commit."""

    findings: list[ReplayedFinding]
    seconds: float
    usage: Usage


class Replay:
    """One commit, as `review --commit` would put it to members, who can see nothing that came later."""

    def __init__(self, project: Path, case: Case) -> None:
        """It blocks."""
        self._case = case
        self._git = repository_of(project)
        change, _ = scope.resolve(self._git, scope.Wanted(commit=case.commit))
        wishes = Wishes(scope=change, seats={"anybody": "anybody"})
        with scratch.folder() as folder:
            prepared = planning.prepare(Subject(question="", cwd=project), wishes, self._git, folder)
        for file in prepared.materials.values():
            file.close()
        if not prepared.agenda.tasks:
            raise ResearchKitError("It has nothing that a review would read.")
        self._agenda = prepared.agenda
        self._policy = finders.policy_for(prepared.agenda, prepared.frozen.model_copy(update={"is_sealed": True}))

    @property
    def parts(self) -> int:
        return len(self._agenda.tasks)

    def calls(self, seat: Seat, parts: Iterable[int]) -> list[Call]:
        return [
            Call(
                seat=seat.seat,
                member=seat.member,
                round=f"review of {self._case.commit} in {self.parts}",
                part=part,
                prompt=finders.question_text(self._agenda, self._agenda.tasks[part - 1]),
                policy=self._policy,
                shape=Findings,
                objection=reading.objection,
            )
            for part in parts
        ]

    def call_to_judge(self, judge: Member, findings: list[ReplayedFinding], *, part: int, is_fair: bool) -> Call:
        """It blocks. `is_fair` says that an earlier judge has found so."""

        def objection(text: str) -> str | None:
            try:
                judgment = replies.parse(Judgment, text)
            except ValueError as error:
                return str(error)
            missing = {finding.id for finding in findings} - {match.id for match in judgment.matches}
            return (
                f"`matches` has no entry for {sorted(missing)}" if missing and (is_fair or judgment.is_fair) else None
            )

        text = prompt(
            "backtest-judge",
            change=cut("".join(self._agenda.patches.values()), _LONGEST_DIFF),
            fix=cut(_shown(self._git, str(self._case.fixed_by)), _LONGEST_DIFF),
            findings=sorted(findings, key=lambda finding: finding.id),
        )
        policy = Policy(access="nothing", remember=False)
        return Call(
            seat=JUDGE,
            member=judge,
            round=_judging(self._case),
            part=part,
            prompt=text,
            policy=policy,
            shape=Judgment,
            objection=objection,
        )


def _shown(git: Git, commit: str) -> str:
    span = of_commits(git, commit)
    tree = Tree(git.folder, Secrets.of([git.folder], load_settings()))
    files = sorted(changed_files(tree, git, span), key=lambda file: file.is_generated)
    patches = [f"[{file.name} is not shown: {file.omission.value}.]" if file.omission else file.patch for file in files]
    return "\n".join([commit_messages(git, span), *patches])


def _judging(case: Case) -> str:
    return f"judging of {case.commit} by {case.fixed_by}"


class Record:
    """What a session's answers, oldest first, say of one case."""

    def __init__(self, case: Case, answers: Iterable[Answer]) -> None:
        self._commit = case.commit
        self._has_a_fix = case.fixed_by is not None
        self._parts = 0
        self._reviews: dict[tuple[str, int], Answer] = {}
        self.failures: dict[str, str] = {}  # by seat, the newest
        self.judgments: list[tuple[Answer, Judgment]] = []
        for answer in answers:
            if answer.round == _judging(case) and answer.status == "answered":
                self.judgments.append((answer, replies.parse(Judgment, answer.text)))
            elif answer.round.startswith(f"review of {case.commit} in "):
                self._parts = int(answer.round.split()[-1])
                if answer.status == "answered":
                    self._reviews[answer.seat, answer.part] = answer
                elif answer.error:
                    self.failures[answer.seat] = str(answer.error)

    @property
    def is_fair(self) -> bool | None:
        """The first judgment settles that, so that it is the same for every member."""
        return self.judgments[0][1].is_fair if self.judgments else None

    def seats_to_ask(self, seats: Iterable[Seat]) -> list[Seat]:
        return [seat for seat in seats if self.is_fair is not False and self.reviewed(seat.seat) is None]

    def to_judge(self, seats: Iterable[Seat]) -> list[ReplayedFinding] | None:
        """None where no judge is needed. With no finding, one still has to say whether the case is fair."""
        reviews = [review for seat in seats if (review := self.reviewed(seat.seat))]
        findings = [finding for review in reviews for finding in review.findings if finding.matches is None]
        is_due = self._has_a_fix and reviews and (self.is_fair is None or (self.is_fair and findings))
        return findings if is_due else None

    def parts_missing(self, seat: str, parts: int) -> list[int]:
        return [part for part in range(1, parts + 1) if (seat, part) not in self._reviews]

    def reviewed(self, seat: str) -> Reviewed | None:
        """None unless it has answered for every part."""
        if not self._parts or self.parts_missing(seat, self._parts):
            return None
        answers = [self._reviews[seat, part] for part in range(1, self._parts + 1)]
        return Reviewed(
            findings=[finding for answer in answers for finding in self._findings_in(answer)],
            seconds=sum(answer.seconds or 0 for answer in answers),
            usage=Usage.total(answer.usage for answer in answers),
        )

    def _findings_in(self, answer: Answer) -> list[ReplayedFinding]:
        matches = {match.id: match for _, judgment in self.judgments for match in judgment.matches}
        findings = []
        for position, found in enumerate(reading.read(answer).findings):
            key = f"{self._commit} {answer.seat} {answer.part} {position}"
            number = int.from_bytes(hashlib.sha256(key.encode()).digest()[:3])
            words = found.model_dump(include={"severity", "title", "detail", "path", "line"})
            verdict = matches[number].model_dump(exclude={"id"}) if number in matches else {}
            findings.append(ReplayedFinding(id=number, seat=answer.seat, **words, **verdict))
        return findings
