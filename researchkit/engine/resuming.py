"""Whether a seat's vendor session can be resumed, and what a resumed one has spent."""

import hashlib

from researchkit.engine.workspace import Workspace
from researchkit.harnesses.events import Spent
from researchkit.sessions.model import Memory, Policy, Usage


def frozen_setting(policy: Policy, workspace: Workspace) -> str:
    """A digest of what vendors freeze when a session opens: its instructions, and for some its folder and tools."""
    tools = policy.tools if policy.access == "project" else workspace.tools(policy)
    frozen: tuple[object, ...] = (str(workspace.project), policy.system, policy.replace_system, tools, [])
    return hashlib.sha256(repr(frozen).encode()).hexdigest()[:16]  # stored, so another formula rebuilds every seat


def usage_of(spent: Spent, memory: Memory) -> Usage:
    """What one run spent. Where a vendor reports a running total, `memory` keeps that."""
    reported = Usage(input_tokens=spent.input_tokens, output_tokens=spent.output_tokens, cost_usd=spent.cost_usd)
    if not spent.running_total:
        return reported
    earlier = memory.totals
    memory.totals = reported
    return reported.since(earlier) if memory.vendor_id else reported
