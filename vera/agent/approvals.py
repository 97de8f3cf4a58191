"""Putting a question to the user, and what their answer means for the call that asked."""

from msgspec import Struct

from vera.agent.runtime import Runtime
from vera.messages.tooling import Approval
from vera.tools.action import Action

_NO_ONE_TO_ASK = "Refused: this needs the user's approval, and Vera is running without the screen and without --yes."


class TurnStopped(Exception):
    """The user answered a question by stopping the turn."""


class Refusal(Struct, frozen=True):
    text: str  # for the model
    reason: str = ""  # the user's own words
    stops_turn: bool = False


async def refusal_of(runtime: Runtime, approval: Approval, action: Action | None = None) -> Refusal | None:
    """None means go ahead. The answer "always" grants what `action` offered."""
    if runtime.approver is None:
        runtime.notify_if_unattended(f"Refused, as nobody is there to ask. {approval.headline}")
        return Refusal(_NO_ONE_TO_ASK)
    decision = await runtime.approver(approval)
    if decision.answer == "always" and action:
        runtime.permissions.grant(action)
        runtime.runner.mode_changed(runtime.permissions.mode)
        runtime.changed()
    if decision.answer in ("yes", "always"):
        return None
    reason = runtime.masker.mask(decision.reason)
    text = f"The user refused this call: {reason}" if reason else "The user refused this call."
    return Refusal(text, reason, stops_turn=decision.answer == "stop")
