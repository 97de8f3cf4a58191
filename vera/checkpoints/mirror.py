"""The project's files as they were last seen, so that what a command overwrites is still at hand.

It is a cache, which a project's conversations use in turn. What an undo needs goes to the conversation's own copies.
"""

import errno
import os
import shutil
import sqlite3
import stat
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vera.checkpoints.copies import Copies, digest
from vera.checkpoints.database import connect, failing_as_files_do
from vera.checkpoints.scan import Known, Scan, Scanner, TooLarge, trusted_signature
from vera.checkpoints.scope import MOST_BYTES, Scope, folders_above
from vera.checkpoints.versions import LARGEST_FILE, NOT_KEPT, name_if_not_kept, read_version
from vera.errors import StoreError
from vera.files import private_folder
from vera.messages.tooling import FileChange
from vera.project import Project
from vera.store.conversation import lock
from vera.text import encodable

_TABLES = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, name TEXT, mode INT, ctime INT, mtime INT, size INT);
CREATE TABLE IF NOT EXISTS contents (path BLOB PRIMARY KEY, data BLOB);
"""
_BATCH_BYTES = 16 * 2**20
_UNUSED_FOR = 30 * 24 * 3600
_MEASURE_AGAIN_AFTER = 300  # seconds for which a project that is too large is taken to stay so


class _Update(NamedTuple):
    path: bytes
    old: Known | None
    new: Known | None
    data: bytes | None

    @property
    def is_change(self) -> bool:
        return (self.old and (self.old.name, self.old.mode)) != (self.new and (self.new.name, self.new.mode))


def _split(path: bytes) -> tuple[bytes, bytes]:
    folder, slash, name = path.rpartition(b"/")
    return folder + slash, name


def _claim(mirrors: Path, root: Path) -> tuple[Path, int]:
    """A mirror that no other conversation is using, and its lock."""
    number = 0
    while True:
        number += 1
        folder = private_folder(mirrors / f"{digest(os.fsencode(root))[:10]}-{number}")
        with suppress(StoreError):
            held = lock(folder)
            os.utime(folder)
            return folder, held


def _remove_unused(mirrors: Path) -> None:
    for folder in mirrors.iterdir():
        with suppress(OSError, StoreError):
            if time.time() - folder.stat().st_mtime > _UNUSED_FOR:
                held = lock(folder)
                shutil.rmtree(folder, ignore_errors=True)
                os.close(held)


class Mirror:
    """Everything here blocks, and is for one thread at a time. Errors are OSError or TooLarge."""

    def __init__(self, project: Project, data_folder: Path, copies: Copies) -> None:
        self._project, self._copies = project, copies
        self._root = os.path.join(os.fsencode(project.root), b"")
        self._known: dict[bytes, dict[bytes, Known]] = {}
        self._not_kept: set[bytes] = set()
        # The data folder may lie in the project, or even be it.
        veras_own = [data_folder / name for name in ("", "checkpoints", "conversations", "history")]
        self._scanner = Scanner(project.root, self._known, veras_own)
        self._last = Scan()
        self._too_large = ("", 0.0)  # why, and until when
        self._folder, self._held = _claim(data_folder / "checkpoints", project.root)
        try:
            _remove_unused(self._folder.parent)
            self._load_or_start_over()
        except BaseException:
            os.close(self._held)
            raise

    @failing_as_files_do()
    def _load_or_start_over(self) -> None:
        try:
            self._load()
        except sqlite3.DatabaseError:
            for damaged in self._folder.iterdir():
                damaged.unlink()
            self._known.clear()
            self._load()

    def _load(self) -> None:
        self._database = connect(self._folder / "files.sqlite", _TABLES, durable=False)
        for path, name, mode, ctime, mtime, size in self._database.execute("SELECT * FROM files"):
            # A file that was left out is judged again, as git may track it by now.
            is_trusted = ctime is not None and not name.startswith(NOT_KEPT)
            self._remember(path, Known((ctime, mtime, size) if is_trusted else None, name, mode))

    @property
    def unprotected(self) -> tuple[Path, ...]:
        return tuple(Path(os.fsdecode(self._root + path)) for path in sorted(self._not_kept | self._last.unreadable))

    @failing_as_files_do()
    def catch_up(self, changes: list[FileChange] | None, stopped: threading.Event) -> None:
        """Take in what has changed. If a call did it, its copies are kept and it is added to `changes`."""
        scope = Scope(self._project)
        found = self._scan(scope, stopped)
        for batch in self._batches(sorted(found.suspects), scope, found, stopped):
            if changes is not None:
                made = [update for update in batch if self._is_made_by_call(update, found)]
                self._keep_copies(made)
                changes += [self._as_change(update) for update in made]
            self._store(batch)
        if not stopped.is_set():
            self._last = found

    @failing_as_files_do()
    def adopt(self, path: Path) -> None:
        """Take in one file, whose change is recorded already."""
        if (absolute := os.fsencode(path)).startswith(self._root):
            self._store([self._examine(absolute.removeprefix(self._root), Scope(self._project))])

    def _scan(self, scope: Scope, stopped: threading.Event) -> Scan:
        """Nothing is copied unless all of it fits."""
        why, until = self._too_large
        if time.monotonic() < until:
            raise TooLarge(why)
        try:
            found = self._scanner.scan(self._last, scope, stopped)
            to_copy = sum(size for size in found.suspects.values() if size <= LARGEST_FILE)
            if to_copy > MOST_BYTES:
                raise TooLarge(f"the project has over {MOST_BYTES >> 30} GB to copy")
        except TooLarge as error:
            self._too_large = str(error), time.monotonic() + _MEASURE_AGAIN_AFTER
            raise
        if to_copy > shutil.disk_usage(self._folder).free:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return found

    def _batches(
        self, paths: Iterable[bytes], scope: Scope, found: Scan, stopped: threading.Event
    ) -> Iterator[list[_Update]]:
        batch, size = [], 0
        for path in paths:
            if stopped.is_set():
                return
            folder, name = _split(path)
            is_in_sight = folder in found.listings and folder not in found.rebuilt
            update = self._examine(path, scope) if is_in_sight else _Update(path, self._known[folder][name], None, None)
            batch.append(update)
            if (size := size + len(update.data or b"")) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

    def _examine(self, path: bytes, scope: Scope) -> _Update:
        folder, name = _split(path)
        old = self._known.get(folder, {}).get(name)
        try:
            status = os.lstat(self._root + path)
        except (FileNotFoundError, NotADirectoryError):
            return _Update(path, old, None, None)
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return _Update(path, old, None, None)
        signature, data = trusted_signature(status), None
        if scope.may_copy(path, status.st_size):
            with suppress(OSError):
                data = read_version(self._root + path, status)
        copy = name_if_not_kept(status) if data is None else digest(data)
        return _Update(path, old, Known(signature, copy, status.st_mode), data)

    def _is_made_by_call(self, update: _Update, found: Scan) -> bool:
        """A file that only came into sight, or went out of it, was neither created nor deleted."""
        return update.is_change and not (self._last.passed_over(update.path) or found.passed_over(update.path))

    def _keep_copies(self, updates: list[_Update]) -> None:
        def versions() -> Iterator[tuple[str, bytes]]:
            for update in updates:
                path = self._logged_path(update)
                for (data,) in self._database.execute("SELECT data FROM contents WHERE path = ?", (update.path,)):
                    yield path, zlib.decompress(data)
                if update.data is not None:
                    yield path, update.data

        if updates:
            self._copies.keep(versions())

    def _logged_path(self, update: _Update) -> str:
        return encodable(os.fsdecode(self._root + update.path))

    def _as_change(self, update: _Update) -> FileChange:
        old, new = update.old, update.new
        return FileChange(
            self._logged_path(update),
            old.name if old else None,
            new.name if new else None,
            before_mode=old.mode if old else 0,
            after_mode=new.mode if new else 0,
            new_folders=sum(not self._last.has_folder(folder) for folder in folders_above(update.path)),
        )

    def _store(self, updates: list[_Update]) -> None:
        execute = self._database.execute
        with self._database:
            for path, old, new, data in updates:
                if new is None:
                    execute("DELETE FROM files WHERE path = ?", (path,))
                else:
                    row = path, new.name, new.mode, *(new.signature or (None, None, None))
                    execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
                if new is None or data is None:
                    execute("DELETE FROM contents WHERE path = ?", (path,))
                elif old is None or old.name != new.name:
                    execute("REPLACE INTO contents VALUES (?, ?)", (path, zlib.compress(data, 1)))
        for update in updates:
            self._remember(update.path, update.new)

    def _remember(self, path: bytes, known: Known | None) -> None:
        folder, name = _split(path)
        self._not_kept.discard(path)
        if known is None:
            self._known.get(folder, {}).pop(name, None)
            return
        self._known.setdefault(folder, {})[name] = known
        if known.name.startswith(NOT_KEPT):
            self._not_kept.add(path)

    def close(self) -> None:
        self._scanner.close()
        self._database.close()
        os.close(self._held)
