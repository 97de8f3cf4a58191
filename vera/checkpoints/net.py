"""What a span of the log did to each file, once the changes that follow each other are joined."""

import stat
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from vera.messages.entries import ChangeEntry, Entry, ResultEntry, RewindEntry
from vera.messages.tooling import FileChange


class Version(NamedTuple):
    name: str | None  # None where there is no file
    mode: int = 0

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def matches(self, other: "Version") -> bool:
        if self.name != other.name or self.is_link != other.is_link:
            return False
        return self.mode == other.mode or not (self.mode and other.mode)


def before(change: FileChange) -> Version:
    return Version(change.before, change.before_mode)


def after(change: FileChange) -> Version:
    return Version(change.after, change.after_mode)


def changes_in(entries: Iterable[Entry]) -> list[FileChange]:
    holders = (entry for entry in entries if isinstance(entry, ResultEntry | ChangeEntry | RewindEntry))
    return sorted((change for entry in holders for change in entry.changes), key=attrgetter("order"))


def net_changes(changes: Iterable[FileChange]) -> dict[str, list[FileChange]]:
    """By path. A file has more than one only where something outside a call changed it in between."""
    by_path: dict[str, list[FileChange]] = {}
    for change in changes:
        joined = by_path.setdefault(change.path, [])
        if joined and after(joined[-1]).matches(before(change)):
            change = replace(joined.pop(), after=change.after, after_mode=change.after_mode)
        if not before(change).matches(after(change)):
            joined.append(change)
    return {path: joined for path, joined in sorted(by_path.items()) if joined}
