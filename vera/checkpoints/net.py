"""What a span of the log did to each file, once the changes that follow each other are joined."""

from collections.abc import Iterable
from operator import attrgetter

from msgspec.structs import replace

from vera.checkpoints.versions import after, before
from vera.messages.entries import ChangeEntry, Entry, ResultEntry, RewindEntry
from vera.messages.tooling import FileChange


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
