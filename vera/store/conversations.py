"""The stored conversations of one working folder."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vera.errors import StoreError, UsageError
from vera.store.conversation import Conversation, lock
from vera.store.logfile import LOG_NAME
from vera.text import one_line


@dataclass(frozen=True, slots=True)
class StoredConversation:
    path: Path
    modified: float

    @property
    def id(self) -> str:
        return self.path.name

    def title(self) -> str:
        """The first thing that the user typed. Reads only the start of the log."""
        with suppress(OSError, ValueError, LookupError, TypeError), (self.path / LOG_NAME).open("rb") as file:
            for line in islice(file, 1, 20):
                if (fields := json.loads(line))["type"] == "user":
                    return one_line(fields["text"], 200)
        return "(no message)"

    def size(self) -> int:
        """Bytes on disk, saved outputs and subagents included."""
        total = 0
        for folder, _, names in os.walk(self.path):
            for name in names:
                with suppress(OSError):
                    total += os.lstat(os.path.join(folder, name)).st_size
        return total


class ConversationStore:
    def __init__(self, conversations: Path, folder: Path) -> None:
        self.folder = folder
        self.path = conversations / hashlib.sha256(os.fsencode(folder)).hexdigest()[:10]

    def start(self) -> Conversation:
        return Conversation.start(self.path, self.folder)

    def listings(self) -> list[StoredConversation]:
        """Newest first."""
        found = []
        for path in self.path.glob("*"):
            with suppress(OSError):
                found.append(StoredConversation(path, (path / LOG_NAME).stat().st_mtime))
        return sorted(found, key=lambda listing: listing.modified, reverse=True)

    def find(self, id_start: str = "") -> StoredConversation:
        """The conversation whose id starts so; with no id, the newest."""
        matches = [listing for listing in self.listings() if listing.id.startswith(id_start)]
        if not matches:
            raise UsageError(f"There is no conversation {id_start or 'to continue'} in {self.folder}.")
        if id_start and len(matches) > 1:
            raise UsageError(f"{id_start} could be any of: {', '.join(listing.id for listing in matches)}.")
        return matches[0]

    def delete(self, listing: StoredConversation) -> None:
        """Remove a conversation that no process has open, with its saved outputs."""
        try:
            held = lock(listing.path)
            try:
                shutil.rmtree(listing.path)
            finally:
                os.close(held)
        except OSError as error:
            raise StoreError(f"Could not delete {listing.path}: {error.strerror}.") from None
