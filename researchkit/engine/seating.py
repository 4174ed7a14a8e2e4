"""Who sits in a session, and which of them a turn asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from researchkit.config import members, presets
from researchkit.config.members import Member, Skipped
from researchkit.config.presets import Choice
from researchkit.config.settings import Settings, load_settings
from researchkit.config.vendors import vendors
from researchkit.engine import models
from researchkit.engine.installed import program_of
from researchkit.errors import ResearchKitError, suggest
from researchkit.process import programs
from researchkit.sessions.model import Header, Seat


@dataclass(frozen=True, kw_only=True)
class Seating:
    inherited: Sequence[Seat] = ()  # those that a new session begins with, under the names that they had
    join: Sequence[Member] = ()
    drop: Sequence[str] = ()
    only: Sequence[str] | None = None  # the seats that are asked; by default all
    skipped: Sequence[Skipped] = ()
    notices: Sequence[str] = ()

    def applied_to(self, seats: Sequence[Seat]) -> list[Seat]:
        """The session's seats afterwards. One that is dropped stays, as retired."""
        seats = seats or self.inherited
        _require_seated(self.drop, seats)
        after = [seat.model_copy(update={"retired": True}) if seat.seat in self.drop else seat for seat in seats]
        for member in self.join:
            name = members.seat_for(member, [seat.seat for seat in after])
            after.append(Seat(seat=name, harness=member.harness, model=member.model, effort=member.effort))
        if all(seat.retired for seat in after) and (self.drop or self.only is None):
            raise ResearchKitError("That would leave nobody to ask.", "Keep a seat, or add one with --add SPEC.")
        return after

    def asked_among(self, seats: Sequence[Seat]) -> list[Seat]:
        _require_seated(self.only or (), seats)
        return [seat for seat in seats if not seat.retired and (self.only is None or seat.seat in self.only)]


def _require_seated(names: Sequence[str], seats: Sequence[Seat]) -> None:
    active = [seat.seat for seat in seats if not seat.retired]
    for name in names:
        if name not in active:
            raise ResearchKitError(f"There is no seat {name!r} in this session.", suggest(name, active))


def choose_seats(choice: Choice, project: Path) -> Seating:
    """Those of a new session."""
    settings = load_settings()
    chosen, skipped = presets.choose(choice, settings, project)
    notices = []
    has_none = not choice.names_members and settings.preset == "default" and not any(map(is_installed, chosen))
    if has_none and (installed := _installed_clis()):
        missing = ", ".join(member.harness for member in chosen)
        asked = ", ".join(map(str, installed))
        notices.append(f"None of {missing} is installed, so this asks {asked}. `researchkit doctor --save` keeps that.")
        chosen = installed
    if choice.flagship:
        flagships = [models.flagship(member, settings) for member in chosen]
        chosen = [member for member, _ in flagships]
        notices += [notice for _, remarks in flagships for notice in remarks]
    return Seating(join=chosen, skipped=skipped, notices=notices)


def require_same_members(choice: Choice, header: Header, project: Path, *, hint: str) -> None:
    """A session keeps its members, so on a follow-up the flags that choose them may only repeat themselves."""
    changes = reseat(choice, header, project)
    if changes.join or changes.drop:
        names = ", ".join(str(seat.member) for seat in header.active)
        raise ResearchKitError(f"--max, --preset and --harnesses cannot change a session's members ({names}).", hint)


def reseat(choice: Choice, header: Header, project: Path) -> Seating:
    """What makes a session's members those that are chosen. One that is already seated keeps its seat."""
    if choice.names_members:
        chosen = choose_seats(choice, project)
    elif choice.flagship:
        chosen = Seating(join=[models.flagship(seat.member, load_settings())[0] for seat in header.active])
    else:
        return Seating()
    unmatched = header.active
    join = list(chosen.join)
    for member in sorted(chosen.join, key=lambda member: member.count(None)):  # the most exact first
        if seat := next((seat for seat in unmatched if _stands_for(member, seat.member)), None):
            unmatched.remove(seat)
            join.remove(member)
    return replace(chosen, join=join, drop=[seat.seat for seat in unmatched])


def seat_names(given: Sequence[str]) -> list[str]:
    """Each once, however they were separated."""
    return list(dict.fromkeys(seat.lower() for seat in members.split(given)))


def _stands_for(spec: Member, seated: Member) -> bool:
    """A bare name stands for any model and effort."""
    same_model = spec.model in (None, seated.model)
    same_effort = spec.effort in (None, seated.effort)
    return spec.harness == seated.harness and same_model and same_effort


def is_installed(member: Member) -> bool:
    return program_of(member.harness) is not None


def _installed_clis() -> list[Member]:
    return [Member(name) for name in vendors() if programs.find(name)]


def available(settings: Settings) -> list[Member]:
    """Whom an adviser is chosen from: the CLIs that are installed, and then the API members of the user's preset."""
    own = map(members.parse, members.split(presets.preset_specs(settings.preset, project=None)))
    return _installed_clis() + [
        member for member in own if isinstance(member, Member) and member.harness not in vendors()
    ]
