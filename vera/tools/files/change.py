"""A change to a file. Its bytes are worked out before the user is asked, so the diff shown is the change made."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vera.checkpoints.diffs import unified_diff
from vera.diffs import CUT_SHORT
from vera.files import check_writable, rewrite_file
from vera.messages.markers import markers_in
from vera.messages.tooling import Approval, FileChange, ToolOutput
from vera.secrets.masking import WRITES_MASK, adds_mask
from vera.tools.action import FAILURES, Action, Progress, ToolError
from vera.tools.files.content import LOADED_LIMIT, FileText
from vera.tools.files.lines import count_lines
from vera.tools.files.paths import check_project_is_there, missing
from vera.tools.permissions.grants import Forbidden, Question
from vera.tools.workspace import Target, Workspace

_LOGGED_DIFF = 200_000
_LOCK_SECONDS = 10


def current_bytes(target: Target) -> bytes | None:
    """None if there is no such file."""
    try:
        with target.open() as file:
            data = file.read(LOADED_LIMIT + 1)
    except FileNotFoundError:
        return None
    if len(data) > LOADED_LIMIT:
        raise ToolError(f"{target.name} is over {LOADED_LIMIT >> 20} MB, too large to edit or overwrite. Use bash.")
    return data


def existing_bytes(workspace: Workspace, target: Target) -> bytes:
    if (data := current_bytes(target)) is None:
        raise ToolError(f"{missing(workspace, target)} Use write to create a file.")
    return data


def as_text(target: Target, data: bytes) -> FileText:
    if (file := FileText.decode(data)).is_binary:
        raise ToolError(f"{target.name} is a binary file, not text. Change or remove it with bash.")
    return file


def logged_diff(diff: str) -> str:
    return diff if len(diff) <= _LOGGED_DIFF else diff[:_LOGGED_DIFF] + CUT_SHORT


def planned(workspace: Workspace, target: Target, plan: Callable[[], Action]) -> Action:
    if refusal := forbidden(workspace, target):
        return refusal
    try:
        return plan()
    except FAILURES as error:
        return failure(workspace, target, error)


def forbidden(workspace: Workspace, target: Target) -> Action | None:
    """The refusal, where the mode allows no change at all."""
    try:
        workspace.permissions.to_change(target.path, Approval(""))
    except Forbidden as error:
        return Action.failing(error, "changed", target.name)
    return None


def failure(workspace: Workspace, target: Target, error: Exception) -> Action:
    """The reason why a change cannot be made tells of the file's content, so giving it is a read."""
    question = workspace.to_read(target, detail="The change cannot be made. Saying why may quote the file.")
    return Action.failing(error, "changed", target.name, question)


class Change(Struct, frozen=True, dict=True):
    """None stands for no file."""

    workspace: Workspace
    target: Target
    before: bytes | None
    after: bytes | None
    new_mode: int = 0o666

    @cached_property
    def _texts(self) -> tuple[str, ...]:
        files = (FileText.decode(data or b"") for data in (self.before, self.after))
        return tuple("" if file.is_binary else file.text for file in files)

    @cached_property
    def diff(self) -> str:
        return unified_diff(*self._texts)

    def checked(self) -> "Change":
        """Models imitate the markers and masks that they see in place of text. None of those may reach a file."""
        before, after = self._texts
        if adds_mask(before, after):
            raise ToolError(WRITES_MASK)
        for marker in markers_in(after):
            if marker not in before:
                raise ToolError(
                    f"Nothing was changed: {marker} stands for text that was left out, and is not part of the file. "
                    "Write the real text out in full; read or recall can fetch it."
                )
        self._check_possible()
        return self

    def question(self) -> Question | None:
        verb = "Delete" if self.after is None else "Create" if self.before is None else "Edit"
        approval = Approval(f"{verb} {self.target.name}", self.diff, "diff", self.target.name)
        ask = self.workspace.permissions.to_delete if self.after is None else self.workspace.permissions.to_change
        return ask(self.target.path, approval)

    def action(self, report: ToolOutput) -> Action:
        async def perform(_: Progress) -> ToolOutput:
            return self.completed(report, await self.apply())

        return Action(perform, "changed", self.target.name, self.question())

    def completed(self, report: ToolOutput, made: FileChange) -> ToolOutput:
        lines, diff = count_lines(self._texts[1]), logged_diff(self.diff)
        return replace(report, file_lines=lines, digest=made.after or "", diff=diff, changes=(made,))

    def check_still_applies(self) -> None:
        self._check_possible()
        if current_bytes(self.target) != self.before:
            raise ToolError(f"{self.target.name} changed while this call waited, so it was left alone. Read it again.")

    def _check_possible(self) -> None:
        check_project_is_there(self.workspace, self.target)
        check_writable(self.target.path)

    async def apply(self) -> FileChange:
        path = self.target.path
        async with self.workspace.checkpoints.editing(path, self.before, self.after) as made, _locked(path):
            self.check_still_applies()
            if self.after is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                rewrite_file(path, self.after, new_mode=self.new_mode)
        return made


@asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    """Keeps another Vera from changing the file between the last look at it and the write.

    The lock is on its folder, since a write puts a new file in its place; a file with hard links is never replaced.
    """
    has_links = path.exists() and path.stat().st_nlink > 1
    descriptor = os.open(path if has_links else next(folder for folder in path.parents if folder.exists()), os.O_RDONLY)
    try:
        async with asyncio.timeout(_LOCK_SECONDS):
            while not _try_lock(descriptor):
                await asyncio.sleep(0.002)
    except TimeoutError:
        raise ToolError("Another program has the file's folder locked, so nothing was changed.") from None
    else:
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    with suppress(OSError):  # some network file systems have no locks
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
