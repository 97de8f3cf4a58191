"""What there is to say against reading or changing a path. Every path here is absolute, with its symlinks resolved."""

import os
from enum import StrEnum
from pathlib import Path

from vera.config.paths import Paths
from vera.project import Project, within
from vera.secrets.names import looks_secret
from vera.tools.permissions.granted import FILE_NAME
from vera.tools.permissions.protected import protected_elsewhere, runs_later


class Concern(StrEnum):
    """Each completes "This path …"."""

    OWN = "is one of Vera's own files"
    IN_GIT = "is inside .git"
    RUNS_LATER = "can later run by itself, or instruct an agent"
    SECRET = "may hold secrets"
    OUTSIDE = "is outside the project"
    NO_PROJECT = "is in no project, as Vera was started in the home folder or above it"


class Places:
    def __init__(self, project: Project, paths: Paths) -> None:
        self.project = project
        self._root = "" if project.is_too_wide else str(project.root)
        homes = [os.path.realpath(home) for home in (paths.config_folder, paths.data_folder)]
        named = [paths.config, paths.keys, paths.config_folder / FILE_NAME, paths.conversations]
        named += [paths.data_folder / "checkpoints", paths.data_folder / "reports"]
        own = [*map(os.path.realpath, named), *(home for home in homes if not within(project.folder, home))]
        self._own = tuple(f"{path.lower()}/" for path in own)
        self.saved_outputs = ""
        self.readable: set[str] = set()
        self.scratch: set[str] = set()
        self.instructions: set[str] = set()

    def is_veras(self, path: str) -> bool:
        return f"{path.lower()}/".startswith(self._own)  # macOS opens a file under any case of its name

    def holds_veras(self, folder: str) -> bool:
        return any(within(own, folder.lower()) for own in self._own)

    def in_project(self, path: str) -> bool:
        return bool(self._root) and f"{path}/".startswith(f"{self._root}/")

    def against_reading(self, path: str) -> Concern | None:
        if self.is_veras(path) and not self._is_opened(path):
            return Concern.OWN
        if looks_secret(path):
            return Concern.SECRET
        return None if self.in_project(path) or self._is_opened(path) else self._outside(path)

    def _is_opened(self, path: str) -> bool:
        return any(within(path, folder) for folder in (self.saved_outputs, *self.readable, *self.scratch) if folder)

    def against_changing(self, path: str) -> Concern | None:
        if self.is_veras(path):
            return Concern.OWN
        if "/.git/" in f"{path}/".lower():
            return Concern.IN_GIT
        if self.runs_later(path):
            return Concern.RUNS_LATER
        return Concern.SECRET if looks_secret(path) else self._outside(path)

    def is_scratch(self, path: str) -> bool:
        return any(within(path, folder) for folder in self.scratch)

    def runs_later(self, path: str) -> bool:
        # A project may itself lie in a folder such as `.claude/worktrees`.
        if runs_later(str(Path(path).relative_to(self._root)) if self.in_project(path) else path):
            return True
        return any(within(path, place) for place in self.protected_paths())

    def protected_paths(self) -> list[str]:
        return [*self.instructions, *protected_elsewhere(self.project)]

    def _outside(self, path: str) -> Concern | None:
        if self.in_project(path):
            return None
        return Concern.OUTSIDE if self._root else Concern.NO_PROJECT
