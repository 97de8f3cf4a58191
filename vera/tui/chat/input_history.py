"""What was typed in one working folder, kept privately across runs. It is a convenience, so a failure is let pass."""

import json
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from vera.files import private_folder, replace_file

KEPT = 200


class InputHistory:
    """Holds whole texts, so a folded paste comes back with everything in it."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._texts: list[str] | None = None
        self._back = 0  # how far the user has gone; 0 is the draft
        self._draft = ""

    def _loaded(self) -> list[str]:
        if self._texts is None:
            self._texts = self._read(self._path) if self._path else []
        return self._texts

    @staticmethod
    def _read(path: Path) -> list[str]:
        texts = []
        with suppress(OSError), path.open("rb") as file:
            lines = deque(file, 2 * KEPT)
            for line in lines:
                with suppress(ValueError, RecursionError):
                    texts.append(str(json.loads(line)))
            if len(lines) == 2 * KEPT:
                replace_file(path, b"".join(list(lines)[-KEPT:]))
        return texts

    def add(self, text: str) -> None:
        self._back = 0
        if not text.strip() or self._loaded()[-1:] == [text]:
            return
        self._loaded().append(text)
        if self._path:
            with suppress(OSError):
                private_folder(self._path.parent)
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
                    file.write(json.dumps(text).encode() + b"\n")

    def step(self, by: int, shown: str) -> str | None:
        """The text `by` places further back, or None at either end. `shown` is kept if it is the draft."""
        if not 0 <= self._back + by <= len(self._loaded()):
            return None
        if not self._back:
            self._draft = shown
        self._back += by
        return self._loaded()[-self._back] if self._back else self._draft
