"""What was typed in one working folder, kept privately across runs. It is a convenience, so a failure is let pass."""

import json
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from vera.files import private_folder, replace_file
from vera.tui.chat.draft import Draft

KEPT = 200


def _loaded_draft(stored: str | dict[str, str]) -> Draft:
    if isinstance(stored, str):  # an older file does not say what was pasted
        return Draft.pasted(stored) if "\n" in stored else Draft.by_hand(stored)
    text = str(stored["text"])
    return Draft(text, str(stored["typed"]).ljust(len(text))[: len(text)])


class InputHistory:
    """Holds whole texts, so a folded paste comes back with everything in it."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._drafts: list[Draft] | None = None
        self._back = 0  # how far the user has gone; 0 is the draft
        self._draft = Draft()

    def _loaded(self) -> list[Draft]:
        if self._drafts is None:
            self._drafts = self._read(self._path) if self._path else []
        return self._drafts

    @staticmethod
    def _read(path: Path) -> list[Draft]:
        drafts = []
        with suppress(OSError), path.open("rb") as file:
            lines = deque(file, 2 * KEPT)
            for line in lines:
                with suppress(ValueError, LookupError, TypeError, RecursionError):
                    drafts.append(_loaded_draft(json.loads(line)))
            if len(lines) == 2 * KEPT:
                replace_file(path, b"".join(list(lines)[-KEPT:]))
        return drafts

    def add(self, draft: Draft) -> None:
        self._back = 0
        if not draft.text.strip() or self._loaded()[-1:] == [draft]:
            return
        self._loaded().append(draft)
        if self._path:
            with suppress(OSError):
                private_folder(self._path.parent)
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
                    file.write(json.dumps({"text": draft.text, "typed": draft.typed.rstrip(" ")}).encode() + b"\n")

    def find(self, text: str) -> Draft:
        """A sent message as it was written. If that is no longer known, it counts as pasted."""
        return next((draft for draft in reversed(self._loaded()) if draft.text == text), Draft.pasted(text))

    def step(self, by: int, shown: Draft) -> Draft | None:
        """The message `by` places further back, or None at either end. `shown` is kept if it is the draft."""
        if not 0 <= self._back + by <= len(self._loaded()):
            return None
        if not self._back:
            self._draft = shown
        self._back += by
        return self._loaded()[-self._back] if self._back else self._draft
