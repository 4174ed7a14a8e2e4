"""What Claude Code, Codex and Gemini CLI send to a hook, and what they take back."""

from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from researchkit.config.vendors import family_of
from researchkit.errors import ResearchKitError


class ProposedPlan(BaseModel):
    plan: str = ""
    path: str | None = Field(default=None, alias="planFilePath")


class Moment(BaseModel):
    session_id: str
    cwd: str | None = None
    hook_event_name: str = ""
    model: str | None = None
    prompt_id: str | None = None  # Claude Code's name for the user's request
    turn_id: str | None = None  # Codex's
    stop_hook_active: bool = False  # the agent is going on because a hook sent it back
    tool_input: ProposedPlan = ProposedPlan()

    @classmethod
    def parse(cls, text: str) -> "Moment":
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            hint = "Your agent runs this command, once you have run `researchkit hook on`."
            raise ResearchKitError("Standard input is not a hook's JSON.", hint) from None

    @property
    def request(self) -> str | None:
        return self.prompt_id or self.turn_id

    @property
    def family(self) -> str:
        """Of the agent's model."""
        if self.hook_event_name == "AfterAgent":
            return family_of("gemini", self.model)
        return family_of("codex" if self.turn_id else "claude", self.model)


class Reply(NamedTuple):
    to_user: str = ""
    to_agent: str = ""  # this sends it back

    def as_json(self, hook: str) -> dict[str, object]:
        """A plan is never said to be allowed, since that would approve it in the user's place."""
        reply: dict[str, object] = {"systemMessage": f"researchkit: {self.to_user}"}
        if not self.to_agent:
            return reply
        if hook == "stop":
            return reply | {"decision": "block", "reason": self.to_agent}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": self.to_agent}
        return reply | {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
