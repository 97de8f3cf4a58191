"""The mode and the grants: a conversation's in its own folder, and those kept for a project beside Vera's settings."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import to_builtins
from msgspec.structs import asdict

from vera.config.jsonfile import editing, read_object
from vera.config.problems import read_block
from vera.errors import ConfigError
from vera.files import replace_file
from vera.messages.entries import Entry
from vera.messages.tooling import WorkMode
from vera.store.conversation import Conversation
from vera.tools.permissions.grants import Grant
from vera.validation import Block

FILE_NAME = "permissions.json"


class _Saved(Block, frozen=True):
    project: str
    mode: WorkMode = "ask"
    grants: tuple[Grant, ...] = ()


def _checked(stored: dict[str, Any], path: Path) -> _Saved:
    return read_block(_Saved, stored, str(path))


class Granted:
    """A file that cannot be read grants nothing, and `report` is told why."""

    def __init__(self, root: Path, config_folder: Path, report: Callable[[str], None]) -> None:
        self._project = str(root)
        self._kept_file = config_folder / FILE_NAME
        self._report = report
        self._conversation: Conversation | None = None
        self._mode: WorkMode = "ask"
        self.for_conversation: tuple[Grant, ...] = ()

    def attach(self, conversation: Conversation) -> None:
        self._conversation = conversation
        saved = self._load(conversation.path / FILE_NAME)
        self._mode, self.for_conversation = saved.mode, saved.grants
        if not conversation.entries:
            conversation.observers.append(self._save_with_first_entry)

    def _load(self, path: Path) -> _Saved:
        try:
            saved = _checked(stored, path) if (stored := read_object(path)) else _Saved(self._project)
        except ConfigError as error:
            self._report(f"This conversation's mode and grants could not be read, so Vera asks again. {error}")
            return _Saved(self._project)
        if saved.project == self._project:
            return saved
        return _Saved(self._project, "plan" if saved.mode == "plan" else "ask")  # they were given for another folder

    def _save_with_first_entry(self, entry: Entry) -> None:
        if entry.id == 1 and (self._mode != "ask" or self.for_conversation):
            self._save()

    def _save(self) -> None:
        if self._conversation is None or not self._conversation.entries:
            return
        path = self._conversation.path / FILE_NAME
        saved = _Saved(self._project, self._mode, self.for_conversation)
        try:
            replace_file(path, json.dumps(to_builtins(saved)).encode())
        except OSError as error:
            self._report(f"The mode and grants hold until Vera exits: {path} could not be saved ({error.strerror}).")
            with suppress(OSError):
                path.unlink()  # or a grant that was removed would come back

    @property
    def mode(self) -> WorkMode:
        return self._mode

    def set_mode(self, mode: WorkMode) -> None:
        if mode != self._mode:
            self._mode = mode
            self._save()

    def for_project(self) -> tuple[Grant, ...]:
        """Read each time, so that a grant removed in one Vera is gone in all."""
        try:
            return self._kept(read_object(self._kept_file))
        except ConfigError as error:
            self._report(f"The grants kept for this project could not be read, so Vera asks again. {error}")
            return ()

    def _kept(self, stored: dict[str, Any]) -> tuple[Grant, ...]:
        if self._project not in stored:
            return ()
        return _checked({"project": self._project, "grants": stored[self._project]}, self._kept_file).grants

    def all(self) -> tuple[Grant, ...]:
        return tuple(dict.fromkeys((*self.for_conversation, *self.for_project())))

    def add(self, grants: Iterable[Grant]) -> None:
        self.for_conversation = tuple(dict.fromkeys((*self.for_conversation, *grants)))
        self._save()

    def set_kept(self, grant: Grant, is_kept: bool) -> None:
        """Keep a grant for every conversation in the project, or for this one alone."""
        with editing(self._kept_file) as stored:
            grants = [other for other in self._kept(stored) if other != grant]
            if is_kept:
                grants.append(grant)
            stored[self._project] = [asdict(kept) | {"scope": list(kept.scope)} for kept in grants]
            if not grants:
                del stored[self._project]
        if not is_kept:
            self.add([grant])

    def remove(self, grant: Grant) -> None:
        if grant in self.for_project():
            self.set_kept(grant, False)
        self.for_conversation = tuple(other for other in self.for_conversation if other != grant)
        self._save()
