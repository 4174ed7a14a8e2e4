"""Where in a project the standing instruction can go without putting the team's own rules out of force.

Claude Code reads AGENTS.md only while there is no CLAUDE.md. Other agents read CLAUDE.md only while there is no
AGENTS.md. So to create either file can hide the other.
"""

import os
from pathlib import Path

from researchkit.config.paths import levels_in_repository
from researchkit.project import listing
from researchkit.setup import texts
from researchkit.setup.scope import Scope

_CLAUDE = "CLAUDE.md"
_AGENTS = "AGENTS.md"


def in_place_of(usual: Path, project: Path) -> Path:
    if usual.name != _CLAUDE:
        return usual
    levels = levels_in_repository(project)
    claudes = [level / folder / _CLAUDE for level in levels for folder in ("", ".claude")]
    if any(map(_has_rules, claudes)):
        return usual
    below = [project / name for name in listing.files_in(project) if os.path.basename(name) == _AGENTS]
    if any(map(_has_rules, [*(level / _AGENTS for level in levels), *below])):
        return project / _AGENTS
    return usual


def hidden_by(guide: Path) -> str | None:
    """The file of rules that this one has to point to."""
    would_hide = guide.name == _AGENTS and not _has_rules(guide) and _has_rules(guide.with_name(_CLAUDE))
    return _CLAUDE if would_hide else None


def _has_rules(guide: Path) -> bool:
    """Whether it holds anything but our instruction."""
    try:
        return bool(texts.without_instruction(Scope(None).read_text(guide)).strip())
    except (OSError, ValueError):
        return True
