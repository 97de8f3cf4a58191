"""What a session tells its front end. Listeners run on the turn's own path, so they only take note."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from vera.messages.chat import StreamEvent, ToolCall
from vera.messages.entries import Entry
from vera.messages.tooling import Prompt, ToolKind

Level = Literal["info", "warning", "error"]
SHELL_CALL_ID = "shell"  # stands for the call while the user's own command runs


@dataclass(frozen=True, slots=True)
class Appended:
    """An entry is on disk. An assistant entry takes the place of the text streamed before it."""

    entry: Entry


@dataclass(frozen=True, slots=True)
class ToolStarted:
    call: ToolCall
    subject: str = ""
    kind: ToolKind = "other"


@dataclass(frozen=True, slots=True)
class ToolProgress:
    """More clean output of a running command, or a line about a subagent's latest step."""

    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    """A passing message that is not stored."""

    text: str
    level: Level = "info"


@dataclass(frozen=True, slots=True)
class Changed:
    """The session's model, policy, activity or queue changed."""


@dataclass(frozen=True, slots=True)
class Reloaded:
    """The history was replaced: another conversation, or a rewind."""


@dataclass(frozen=True, slots=True)
class HandedBack:
    """Messages that were not sent, for the user to edit. `refused` says that Vera would not take the first."""

    prompts: tuple[Prompt, ...]
    refused: bool = False


Event = StreamEvent | Appended | ToolStarted | ToolProgress | Notice | Changed | Reloaded | HandedBack
Listener = Callable[[Event], None]
