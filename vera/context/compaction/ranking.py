"""What goes first. This one ranking serves trims and summaries."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import dropwhile
from typing import NamedTuple

from vera.context.compaction.tuning import STEPS_IN_HAND
from vera.context.failures import tells_of_trouble
from vera.context.items import Item
from vera.context.snapshot import Snapshot
from vera.messages.entries import AssistantEntry, ChangeEntry, ResultEntry, UserEntry
from vera.messages.tooling import FileChange


class Tier(IntEnum):
    """Nothing goes while anything of a lower tier remains."""

    REPLACED = 1  # an older copy of a file, or an earlier run of a command
    FINISHED = 2  # from a finished turn
    RUNNING = 3  # from earlier in the running turn
    IN_HAND = 4  # the running turn's last steps and its latest failure
    UNTOUCHABLE = 5  # a pin, the user's words, a skill in its turn, or what the model has yet to answer


class Holds(IntEnum):
    """The order within a tier."""

    OUTPUT = 1
    FILE = 2  # or a subagent's answer, which is as slow to get again
    FILE_BEING_CHANGED = 3


class FileCopy(NamedTuple):
    """Some of a file's text: in the result of a read, or in the arguments of a change."""

    holder: Item
    result: ResultEntry


class TrimRanking:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._copies: defaultdict[str, list[FileCopy]] = defaultdict(list)  # those still current, by path
        self._replaced: set[int] = set()
        self._changed_unseen: set[int] = set()  # copies of what a command or a subagent has changed since
        self._runs: dict[str, int] = {}  # the id of each command's latest result
        self._changed_in: dict[str, int] = {}  # the turn of each path's latest change
        self._untouchable = set(snapshot.pinned)
        self._failure: Item | None = None
        self._failure_weight = (False, False)
        self._attached: dict[int, set[str]] = {}  # by message: the attachments that nothing has replaced
        self._reply: Item | None = None  # the latest
        for item in snapshot.items:
            if isinstance(item.entry, AssistantEntry):
                self._reply = item
            elif isinstance(item.entry, ResultEntry):
                self._follow(item, item.entry)
            elif isinstance(item.entry, UserEntry) and item.entry.attachments:
                self._attached[item.id] = {attachment.name for attachment in item.entry.attachments}
        self._replaced.update(message for message, names in self._attached.items() if not names)
        for entry in snapshot.live:
            if isinstance(entry, ChangeEntry):
                self._outdate(entry.changes, before=entry.id)
        self._current: defaultdict[int, list[ResultEntry]] = defaultdict(list)
        for copies in self._copies.values():
            for holder, result in copies:
                self._current[holder.id].append(result)
        if latest_request := next((item for item in reversed(snapshot.items) if item.is_request), None):
            self._untouchable.add(latest_request.id)

    def _follow(self, item: Item, result: ResultEntry) -> None:
        is_running = item.turn == self._snapshot.turn
        if result.reason or (result.is_skill and is_running):
            self._untouchable.add(item.id)
        if result.outcome != "ran":
            return
        if result.effect == "ran":
            self._follow_command(item, result)
        elif result.effect == "changed" and not result.is_error and self._reply:
            self._changed_in[result.subject] = item.turn
            self._add(FileCopy(self._reply, result))
        elif result.effect == "read" and not result.is_error and not item.rewritten:
            self._add(FileCopy(item, result))
        if result.is_error and is_running and (weight := _weight(result)) >= self._failure_weight:
            self._failure, self._failure_weight = item, weight

    def _follow_command(self, item: Item, result: ResultEntry) -> None:
        if not result.is_error or tells_of_trouble(result.text):  # a run that timed out says less than the one before
            if earlier := self._runs.get(result.subject):
                self._replaced.add(earlier)
            self._runs[result.subject] = item.id
        self._outdate(result.changes, before=item.id)

    def _outdate(self, changes: Sequence[FileChange], before: int) -> None:
        if changed := {change.path for change in changes}:
            for path, copies in self._copies.items():
                if os.path.join(self._snapshot.folder, path) in changed:
                    self._changed_unseen.update(copy.holder.id for copy in copies if copy.holder.id < before)

    def _add(self, copy: FileCopy) -> None:
        copies = self._copies[copy.result.subject]
        if outdated := [older for older in copies if _replaces(copy.result, older.result)]:
            self._replaced.update(older.holder.id for older in outdated)
            copies[:] = [older for older in copies if not _replaces(copy.result, older.result)]
        copies.append(copy)
        if copy.result.whole:
            for names in self._attached.values():
                names.discard(copy.result.subject)

    def changes_to(self, kept: set[int]) -> Iterator[int]:
        """The later changes to the copies among `kept`, without which those would look current."""
        for copies in self._copies.values():
            later = dropwhile(lambda copy: copy.holder.id not in kept, copies)
            yield from (copy.holder.id for copy in later if copy.result.effect == "changed")

    def copies_in(self, item: Item) -> list[ResultEntry]:
        """The reads and changes whose text this item holds, as far as nothing has replaced it."""
        return self._current.get(item.id, [])

    def tier(self, item: Item) -> Tier:
        snapshot, reply = self._snapshot, self._reply
        is_running = item.turn == snapshot.turn
        if item.id in self._untouchable or reply is None or item.step > reply.step:
            return Tier.UNTOUCHABLE
        if is_running and item.step == reply.step:
            return Tier.UNTOUCHABLE
        is_in_hand = is_running and (reply.step - item.step < STEPS_IN_HAND or item is self._failure)
        is_replaced = item.id in self._replaced and item.id not in self._current
        if is_replaced or (item.id in self._changed_unseen and not is_in_hand):
            return Tier.REPLACED
        if is_in_hand:
            return Tier.IN_HAND
        return Tier.RUNNING if is_running else Tier.FINISHED

    def is_latest_failure(self, item: Item) -> bool:
        return item is self._failure

    def holds(self, item: Item) -> Holds:
        if not (copies := self.copies_in(item)):
            return Holds.FILE if isinstance(item.entry, ResultEntry) and item.entry.steps else Holds.OUTPUT
        since = self._snapshot.turn - self._snapshot.policy.stub_after_turns
        is_changing = any(self._changed_in.get(copy.subject, since) > since for copy in copies)
        return Holds.FILE_BEING_CHANGED if is_changing else Holds.FILE


def _weight(failure: ResultEntry) -> tuple[bool, bool]:
    """A failed edit, or a search with no hits, says less than the failing test that the model is working on."""
    is_command = failure.effect == "ran"
    return is_command, is_command and tells_of_trouble(failure.text)


def _replaces(new: ResultEntry, old: ResultEntry) -> bool:
    if new.whole:
        return True
    if new.effect == "read" and new.span and old.span and not new.saved:
        return new.span[0] <= old.span[0] and old.span[1] <= new.span[1]
    return False
