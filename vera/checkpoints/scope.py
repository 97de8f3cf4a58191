"""Which of a project's files checkpoints leave out."""

import os
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from vera.checkpoints.versions import LARGEST_FILE
from vera.project import Project
from vera.secrets.names import DEPENDENCY_FOLDERS, looks_secret

MOST_FILES = 200_000
MOST_BYTES = 2 * 2**30

REPOSITORIES = frozenset({b".git", b".hg", b".svn", b".jj"})
_MARKS_OF_REBUILT = frozenset({b"pyvenv.cfg", b"CACHEDIR.TAG"})
# People also keep their own work in folders of these names.
_REBUILT_IF_IGNORED = DEPENDENCY_FOLDERS | {
    *("build", "_build", ".build", "dist", "dist-newstyle", "target", "obj", "deps", "DerivedData", ".eggs"),
    *(".next", ".nuxt", ".svelte-kit", ".turbo", ".dart_tool", ".gradle", ".stack-work", ".terraform"),
    *(".cache", ".parcel-cache", ".zig-cache", ".hypothesis", "coverage", "htmlcov"),
}


def folders_above(path: bytes) -> list[bytes]:
    return [path[: index + 1] for index, byte in enumerate(path) if byte == ord("/")]


class Scope:
    """Good for one scan, in which it asks git at most twice, and only at need. Paths are relative to the root."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def _listed(self, *options: str) -> list[bytes]:
        return sorted(map(os.fsencode, self._project.ls_files(*options) or ()))

    @cached_property
    def _ignored(self) -> set[bytes]:
        return set(self._listed("--others", "--ignored", "--exclude-standard", "--directory"))

    @cached_property
    def _tracked(self) -> list[bytes]:
        return self._listed("--recurse-submodules")

    def _first_tracked_from(self, path: bytes) -> bytes:
        index = bisect_left(self._tracked, path)
        return self._tracked[index] if index < len(self._tracked) else b""

    def _holds_tracked(self, folder: bytes) -> bool:
        return self._first_tracked_from(folder).startswith(folder)

    def is_named_as_rebuilt(self, folder: bytes) -> bool:
        name = os.fsdecode(os.path.basename(folder.rstrip(b"/")))
        if name == "node_modules":
            return not self._holds_tracked(folder)
        if name in _REBUILT_IF_IGNORED:
            return not self._ignored.isdisjoint(folders_above(folder))
        return name == "__pycache__"

    def is_marked_as_rebuilt(self, folder: bytes, files: Iterable[bytes]) -> bool:
        return bool(folder) and not _MARKS_OF_REBUILT.isdisjoint(files) and not self._holds_tracked(folder)

    def may_copy(self, file: bytes, size: int) -> bool:
        try:
            path = file.decode()
        except UnicodeDecodeError:  # the log could not name it
            return False
        if size > LARGEST_FILE:
            return False
        return not looks_secret(f"{self._project.root}/{path}") or self._first_tracked_from(file) == file
