"""Finding stored conversations. They are kept by working folder, and listed by project."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from vera.errors import StoreError, UsageError
from vera.files import private_folder
from vera.project import Project, within
from vera.store.conversation import Conversation, lock
from vera.store.logfile import LOG_NAME, Header, decode_header
from vera.text import one_line

_TYPE_IS_WITHIN = 64  # bytes of the start of a line


class StoredConversation(Struct, frozen=True, dict=True):
    path: Path
    modified: float

    @property
    def id(self) -> str:
        return self.path.name

    @cached_property
    def _header(self) -> Header:
        with suppress(OSError, StoreError), (self.path / LOG_NAME).open("rb") as file:
            return decode_header(file.readline(), self.path)
        return Header("", self.modified)

    @property
    def folder(self) -> str:
        """Where it began; empty if its log does not say."""
        return self._header.folder

    @property
    def headless(self) -> bool:
        return self._header.headless

    def typed(self) -> Iterator[str]:
        """What the user typed, in order. No other entry is parsed."""
        with suppress(OSError), (self.path / LOG_NAME).open("rb", buffering=2**16) as file:
            for line in file:
                if line.find(b'"type":"user"', 0, _TYPE_IS_WITHIN) >= 0:
                    with suppress(ValueError, LookupError, TypeError, RecursionError):
                        if (fields := json.loads(line)).get("origin") != "vera":
                            yield str(fields["text"])

    def title(self) -> str:
        return one_line(next(filter(str.strip, self.typed()), "(no message)"), 200)

    def size(self) -> int:
        """Bytes on disk, saved outputs and subagents included."""
        total = 0
        for folder, _, names in os.walk(self.path):
            for name in names:
                with suppress(OSError):
                    total += os.lstat(os.path.join(folder, name)).st_size
        return total


def _inside(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise StoreError(f"Could not read the conversations in {folder}: {error.strerror}.") from None


def _stored(entries: Iterable[os.DirEntry[str]]) -> Iterator[StoredConversation]:
    """An entry that is a link stands for a conversation that began in another folder."""
    for entry in entries:
        with suppress(OSError):
            path = os.path.join(os.path.dirname(entry.path), os.readlink(entry)) if entry.is_symlink() else entry.path
            yield StoredConversation(Path(os.path.normpath(path)), os.stat(f"{entry.path}/{LOG_NAME}").st_mtime)


def _newest_first(found: Iterable[StoredConversation]) -> list[StoredConversation]:
    return sorted({each.path: each for each in found}.values(), key=lambda each: each.modified, reverse=True)


class ConversationStore:
    def __init__(self, conversations: Path, folder: Path) -> None:
        self.folder = folder
        self.path = conversations / hashlib.sha256(os.fsencode(folder)).hexdigest()[:10]

    def start(self, *, headless: bool = False) -> Conversation:
        return Conversation.start(self.path, self.folder, headless=headless)

    def open(self, listing: StoredConversation) -> Conversation:
        """One that began elsewhere is from now on listed here too."""
        conversation = Conversation.open(listing.path)
        if conversation.path.parent != self.path:
            with suppress(OSError):
                link = private_folder(self.path) / conversation.id
                link.symlink_to(os.path.relpath(conversation.path, self.path))
        return conversation

    def elsewhere(self, conversation: Conversation) -> str:
        """What to say of a conversation that began in another folder; else empty."""
        began_in = conversation.header.folder
        if os.path.realpath(began_in) == os.path.realpath(self.folder):
            return ""
        gone = "" if os.path.isdir(began_in) else ", which no longer exists"
        return f"This conversation began in {began_in}{gone}. The working folder is now {self.folder}."

    def listings(self, *, everywhere: bool = False) -> list[StoredConversation]:
        """Those of the project, newest first."""
        root = Project.around(self.folder).root
        found = list(_stored(_inside(self.path)))
        for group in self._other_groups():
            if everywhere or self._is_of_project(group, root):
                found += _stored(group)
        return _newest_first(found)

    def _other_groups(self) -> Iterator[list[os.DirEntry[str]]]:
        """The conversations of each other working folder."""
        for group in _inside(self.path.parent):
            if group.name != self.path.name:
                with suppress(StoreError):
                    yield _inside(Path(group))

    def _is_of_project(self, group: list[os.DirEntry[str]], root: Path) -> bool:
        began_here = _stored(entry for entry in group if not entry.is_symlink())
        folder = next((listing.folder for listing in began_here if listing.folder), "")
        return bool(folder) and within(folder, root) and Project.around(Path(folder)).root == root

    def find(self, id_start: str = "") -> StoredConversation:
        """By the start of its id, wherever it began. With no id, this folder's newest, or else the project's."""
        if not id_start:
            if newest := _newest_first(_stored(_inside(self.path))) or self.listings():
                return newest[0]
            raise UsageError(f"There is no conversation to continue in {self.folder}.")
        for everywhere in (False, True):
            matches = [listing for listing in self.listings(everywhere=everywhere) if listing.id.startswith(id_start)]
            if len(matches) > 1:
                raise UsageError(f"{id_start} could be any of: {', '.join(listing.id for listing in matches)}.")
            if matches:
                return matches[0]
        raise UsageError(f"There is no conversation {id_start} in {self.path.parent}.")

    def delete(self, listing: StoredConversation) -> None:
        """Remove a conversation that no process has open, with its saved outputs and copies."""
        try:
            held = lock(listing.path)
            try:
                shutil.rmtree(listing.path)
            finally:
                os.close(held)
        except OSError as error:
            raise StoreError(f"Could not delete {listing.path}: {error.strerror}.") from None
