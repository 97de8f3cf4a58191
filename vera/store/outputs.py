"""Files kept beside a log, which tools may read: whole outputs and images. Errors are OSError."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from vera.files import private_folder, replace_file


class Outputs:
    def __init__(self, conversation: Path) -> None:
        self.folder = conversation / "outputs"
        self.unsynced: list[Path] = []  # for the conversation to put on disk along with its log

    def keep(self, data: bytes, suffix: str = ".txt") -> Path:
        """Store `data` under a name made from its content, so the same bytes are stored once."""
        path = private_folder(self.folder) / (hashlib.sha256(data).hexdigest()[:16] + suffix)
        if not path.exists() or path.stat().st_size != len(data):  # a power cut can leave it short
            replace_file(path, data)
            self.unsynced.append(path)
        return path

    def create(self) -> tuple[Path, BinaryIO]:
        """A new file for output that is still arriving."""
        path = private_folder(self.folder) / f"{os.urandom(8).hex()}.txt"
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self.unsynced.append(path)
        return path, open(descriptor, "wb")
