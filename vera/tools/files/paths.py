"""Paths in calls and results: what other agents call them, how they are shown, and what to say of a wrong one."""

import os
from difflib import get_close_matches
from typing import Annotated

from vera.text import encodable
from vera.tools.action import ToolError
from vera.tools.files.listing import list_files
from vera.tools.workspace import Target, Workspace
from vera.validation import Also

_NAMES = ("file_path", "filePath", "filepath", "absolute_path", "file", "filename", "dir_path", "directory")
_COMPARED = 1000
_SUGGESTED = 3
_FEW_FILES = 20
_IN_A_GIST = 5

PathArgument = Annotated[str, Also(*_NAMES)]


def name_under(root: Target, relative: str) -> str:
    return relative if root.name == "." else os.path.join(root.name, relative)


def some_of(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _IN_A_GIST else [*names[:_IN_A_GIST], "and more"])


def check_project_is_there(workspace: Workspace, target: Target) -> None:
    """A folder that was renamed or removed under Vera must not come back holding one file."""
    for folder in (workspace.project.root, workspace.folder):
        if target.path.is_relative_to(folder) and not folder.is_dir():
            raise ToolError(
                f"The folder {encodable(str(folder))} no longer exists: it was moved or removed. Tell the user."
            )


def missing(workspace: Workspace, target: Target) -> str:
    """Suggests files of that name elsewhere, a neighbour with a similar name, or all the files of a small project."""
    check_project_is_there(workspace, target)
    name, parent = target.path.name, target.path.parent
    listed = [] if workspace.project.is_too_wide else list_files(workspace.folder)
    files = [path for path in listed if path != target.name]
    neighbours = [other for other in os.listdir(parent)[:_COMPARED] if other != name] if parent.is_dir() else []
    similar = [path for path in files if f"/{path}".endswith(f"/{name}")][:_SUGGESTED] or [
        os.path.join(os.path.dirname(target.name), other) for other in get_close_matches(name, neighbours, 1, 0.75)
    ]
    if similar:
        hint = f"Did you mean {' or '.join(similar)}?"
    elif 0 < len(files) <= _FEW_FILES:
        hint = f"The files here are {', '.join(files)}."
    else:
        hint = "glob lists the files."
    return encodable(f"{target.name} does not exist. {hint}")
