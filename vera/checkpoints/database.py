"""The SQLite files that hold copies. Each has one writer, which holds a lock on its folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vera.files import private_folder

if TYPE_CHECKING:
    from sqlite3 import Connection  # kept out of start-up


@contextmanager
def failing_as_files_do() -> Iterator[None]:
    """So that callers need only expect OSError."""
    import sqlite3

    try:
        yield
    except sqlite3.Error as error:
        raise OSError(str(error)) from None


def connect(path: Path, tables: str, *, durable: bool) -> "Connection":
    """A power cut never damages the file. Unless it is `durable`, the last commits may be lost."""
    import sqlite3

    private_folder(path.parent)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        database.executescript(
            f"""
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA journal_mode = WAL;
            PRAGMA journal_size_limit = {4 * 2**20};
            PRAGMA synchronous = {"FULL" if durable else "NORMAL"};
            {tables}
            """
        )
    except sqlite3.Error:
        database.close()
        raise
    return database


def reason(error: OSError) -> str:
    return error.strerror or str(error)
