"""The SQLite files that hold copies. Each has one writer, which holds a lock on its folder."""

import os
import sqlite3
from pathlib import Path

from vera.files import private_folder

FAILURES = (OSError, sqlite3.Error)


def connect(path: Path, table: str, *, durable: bool) -> sqlite3.Connection:
    """A power cut never damages the file. Unless it is `durable`, the last commits may be lost."""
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
            {table}
            """
        )
    except sqlite3.Error:
        database.close()
        raise
    return database


def reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")
