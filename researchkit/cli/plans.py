"""A dry run as Markdown."""

from researchkit.engine.preview import PlannedAttachment, PlannedMember, Preview
from researchkit.modes.registry import mode_of
from researchkit.text.markdown import listed
from researchkit.text.wording import paragraphs


def render(plan: Preview) -> str:
    return paragraphs(
        "## Dry run: nothing was sent or stored",
        f"Members could {_reach(plan)}, for {plan.timeout:g} s each.",
        listed("Members", map(_member, plan.members)),
        mode_of(plan.kind).render_task(plan.options),
        listed("Attached", map(_attachment, plan.attachments)),
        "### Question",
        plan.question,
        "With `--json`, each member's whole prompt is shown.",
    )


def _reach(plan: Preview) -> str:
    if plan.access == "web":
        return "search the web"
    if plan.access == "nothing":
        return "use no tool"
    return "read " + " and ".join(f"`{folder}`" for folder in (plan.cwd, *plan.added_dirs))


def _attachment(item: PlannedAttachment) -> str:
    if item.bytes is None:
        return f"`{item.name}`, {item.characters:,} characters"
    return f"`{item.name}`, {item.bytes:,} bytes, as a file"


def _member(member: PlannedMember) -> str:
    model = f"{member.model or 'its default model'}, effort {member.effort or 'default'}"
    state = f"resumes {member.resumes}" if member.resumes else "new conversation"
    where = f"`{member.program}`" if member.program else "**not installed**"
    sentences = [f"{member.seat}: {model}; {state}; {len(member.prompt):,} characters; {where}.", *member.notes]
    if member.error:
        sentences.append(f"**It would fail:** {member.error.message}")
    return " ".join(sentences)
