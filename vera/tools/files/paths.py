"""Paths in calls and results: what other agents call them, how they are shown, and what to say of a wrong one."""

import os
from difflib import get_close_matches
from itertools import islice
from typing import Annotated

from pydantic import AliasChoices, Field

from vera.text import encodable
from vera.tools.action import ToolError
from vera.tools.files.listing import list_files
from vera.tools.workspace import Target, Workspace

_NAMES = ("path", "file_path", "filePath", "filepath", "absolute_path", "file", "filename", "dir_path", "directory")
_COMPARED = 1000
_SUGGESTED = 3
_IN_A_GIST = 5

PathArgument = Annotated[str, Field(validation_alias=AliasChoices(*_NAMES))]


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
    """Suggests a neighbour with a similar name, or else files of that name elsewhere in the working folder."""
    check_project_is_there(workspace, target)
    name, parent = target.path.name, target.path.parent
    neighbours = os.listdir(parent) if parent.is_dir() else []
    similar = get_close_matches(name, [other for other in neighbours[:_COMPARED] if other != name], 1, 0.75)
    found = [os.path.join(os.path.dirname(target.name), other) for other in similar]
    if workspace.project.is_repository:  # any other folder may be too large to list for a hint
        namesakes = (path for path in list_files(workspace.folder) if f"/{path}".endswith(f"/{name}"))
        found = list(islice((path for path in namesakes if path != target.name), _SUGGESTED)) or found
    hint = f"Did you mean {' or '.join(found)}?" if found else "glob lists the files."
    return encodable(f"{target.name} does not exist. {hint}")
