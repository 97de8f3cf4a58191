"""The working folder as the file tools see it: where a path leads, and which files the model knows."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from vera.messages.entries import Entry, ResultEntry, RewindEntry, UserEntry
from vera.messages.tooling import Approval
from vera.store.conversation import Conversation
from vera.text import encodable
from vera.tools.action import Question, ToolError
from vera.tools.permissions.rules import Permissions, within

_LONGEST_PATH = 4096


@dataclass(frozen=True, slots=True)
class Target:
    path: Path  # absolute, symlinks resolved
    name: str  # relative if inside the working folder

    def check_unmoved(self) -> None:
        """A symlink made while the user was deciding must not lead the action elsewhere."""
        if os.path.realpath(self.path) != str(self.path):
            raise ToolError(f"{self.name} now leads somewhere else, so nothing was done. Try again.")

    def open(self) -> BinaryIO:
        self.check_unmoved()
        mode = self.path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise ToolError(f"{self.name} is a folder, not a file.")
        if not stat.S_ISREG(mode):
            raise ToolError(f"{self.name} is a pipe, socket or device, not a regular file.")
        return self.path.open("rb")


def is_binary(start: bytes) -> bool:
    return b"\0" in start[:8192]


class Workspace:
    def __init__(self, folder: Path, conversation: Conversation, permissions: Permissions) -> None:
        self.folder = Path(os.path.realpath(folder))
        self.conversation = conversation
        self.permissions = permissions
        self.saved_outputs = Path(os.path.realpath(conversation.outputs.folder))
        self.known: dict[Path, str] = {}  # SHA-256 of each file as the model last saw it
        conversation.observers.append(self._forget_on_rewind)

    def _forget_on_rewind(self, entry: Entry) -> None:
        if isinstance(entry, RewindEntry):
            self.known.clear()

    def locate(self, given: str) -> Target:
        if not given or "\0" in given or len(given) > _LONGEST_PATH:
            raise ToolError(f"A path must have 1 to {_LONGEST_PATH:,} characters, and no NUL.")
        path = Path(os.path.realpath(self.folder / os.path.expanduser(given)))
        return Target(path, encodable(str(path.relative_to(self.folder) if within(path, self.folder) else path)))

    def is_saved_output(self, path: Path) -> bool:
        return within(path, self.saved_outputs)

    def to_read(self, target: Target, verb: str = "Read", detail: str = "") -> Question | None:
        question = self.permissions.to_read(target.path, Approval(f"{verb} {target.name}", detail))
        return None if question is None or self.is_saved_output(target.path) else question

    def knows(self, target: Target, digest: str) -> bool | None:
        """Whether the file is as the model last saw it; None if it has never seen the file."""
        if target.path in self.known:
            return self.known[target.path] == digest
        edited = None  # whether the latest edit left it so, which counts only if the file was seen before that
        for entry in reversed(self.conversation.live):  # what it saw before a resume or a rewind
            match entry:
                case ResultEntry(changes=(change,)) if change.path == str(target.path):
                    edited = change.after == digest if edited is None else edited
                    if entry.name == "write":
                        return edited
                case _ if _shows(entry, target.name):
                    changed_at = round(target.path.stat().st_ctime, 3)  # as the log rounds its own times
                    return changed_at <= entry.at if edited is None else edited
        return None


def _shows(entry: Entry, name: str) -> bool:
    if isinstance(entry, UserEntry):
        return any(attachment.name == name for attachment in entry.attachments)
    return isinstance(entry, ResultEntry) and (entry.effect, entry.is_error, entry.subject) == ("read", False, name)
