"""One state of a file: its content, by the name of its copy, and its mode."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from vera.messages.tooling import FileChange

LARGEST_FILE = 20 * 2**20
NOT_KEPT = "not-kept"  # starts the name of a version of which there is no copy


class Version(NamedTuple):
    name: str | None  # None where there is no file
    mode: int = 0  # 0 if not known

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    def matches(self, other: "Version") -> bool:
        if self.name != other.name or self.is_link != other.is_link:
            return False
        return self.mode == other.mode or not (self.mode and other.mode)


def name_if_not_kept(status: os.stat_result) -> str:
    """It stays the same when the file is moved."""
    return f"{NOT_KEPT}-{status.st_size}-{status.st_mtime_ns}"


def before(change: FileChange) -> Version:
    return Version(change.before, change.before_mode)


def after(change: FileChange) -> Version:
    return Version(change.after, change.after_mode)


def read_version(path: bytes | Path, status: os.stat_result) -> bytes:
    """A file's content, or where a symlink leads."""
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(os.fsencode(path))
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(min(status.st_size, LARGEST_FILE) + 1)
