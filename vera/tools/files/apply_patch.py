"""The apply_patch tool. It is never offered, but the models that were trained on it call it all the same."""

import asyncio
import os
import stat
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from vera.messages.tooling import FileChange, ToolOutput
from vera.text import encodable
from vera.tools.action import FAILURES, Action, Progress, ToolError, explain
from vera.tools.files.change import Change, as_text, existing_bytes, failure, forbidden, logged_diff
from vera.tools.files.masks import changed_as_seen
from vera.tools.files.patch import Section, parse_patch, patch_splices
from vera.tools.files.write import whole_file
from vera.tools.tool import Arguments, Tool
from vera.tools.workspace import Target, Workspace
from vera.validation import Also


class PatchArguments(Arguments, frozen=True):
    patch: Annotated[str, Also("input", "patchText", "patch_text", "command")]


def prepare_patch(workspace: Workspace, patch: str, folder: Path | None = None) -> Action:
    """Changes every file of the patch, or none. Its paths start from `folder`, if that is given."""

    def given_path(path: str) -> str:
        return os.path.join(folder or workspace.folder, os.path.expanduser(path)) if path else ""

    changes: dict[Path, Change] = {}
    for section in _joined(parse_patch(encodable(patch))):
        target = workspace.locate(given_path(section.path))
        destination = workspace.locate(given_path(section.moved_to or section.path))
        if refusal := forbidden(workspace, target):
            return refusal
        try:
            if (section.verb == "Delete" or destination != target) and os.path.islink(given_path(section.path)):
                raise ToolError("It is a link. Remove or move it with bash.")
            for change in _changes(workspace, section, target, destination):
                if changes.setdefault(change.target.path, change) is not change:
                    raise ToolError("The patch names it twice. Put all of its hunks in one section.")
        except FAILURES as error:
            reason = explain(error, target.name)
            return failure(workspace, target, ToolError(f"No file was changed. In {target.name}: {reason}"))
    return _asking(list(changes.values()), 0)


APPLY_PATCH = Tool(
    "apply_patch",
    "Add, update, move and delete files.",
    PatchArguments,
    lambda workspace, arguments: prepare_patch(workspace, arguments.patch),
    kind="edit",
    other_names=("applypatch", "patch"),
    is_offered=False,
    text_argument="patch",
)


def _joined(sections: list[Section]) -> list[Section]:
    """Models often give one file in two sections: two updates, or a deletion and then its new text."""
    joined: list[Section] = []
    for section in sections:
        last = joined[-1] if joined and joined[-1].path == section.path else None
        if last and (last.verb, section.verb) == ("Delete", "Add"):
            joined[-1] = section
        elif last and last.verb == section.verb == "Update" and not section.moved_to:
            last.hunks += section.hunks
        else:
            joined.append(section)
    return joined


def _changes(workspace: Workspace, section: Section, target: Target, destination: Target) -> list[Change]:
    if section.verb == "Add":
        return [whole_file(workspace, target, "".join(f"{line}\n" for hunk in section.hunks for line in hunk.new))]
    before = after = existing_bytes(workspace, target)
    if section.verb == "Delete":
        return [Change(workspace, target, before, None).checked()]
    if section.hunks:
        quoted = "\n".join(line for hunk in section.hunks for line in hunk.old)
        after = changed_as_seen(
            workspace, target, as_text(target, before), quoted, partial(patch_splices, section.hunks)
        )
    update = Change(workspace, target, before, after).checked()
    if destination == target:
        return [update]
    if os.path.lexists(destination.path):
        raise ToolError(f"It cannot be moved to {destination.name}, which exists.")
    if not workspace.permissions.may_read(str(target.path)):
        raise ToolError("Reading it needs the user's approval, and under another name it would not. Use bash.")
    mode = stat.S_IMODE(target.path.stat().st_mode)
    return [Change(workspace, destination, None, after, mode), replace(update, after=None)]


def _asking(changes: list[Change], start: int) -> Action:
    """The user is asked about one file after another, and nothing changes before the last yes."""
    subject = ", ".join(change.target.name for change in changes)
    asking = list(islice((index for index in range(start, len(changes)) if changes[index].question()), 2))
    question = changes[asking[0]].question() if asking else None
    if len(asking) <= 1:
        return Action(lambda _: _apply(changes), "changed", subject, question)

    async def wait(_: Progress) -> ToolOutput:
        return ToolOutput("No file was changed.", is_error=True)

    return Action(wait, "changed", subject, question, follow_up=lambda _: _asking(changes, asking[0] + 1))


async def _apply(changes: list[Change]) -> ToolOutput:
    for change in changes:
        change.check_still_applies()
    made: list[FileChange] = []
    try:
        for change in changes:
            made.append(await change.apply())
    except (*FAILURES, asyncio.CancelledError):
        for change, record in reversed(list(zip(changes, made, strict=False))):
            mode = stat.S_IMODE(record.before_mode) or change.new_mode
            await replace(change, before=change.after, after=change.before, new_mode=mode).apply()
        raise
    report = "\n".join(f"{_done(change)} {change.target.name}." for change in changes)
    if len(changes) == 1:
        return changes[0].completed(ToolOutput(report, whole=changes[0].before is None), made[0])
    diff = "\n".join(f"--- {change.target.name}\n+++ {change.target.name}\n{change.diff}" for change in changes)
    return ToolOutput(report, diff=logged_diff(diff), changes=tuple(made))


def _done(change: Change) -> str:
    if change.after is None:
        return "Deleted"
    return "Created" if change.before is None else "Edited"
