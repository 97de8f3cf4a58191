"""AGENTS.md and CLAUDE.md: which of them apply, and the files that they import."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from vera.project import Project
from vera.repository.sources import LeftOut, Source

NAMES = ("AGENTS.md", "CLAUDE.md")  # the first that a folder has
IMPORT_DEPTH = 4

_OTHER_PEOPLES = frozenset({"node_modules", "site-packages", "vendor", "third_party", ".venv", ".git"})
_CODE = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |\S){1,1024})")
_CLOSING = ".,;:!?)*"


class InstructionFile(Struct, frozen=True):
    name: str
    text: str


class Instructions:
    """Each method reads afresh, so that a change is picked up. `warn` hears of whatever is left out."""

    def __init__(self, project: Project, config_folder: Path, warn: Callable[[str], None]) -> None:
        self._project = project
        self._users = Source(config_folder / NAMES[0], project, is_users=True)
        self._warn = warn

    def standing(self) -> list[InstructionFile]:
        """The user's own, then each folder's from the top of the project down to the working folder."""
        sources = [self._users] if os.path.lexists(self._users.path) else []
        sources += filter(None, map(self._source_in, self._project.folders_down_to(self._project.folder)))
        seen: set[Path] = set()
        return [file for source in sources for file in self._with_imports(source, (), seen)]

    def on_the_way_to(self, path: Path) -> list[InstructionFile]:
        """Those of the other folders that hold `path`. A dependency's are not the project's word."""
        project = self._project
        if not project.holds(path) or _OTHER_PEOPLES.intersection(path.relative_to(project.root).parts):
            return []
        standing = project.folders_down_to(project.folder)
        folders = (folder for folder in project.folders_down_to(path) if folder not in standing)
        sources = filter(None, map(self._source_in, folders))
        return [file for source in sources for file in self._with_imports(source, (), set())]

    def _source_in(self, folder: Path) -> Source | None:
        return next((Source(folder / name, self._project) for name in NAMES if os.path.lexists(folder / name)), None)

    def _with_imports(self, source: Source, importers: tuple[Path, ...], seen: set[Path]) -> Iterator[InstructionFile]:
        try:
            if source.real_path in importers:
                raise LeftOut("is imported in a loop")
            if source.real_path in seen:
                return
            if len(importers) > IMPORT_DEPTH:
                raise LeftOut(f"is more than {IMPORT_DEPTH} imports deep")
            text = source.read()
        except LeftOut as reason:
            self._warn(source.notice(reason))
            return
        seen.add(source.real_path)
        if text:
            yield InstructionFile(source.name, text)
        for path in _imports(text, source.real_path.parent):
            yield from self._with_imports(replace(source, path=path), (*importers, source.real_path), seen)


def _imports(text: str, folder: Path) -> Iterator[Path]:
    """An @ in code, or before a word that names no file, is only text."""
    for word in dict.fromkeys(_IMPORT.findall(_CODE.sub("", text))):
        path = folder / os.path.expanduser(word.replace("\\ ", " ").rstrip(_CLOSING))
        if os.path.isfile(path):
            yield Path(os.path.normpath(path))
