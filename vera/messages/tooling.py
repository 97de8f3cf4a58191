"""What passes between tools, the turn loop and the person who approves."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from vera.messages.chat import Image


class FileChange(Struct, frozen=True):
    """What one call did to one file: enough to show it, undo it, and tell whether the file has changed since."""

    path: str  # absolute, with the symlinks of its folders resolved
    before: str | None  # the name of a copy, which is the SHA-256 of its bytes; None where there was no file
    after: str | None
    before_mode: int = 0  # as in st_mode; 0 if not known
    after_mode: int = 0
    new_folders: int = 0  # how many of the folders above it were made along with it
    order: int = 0  # parallel calls reach the log in the order that they end, not that of their changes


class Spill(Struct, frozen=True):
    """An output too large for memory. `ToolOutput.text` is then only its start."""

    path: str
    tail: str
    lines: int  # of the whole output
    complete: bool  # False if the file stopped at its size limit


Effect = Literal["read", "changed", "ran", "other"]
ToolKind = Literal["read", "search", "edit", "execute", "other"]
WorkMode = Literal["ask", "edits", "plan"]


class ToolOutput(Struct, frozen=True):
    """A tool's answer before it is capped."""

    text: str
    is_error: bool = False
    status: str = ""  # a last line that no cap removes, such as "[exit 3]"
    effect: Effect = "other"  # what the call was for, also when it failed
    subject: str = ""  # the path (relative if inside the folder), command or pattern
    span: tuple[int, int] | None = None  # first and last line of a read, or of the new text after an edit
    file_lines: int = 0  # of the whole file that was read or changed
    whole: bool = False  # all of the file's text is in this output or, after a write, in its call
    digest: str = ""  # SHA-256 of that file as the call left it
    gist: str = ""  # what a note should say once the text is trimmed, such as the files that a search hit
    server: str = ""  # the MCP server that answered
    shows_secrets: bool = False  # the user approved this file by name, so it is not masked
    is_skill: bool = False  # it stays whole for its turn
    steps: tuple[str, ...] = ()  # a subagent's, for the screen only
    diff: str = ""  # for the screen only
    images: tuple[Image, ...] = ()
    changes: tuple[FileChange, ...] = ()
    spill: Spill | None = None


class Prompt(Struct, frozen=True):
    """A message of the user's, as a front end hands it over."""

    text: str
    typed: str | None = None  # the part that was not pasted, in which alone an @ names a file; None is all of it
    given: tuple[ToolOutput, ...] = ()  # piped input, or the files that an editor embeds
    pictures: tuple[bytes, ...] = ()


class Approval(Struct, frozen=True):
    """A question to the user before a tool runs."""

    title: str  # "Edit src/app.py"
    detail: str = ""  # the whole command, diff or arguments
    detail_kind: Literal["text", "command", "diff"] = "text"
    path: str = ""  # the file that a diff is of
    warning: str = ""
    always: str = ""  # exactly what "always" would cover; empty if it is not offered
    call_id: str = ""  # the call that waits for the answer

    @property
    def headline(self) -> str:
        """The title, with the command if it is about one."""
        return f"{self.title}: {self.detail}" if self.detail_kind == "command" else self.title


class Decision(Struct, frozen=True):
    answer: Literal["yes", "always", "no", "stop"]  # "stop" refuses and ends the turn
    reason: str = ""


Approver = Callable[[Approval], Awaitable[Decision]]
