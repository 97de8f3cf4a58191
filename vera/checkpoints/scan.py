"""Finding the files that may have changed, from their times and sizes alone."""

import os
import stat
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from vera.checkpoints.scope import MOST_FILES, REPOSITORIES, Scope, folders_above
from vera.errors import VeraError

Signature = tuple[int, int, int]
_signature = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size")
_SECOND = 10**9


class TooLarge(VeraError):
    """A project past the limits of checkpoints."""


class Known(NamedTuple):
    """A file as it was last seen."""

    signature: Signature | None
    name: str  # of its copy
    mode: int


def trusted_signature(status: os.stat_result) -> Signature | None:
    """None for a change so recent that the file system's clock could give the next one the same time."""
    tick = _SECOND // 50 if status.st_ctime_ns % (_SECOND // 100) else 2 * _SECOND
    return _signature(status) if time.time_ns() - status.st_ctime_ns > tick else None


@dataclass(slots=True)
class _Listing:
    signature: Signature | None
    files: list[bytes]
    folders: list[bytes]
    is_marked: bool  # as something that a tool makes
    settled: list[Signature] | None = None  # of `files`, when all were last found to be as known


@dataclass(slots=True)
class Scan:
    """Paths are relative to the root. A folder's ends in a slash, and the root's is empty."""

    suspects: dict[bytes, int] = field(default_factory=dict)  # new, changed or gone, with their sizes
    listings: dict[bytes, _Listing] = field(default_factory=dict)
    rebuilt: set[bytes] = field(default_factory=set)
    unreadable: set[bytes] = field(default_factory=set)

    def has_folder(self, folder: bytes) -> bool:
        return folder in self.listings or folder in self.rebuilt or folder in self.unreadable

    def passed_over(self, path: bytes) -> bool:
        return any(folder in self.rebuilt or folder in self.unreadable for folder in folders_above(path))


def _list(folder: bytes, descriptor: int, signature: Signature | None, scope: Scope) -> _Listing:
    files, folders = [], []
    with os.scandir(descriptor) as entries:
        for entry in entries:
            if (name := os.fsencode(entry.name)) in REPOSITORIES:
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append(name + b"/")
            elif entry.is_symlink() or entry.is_file():
                files.append(name)
    return _Listing(signature, files, folders, scope.is_marked_as_rebuilt(folder, files))


class Scanner:
    def __init__(self, root: Path, known: Mapping[bytes, Mapping[bytes, Known]], veras_own: Path) -> None:
        """`known` has the files of each folder, by name."""
        self._root = os.path.join(os.fsencode(root), b"")
        self._known = known
        self._veras_own = os.path.join(os.fsencode(os.path.realpath(veras_own)), b"")

    def scan(self, last: Scan, scope: Scope, stopped: threading.Event) -> Scan:
        found, waiting, files = Scan(), [b""], 0
        while waiting and not stopped.is_set():
            folder = waiting.pop()
            if self._is_rebuilt(folder, last, scope):
                found.rebuilt.add(folder)
                continue
            try:
                listing = self._visit(folder, last.listings.get(folder), found, scope)
            except OSError as error:
                if not folder:
                    raise
                if not isinstance(error, FileNotFoundError):
                    found.unreadable.add(folder)
                continue
            if folder not in found.rebuilt:
                waiting += [folder + name for name in listing.folders]
                if (files := files + len(listing.files)) > MOST_FILES:
                    raise TooLarge(f"the project has over {MOST_FILES:,} files")
        for folder, known in self._known.items():
            if folder not in found.listings or folder in found.rebuilt:
                found.suspects |= {folder + name: 0 for name in known}
        return found

    def _is_rebuilt(self, folder: bytes, last: Scan, scope: Scope) -> bool:
        if folder in last.listings or not folder:
            return False
        return folder in last.rebuilt or self._root + folder == self._veras_own or scope.is_named_as_rebuilt(folder)

    def _visit(self, folder: bytes, listing: _Listing | None, found: Scan, scope: Scope) -> _Listing:
        descriptor = os.open(self._root + folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            signature = trusted_signature(os.fstat(descriptor))
            if listing is None or signature is None or listing.signature != signature:
                listing = _list(folder, descriptor, signature, scope)
            if listing.is_marked:
                found.rebuilt.add(folder)
            else:
                found.suspects |= self._suspects(folder, listing, descriptor)
        finally:
            os.close(descriptor)
        found.listings[folder] = listing
        return listing

    def _suspects(self, folder: bytes, listing: _Listing, descriptor: int) -> dict[bytes, int]:
        lstat = os.lstat
        if listing.settled is not None:
            with suppress(FileNotFoundError):  # nearly all of a checkpoint's time is spent on the next line
                if [_signature(lstat(name, dir_fd=descriptor)) for name in listing.files] == listing.settled:
                    return {}
        present = {}
        for name in listing.files:
            with suppress(FileNotFoundError):
                if not stat.S_ISDIR((status := lstat(name, dir_fd=descriptor)).st_mode):
                    present[name] = _signature(status)
        known = self._known.get(folder, {})
        suspects = {folder + name: 0 for name in known.keys() - present.keys()}
        for name, signature in present.items():
            if name not in known or known[name].signature != signature:
                suspects[folder + name] = signature[2]
        listing.settled = None if suspects else list(present.values())
        return suspects
