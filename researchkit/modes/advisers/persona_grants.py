"""What a persona gets of what its file asks for. A file can narrow what a member may do, and never widen it."""

import os
from pathlib import Path
from typing import NamedTuple

from researchkit.config.paths import real_path
from researchkit.config.settings import load_settings
from researchkit.harnesses import harness_named
from researchkit.harnesses.contract import READ_TOOLS, Tool
from researchkit.modes.advisers.persona_files import Persona, PersonaError
from researchkit.project.secrets import Secrets
from researchkit.project.tree import OffLimits, Outside, Tree

_MODES_THAT_EDIT = ("auto", "acceptEdits", "bypassPermissions")


class Grant(NamedTuple):
    cwd: Path
    extra_dirs: list[Path]
    tools: list[Tool]
    refusals: list[PersonaError]


def tree_of(project: Path) -> Tree:
    return Tree(project, Secrets.of([project], load_settings(), search=False))


def grant(persona: Persona, tree: Tree) -> Grant:
    refusals = _refused_settings(persona)

    def granted_folders(key: str, paths: tuple[str, ...]) -> list[Path]:
        folders = []
        for path in paths:
            try:
                folder = _folder(persona, tree, path)
            except OffLimits as error:
                refusals.append(persona.fault(key, f"{path} not granted: it is {error}.", "Name a project folder."))
                continue
            if not os.path.isdir(folder):
                raise persona.fault(key, f"{path} is not a folder.", "Give a path from the project's root.")
            folders.append(folder)
        return folders

    cwd = tree.root
    if persona.fields.cwd and (folders := granted_folders("cwd", (persona.fields.cwd,))):
        cwd = folders[0]
    extra_dirs = granted_folders("additional_dirs", persona.fields.additional_dirs)
    return Grant(cwd=cwd, extra_dirs=extra_dirs, tools=_tools(persona), refusals=refusals)


def _tools(persona: Persona) -> list[Tool]:
    allowed = {name.lower() for name in persona.fields.allowed_tools}
    # A rule such as Read(secrets/**) cannot be honoured in part, so it takes the whole tool away.
    denied = {name.partition("(")[0].lower() for name in persona.fields.disallowed_tools}
    return [tool for tool in READ_TOOLS if tool in allowed and tool not in denied]


def _refused_settings(persona: Persona) -> list[PersonaError]:
    fields = persona.fields
    refusals = [persona.fault(key, why, "Remove the line.") for key, why in persona.left_out.items()]
    other_tools = [name for name in fields.allowed_tools if name.lower() not in READ_TOOLS]
    if other_tools:
        message = f"{', '.join(other_tools)} not granted: advisers only have Read, Glob and Grep."
        refusals.append(persona.fault("allowed_tools", message, "List only those."))
    if fields.permission_mode in _MODES_THAT_EDIT:
        message = f"permission_mode {fields.permission_mode} not granted: advisers never edit."
        refusals.append(persona.fault("permission_mode", message, "Remove the line."))
    if fields.max_budget_usd and not harness_named(persona.member.harness).caps_budget:
        message = f"max_budget_usd is unsupported on {persona.member.harness}, which reports no cost."
        refusals.append(persona.fault("max_budget_usd", message, "Bound it with max_turns."))
    return refusals


def _folder(persona: Persona, tree: Tree, path: str) -> Path:
    """Only a persona of the user's own may name a folder outside the project. Raises OffLimits."""
    is_from_project = persona.origin == "project"
    base = persona.path.parents[2] if is_from_project else tree.root
    spelt = base / os.path.expanduser(path)
    try:
        _, relative = tree.locate(str(spelt))
    except Outside:
        if is_from_project:
            raise
        return real_path(spelt)
    return tree.root / relative
