"""One conversation's checkpoints, which its subagents share."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from vera.checkpoints.copies import Copies, digest
from vera.checkpoints.database import reason
from vera.checkpoints.net import changes_in, net_changes
from vera.checkpoints.review import FileDiff, file_diff
from vera.checkpoints.undo import UndoPlan, carry_out, missing_folders, plan_undo
from vera.errors import StoreError, VeraError
from vera.messages.entries import RewindEntry
from vera.messages.tooling import FileChange
from vera.project import Project, within
from vera.store.conversation import Conversation
from vera.text import encodable, plural

if TYPE_CHECKING:
    from vera.checkpoints.mirror import Mirror

T = TypeVar("T")

_LEFT_NAMED = 10


class Watch(Struct):
    """What one call changed."""

    changes: tuple[FileChange, ...] = ()
    problem: str = ""  # why its changes cannot be recorded, or could not be


class Totals(Struct, frozen=True):
    files: int = 0
    added: int = 0
    removed: int = 0


async def _to_the_end(work: asyncio.Future[T], on_cancel: Callable[[], None] = lambda: None) -> T:
    """Cancelling takes effect once `work` is over, so that what it holds is never used by two threads."""
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        on_cancel()
        while not work.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([work])
        if not work.cancelled():
            work.exception()  # or asyncio would print it
        raise


async def _in_thread(work: Callable[[], T], on_cancel: Callable[[], None] = lambda: None) -> T:
    return await _to_the_end(asyncio.ensure_future(asyncio.to_thread(work)), on_cancel)


@contextmanager
def _nothing_changed_on_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"Nothing was changed, as Vera could not save a copy for undo: {reason(error)}.") from None


class Checkpoints:
    def __init__(self, project: Project, conversation: Conversation, data_folder: Path) -> None:
        self.unprotected: tuple[Path, ...] = ()  # what the latest checkpoint could not copy, and no tool rebuilds
        self._project, self._conversation, self._data_folder = project, conversation, data_folder
        self._copies = Copies(conversation.copies_folder)
        self._mirror: Mirror | None = None
        self._lock = asyncio.Lock()  # over the mirror, and from an edit's copy to its write
        self._watches: list[Watch] = []

    @cached_property
    def _order(self) -> Iterator[int]:
        return count(max((change.order for change in changes_in(self._conversation.entries)), default=0) + 1)

    @asynccontextmanager
    async def editing(self, path: Path, before: bytes | None, after: bytes | None) -> AsyncIterator[FileChange]:
        """Around a change to one file, whose two versions are known. None stands for no file."""
        name = encodable(str(path))
        async with self._lock:
            if self._watches:
                await self._catch_up(self._watches[0])
            await self._conversation.sync()
            with _nothing_changed_on_failure():
                await _in_thread(lambda: self._copies.keep((name, v) for v in (before, after) if v is not None))
            mode = 0
            with suppress(OSError):
                mode = path.lstat().st_mode
            yield FileChange(
                name,
                None if before is None else digest(before),
                None if after is None else digest(after),
                before_mode=mode,
                after_mode=0 if after is None else mode,
                new_folders=missing_folders(path),
                order=next(self._order),
            )
            if self._watches and self._mirror:
                with suppress(OSError):
                    self._mirror.adopt(path)  # with no await, at which a cancel would lose the finished edit

    @asynccontextmanager
    async def watching(self, watch: Watch) -> AsyncIterator[None]:
        """Around a call that may change any file. Of calls that overlap, exactly one is credited with each change."""
        async with self._lock:
            async with asyncio.TaskGroup() as meanwhile:
                meanwhile.create_task(self._sync_or_leave_for_later())
                watch.problem = await self._catch_up(self._watches[0] if self._watches else None)
            if is_watched := not watch.problem:
                self._watches.append(watch)
        try:
            yield
        finally:
            if is_watched:
                await _to_the_end(asyncio.ensure_future(self._finish(watch)))

    async def _sync_or_leave_for_later(self) -> None:
        with suppress(StoreError):  # the end of the turn reports it
            await self._conversation.sync()

    async def _finish(self, watch: Watch) -> None:
        async with self._lock:
            try:
                watch.problem = await self._catch_up(watch)
            finally:
                self._watches = [other for other in self._watches if other is not watch]

    async def _catch_up(self, credited: Watch | None) -> str:
        """Bring the mirror up to date. Gives what kept it from that, if anything."""
        stopped = threading.Event()
        changes: list[FileChange] = []
        try:
            await _in_thread(lambda: self._update_mirror(changes if credited else None, stopped), stopped.set)
        except (VeraError, OSError) as error:
            return f"What commands change cannot be shown or undone: {self._explain(error)}."
        finally:
            if credited and changes:
                order = next(self._order)
                credited.changes += tuple(replace(change, order=order) for change in changes)
        return ""

    def _update_mirror(self, changes: list[FileChange] | None, stopped: threading.Event) -> None:
        from vera.checkpoints.mirror import Mirror  # many conversations never need it

        if self._project.is_too_wide:
            raise VeraError(f"{self._project.root} is too wide a folder to be a project")
        self._mirror = self._mirror or Mirror(self._project, self._data_folder, self._copies)
        self._mirror.catch_up(changes, stopped)
        self.unprotected = self._mirror.unprotected

    def _explain(self, error: VeraError | OSError) -> str:
        if isinstance(error, VeraError):
            return str(error)
        if not self._project.root.is_dir():
            return f"{self._project.root} is gone"
        return f"no checkpoint could be saved in {self._data_folder} ({reason(error)})"

    def _net(self, since: int) -> dict[str, list[FileChange]]:
        """Entries that were rewound count too, as their files may not have been put back."""
        changes = changes_in(self._conversation.entries[since:])
        began_in, folder = self._conversation.header.folder, str(self._project.folder)
        # A project that is gone was most likely renamed to the present one. A subfolder that is gone was not.
        if changes and not os.path.isdir(began_in) and not within(began_in, self._project.root):
            changes = [
                replace(change, path=folder + change.path.removeprefix(began_in))
                if within(change.path, began_in)
                else change
                for change in changes
            ]
        return net_changes(changes)

    def name(self, path: str) -> str:
        """A changed file's path, as the user would type it."""
        return os.path.relpath(path, self._project.folder) if within(path, self._project.root) else path

    def changed_files(self, since: int) -> list[str]:
        """`since` is the id of an entry here and below, or 0 for the whole conversation."""
        return list(self._net(since))

    async def diffs(self, since: int, mask: Callable[[str], str]) -> list[FileDiff]:
        if not (net := self._net(since)):
            return []
        stopped = threading.Event()
        wanted = (changes for changes in net.values() if not stopped.is_set())
        return await _in_thread(lambda: [file_diff(changes, self._copies, mask) for changes in wanted], stopped.set)

    async def totals(self, since: int) -> Totals:
        diffs = await self.diffs(since, mask=str)
        return Totals(len(diffs), sum(diff.added for diff in diffs), sum(diff.removed for diff in diffs))

    async def plan_undo(self, since: int) -> UndoPlan:
        net = self._net(since)
        return await _in_thread(lambda: plan_undo(net, self._copies))

    async def rewind(self, entry_id: int, undo_files: bool) -> str:
        """Go back to just before a message, or an earlier rewind, and say what became of the files."""
        return await _to_the_end(asyncio.ensure_future(self._rewind(entry_id, undo_files)))

    async def _rewind(self, entry_id: int, undo_files: bool) -> str:
        is_redo = isinstance(self._conversation.entries[entry_id - 1], RewindEntry)
        # The rewind that is taken back is itself among the changes to undo.
        plan = await self.plan_undo(entry_id - 1) if undo_files else UndoPlan()
        made: list[FileChange] = []
        if plan.changes:
            await self._conversation.sync()
            with _nothing_changed_on_failure():
                made = await _in_thread(lambda: carry_out(plan, self._copies, self._project.root))
        changes = tuple(replace(change, order=next(self._order)) for change in made)
        self._conversation.append(RewindEntry(target=entry_id, changes=changes))
        await self._sync_or_leave_for_later()
        done = "Took back the rewind" if is_redo else "Rewound"
        lines = [f"{done}, and restored {plural(len(made), 'file')}." if made else f"{done}. No file was changed."]
        lines += [f"Not undone: {self.name(path)}: {why}." for path, why in list(plan.left.items())[:_LEFT_NAMED]]
        if len(plan.left) > _LEFT_NAMED:
            lines.append(f"Not undone: {len(plan.left) - _LEFT_NAMED:,} more.")
        return "\n".join(lines if is_redo else [*lines, "/rewind can take this back."])

    def close(self) -> None:
        if self._mirror:
            self._mirror.close()
        self._mirror = None
        self._copies.close()
