"""Why no compaction can be made, and what the user can do about it."""

from collections import Counter

from vera.config.policy import PIN_SHARE
from vera.context.snapshot import Snapshot
from vera.context.tokens import count
from vera.errors import ContextError
from vera.messages.entries import InstructionsEntry
from vera.text import plural


class NothingToCompact(ContextError):
    def __init__(self, reason: str = "There is not enough finished history to compact yet.") -> None:
        super().__init__(reason)


class NoRoom(ContextError):
    """What cannot be summarized is too large by itself."""


def _pinned(snapshot: Snapshot) -> int:
    return sum(pin.tokens for pin in snapshot.pins)


def _folder_instructions(snapshot: Snapshot) -> list[InstructionsEntry]:
    return [item.entry for item in snapshot.items if isinstance(item.entry, InstructionsEntry)]


def no_room(snapshot: Snapshot, history: int) -> NoRoom:
    """`history` is the least that the messages can shrink to, in local tokens."""
    pinned, instructions = _pinned(snapshot), sum(entry.tokens for entry in _folder_instructions(snapshot))
    sizes = {
        "the instructions and tool definitions": snapshot.fixed + instructions,
        "the latest messages": history - pinned - instructions,
        "the pins": pinned,
    }
    largest = max(sizes, key=sizes.__getitem__)
    return NoRoom(
        f"{largest} take {snapshot.scaled(sizes[largest]):,} tokens, which leaves no room for a summary under the "
        f"trigger of {snapshot.policy.trigger:,}. {how_to_make_room(snapshot)}"
    )


def how_to_make_room(snapshot: Snapshot) -> str:
    advice = []
    if (pinned := _pinned(snapshot)) > snapshot.share(PIN_SHARE):  # they were made under a larger window
        pins = plural(len(snapshot.pins), "pin")
        advice.append(f"{snapshot.scaled(pinned):,} tokens are held by {pins}; /unpin frees them.")
    files = {path: count(text) for path, text in snapshot.instruction_files.items()}
    files |= {entry.path: entry.tokens for entry in _folder_instructions(snapshot)}
    if sum(files.values()) > snapshot.share(PIN_SHARE):
        largest = (f"{path} ({snapshot.scaled(tokens):,} tokens)" for path, tokens in Counter(files).most_common(3))
        advice.append(f"Shorter instructions would make room: {', '.join(largest)}.")
    if snapshot.policy.window:
        advice.append("Raise the context limit, or use a model with a larger window.")
    else:
        advice.append("Raise compaction.trigger_tokens.")
    return " ".join(advice)
