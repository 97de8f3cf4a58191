"""What a session tells its front end. Listeners run on the turn's own path, so they only take note."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from vera.messages.chat import StreamEvent, ToolCall
from vera.messages.entries import Entry
from vera.messages.tooling import Prompt, ToolKind

Level = Literal["info", "warning", "error"]
SHELL_CALL_ID = "shell"  # stands for the call while the user's own command runs


class Appended(Struct, frozen=True):
    """An entry is on disk. An assistant entry takes the place of the text streamed before it."""

    entry: Entry


class ToolStarted(Struct, frozen=True):
    call: ToolCall
    subject: str = ""
    kind: ToolKind = "other"


class ToolProgress(Struct, frozen=True):
    """More clean output of a running command, or a line about a subagent's latest step."""

    call_id: str
    text: str


class Notice(Struct, frozen=True):
    """A passing message that is not stored."""

    text: str
    level: Level = "info"


class Changed(Struct, frozen=True):
    """The session's model, policy, activity or queue changed."""


class Reloaded(Struct, frozen=True):
    """The history was replaced: another conversation, or a rewind."""


class HandedBack(Struct, frozen=True):
    """Messages that were not sent, for the user to edit. `refused` says that Vera would not take the first."""

    prompts: tuple[Prompt, ...]
    refused: bool = False


Event = StreamEvent | Appended | ToolStarted | ToolProgress | Notice | Changed | Reloaded | HandedBack
Listener = Callable[[Event], None]
