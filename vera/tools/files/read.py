"""The read tool."""

import hashlib
import os
import threading
from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO, ClassVar

from vera.messages import markers
from vera.messages.tooling import ToolOutput
from vera.text import encodable, plural
from vera.tools.action import Action, ToolError, in_thread
from vera.tools.files.content import shown, text_blocks
from vera.tools.files.images import is_image, store_image
from vera.tools.files.lines import count_lines
from vera.tools.files.paths import PathArgument, missing
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Target, Workspace
from vera.validation import Also

_LISTED = 1000
_ROOM_FOR_STATUS = 80


class ReadArguments(Arguments, frozen=True):
    unlisted: ClassVar[frozenset[str]] = frozenset({"end_line"})

    path: PathArgument
    offset: Annotated[Count, Also("start_line", "line_start")] = 1
    limit: Count = 0
    end_line: Annotated[Count, Also("line_end")] = 0


def _prepare(workspace: Workspace, arguments: ReadArguments) -> Action:
    target, first = workspace.locate(arguments.path), max(arguments.offset, 1)
    ends = (first + arguments.limit - 1 if arguments.limit else 0, arguments.end_line)
    last = min(filter(None, ends), default=0)
    return Action(lambda _: read(workspace, target, first, last), "read", target.name, workspace.to_read(target))


READ = Tool(
    "read",
    "Read a text file or image. For part of a file give offset (first line, from 1) and limit.",
    ReadArguments,
    _prepare,
    kind="read",
    runs_beside="readers",
    other_names=("read_file", "readfile", "view_file", "open_file", "view_image", "list_directory", "list_dir", "ls"),
)


async def read(workspace: Workspace, target: Target, first: int = 1, last: int = 0) -> ToolOutput:
    """A file's lines from `first` to `last` (to its end if that is 0), an image, or the names in a folder."""
    if 0 < last < first:
        raise ToolError(f"The last line to read, {last}, comes before the first, {first}.")
    return await in_thread(partial(_read, workspace, target, first, last))


def _read(workspace: Workspace, target: Target, first: int, last: int, stopped: threading.Event) -> ToolOutput:
    if target.path.is_dir():
        return _listing(target)
    if not target.path.exists():
        raise ToolError(missing(workspace, target))
    with target.open() as file:
        if is_image(file.read(64)):
            image = store_image(target, workspace.conversation.outputs)
            return ToolOutput(f"{target.name}: image, {image.width}x{image.height}", images=(image,))
        # Taken before the text, so that a change between the two can only make the read look out of date.
        digest = _digest(file, stopped)
        shows_secrets = workspace.permissions.shows_secrets(target.path)
        page = _Page(first, last, workspace.result_bytes())
        for text in _texts(target, file, stopped):
            # A private key is recognized by its first line, which may lie before the part that is read.
            page.add(text if shows_secrets or page.is_finished else workspace.masker.mask(text))
    total = page.lines_in_file
    if not total:
        return ToolOutput("", status="[empty file]", span=(1, 1), whole=True, digest=digest)
    if first > total:
        raise ToolError(f"{target.name} has only {plural(total, 'line')}; offset {first} is past its end.")
    text = page.text()
    span = first, first + count_lines(text) - 1
    whole, stopped_early = span == (1, total), span[1] < min(last or total, total)
    status = "" if whole else markers.part_of_file(*span, total, stopped_early=stopped_early)
    return ToolOutput(
        text, status=status, span=span, file_lines=total, whole=whole, digest=digest, shows_secrets=shows_secrets
    )


def _digest(file: BinaryIO, stopped: threading.Event) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    while not stopped.is_set() and (block := file.read(2**20)):
        digest.update(block)
    return digest.hexdigest()


def _texts(target: Target, file: BinaryIO, stopped: threading.Event) -> Iterator[str]:
    file.seek(0)
    for number, block in enumerate(text_blocks(file)):
        if number == 0 and block.is_binary:
            size = plural(target.path.stat().st_size, "byte")
            raise ToolError(f"{target.name} is a binary file ({size}), not text. Inspect it with bash.")
        if stopped.is_set():
            return
        yield block.text


def _listing(target: Target) -> ToolOutput:
    target.check_unmoved()
    with os.scandir(target.path) as entries:
        names = sorted(f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name for entry in entries)
    listed = f"; the first {_LISTED:,} are shown" if len(names) > _LISTED else ""
    status = f"[{target.name} is a folder with {plural(len(names), 'item')}{listed}]"
    return ToolOutput(encodable("\n".join(names[:_LISTED])), status=status)


class _Page:
    """Counts the lines of a text that comes in blocks, and keeps as many of the wanted ones as fit in `size` bytes."""

    def __init__(self, first: int, last: int, size: int) -> None:
        self._first, self._last, self._size = first, last, size
        self._kept = ""
        self._line_ends = 0
        self._ends_open = False

    @property
    def lines_in_file(self) -> int:
        return self._line_ends + (1 if self._ends_open else 0)

    @property
    def is_finished(self) -> bool:
        return len(self._kept) > self._size or 0 < self._last <= self._line_ends

    def add(self, block: str) -> None:
        if not self.is_finished:
            stop = _after_lines(block, self._last - self._line_ends) if self._last else len(block)
            self._kept += block[_after_lines(block, self._first - 1 - self._line_ends) : stop]
        self._line_ends += block.count("\n")
        self._ends_open = bool(block) and not block.endswith("\n")

    def text(self) -> str:
        """A first line that does not fit is given all the same; the cap then saves it and shows its ends."""
        first_line = _after_lines(self._kept, 1)
        data = shown(self._kept[: max(self._size + 1, first_line)]).encode()
        if len(data) > self._size:
            room = max(self._size - _ROOM_FOR_STATUS, 0)
            data = data[: data.rfind(b"\n", 0, room) + 1 or data.find(b"\n") + 1 or None]
        return data.decode()


def _after_lines(text: str, count: int) -> int:
    if count <= 0:
        return 0
    lines = text.split("\n", count)
    return len(text) - len(lines[-1]) if len(lines) > count else len(text)
