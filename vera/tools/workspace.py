"""What every tool is handed: the project, the conversation and its guards, and where a path leads."""

import os
import stat
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from vera.checkpoints.checkpoints import Checkpoints
from vera.messages.tooling import Approval
from vera.project import Project, within
from vera.secrets.masking import Masker
from vera.store.conversation import Conversation
from vera.text import encodable
from vera.tools.action import ToolError
from vera.tools.permissions.grants import Question
from vera.tools.permissions.rules import Permissions
from vera.tools.shell.runner import CommandRunner

_LONGEST_PATH = 4096


class Target(Struct, frozen=True):
    path: Path  # absolute, symlinks resolved
    name: str  # from the working folder, if it is inside the project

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


class Workspace(Struct, dict=True):
    """A subagent has one of its own, with its own conversation."""

    project: Project
    conversation: Conversation
    permissions: Permissions
    runner: CommandRunner
    checkpoints: Checkpoints
    masker: Masker
    result_bytes: Callable[[], int]  # the most that one result may hold

    @property
    def folder(self) -> Path:
        return self.project.folder

    @cached_property
    def saved_outputs(self) -> Path:
        return Path(os.path.realpath(self.conversation.outputs.folder))

    def locate(self, given: str) -> Target:
        if not given or "\0" in given or len(given) > _LONGEST_PATH:
            raise ToolError(f"A path must have 1 to {_LONGEST_PATH:,} characters, and no NUL.")
        spelled = self.folder / os.path.expanduser(given)
        as_commands_see_it = Path(os.path.normpath(spelled))
        if (on_host := self.runner.on_host(as_commands_see_it)) != as_commands_see_it:
            return Target(Path(os.path.realpath(on_host)), encodable(str(as_commands_see_it)))
        path = Path(os.path.realpath(spelled))
        name = os.path.relpath(path, self.folder) if within(path, self.project.root) else str(path)
        return Target(path, encodable(name))

    def is_saved_output(self, path: Path) -> bool:
        return within(path, self.saved_outputs)

    def to_read(self, target: Target, verb: str = "Read", detail: str = "") -> Question | None:
        question = self.permissions.to_read(target.path, Approval(f"{verb} {target.name}", detail))
        return None if question is None or self.is_saved_output(target.path) else question
