"""One open conversation: its entries, and the only writer of its log."""

import asyncio
import errno
import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from vera.errors import StoreError
from vera.files import private_folder, replace_file
from vera.messages.entries import Entry, NoticeEntry, RewindEntry
from vera.store.logfile import FORMAT, LOG_NAME, Header, decode_header, encode_entry, encode_header, read_entries
from vera.store.migration import from_format_1, named_folders, relocated
from vera.store.outputs import Outputs

E = TypeVar("E", bound=Entry)

_FOLDERS_MADE = 4  # above a conversation's own, up to the one that holds the data folder


@contextmanager
def _reported(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"Could not {action} the conversation in {path}: {error.strerror or error}.") from None


def lock(path: Path) -> int:
    """Become the one writer of the conversation in `path`, until the descriptor is closed."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise StoreError(f"Conversation {path.name} is open in another Vera process. Close it there first.") from None
    return descriptor


def _put_on_disk(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError, PermissionError):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            except OSError as error:
                if error.errno != errno.EINVAL:  # a file system that cannot sync a folder
                    raise
            finally:
                os.close(descriptor)


class Conversation:
    """`entries` is the whole log, where entry N is `entries[N - 1]`; `live` leaves out what was rewound."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self.header = header
        self.entries: list[Entry] = []
        self.live: list[Entry] = []
        self.outputs = Outputs(path)
        self.observers: list[Callable[[Entry], None]] = []
        self.was_salvaged = False  # from a damaged log, just now
        self._lock: int | None = None
        self._log: int | None = None
        self._end = 0  # of the log on disk; 0 if that must first be written whole
        self._synced = 0  # entries

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def copies_folder(self) -> Path:
        """For what undo needs. Unlike the outputs, it is never open to tools."""
        return self.path / "copies"

    @classmethod
    def start(cls, parent: Path, folder: Path, *, headless: bool = False) -> "Conversation":
        """A new conversation under `parent`. Nothing is written until it has an entry."""
        return cls(parent / os.urandom(4).hex(), Header(str(folder), time.time(), headless))

    @classmethod
    def open(cls, path: Path) -> "Conversation":
        with _reported("open", path):
            held = lock(path)
            try:
                with (path / LOG_NAME).open("rb") as file:
                    conversation = cls(path, decode_header(file.readline(), path / LOG_NAME))
                    entries, end, bad_line = read_entries(file)
                # A last line with no line end is a write that was cut short and never acknowledged.
                if bad_line.endswith(b"\n"):
                    copy = conversation._salvage(entries)
                    os.close(held)
                    return copy
                conversation._load(entries, end)
            except BaseException:
                os.close(held)
                raise
            conversation._lock = held
            return conversation

    def _load(self, entries: list[Entry], end: int) -> None:
        """An outdated log is brought up to date in memory, and on disk when it is first added to."""
        named = {self.header.outputs}
        if is_old := self.header.format < FORMAT:
            entries = from_format_1(entries, self.outputs.folder, self.copies_folder)
            named = named_folders(entries)
        if moved_from := named - {"", str(self.outputs.folder)}:
            entries = relocated(entries, moved_from, self.outputs.folder)
        self._end = 0 if is_old or moved_from else end
        for entry in entries:
            self._remember(entry)

    def _salvage(self, entries: list[Entry]) -> "Conversation":
        """Go on in a copy of the part that is whole, so that the damaged log stays as it is."""
        copy = Conversation(self.path.with_name(os.urandom(4).hex()), self.header)
        shutil.copytree(self.path, copy.path)
        copy._load(entries, 0)
        copy.was_salvaged = True
        text = (
            f"{self.path / LOG_NAME} is damaged at line {len(entries) + 2} and was left as it is. "
            f"What came before goes on as conversation {copy.id}."
        )
        copy.append(NoticeEntry(text=text, level="warning"))
        return copy

    def append(self, entry: E) -> E:
        """Store an entry and tell the observers. After StoreError the log is as it was."""
        entry = replace(entry, id=len(self.entries) + 1, at=round(time.time(), 3))
        with _reported("save", self.path):
            self._write(encode_entry(entry))
        self._remember(entry)
        for observer in self.observers:
            observer(entry)
        return entry

    def _remember(self, entry: Entry) -> None:
        if isinstance(entry, RewindEntry):
            self.live[:] = self.live_before(entry.target)
        self.entries.append(entry)
        self.live.append(entry)

    def live_before(self, entry_id: int) -> list[Entry]:
        """`live` as it was just before that entry."""
        found = []
        entry_id = min(entry_id, len(self.entries) + 1)
        while entry_id > 1:
            found.append(entry := self.entries[entry_id - 2])
            entry_id = min(entry.target, entry.id) if isinstance(entry, RewindEntry) else entry.id
        return found[::-1]

    async def sync(self) -> None:
        """Make all that was appended so far survive a power cut."""
        entries, saved = len(self.entries), self.outputs.unsynced[:]
        if entries == self._synced:
            return
        paths = [*saved, self.outputs.folder, self.path] if saved else []
        if not self._synced:
            paths += [self.path, *self.path.parents[:_FOLDERS_MADE]]
        with _reported("save", self.path):
            await asyncio.to_thread(_put_on_disk, [*paths, self.path / LOG_NAME])
        self._synced = max(self._synced, entries)
        self.outputs.unsynced[:] = [path for path in self.outputs.unsynced if path not in saved]

    def _open_for_writing(self) -> int:
        if self._lock is None:
            self._lock = lock(private_folder(self.path))
        if not self._end:
            header = replace(self.header, outputs=str(self.outputs.folder), format=FORMAT)
            whole = b"".join([encode_header(header), *map(encode_entry, self.entries)])
            replace_file(self.path / LOG_NAME, whole, durable=bool(self.entries))
            self.header, self._end = header, len(whole)
        log = os.open(self.path / LOG_NAME, os.O_RDWR)
        os.ftruncate(log, self._end)
        if os.pread(log, 1, self._end - 1) != b"\n":
            self._end += os.pwrite(log, b"\n", self._end)
        return log

    def _write(self, line: bytes) -> None:
        if self._log is None:
            self._log = self._open_for_writing()
        written = 0
        try:
            while written < len(line):
                written += os.pwrite(self._log, line[written:], self._end + written)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._log, self._end)
            raise
        self._end += written

    def close(self) -> None:
        for descriptor in (self._log, self._lock):
            if descriptor is not None:
                os.close(descriptor)
        self._log = self._lock = None
