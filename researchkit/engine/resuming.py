"""Whether a seat's vendor session can be resumed, and what a resumed one has spent."""

import hashlib

from researchkit.engine.workspace import Workspace
from researchkit.harnesses.contract import Harness
from researchkit.harnesses.events import Spent
from researchkit.sessions.model import Memory, Policy, Usage


def frozen_settings(policy: Policy, workspace: Workspace) -> list[str]:
    """Vendors freeze a session's instructions, and some its folder and tools, when it opens.

    The first digest is the one to store. The second is what release 0.1.0 stored, which froze added folders too.
    """
    tools = policy.tools if policy.access == "project" else workspace.tools(policy)
    frozen = (str(workspace.project), policy.system, policy.replace_system, tools)
    return [_digest((*frozen, folders)) for folders in ([], policy.extra_dirs)]


def reason_to_rebuild(memory: Memory, settings: list[str], harness: Harness) -> str | None:
    if memory.vendor_id is None:
        return None
    if memory.setting and memory.setting not in settings:  # an imported session has none
        return "its folder or instructions have changed"
    if memory.opened_in_project and not harness.resumes_in_any_folder:
        return f"an earlier release opened its session in the project, where {harness.name} no longer starts"
    return None


def usage_of(spent: Spent, memory: Memory) -> Usage:
    """What one run spent. Where a vendor reports a running total, `memory` keeps that."""
    reported = Usage(input_tokens=spent.input_tokens, output_tokens=spent.output_tokens, cost_usd=spent.cost_usd)
    if not spent.running_total:
        return reported
    earlier = memory.totals
    memory.totals = reported
    return reported.since(earlier) if memory.vendor_id else reported


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
