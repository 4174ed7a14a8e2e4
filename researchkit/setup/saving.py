"""`doctor --save`: making the members that are ready the user's default."""

import json
import os

from researchkit.config import private
from researchkit.config.documents import read_toml
from researchkit.config.members import Member
from researchkit.config.paths import config_dir, settings_path
from researchkit.config.settings import Settings
from researchkit.config.vendors import vendors
from researchkit.errors import Kind, ResearchKitError
from researchkit.setup.reports import DoctorReport, Saved

_DESCRIPTION = "Written by `researchkit doctor --save`, which replaces it. Change this line to keep your edits."


def save(report: DoctorReport, chosen: list[Member], settings: Settings, *, only_chosen: bool) -> Saved:
    """A CLI that is ready is saved whether or not it was chosen. An endpoint is saved only if it was named."""
    probed_well = {result.member for result in report.probe or () if result.ok}
    members: list[Member] = []
    for check in report.harnesses:
        named = [member for member in chosen if member.harness == check.harness]
        answered = [member for member in named if str(member) in probed_well]
        if check.ready and (named or not only_chosen):
            members += named or [Member(check.harness)]
        else:
            members += answered
    if not members:
        hint = "Run `researchkit doctor` for the fixes, or name an API model: --harnesses ollama:MODEL."
        problems = [problem for check in report.harnesses if check.chosen for problem in check.problems]
        if only_chosen and problems:
            hint = f"{problems[0].message} {problems[0].hint}"
        raise ResearchKitError("No member is ready, so nothing was saved.", hint, kind=Kind.NOT_INSTALLED, exit_code=1)

    path = config_dir() / "presets" / "default.toml"
    if os.path.lexists(path) and read_toml(path).get("description") != _DESCRIPTION:
        raise ResearchKitError(f"{path} is your own, so it was kept.", "Delete it, and save again.", exit_code=1)
    specs = [str(member) for member in members]
    private.make_dir(path.parent)
    private.write(path, f"description = {json.dumps(_DESCRIPTION)}\nmembers = {json.dumps(specs)}\n")
    left_out = [f"{member} is not ready, so it was left out." for member in chosen if member not in members]
    return Saved(path=str(path), members=specs, advice=[*left_out, *_advice(members, settings)])


def _advice(members: list[Member], settings: Settings) -> list[str]:
    advice = []
    if settings.preset != "default":
        advice.append(f"It is not used while {settings_path()} sets preset = {json.dumps(settings.preset)}.")
    if len(members) == 1:
        harness = members[0].harness
        models = vendors()[harness].two_models if harness in vendors() else ()
        pair = ",".join(f"{harness}:{model}" for model in models or ("MODEL", "ANOTHER"))
        advice.append(f"For a second opinion, seat two of its models: researchkit doctor --save --harnesses {pair}")
    elif len({member.family for member in members}) == 1:
        advice.append("These are of one family, so where they agree they count as one vendor.")
    return advice
