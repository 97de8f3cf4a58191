"""The project's own instructions to the model."""

import os
from pathlib import Path

from vera.text import clean
from vera.tools.action import FAILURES, ToolError, explain
from vera.tools.permissions.rules import Permissions
from vera.tools.workspace import Target, is_binary

NAME = "AGENTS.md"
INSTRUCTIONS_LIMIT = 2**20


def project_instructions(folder: Path, permissions: Permissions) -> tuple[str, list[str]]:
    """The text of the folder's AGENTS.md, and a notice if it had to be left out."""
    if not os.path.lexists(folder / NAME):
        return "", []
    try:
        return _read(Target(Path(os.path.realpath(folder / NAME)), NAME), permissions), []
    except FAILURES as error:
        return "", [f"{explain(error, NAME)} It was left out of the model's instructions."]


def _read(target: Target, permissions: Permissions) -> str:
    if not permissions.may_read(str(target.path)):
        raise ToolError(f"{NAME} leads to {target.path}, which is not read without approval.")
    with target.open() as file:
        data = file.read(INSTRUCTIONS_LIMIT + 1)
    if len(data) > INSTRUCTIONS_LIMIT or is_binary(data):
        raise ToolError(f"{NAME} is not UTF-8 text of at most {INSTRUCTIONS_LIMIT >> 20} MB.")
    return clean("\n".join(data.decode("utf-8-sig", "replace").splitlines())).strip()
