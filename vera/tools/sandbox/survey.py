"""Finds the files of a project that commands must not see or change. Only folders that changed are listed again."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field

from vera.checkpoints.activity import Activity
from vera.project import Project, within
from vera.secrets.names import DEPENDENCY_FOLDERS, looks_secret
from vera.tools.permissions.protected import runs_later

SET_ASIDE = ".set-aside"
_RUNS_IN_GIT = ("hooks", "config", "config.worktree", "commondir")
_BULK_IN_GIT = ("objects", "refs", "logs", "lfs", "rr-cache")
_MANY_FOLDERS = 500  # with fewer, asking each for its time takes about a millisecond
_MOST_FOLLOWED = 200  # each takes a descriptor
_SETTLING_NS = 2 * 10**9  # the coarsest clock of a file system: within it, a change may leave a folder's time as it was


class Findings(Struct):
    secrets: list[str] = field(default_factory=list)
    sockets: list[str] = field(default_factory=list)  # and named pipes
    protected: list[str] = field(default_factory=list)  # they later run or instruct
    git_folders: list[str] = field(default_factory=list)

    def add(self, other: "Findings") -> None:
        self.secrets += other.secrets
        self.sockets += other.sockets
        self.protected += other.protected
        self.git_folders += other.git_folders


class _Folder(Struct):
    path: str
    name: str  # from the root of the survey, with a slash at its end
    is_git: bool
    changed: int | None = None  # when it last changed, if its listing can be trusted until that moves
    is_heard: bool | None = None  # whether the kernel tells of changes in it; None until it has been asked to
    found: Findings | None = None
    inner: "list[_Folder]" = field(default_factory=list)


class ProjectSurvey:
    def __init__(self, project: Project, git_folders: Sequence[str], others: Sequence[str]) -> None:
        """`git_folders` are the project's, where they lie outside it. `others` are further folders to search."""
        self._project = project
        self._outer_git_folders = list(git_folders)
        self._roots = [_Folder(path, "", is_git=False) for path in (str(project.root), *others)]
        self._roots += [_Folder(path, "", is_git=True) for path in git_folders]
        self._is_tracked: dict[str, bool] = {}  # asked once, so that `git add` does not uncover a secret
        self._activity: Activity | None = None
        self._has_tried_listening = False
        self._followed: dict[str, int] = {}  # a secret's first path, and a descriptor of its folder

    def look(self) -> Findings:
        """Blocks."""
        findings, waiting = Findings(git_folders=[*self._outer_git_folders]), [*self._roots]
        touched, folders = self._touched(), 0
        while waiting:
            folder, folders = waiting.pop(), folders + 1
            if folder.name and folder.path == self._roots[0].path:  # the project, within another folder to search
                continue
            try:
                if not folder.is_heard or touched is None or folder.name in touched:
                    self._refresh(folder)
            except OSError:
                folder.is_heard = None
                if os.path.isdir(folder.path):  # what cannot be searched for secrets cannot be shown
                    findings.secrets.append(folder.path)
                continue
            if folder.found:
                findings.add(folder.found)
            waiting += folder.inner
        if folders > _MANY_FOLDERS and not self._has_tried_listening:
            self._activity, self._has_tried_listening = Activity.where_reliable(self._project.root), True
        findings.secrets = self._with_moved(self._untracked(findings.secrets))
        return findings

    def _touched(self) -> set[str] | None:
        """None if any folder may have changed."""
        with suppress(OSError):
            if self._activity and (touched := self._activity.touched()) is not None:
                return set(map(os.fsdecode, touched))
        return None

    def _refresh(self, folder: _Folder) -> None:
        changed = os.lstat(folder.path).st_ctime_ns
        if self._activity and (changed != folder.changed or folder.is_heard is None):
            folder.is_heard = False
            if within(folder.path, self._project.root):
                descriptor = os.open(folder.path, os.O_PATH)
                folder.is_heard = self._activity.follow(os.fsencode(folder.name), descriptor)
                os.close(descriptor)
                changed = os.lstat(folder.path).st_ctime_ns
        if changed != folder.changed:
            _list(folder, changed)

    def close(self) -> None:
        if self._activity:
            self._activity.close()
            self._activity = None
        while self._followed:
            os.close(self._followed.popitem()[1])

    def tracked(self, paths: Sequence[str]) -> set[str]:
        """Those that git tracks, or that are folders with something that it tracks, in a submodule too."""
        root = self._project.root
        names = [os.path.relpath(path, root) for path in paths if within(path, root)]
        found: set[str] = set()
        for start in range(0, len(names), 500):
            patterns = (f":(literal){name}" for name in names[start : start + 500])
            for name in self._project.ls_files("--recurse-submodules", "--", *patterns) or ():
                found.update(map(str, (root / name, *(root / name).parents)))
        return found.intersection(paths)

    def _untracked(self, paths: list[str]) -> list[str]:
        if new := [path for path in paths if path not in self._is_tracked]:
            tracked = self.tracked([path for path in new if not os.path.isdir(path)])
            self._is_tracked |= {path: path in tracked for path in new}
        return [path for path in paths if not self._is_tracked[path]]

    def _with_moved(self, secrets: list[str]) -> list[str]:
        """A secret stays one when a command moves its folder to where none is looked for, such as node_modules."""
        if sys.platform != "linux":
            return secrets
        followed = set()
        for path, folder in list(self._followed.items()):
            now_at = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), os.path.basename(path))
            if os.path.lexists(now_at):
                followed.add(now_at)
            else:
                os.close(self._followed.pop(path))
        for path in set(secrets) - followed - self._followed.keys():
            if len(self._followed) < _MOST_FOLLOWED:
                with suppress(OSError):
                    self._followed[path] = os.open(os.path.dirname(path), os.O_PATH)
        return sorted(followed.union(secrets))


def _list(folder: _Folder, changed: int) -> None:
    is_settled = time.time_ns() - changed > _SETTLING_NS
    known = {inner.path: inner for inner in folder.inner}
    found, inner = Findings(), []
    with os.scandir(folder.path) as entries:
        for entry in entries:
            name, is_folder = folder.name + entry.name, entry.is_dir(follow_symlinks=False)
            if _note(entry, name, folder.is_git, found) and is_folder:
                is_git = folder.is_git or entry.name == ".git"
                inner.append(known.get(entry.path) or _Folder(entry.path, f"{name}/", is_git))
    folder.found = None if found == Findings() else found
    folder.inner, folder.changed = inner, changed if is_settled else None


def _note(entry: os.DirEntry[str], name: str, in_git: bool, found: Findings) -> bool:
    """Notes what the entry is. True if, as a folder, it must be searched."""
    is_folder = entry.is_dir(follow_symlinks=False)
    if not (is_folder or entry.is_file(follow_symlinks=False) or entry.is_symlink()):
        found.sockets.append(entry.path)
    elif in_git:
        if entry.name not in _RUNS_IN_GIT:
            return entry.name not in _BULK_IN_GIT and not entry.name.endswith(SET_ASIDE)
        found.protected.append(entry.path)
        return False
    elif entry.name == ".git":
        (found.git_folders if is_folder else found.protected).append(entry.path)
    else:
        if runs_later(name) and not runs_later(os.path.dirname(name)):
            found.protected.append(entry.path)
        if is_folder and (entry.name in DEPENDENCY_FOLDERS or os.path.exists(f"{entry.path}/pyvenv.cfg")):
            return False
        # A folder named `credentials` may be a package of source; one named `.ssh` is secret throughout.
        if looks_secret(f"{name}/any" if is_folder else name):
            found.secrets.append(entry.path)
            return False
    return True


def outer_git_folders(project: Project) -> list[str]:
    """Where a worktree or a submodule keeps its repository."""
    marker = project.root / ".git"
    with suppress(OSError):
        own = marker if marker.is_dir() else project.root / _first_line(marker).removeprefix("gitdir: ")
        common = own / _first_line(own / "commondir") if (own / "commondir").exists() else own
        if (own / "HEAD").is_file() and (common / "objects").is_dir() and not project.holds(common.resolve()):
            return [os.path.realpath(common)]
    return []


def _first_line(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).partition("\n")[0].strip()
