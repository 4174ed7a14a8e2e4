"""What a council and `explore` share: their options, and a chair who is replaced if it fails."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

from pydantic import BaseModel

from researchkit.config import members
from researchkit.config.vendors import data
from researchkit.engine import replies
from researchkit.engine.plan import Call
from researchkit.engine.turn import RunningTurn
from researchkit.errors import Kind, Problem, ResearchKitError, suggest
from researchkit.modes.options import Flag, PanelOptions, Texts
from researchkit.sessions.model import Policy

CHAIR = "chair"  # its seat, and its round
_LET_GO = Problem(Kind.INCOMPLETE, "It was let go.", "Name another with --chair.")
M = TypeVar("M", bound=BaseModel)


class ChairOptions(PanelOptions):
    chair: Annotated[
        str | None,
        Flag("Who gives the verdict; by default the first member that answered.", "SPEC", ["--chair", "--boss"]),
    ] = None
    lenses: Annotated[bool | Texts, Flag("Give each member a different, labelled viewpoint.")] = False
    lens: Annotated[Texts, Flag("These viewpoints, in the order of the members.", "NAMES")] = ()

    def lenses_for(self, seats: int) -> dict[str, str]:
        """In the order of the seats. Where fewer are named, the other seats have none."""
        known: dict[str, str] = data("lenses")
        wanted = self.lens or self.lenses
        if isinstance(wanted, bool):
            if wanted and seats > len(known):
                raise ResearchKitError(f"There are {len(known)} lenses.", "Ask fewer members, or drop --lenses.")
            return known if wanted else {}

        names = [name.lower() for name in members.split(wanted)]
        if unknown := [name for name in names if name not in known]:
            raise ResearchKitError(f"There is no lens {unknown[0]!r}.", suggest(unknown[0], known))
        if len(set(names)) != len(names) or len(names) > seats:
            hint = "Name each once, and no more than there are members."
            raise ResearchKitError("Each lens needs a member of its own.", hint)
        return {name: known[name] for name in names}


async def ask(
    turn: RunningTurn, candidates: Iterable[str | None], text: str, policy: Policy, shape: type[M]
) -> tuple[M, str]:
    """Each candidate in turn, until one gives its reply in that shape. With who did."""
    failures: list[tuple[str, Problem]] = []
    for spec in dict.fromkeys(filter(None, candidates)):
        if failures:
            failed, problem = failures[-1]
            turn.notice(f"{failed} failed as chair, so {spec} chairs. {problem.message}")
        part = len(turn.stored.in_round(CHAIR)) + 1
        member = members.parse_one(spec)
        call = Call(seat=CHAIR, member=member, round=CHAIR, part=part, prompt=text, policy=policy, shape=shape)
        (answer,) = await turn.ask([call])
        if answer.status == "answered":
            return replies.parse(shape, answer.text), spec
        failures.append((spec, answer.error or _LET_GO))
    _, problem = failures[-1]
    raise ResearchKitError(f"No chair could give a verdict. {problem.message}", problem.hint, kind=problem.kind)
