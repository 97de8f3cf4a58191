"""The files under a folder as git sees them, whether or not it is in a repository. Everything here blocks."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from vera.project import Project
from vera.text import encodable
from vera.tools.action import FAILURES
from vera.tools.files.ripgrep import ripgrep

_WALK = ("--files", "--null", "--hidden", "--no-messages", *(f"--glob=!{name}" for name in (".git", ".hg", ".svn")))
_AS_GIT_WOULD = ("--no-require-git", "--no-ignore-dot", "--no-ignore-parent")


def files_under(folder: Path, project: Project, stopped: threading.Event | None = None) -> list[str]:
    """Sorted, and relative to `folder`. It may name a tracked file that has been deleted, or a link to anything.

    Whoever names a folder in which everything is ignored wants what is in it, so then nothing is.
    """
    if not (folder := folder.resolve()).is_dir():
        return []
    files = _by_git(folder)
    if files is None:
        top = project.root if project.holds(folder) else folder  # its ignore files hold below it too
        prefix = _prefix(folder, top)
        files = [path[len(prefix) :] for path in _walk(top, _AS_GIT_WOULD, stopped) if path.startswith(prefix)]
    return sorted(files or _walk(folder, ("--no-ignore",), stopped))


def list_files(folder: Path) -> list[str]:
    """As `files_under`, for showing. Never raises."""
    with suppress(*FAILURES):
        return [encodable(path) for path in files_under(folder, Project.around(folder))]
    return []


def _prefix(folder: Path, top: Path) -> str:
    return "" if folder == top else f"{folder.relative_to(top)}/"


def _walk(folder: Path, options: tuple[str, ...], stopped: threading.Event | None) -> list[str]:
    return ripgrep([*_WALK, *options], folder, stopped).stdout.split("\0")[:-1]


def _by_git(folder: Path) -> list[str] | None:
    """Tracked files, and the others that are not ignored, in nested repositories too. None where git cannot say."""
    project = Project.around(folder)
    prefix = _prefix(folder, project.root)
    below = ("--", f":(literal){prefix}") if prefix else ()
    if (files := project.ls_files("--cached", "--others", "--exclude-standard", "--deduplicate", *below)) is None:
        return None
    nested = [path for path in files if path[-1] == "/"]
    if (project.root / ".gitmodules").exists():
        staged = project.ls_files("--stage", *below) or []
        nested += [line.partition("\t")[2] for line in staged if line.startswith("160000 ")]
    for path in nested:
        files.remove(path)
        if (inner := project.root / path).joinpath(".git").exists() and Project.around(inner).root == inner:
            files += [os.path.join(path, name) for name in _by_git(inner) or ()]
    return [path[len(prefix) :] for path in files] if prefix else files
