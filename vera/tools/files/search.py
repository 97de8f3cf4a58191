"""The grep and glob tools."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO

from vera.messages.tooling import ToolOutput
from vera.text import encodable, plural
from vera.tools.action import Action, ToolError, in_thread
from vera.tools.files.globs import compile_glob, split_glob
from vera.tools.files.lines import line_at, whole_lines
from vera.tools.files.read import missing
from vera.tools.files.walk import walk
from vera.tools.tool import Arguments, Tool
from vera.tools.workspace import Target, Workspace, is_binary

if TYPE_CHECKING:
    from regex import Match, Pattern

MATCH_LIMIT = 500
PATH_LIMIT = 1000
PATTERN_LIMIT = 5000
REGEX_SECONDS = 2
_UNROLLED_LIMIT = 500_000
_COUNTED_REPEAT = re.compile(r"(\)?)\{(\d{1,12})")


class GlobArguments(Arguments):
    pattern: str


class GrepArguments(Arguments):
    pattern: str
    path: str = ""
    glob: str = ""


def _prepare_glob(workspace: Workspace, arguments: GlobArguments) -> Action:
    pattern = arguments.pattern
    start, rest = split_glob(pattern)
    root = workspace.locate(start or ".")
    wanted = compile_glob(rest, anywhere=not start)

    def search(stopped: threading.Event) -> ToolOutput:
        files = _files(workspace, root, wanted, stopped)
        approved = workspace.permissions.is_veras(str(root.path))
        names = (name for name, entry in files if approved or not workspace.permissions.is_veras(entry.path))
        return _listed(names, PATH_LIMIT, "No files match.", "files")

    return Action(lambda _: in_thread(search), subject=pattern, question=workspace.to_read(root, "List", pattern))


def _prepare_grep(workspace: Workspace, arguments: GrepArguments) -> Action:
    pattern, path, glob = arguments.pattern, arguments.path, arguments.glob
    root = workspace.locate(path or ".")
    wanted = compile_glob(glob or "*", anywhere=True)

    def search(stopped: threading.Event) -> ToolOutput:
        if not root.path.exists():
            raise ToolError(missing(root))
        grep = _Grep(workspace, root, _compile(pattern), stopped)
        output = _listed(grep.matches(wanted), MATCH_LIMIT, "No matches.", "matches")
        if not grep.withheld:
            return output
        note = f"[not searched: {plural(len(grep.withheld), 'file')} needing approval, such as {grep.withheld[0]}]"
        return ToolOutput(output.text, status=f"{output.status} {note}".strip())

    return Action(lambda _: in_thread(search), subject=pattern, question=workspace.to_read(root, "Search", pattern))


GREP = Tool(
    "grep",
    "Search files by regex; gives path:line:text. Skips ignored files.",
    GrepArguments,
    _prepare_grep,
    kind="search",
    runs_beside="readers",
)
GLOB = Tool(
    "glob",
    "List files matching a pattern like src/**/*.py.",
    GlobArguments,
    _prepare_glob,
    kind="search",
    runs_beside="readers",
)


def _listed(lines: Iterator[str], limit: int, nothing: str, noun: str) -> ToolOutput:
    found = list(islice(lines, limit + 1))
    status = f"[only the first {limit:,} {noun}; narrow the search]" if len(found) > limit else ""
    return ToolOutput(encodable("\n".join(found[:limit])) or nothing, status=status)


def _files(
    workspace: Workspace, root: Target, wanted: Callable[[str], bool], stopped: threading.Event
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file under `root` that a glob takes, with the name to show for it."""
    root.check_unmoved()
    start = len(os.path.join(root.path, ""))
    shown = "" if root.name == "." else os.path.join(root.name, "")
    for entry in walk(root.path, workspace.folder):
        if stopped.is_set():
            return
        relative = entry.path[start:]
        if wanted(relative) or (shown and wanted(shown + relative)):
            yield shown + relative, entry


def _compile(pattern: str) -> "Pattern[str]":
    import regex  # unlike `re`, it can be given a time limit, and lets other threads run meanwhile

    if len(pattern) > PATTERN_LIMIT or _unrolled_size(pattern) > _UNROLLED_LIMIT:
        raise ToolError(f"The pattern is over {PATTERN_LIMIT:,} characters, or its {{n}} repeats are too large.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError, LookupError, ValueError) as error:
        raise ToolError(f"The pattern is not a valid regex: {error}. Escape literal ( [ {{ * + ? with \\.") from None


def _unrolled_size(pattern: str) -> int:
    """An upper bound. Compiling writes counted repeats out in full, so nested ones could take all memory."""
    size, may_have_comments = len(pattern), "#" in pattern
    for after_group, count in _COUNTED_REPEAT.findall("".join(pattern.split())):
        size = size * max(int(count), 1) if after_group or may_have_comments else size + int(count)
    return size


class _Grep:
    def __init__(self, workspace: Workspace, root: Target, pattern: "Pattern[str]", stopped: threading.Event) -> None:
        self._workspace = workspace
        self._root = root
        self._pattern = pattern
        self._spans_lines = "\n" in pattern.pattern or r"\n" in pattern.pattern
        self._stopped = stopped
        self.withheld: list[str] = []

    def matches(self, wanted: Callable[[str], bool]) -> Iterator[str]:
        root = self._root
        if not root.path.is_dir():
            with root.open() as file:
                yield from self._in_file(root.name, file)
            return
        saved_outputs = self._workspace.is_saved_output(root.path)
        for name, entry in _files(self._workspace, root, wanted, self._stopped):
            path = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if not os.path.isfile(path):
                continue
            if self._workspace.permissions.may_read(path, root.path) or (saved_outputs and path == entry.path):
                with suppress(PermissionError, FileNotFoundError), open(path, "rb") as file:
                    yield from self._in_file(name, file)
            else:
                self.withheld.append(encodable(name))

    def _in_file(self, name: str, file: BinaryIO) -> Iterator[str]:
        number = 1
        for block in whole_lines(file):
            if self._stopped.is_set() or (number == 1 and is_binary(block)):
                return
            text, position = block.decode("utf-8-sig", "replace").replace("\r\n", "\n"), 0
            while (at := self._next_match(text, position)) is not None:
                number += text.count("\n", position, at)
                line, position = line_at(text, at)
                yield f"{name}:{number}:{line}"
                number += text[position - 1] == "\n"
            number += text.count("\n", position)

    def _next_match(self, text: str, position: int) -> int | None:
        """Searching a whole block is quick, but \\s or [^x] can then cross lines: such a match is checked again."""
        last = len(text) - text.endswith("\n")
        while position < len(text) and not self._stopped.is_set() and (found := self._search(text, position, last)):
            line_end = text.find("\n", found.start(), found.end())
            if line_end < 0 or self._spans_lines:
                return found.start()
            if found := self._search(text, found.start(), line_end):
                return found.start()
            position = line_end + 1
        return None

    def _search(self, text: str, start: int, stop: int) -> "Match[str] | None":
        try:
            return self._pattern.search(text, start, stop, concurrent=True, timeout=REGEX_SECONDS)
        except TimeoutError:
            raise ToolError("The pattern takes too long to match. Simplify it; avoid nested repeats.") from None
