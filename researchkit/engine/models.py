"""What is settled about a member before anything is sent: which model it would run, and whether that may be billed."""

import contextlib
from collections.abc import Iterable

from researchkit.config.endpoints import row_of
from researchkit.config.members import Member
from researchkit.config.settings import Settings
from researchkit.config.vendors import is_router
from researchkit.engine.installed import Installed, host_for
from researchkit.errors import ResearchKitError
from researchkit.harnesses import harness_named
from researchkit.process import programs


def flagship(member: Member, settings: Settings) -> tuple[Member, list[str]]:
    """The strongest model that this CLI and plan have, and notices. One named in the config is never changed."""
    name = member.harness
    wanted = settings.flagship(name)
    if row_of(name).flagship is None:  # it serves many makers' models, so the one that was named stays
        return wanted._replace(model=member.model or wanted.model, effort=member.effort or wanted.effort), []
    harness = harness_named(name)
    if settings.names_flagship(name):
        return wanted, []
    try:
        probes = harness.flagship_probes(host_for(name, settings))
        if not probes:
            return wanted, []
        installed = Installed(name, settings)
        installed.probe(probes)
        found = harness.available_flagship(wanted, installed.host)
    except (ResearchKitError, LookupError, TypeError, AttributeError):  # asking it will show the cause
        return wanted, []
    if found == wanted:
        return wanted, []
    return found, [f"This {name} and its plan or provider do not list {wanted.model}, so its flagship is {found}."]


def flagship_in_plan(member: Member, settings: Settings) -> tuple[Member, list[str]]:
    """For an adviser whose model nobody has named. It is never one that may be billed outside the user's plan."""
    strongest, notices = flagship(member, settings)
    included = row_of(member.harness).flagship_of_every_plan
    if not included or settings.names_flagship(member.harness) or not billing_warnings([strongest], settings):
        return strongest, notices
    chosen = strongest._replace(model=included)
    reason = f"{strongest.model} may be billed outside your plan, and --max asks for it"
    return chosen, [*notices, f"The adviser is {chosen}: {reason}."]


def without_router(member: Member, settings: Settings) -> tuple[Member, list[str]]:
    """An adviser is one model. Where its CLI would leave the choice to a router, it gets the flagship."""
    saved = _with_defaults(member, settings).model
    if member.model or not is_router(saved) or row_of(member.harness).flagship is None:
        return member, []
    chosen = member._replace(model=settings.flagship(member.harness).model)
    return chosen, [f"{saved} is a router and not a model, so the adviser is {chosen}."]


def family(member: Member, settings: Settings) -> str:
    """Of the model that it would run, as far as its settings say."""
    return _with_defaults(member, settings).family


def _with_defaults(member: Member, settings: Settings) -> Member:
    try:
        return harness_named(member.harness).with_defaults(member, host_for(member.harness, settings))
    except ResearchKitError:
        return member


def billing_warnings(members: Iterable[Member], settings: Settings) -> list[str]:
    warnings = []
    for member in (member for member in members if programs.find(member.harness)):
        harness = harness_named(member.harness)
        if harness.may_bill_extra:
            with contextlib.suppress(ResearchKitError):
                host = Installed(member.harness, settings).host
                warnings.append(harness.billing_warning(harness.with_defaults(member, host), host))
    return [warning for warning in dict.fromkeys(warnings) if warning]
