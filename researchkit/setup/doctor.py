"""Whether each harness is ready, and the fix for each problem. Only a probe spends tokens."""

import contextlib
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from researchkit import __version__
from researchkit.config.endpoints import row_of
from researchkit.config.members import Member
from researchkit.config.paths import sessions_dir, settings_path
from researchkit.config.presets import Choice
from researchkit.config.settings import Settings, load_settings
from researchkit.config.vendors import same_model, vendors, version_key
from researchkit.drill.pinned import node_version
from researchkit.engine import models, quotas
from researchkit.engine.confinement import os_layer, require_layers
from researchkit.engine.installed import Installed, host_for
from researchkit.engine.seating import choose_seats
from researchkit.errors import Kind, Problem, ResearchKitError
from researchkit.harnesses.contract import Account
from researchkit.harnesses.failures import problem_of
from researchkit.setup import probe, saving
from researchkit.setup.reports import DoctorReport, HarnessCheck, MemberCheck, OsLayerCheck
from researchkit.text.redaction import Redactor


def examine(
    choice: Choice, project: Path, *, probe: Callable[[str], None] | None = None, save: bool = False
) -> DoctorReport:
    """Every harness is examined; `ok` is about those chosen. `probe` is told what will be spent, and then it is."""
    settings = load_settings()
    seating = choose_seats(choice, project)
    chosen = list(seating.join)
    names = _harnesses_to_check(choice, chosen)
    with ThreadPoolExecutor(max_workers=max(len(names), 1)) as pool:
        checks = list(pool.map(partial(_check_harness, chosen=chosen, settings=settings), names))
    layer = os_layer(settings)
    report = DoctorReport(
        ok=all(check.ready for check in checks if check.chosen),
        researchkit=__version__,
        platform=f"{platform.system()} {platform.release()}, Python {platform.python_version()}",
        os_layer=OsLayerCheck(name=layer.name, works=layer.problem is None, problem=layer.problem, fix=layer.fix),
        config=str(settings_path()),
        sessions_dir=str(sessions_dir()),
        harnesses=checks,
        notices=[*map(str, seating.skipped), *seating.notices],
    )
    if probe:
        _add_probe(report, chosen, settings, say=probe)
    for name in names:
        with contextlib.suppress(ResearchKitError):
            host = host_for(name, settings)
            _redact(report, Redactor(host.env, host.files.values()))
    if save:
        report.saved = saving.save(report, chosen, settings, only_chosen=choice.names_members)
        report.ok = True
    return report


def _harnesses_to_check(choice: Choice, chosen: list[Member]) -> list[str]:
    named = list(dict.fromkeys(member.harness for member in chosen))
    clis = [name for name in vendors() if name in named or not choice.harnesses]
    return clis + [name for name in named if name not in vendors()]


def _check_harness(name: str, *, chosen: list[Member], settings: Settings) -> HarnessCheck:
    members = [member for member in chosen if member.harness == name]
    check = HarnessCheck(harness=name, chosen=bool(members))
    if not members:
        members = [Member(name)]
    try:
        installed = Installed(name, settings)
        _check_program(check, installed)
        account = _check_account(check, installed)
        # Advisers and --max use the flagship, whatever is chosen here.
        check.billing_warnings = models.billing_warnings([*members, settings.flagship(name)], settings)
        for member in members:
            _check_member(check, installed.with_defaults(member), account)
        check.layers = require_layers(settings)
    except ResearchKitError as error:
        check.installed = error.problem.kind != Kind.NOT_INSTALLED
        check.problems.append(error.problem)
    check.ready = not check.problems
    check.quota_error = quotas.last_error(name)
    return check


def _check_program(check: HarnessCheck, installed: Installed) -> None:
    vendor = installed.vendor
    check.installed = True
    check.path = str(installed.program)
    check.version = installed.version
    check.caveats = list(installed.harness.caveats)
    if installed.version and vendor.pinned and version_key(installed.version) > version_key(vendor.pinned):
        check.caveats.append(f"It is newer than {vendor.pinned}, the last tested. Run `researchkit doctor --drill`.")
    runs_on_node = installed.program.resolve().suffix in (".js", ".mjs")
    if runs_on_node and node_version() < vendor.node:
        message = f"It needs Node {vendor.node} or later."
        check.problems.append(Problem(kind=Kind.NOT_INSTALLED, message=message, hint="Upgrade Node."))
    installed.require_safe_version()
    check.version = installed.version  # that may have asked for it again


def _check_account(check: HarnessCheck, installed: Installed) -> Account:
    harness = installed.harness
    installed.probe(harness.account_probes(installed.host))
    account = harness.account(installed.host)
    check.logged_in = account.billing is not None
    check.billing = account.billing
    if account.models is not None:
        check.models = list(account.models)
    check.caveats += account.notes
    if not check.logged_in:
        not_logged_in = problem_of(harness.name, Kind.AUTH, "It is not logged in.")
        check.problems.append(not_logged_in)
    return account


def _check_member(check: HarnessCheck, member: Member, account: Account) -> None:
    problem = _unknown_model_or_effort(member, account)
    known = None
    if account.models is not None:
        known = problem is None
    check.members.append(MemberCheck(member=str(member), known=known))
    if problem:
        check.problems.append(problem)


def _unknown_model_or_effort(member: Member, account: Account) -> Problem | None:
    if account.models is None or member.model is None:
        return None
    matches = [model for model in account.models if same_model(member.model, model)]
    if not matches:
        aliases = row_of(member.harness).model_aliases or ()
        if member.model in aliases:
            return None
        hint = f"It lists {', '.join(account.models)}."
        return Problem(kind=Kind.MODEL, message=f"It does not list {member.model}.", hint=hint)
    efforts = account.models[matches[0]]
    if not efforts or member.effort is None or member.effort in efforts:
        return None
    hint = f"Use {', '.join(efforts)}."
    return Problem(kind=Kind.MODEL, message=f"{member.model} has no effort {member.effort}.", hint=hint)


def _add_probe(report: DoctorReport, chosen: list[Member], settings: Settings, *, say: Callable[[str], None]) -> None:
    """What a real question shows outranks what was inferred without one."""

    say(f"This spends tokens: one tiny question each for {', '.join(map(str, chosen))}.")
    for warning in models.billing_warnings(chosen, settings):
        say(warning)
    results = probe.ask(chosen)
    for check in report.harnesses:
        its_results = [result for result in results if result.harness == check.harness]
        for result in its_results:
            result.billing = check.billing
        if check.chosen:
            check.ready = all(result.ok for result in its_results)
    report.ok = all(result.ok for result in results)
    report.probe = results


def _redact(report: DoctorReport, redact: Redactor) -> None:
    """Changes each field that may repeat what a CLI or a setting said."""
    if report.os_layer.problem:
        report.os_layer.problem = redact(report.os_layer.problem)
    report.notices = [redact(notice) for notice in report.notices]
    for check in report.harnesses:
        check.billing_warnings = [redact(warning) for warning in check.billing_warnings]
        check.caveats = [redact(caveat) for caveat in check.caveats]
        check.problems = [
            replace(problem, message=redact(problem.message), hint=redact(problem.hint)) for problem in check.problems
        ]
    for result in report.probe or ():
        result.notes = [redact(note) for note in result.notes]
        if result.error:
            result.error = replace(result.error, message=redact(result.error.message))
