"""No mount can protect a file that does not exist yet, so one that would later run or instruct is renamed instead."""

import os
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from msgspec import Struct

from vera.errors import VeraError
from vera.project import within
from vera.tools.sandbox.survey import SET_ASIDE, Findings

Identity = tuple[int, int, str]  # the inodes of a file and of its folder, and where it leads if it is a link


class SetAside(Struct, frozen=True):
    path: Path
    now_at: Path

    def put_back(self) -> None:
        if os.path.lexists(self.path):
            raise VeraError(f"{self.path} exists again, so {self.now_at.name} was left as it is.")
        self.now_at.rename(self.path)


def identities(findings: Findings) -> dict[str, Identity]:
    known = {}
    for path in (*findings.protected, *findings.git_folders):
        try:
            link = os.readlink(path) if os.path.islink(path) else ""
            known[path] = (os.lstat(path).st_ino, os.lstat(os.path.dirname(path)).st_ino, link)
        except OSError:
            continue
    return known


def newly_made(before: dict[str, Identity], now: dict[str, Identity]) -> list[str]:
    """A protected file that was replaced in its folder is an editor's work: a command can only move the folder."""
    moved = set(before.values())
    new = [
        path
        for path, identity in now.items()
        if identity not in moved and (path not in before or before[path][1:] != identity[1:])
    ]
    return [path for path in new if not any(path != other and within(path, other) for other in new)]


def set_aside(paths: Iterable[str]) -> list[SetAside]:
    done = []
    for path in sorted(paths):
        names = (f"{path}.{number}{SET_ASIDE}" if number > 1 else path + SET_ASIDE for number in count(1))
        free = next(name for name in names if not os.path.lexists(name))
        try:
            _rename(path, free)
        except FileNotFoundError:
            continue
        done.append(SetAside(Path(path), Path(free)))
    return done


def _rename(path: str, free: str) -> None:
    try:
        os.rename(path, free)
    except PermissionError:  # the command left the folder read-only
        folder = Path(path).parent
        folder.chmod(folder.stat().st_mode | 0o200)
        os.rename(path, free)
