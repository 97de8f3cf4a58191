"""Putting files back. Each goes all the way back or not at all. Everything here blocks."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from vera.checkpoints.copies import Copies, digest
from vera.checkpoints.database import reason
from vera.checkpoints.versions import NOT_KEPT, Version, after, before, name_if_not_kept, read_version
from vera.files import rewrite_file
from vera.messages.tooling import FileChange
from vera.project import within

_CHANGED_OTHERWISE = "it was also changed in another way"
_NO_COPY = "no copy of it was kept"
_ONLY_COPY = "it was moved here, and there is no other copy of it"


class UndoPlan(Struct):
    changes: list[FileChange] = field(default_factory=list)  # to take back, one for each file
    left: dict[str, str] = field(default_factory=dict)  # why, for each path that stays as it is


def missing_folders(path: Path) -> int:
    return sum(not os.path.lexists(folder) for folder in path.parents)


def _present(path: Path) -> tuple[Version, bytes]:
    """A folder counts as no file, and so does whatever lies behind a symlink."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if _is_direct(path) and not stat.S_ISDIR((status := path.lstat()).st_mode):
            is_readable = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
            data = read_version(path, status) if is_readable else b""
            return Version(digest(data), status.st_mode), data
    return Version(None), b""


def _is_direct(path: Path) -> bool:
    return not any(folder.is_symlink() for folder in path.parents)


def _obstacle(changes: Sequence[FileChange], present: Version, copies: Copies) -> str:
    change = changes[0]
    if (change.after or "").startswith(NOT_KEPT):
        return _NO_COPY
    if len(changes) > 1 or not present.matches(after(change)):
        return _CHANGED_OTHERWISE
    if change.before is not None and copies.get(change.before) is None:
        return _NO_COPY
    return ""


def plan_undo(net: Mapping[str, Sequence[FileChange]], copies: Copies) -> UndoPlan:
    plan = UndoPlan()
    replaced = {change.before for changes in net.values() for change in changes}
    for path, changes in net.items():
        try:
            present, _ = _present(Path(path))
            is_only_copy = present.name is not None and name_if_not_kept(os.lstat(path)) in replaced
        except OSError as error:
            plan.left[path] = reason(error)
            continue
        if len(changes) == 1 and present.matches(before(changes[0])):
            continue
        if why := _obstacle(changes, present, copies):
            plan.left[path] = why
        elif is_only_copy:
            plan.left[path] = _ONLY_COPY
        else:
            plan.changes.append(replace(changes[0], after_mode=present.mode))
    return plan


def carry_out(plan: UndoPlan, copies: Copies, root: Path) -> list[FileChange]:
    """Gives the changes that it made, and adds to `plan.left` those that it could not."""
    copies.keep(_to_be_replaced(plan))
    made = []

    def undo(change: FileChange, new_folders: int) -> None:
        path = Path(change.path)
        try:
            present, _ = _present(path)
            if present.matches(before(change)):
                pass  # it came back with another hard link to the same file
            elif not present.matches(after(change)) or not _is_direct(path):
                raise OSError(_CHANGED_OTHERWISE)
            elif change.before is None:
                path.unlink()
            else:
                _write(path, copies.get(change.before), before(change), after(change), root)
        except OSError as error:
            plan.left[change.path] = reason(error)
        else:
            modes = change.after_mode, change.before_mode
            made.append(FileChange(change.path, change.after, change.before, *modes, new_folders))

    # Deletions go first, as one of those files may stand where a folder has to come back.
    created = [change for change in plan.changes if change.before is None]
    for change in created:
        undo(change, 0)
    _remove_if_empty({folder for change in created for folder in Path(change.path).parents[: change.new_folders]})
    others = [(change, missing_folders(Path(change.path))) for change in plan.changes if change.before is not None]
    for change, new_folders in others:
        undo(change, new_folders)
    return made


def _to_be_replaced(plan: UndoPlan) -> Iterator[tuple[str, bytes]]:
    return ((change.path, _present(Path(change.path))[1]) for change in plan.changes if change.after is not None)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            if _is_direct(folder):
                folder.rmdir()


def _write(path: Path, data: bytes | None, wanted: Version, present: Version, root: Path) -> None:
    if data is None:
        raise OSError(_NO_COPY)
    if within(path, root) and root.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    if present.is_link or (present.name and wanted.is_link):
        path.unlink()
    if path.is_dir():
        _remove_if_empty(Path(folder) for folder, _, _ in os.walk(path))
    if wanted.is_link:
        os.symlink(data, path)
        return
    if present.name != wanted.name or present.is_link:
        if path.exists() and not present.mode & stat.S_IWUSR:
            path.chmod(stat.S_IMODE(present.mode) | stat.S_IWUSR)
        rewrite_file(path, data, new_mode=stat.S_IMODE(wanted.mode) or 0o666)
    if wanted.mode and path.stat().st_mode != wanted.mode:
        path.chmod(stat.S_IMODE(wanted.mode))
