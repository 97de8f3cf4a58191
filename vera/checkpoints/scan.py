"""Finding the files that may have changed, from their times and sizes alone."""

import os
import threading
import time
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from vera.checkpoints.activity import Activity
from vera.checkpoints.scope import MOST_FILES, REPOSITORIES, Scope, folders_above
from vera.errors import VeraError

Signature = tuple[int, int, int]
_signature = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size")
_SECOND = 10**9
WORTH_FOLLOWING = 2000  # files; fewer are quick enough to look at every time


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


class _Listing(Struct):
    signature: Signature | None
    files: list[bytes]
    folders: list[bytes]
    is_marked: bool  # as something that a tool makes
    settled: list[Signature] | None = None  # of `files`, when all were last found to be as known
    is_quiet: bool = False  # a change since then would have been heard of, and none was


class Scan(Struct):
    """Paths are relative to the root. A folder's ends in a slash, and the root's is empty."""

    suspects: dict[bytes, int] = field(default_factory=dict)  # new, changed or gone, with their sizes
    listings: dict[bytes, _Listing] = field(default_factory=dict)
    rebuilt: set[bytes] = field(default_factory=set)
    unreadable: set[bytes] = field(default_factory=set)
    files: int = 0
    suspects_hard_link: bool = False

    def disturb(self, folders: Container[bytes] | None) -> None:
        """Have these folders looked at again; None stands for all."""
        for folder, listing in self.listings.items():
            if folders is None or folder in folders:
                listing.is_quiet = False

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


def _is_still_settled(listing: _Listing, descriptor: int) -> bool:
    """Where no activity is heard of, nearly all of a checkpoint's time is spent here."""
    if listing.settled is None:
        return False
    try:
        return [_signature(os.lstat(name, dir_fd=descriptor)) for name in listing.files] == listing.settled
    except FileNotFoundError:
        return False


class Scanner:
    def __init__(self, root: Path, known: Mapping[bytes, Mapping[bytes, Known]], veras_own: Iterable[Path]) -> None:
        """`known` has the files of each folder, by name."""
        self._root = os.path.join(os.fsencode(root), b"")
        self._known = known
        self._project_root = root
        self._activity: Activity | None = None
        self._veras_own = {os.path.join(os.fsencode(os.path.realpath(folder)), b"") for folder in veras_own}

    def scan(self, last: Scan, scope: Scope, stopped: threading.Event) -> Scan:
        last.disturb(self._activity.touched() if self._activity else None)
        found = self._walk(last, scope, stopped)
        if self._activity and found.suspects_hard_link:  # whose other names may be anywhere
            last.disturb(None)
            found = self._walk(last, scope, stopped)
        if found.files >= WORTH_FOLLOWING and not self._activity:
            self._activity = Activity.where_reliable(self._project_root)
        return found

    def _walk(self, last: Scan, scope: Scope, stopped: threading.Event) -> Scan:
        found, waiting = Scan(), [b""]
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
                found.files += len(listing.files)
                if found.files > MOST_FILES:
                    raise TooLarge(f"the project has over {MOST_FILES:,} files")
        for folder, known in self._known.items():
            if folder not in found.listings or folder in found.rebuilt:
                found.suspects |= {folder + name: 0 for name in known}
        return found

    def close(self) -> None:
        if self._activity:
            self._activity.close()

    def _is_rebuilt(self, folder: bytes, last: Scan, scope: Scope) -> bool:
        if folder in last.listings or not folder:
            return False
        return folder in last.rebuilt or self._root + folder in self._veras_own or scope.is_named_as_rebuilt(folder)

    def _visit(self, folder: bytes, listing: _Listing | None, found: Scan, scope: Scope) -> _Listing:
        if listing is None or not listing.is_quiet:
            descriptor = os.open(self._root + folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                is_followed = self._activity is not None and self._activity.follow(folder, descriptor)
                signature = trusted_signature(os.fstat(descriptor))
                if listing is None or signature is None or listing.signature != signature:
                    listing = _list(folder, descriptor, signature, scope)
                if listing.is_marked:
                    found.rebuilt.add(folder)
                elif is_followed or not _is_still_settled(listing, descriptor):
                    self._compare(folder, listing, descriptor, found, is_followed)
            finally:
                os.close(descriptor)
        found.listings[folder] = listing
        return listing

    def _compare(self, folder: bytes, listing: _Listing, descriptor: int, found: Scan, is_followed: bool) -> None:
        present = {}
        for name in listing.files:
            with suppress(FileNotFoundError):
                present[name] = os.lstat(name, dir_fd=descriptor)
        known = self._known.get(folder, {})
        suspects = dict.fromkeys(known.keys() - present.keys(), 0)
        for name, status in present.items():
            if name not in known or known[name].signature != _signature(status):
                suspects[name] = status.st_size
        # A write to a hard link is heard of only in the folder of the name that was used.
        linked = {name for name, status in present.items() if status.st_nlink > 1}
        found.suspects |= {folder + name: size for name, size in suspects.items()}
        found.suspects_hard_link |= not linked.isdisjoint(suspects)
        listing.settled = None if suspects else list(map(_signature, present.values()))
        listing.is_quiet = is_followed and not suspects and not linked
