"""What a session tells its front end. Listeners run on the turn's own path, so they only take note."""

from collections.abc import Callable
from dataclasses import dataclass

from vera.messages.chat import StreamEvent, ToolCall
from vera.messages.entries import Entry


@dataclass(frozen=True, slots=True)
class Appended:
    """An entry is on disk. An assistant entry takes the place of the text streamed before it."""

    entry: Entry


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ToolProgress:
    """More clean output of a running command, or a line about a subagent's latest step."""

    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    """A passing message that is not stored."""

    text: str


@dataclass(frozen=True, slots=True)
class Changed:
    """The session's model, policy, activity or queue changed."""


@dataclass(frozen=True, slots=True)
class Reloaded:
    """The history was replaced: another conversation, or a rewind."""


Event = StreamEvent | Appended | ToolStarted | ToolProgress | Notice | Changed | Reloaded
Listener = Callable[[Event], None]
