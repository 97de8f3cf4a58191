"""Bringing stored entries up to date: those of format 1, and those whose saved files have moved."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from vera.files import private_folder
from vera.messages.entries import AssistantEntry, ChangeEntry, Entry, NoticeEntry, ResultEntry, UserEntry
from vera.messages.tooling import FileChange
from vera.store.logfile import encode_entry, entry_decoder
from vera.text import encodable


def named_folders(entries: list[Entry]) -> set[str]:
    """Where a format 1 log says that its saved files are. It may have been added to in several places."""

    def saved_files() -> Iterator[str]:
        for entry in entries:
            if isinstance(entry, UserEntry):
                yield from (attachment.saved for attachment in entry.attachments)
            if isinstance(entry, ResultEntry):
                yield entry.saved
            if isinstance(entry, UserEntry | ResultEntry):
                yield from (image.path for image in entry.images)

    return {os.path.dirname(path) for path in saved_files() if path}


def relocated(entries: list[Entry], old_folders: set[str], folder: Path) -> list[Entry]:
    """With each mention of a saved file pointing into `folder`: in fields, and in the text that the model reads."""

    def as_stored(path: str) -> bytes:
        return json.dumps(encodable(f"{path}/"), ensure_ascii=False)[1:-1].encode()

    # Through a byte that no line holds, as one of these paths may be the end of another.
    olds = sorted(map(as_stored, {*old_folders, str(folder)}), key=len, reverse=True)
    new = as_stored(str(folder))

    def relocate(entry: Entry) -> Entry:
        line = stored = encode_entry(entry)
        for old in olds:
            line = line.replace(old, b"\0")
        if (line := line.replace(b"\0", new)) == stored:
            return entry
        moved = entry_decoder()(line)
        if isinstance(entry, AssistantEntry) and isinstance(moved, AssistantEntry):
            return replace(moved, replay=entry.replay)  # it is signed
        return moved

    return [relocate(entry) for entry in entries]


def from_format_1(entries: list[Entry], outputs: Path, copies: Path) -> list[Entry]:
    names = _move_undo_copies(outputs, copies)
    return [_upgraded(entry, names) for entry in entries]


def _move_undo_copies(outputs: Path, copies: Path) -> dict[str, str]:
    """They lay among the files that tools may read unasked. Gives the new name for each old one."""
    for old in list(outputs.glob("*.before")):
        old.rename(private_folder(copies) / hashlib.sha256(old.read_bytes()).hexdigest())
    return {f"{copy.name[:16]}.before": copy.name for copy in copies.glob("?" * 64)}


def _upgraded(entry: Entry, names: Mapping[str, str]) -> Entry:
    match entry:
        case ResultEntry():
            server = entry.subject.partition("/")[0] if entry.name.startswith("mcp") else ""
            whole = _is_whole(entry)
            digest = entry.changes[-1].after or "" if entry.changes else ""
            return replace(entry, whole=whole, server=server, digest=digest, changes=_renamed(entry.changes, names))
        case ChangeEntry():
            return replace(entry, changes=_renamed(entry.changes, names))
        case NoticeEntry(failure="summary", text=text) if text.startswith("Could not summarize the earlier messages: "):
            return replace(entry, cause="model")
        case NoticeEntry(failure="summary", text=text) if text.startswith("Could not summarize: "):
            return replace(entry, cause="no_room" if "leaves no room" in text else "nothing_to_compact")
    return entry


def _is_whole(result: ResultEntry) -> bool:
    if result.is_error:
        return False
    if result.name != "read":
        return result.name == "write"
    was_cut = bool(result.saved) or "\n[cut " in result.text
    return result.span is not None and not was_cut and not result.text.rpartition("\n")[2].startswith("[lines ")


def _renamed(changes: tuple[FileChange, ...], names: Mapping[str, str]) -> tuple[FileChange, ...]:
    return tuple(replace(change, before=names.get(change.before or "", change.before)) for change in changes)
