"""What to change when the server refuses a request, so that the next try differs from the last."""

from vera.context.compaction.compactor import Compactor
from vera.context.compaction.notes import without_images
from vera.context.compaction.plans import measured
from vera.context.compaction.tuning import AFTER_OVERFLOW
from vera.context.state import ContextState
from vera.errors import ImageRejected, ModelError, Overflow, PayloadTooLarge, ReplayRejected
from vera.messages.chat import AssistantMessage
from vera.messages.entries import CompactionEntry, NoticeEntry


async def recover(compactor: Compactor, error: ModelError) -> bool:
    """Whether the request has changed in a way that is worth another try."""
    state = compactor.state
    if isinstance(error, ReplayRejected):
        return _drop_replay(state)
    if isinstance(error, ImageRejected | PayloadTooLarge) and _drop_images(state, error):
        return True
    return isinstance(error, Overflow | PayloadTooLarge) and await _shrink(compactor, error)


def _drop_replay(state: ContextState) -> bool:
    messages = (item.message for item in state.projection.items)
    if not any(isinstance(message, AssistantMessage) and message.replay for message in messages):
        return False
    state.conversation.append(measured(state, CompactionEntry(method="repair", drops_replay=True)))
    return True


def _drop_images(state: ContextState, error: ModelError) -> bool:
    showing = [item for item in state.projection.items if getattr(item.message, "images", ())]
    if not showing:
        return False
    # For size the oldest can best be spared. A refusal is most likely about the newest: the others went through.
    half = (len(showing) + 1) // 2
    going = showing[:half] if isinstance(error, PayloadTooLarge) else showing[-half:]
    text = f"Some images are no longer sent, because the server refused the request: {error}"
    state.conversation.append(NoticeEntry(text=text, level="warning"))
    repair = CompactionEntry(method="repair", rewrites=tuple(map(without_images, going)))
    state.conversation.append(measured(state, repair))
    return True


async def _shrink(compactor: Compactor, error: ModelError) -> bool:
    state = compactor.state
    refused = state.projection.tokens
    if isinstance(error, Overflow) and (error.counted or error.limit):
        at_least = error.counted or max(state.request_tokens(), int((error.limit or 0) / AFTER_OVERFLOW))
        state.meter.report(state.model_ref, at_least, refused)
    if state.request_tokens() <= state.policy.max_request:
        # By all that is known the request fitted, so the window must be smaller than believed.
        state.suspected_limit = int(state.request_tokens() * AFTER_OVERFLOW)
    await compactor.make_room(serial=True)
    # With auto-compact off, the next try stops short of sending and says what to do.
    return state.projection.tokens < refused or not state.policy.auto
