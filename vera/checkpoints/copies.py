"""A conversation's copies of the files that it changed. A large file is stored as what differs from its last copy."""

import hashlib
import json
import threading
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vera.checkpoints.database import connect, failing_as_files_do
from vera.checkpoints.diffs import shared_ranges

if TYPE_CHECKING:
    from sqlite3 import Connection

_TABLE = """
CREATE TABLE IF NOT EXISTS copies (name TEXT UNIQUE, path TEXT, depth INTEGER, base TEXT, pieces TEXT, data BLOB);
CREATE INDEX IF NOT EXISTS by_path ON copies (path);
"""
_WORTH_COMPARING = 4096  # bytes
_LONGEST_CHAIN = 100  # differences in a row, which bounds the time to rebuild a copy


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _difference(base: bytes, data: bytes) -> tuple[list[tuple[int, int, int]], bytes]:
    """`data` as pieces of (new bytes to take, start in `base`, bytes to take from there), and the new bytes."""
    pieces, new, done = [], [], 0
    for in_base, in_data, size in shared_ranges(base, data):
        pieces.append((in_data - done, in_base, size))
        new.append(data[done:in_data])
        done = in_data + size
    return pieces, b"".join(new)


def _rebuilt(base: bytes, pieces: list[tuple[int, int, int]], new: bytes) -> bytes:
    parts, taken = [], 0
    for new_size, in_base, size in pieces:
        parts += [new[taken : taken + new_size], base[in_base : in_base + size]]
        taken += new_size
    return b"".join(parts)


class Copies:
    """Everything here blocks, and may be called from any thread. Errors are OSError."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.RLock()
        self._opened: Connection | None = None
        self._latest = ("", b"")  # most often the base of the next

    @property
    def _database(self) -> "Connection":
        self._opened = self._opened or connect(self._folder / "copies.sqlite", _TABLE, durable=True)
        return self._opened

    def keep(self, versions: Iterable[tuple[str, bytes]]) -> None:
        """Store each path's content under its digest. On return all of it is on disk."""
        with self._lock, failing_as_files_do(), self._database:
            for path, data in versions:
                self._keep(path, data)

    def _keep(self, path: str, data: bytes) -> None:
        name, execute = digest(data), self._database.execute
        if not execute("SELECT 1 FROM copies WHERE name = ?", (name,)).fetchone():
            depth, base_name, pieces, new = 0, None, None, data
            last = execute("SELECT name, depth FROM copies WHERE path = ? ORDER BY rowid DESC", (path,)).fetchone()
            if last and last[1] < _LONGEST_CHAIN and len(data) >= _WORTH_COMPARING and (base := self.get(last[0])):
                pieces, new = _difference(base, data)
                depth, base_name = last[1] + 1, last[0]
            row = name, path, depth, base_name, json.dumps(pieces), zlib.compress(new, 1)
            execute("INSERT INTO copies VALUES (?, ?, ?, ?, ?, ?)", row)
        self._latest = name, data

    def get(self, name: str) -> bytes | None:
        """None if no copy was kept, or it is damaged."""
        with self._lock, suppress(OSError, zlib.error, ValueError), failing_as_files_do():
            data = self._read(name)
            if digest(data) == name:
                return data
        return None

    def _read(self, name: str) -> bytes:
        if name == self._latest[0]:
            return self._latest[1]
        row = self._database.execute("SELECT base, pieces, data FROM copies WHERE name = ?", (name,)).fetchone()
        if row is None:
            return (self._folder / name).read_bytes()  # format 1 kept each copy as a file
        base, pieces, data = row[0], json.loads(row[1]), zlib.decompress(row[2])
        return data if base is None else _rebuilt(self._read(base), pieces, data)

    def close(self) -> None:
        with self._lock:
            if self._opened:
                self._opened.close()
            self._opened, self._latest = None, ("", b"")
