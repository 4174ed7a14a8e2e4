"""What is settled about members before anything is stored or sent: which flagship there is, and who may be billed."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from researchkit.config import presets
from researchkit.config.members import Member, Skipped
from researchkit.config.presets import Choice
from researchkit.config.settings import Settings
from researchkit.engine.installed import Installed, host_for
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import CannotLaunch
from researchkit.process import programs


def choose(choice: Choice, settings: Settings, project: Path) -> tuple[list[Member], list[Skipped], list[str]]:
    """Who is asked, who is skipped, and notices."""
    chosen, skipped = presets.choose(choice, settings, project)
    if not choice.flagship:
        return chosen, skipped, []
    flagships = []
    notices = []
    for member in chosen:
        strongest, remarks = flagship(member.harness, settings)
        flagships.append(strongest)
        notices += remarks
    return flagships, skipped, notices


def flagship(name: str, settings: Settings) -> tuple[Member, list[str]]:
    """The strongest model that this CLI and plan have, and notices. One named in the config is never changed."""
    wanted = settings.flagship(name)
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
    except (CannotLaunch, LookupError, TypeError, AttributeError):  # asking it will show the cause
        return wanted, []
    if found == wanted:
        return wanted, []
    return found, [f"This {name} and its plan or provider do not list {wanted.model}, so its flagship is {found}."]


def billing_warnings(members: Iterable[Member], settings: Settings) -> list[str]:
    warnings = []
    for member in (member for member in members if programs.find(member.harness)):
        harness = harness_named(member.harness)
        if harness.may_bill_extra:
            with contextlib.suppress(CannotLaunch):
                host = Installed(member.harness, settings).host
                warnings.append(harness.billing_warning(harness.with_defaults(member, host), host))
    return [warning for warning in dict.fromkeys(warnings) if warning]
