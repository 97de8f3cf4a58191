"""The read tool."""

import asyncio
import hashlib
import os
from dataclasses import dataclass
from difflib import get_close_matches
from typing import BinaryIO

from vera.messages.tooling import ToolOutput
from vera.text import encodable, plural
from vera.tools.action import Action, ToolError
from vera.tools.files.images import is_image, store_image
from vera.tools.files.knowledge import Knowledge
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Target, Workspace, is_binary

READ_LIMIT = 4 * 2**20
_BLOCK = 2**20
_LISTED = 1000


@dataclass(frozen=True, slots=True)
class _Excerpt:
    data: bytes
    lines_in_file: int
    digest: str


class ReadArguments(Arguments):
    path: str
    offset: Count = 1
    limit: Count = 0


def _prepare(workspace: Workspace, arguments: ReadArguments) -> Action:
    target, first = workspace.locate(arguments.path), max(arguments.offset, 1)
    question = workspace.to_read(target)
    return Action(lambda _: read(workspace, target, first, arguments.limit), "read", target.name, question)


READ = Tool(
    "read",
    "Read a text file or image. For part of a file give offset (first line, from 1) and limit.",
    ReadArguments,
    _prepare,
    kind="read",
    runs_beside="readers",
)


async def read(workspace: Workspace, target: Target, first: int = 1, limit: int = 0) -> ToolOutput:
    """Lines of a file from `first` (all of them if `limit` is 0), an image, or the names in a folder."""
    if target.path.is_dir():
        return _listing(target)
    if not target.path.exists():
        raise ToolError(missing(target))
    with target.open() as file:
        start = file.read(_BLOCK)
        if is_image(start):
            image = await asyncio.to_thread(store_image, target, workspace.conversation.outputs)
            return ToolOutput(f"{target.name}: image, {image.width}x{image.height}", images=(image,))
        if is_binary(start):
            size = plural(target.path.stat().st_size, "byte")
            raise ToolError(f"{target.name} is a binary file ({size}), not text. Inspect it with bash.")
        excerpt = await _scan(file, start, first, limit)
    output = _present(target, excerpt, first)
    workspace.part(Knowledge).known[target.path] = excerpt.digest
    return output


def missing(target: Target) -> str:
    siblings = os.listdir(target.path.parent) if target.path.parent.is_dir() else []
    near = get_close_matches(target.path.name, siblings[:_LISTED], 1, 0.75)
    hint = f" Did you mean {os.path.join(os.path.dirname(target.name), near[0])}?" if near else ""
    return f"{target.name} does not exist.{hint}"


def _listing(target: Target) -> ToolOutput:
    target.check_unmoved()
    with os.scandir(target.path) as entries:
        names = sorted(entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries)
    shown = f"; the first {_LISTED:,} are shown" if len(names) > _LISTED else ""
    status = f"[{target.name} is a folder with {plural(len(names), 'item')}{shown}]"
    return ToolOutput(encodable("\n".join(names[:_LISTED])), status=status)


async def _scan(file: BinaryIO, block: bytes, first: int, limit: int) -> _Excerpt:
    """Go through the whole file a block at a time, keeping only the wanted lines."""
    kept, digest, passed, unfinished = bytearray(), hashlib.sha256(), 0, False
    while block:
        digest.update(block)
        ends = block.count(b"\n")
        if passed + ends >= first - 1 and len(kept) <= READ_LIMIT:
            stop = _after_lines(block, first - 1 + limit - passed) if limit else len(block)
            kept += block[_after_lines(block, first - 1 - passed) : stop]
        passed, unfinished = passed + ends, not block.endswith(b"\n")
        if block := file.read(_BLOCK):
            await asyncio.sleep(0)
    return _Excerpt(bytes(kept), passed + unfinished, digest.hexdigest())


def _after_lines(block: bytes, count: int) -> int:
    if count <= 0:
        return 0
    lines = block.split(b"\n", count)
    return len(block) - len(lines[-1]) if len(lines) > count else len(block)


def _present(target: Target, excerpt: _Excerpt, first: int) -> ToolOutput:
    data, total = excerpt.data, excerpt.lines_in_file
    if not total:
        return ToolOutput("(empty file)", span=(1, 1))
    if first > total:
        raise ToolError(f"{target.name} has only {plural(total, 'line')}; offset {first} is past its end.")
    note = ""
    if len(data) > READ_LIMIT:
        data = data[: data.rfind(b"\n", 0, READ_LIMIT) + 1 or READ_LIMIT]
        note = f"; one read stops at {READ_LIMIT >> 20} MB"
    last = first + data.count(b"\n") - data.endswith(b"\n")
    status = f"[lines {first}-{last} of {total}{note}]" if note or (first, last) != (1, total) else ""
    if total == 1 and not data.endswith(b"\n"):  # lines that end in CR alone would be taken for one redrawn line
        data = data.replace(b"\r", b"\n")
    return ToolOutput(encodable(data.decode("utf-8-sig", "surrogateescape")), status=status, span=(first, last))
