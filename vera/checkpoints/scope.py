"""Which of a project's files checkpoints leave out."""

import os
from functools import cached_property

from vera.project import Project
from vera.secrets.names import DEPENDENCY_FOLDERS, looks_secret

LARGEST_FILE = 20 * 2**20
MOST_FILES = 200_000
MOST_BYTES = 2 * 2**30

REPOSITORIES = frozenset({b".git", b".hg", b".svn", b".jj"})
MARKS_OF_REBUILT = frozenset({b"pyvenv.cfg", b"CACHEDIR.TAG", b"CMakeCache.txt"})
_ALWAYS_REBUILT = frozenset({"node_modules", "__pycache__"})
# People also keep their own work in folders of these names.
_REBUILT_IF_IGNORED = DEPENDENCY_FOLDERS | {
    *("build", "_build", ".build", "dist", "target", "obj", "coverage", "htmlcov", "DerivedData"),
    *(".cache", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".dart_tool", ".zig-cache"),
}


class Scope:
    """Good for one scan, in which it asks git at most twice, and only at need. Paths are relative to the root."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _ignored(self) -> set[str]:
        return set(self._project.ls_files("--others", "--ignored", "--exclude-standard", "--directory") or ())

    @cached_property
    def _tracked(self) -> set[str]:
        return set(self._project.ls_files("--recurse-submodules") or ())

    def can_be_rebuilt(self, folder: bytes) -> bool:
        path = os.fsdecode(folder)
        name = os.path.basename(path.rstrip("/"))
        return name in _ALWAYS_REBUILT or (name in _REBUILT_IF_IGNORED and path in self._ignored)

    def may_copy(self, file: bytes, size: int) -> bool:
        try:
            path = file.decode()
        except UnicodeDecodeError:  # the log could not name it
            return False
        return size <= LARGEST_FILE and (not looks_secret(f"{self._project.root}/{path}") or path in self._tracked)
