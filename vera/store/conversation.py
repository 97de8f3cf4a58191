"""One open conversation: its entries, and the only writer of its log."""

import fcntl
import os
import shutil
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from vera.errors import StoreError
from vera.files import private_folder, replace_file
from vera.messages.entries import Entry, NoticeEntry, RewindEntry
from vera.store.logfile import LOG_NAME, Header, decode_header, encode_entry, encode_header, read_entries
from vera.store.outputs import Outputs

E = TypeVar("E", bound=Entry)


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


class Conversation:
    """`entries` is the whole log, where entry N is `entries[N - 1]`; `live` leaves out what was rewound."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path = path
        self.header = header
        self.entries: list[Entry] = []
        self.live: list[Entry] = []
        self.outputs = Outputs(path)
        self.observers: list[Callable[[Entry], None]] = []
        self._lock: int | None = None
        self._log: int | None = None
        self._end = 0

    @property
    def id(self) -> str:
        return self.path.name

    @classmethod
    def start(cls, parent: Path, folder: Path) -> "Conversation":
        """A new conversation under `parent`. Nothing is written until it has an entry."""
        return cls(parent / os.urandom(4).hex(), Header(str(folder), time.time()))

    @classmethod
    def open(cls, path: Path) -> "Conversation":
        with _reported("open", path):
            held = lock(path)
            try:
                with (path / LOG_NAME).open("rb") as file:
                    conversation = cls(path, decode_header(file.readline(), path / LOG_NAME))
                    entries, conversation._end, bad_line = read_entries(file)
            except BaseException:
                os.close(held)
                raise
            conversation._lock = held
            for entry in entries:
                conversation._remember(entry)
            # A last line with no line end is a write that was cut short and never acknowledged.
            return conversation._salvage() if bad_line.endswith(b"\n") else conversation

    def _salvage(self) -> "Conversation":
        """Go on in a copy of the part that is whole, so that the damaged log stays as it is."""
        copy = Conversation(self.path.with_name(os.urandom(4).hex()), self.header)
        try:
            shutil.copytree(self.path, copy.path)
        finally:
            self.close()
        copy.entries, copy.live, copy._end = self.entries, self.live, self._end
        text = (
            f"{self.path / LOG_NAME} is damaged at line {len(self.entries) + 2} and was left as it is. "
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
        self.entries.append(entry)
        if isinstance(entry, RewindEntry):
            del self.live[bisect_left(self.live, entry.target, key=lambda kept: kept.id) :]
        self.live.append(entry)

    def _open_for_writing(self) -> int:
        if self._lock is None:
            self._lock = lock(private_folder(self.path))
        if not self._end:
            replace_file(self.path / LOG_NAME, header := encode_header(self.header))
            self._end = len(header)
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
