"""Finding the lines that match a regex, in the files that may be read. Everything here blocks.

ripgrep says only where the matches are. Their text comes the way that all file text does, masked before it is cut.
"""

import os
import re
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from subprocess import CompletedProcess

from msgspec import Struct

from vera.text import encodable, one_line
from vera.tools.action import ToolError
from vera.tools.files.content import FileText, text_blocks
from vera.tools.files.listing import files_under
from vera.tools.files.paths import name_under
from vera.tools.files.patterns import matching
from vera.tools.files.ripgrep import ripgrep
from vera.tools.workspace import Target, Workspace

# Python's look-arounds and back-references need the second engine.
_ALWAYS = ("--engine=auto", "--crlf", "--no-mmap", "--no-ignore", "--hidden", "--binary", "--max-depth=1", "--null")
_POSITIONS_ONLY = ("--with-filename", "--no-heading", "--line-number", "--column", "--text", "--max-columns=1")
_POSITION = re.compile(r"([^\0]*)\0(\d+):(\d+):.*\n")
_FIRST_BATCH = 500  # files; a common word fills the result from a few
_LATER_BATCHES = 10_000
_BATCH_BYTES = 200_000  # of paths; macOS allows a command 1 MB, with its variables
_PLACED_TOGETHER = 50

_Place = tuple[str, int]  # a path for ripgrep to search, and how many files that is


class Hits(Struct, frozen=True):
    name: str
    columns: dict[int, int]  # by the number of each matching line, in order
    lines: Callable[[set[int]], dict[int, str]]  # reads the lines with these numbers


class Search:
    def __init__(self, workspace: Workspace, root: Target, options: list[str], stopped: threading.Event) -> None:
        root.check_unmoved()
        self._workspace = workspace
        self._root = root
        self._is_one_file = not root.path.is_dir()
        self._folder = root.path.parent if self._is_one_file else root.path
        self._options = [*_ALWAYS, *options]
        self._stopped = stopped
        self.passed_over: defaultdict[str, list[str]] = defaultdict(list)  # files, by the reason
        self.had_no_files = False

    def pattern_problem(self) -> str:
        errors = ripgrep([*self._options, "-"], self._folder, self._stopped).stderr
        reasons = [line.removeprefix("error: ") for line in errors.split("\n") if line.startswith("error: ")]
        return one_line(reasons[0] if reasons else errors, 200)

    def hits(self, glob: str, file_type: str, most_in_a_file: int | None) -> Iterator[Hits]:
        """Folder by folder. The search goes only as far as its results are taken."""
        most = [f"--max-count={most_in_a_file}"] if most_in_a_file else []
        for matched in map(self._matched, self._searched(_batches(self._places(glob, file_type)))):
            while paths := list(islice(matched, _PLACED_TOGETHER)):
                positions = ripgrep(
                    [*self._options, *_POSITIONS_ONLY, *most, "--", *paths], self._folder, self._stopped
                )
                columns: defaultdict[str, dict[int, int]] = defaultdict(dict)
                for path, number, column in _POSITION.findall(positions.stdout):
                    columns[path][int(number)] = int(column) - 1
                for path in filter(columns.__contains__, paths):
                    yield Hits(encodable(self._name(path)), columns[path], partial(self._lines, path))

    def _name(self, path: str) -> str:
        return self._root.name if self._is_one_file else name_under(self._root, path.removeprefix("./"))

    def _places(self, glob: str, file_type: str) -> Iterator[_Place]:
        """Each starts with ./ so that ripgrep takes none, such as `-`, for anything but a file."""
        if self._is_one_file:
            self._root.open().close()  # refuses a pipe or a device
            return iter([(f"./{self._root.path.name}", 1)])
        paths = files_under(self._folder, self._workspace.project, self._stopped)
        if glob:
            paths = matching(self._from_root(glob), paths, anywhere=True)
        if file_type:
            paths = matching(self._glob_of(file_type), paths, anywhere=True)
        self.had_no_files = not paths
        by_folder: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            folder, _, name = path.rpartition("/")
            by_folder[folder].append(name)
        return (place for folder in sorted(by_folder) for place in self._readable(folder, by_folder[folder]))

    def _from_root(self, glob: str) -> str:
        """It may also be absolute, start from the working folder, or list several as in `*.js,*.ts`."""
        if "," in glob and "{" not in glob and not glob.startswith("!"):
            return f"{{{','.join(self._from_root(part.strip()) for part in glob.split(','))}}}"
        if glob.startswith(f"{self._folder}/"):
            return f".{glob.removeprefix(str(self._folder))}"
        return glob.removeprefix(f"{self._root.name}/")

    def _glob_of(self, file_type: str) -> str:
        listed = ripgrep(["--type-list"], self._folder).stdout
        if not (globs := re.search(rf"^{re.escape(file_type)}: (.*)", listed, re.MULTILINE)):
            raise ToolError(f'There is no file type "{one_line(file_type, 40)}". Give a glob such as *.py.')
        return f"{{{globs[1].replace(', ', ',')},}}"

    def _readable(self, folder: str, names: list[str]) -> list[_Place]:
        """A file that needs approval is never opened: even whether it matches would tell of its content."""
        may_read, root = self._workspace.permissions.may_read, self._root.path
        start = f"./{folder}/" if folder else "./"
        files, links = _files_in(f"{root}/{folder}")
        leads_to, readable = files | links if links else files, []
        for name in filter(leads_to.__contains__, names):
            if may_read(leads_to[name], root):
                readable.append(name)
            else:
                self.passed_over["needing approval"].append(self._name(start + name))
        if not links and 0 < len(readable) == len(files):  # ripgrep is quicker with a folder than with its files
            return [(start, len(readable))]
        return [(start + name, 1) for name in readable]

    def _searched(self, batches: Iterator[list[str]]) -> Iterator[CompletedProcess[str]]:
        """ripgrep works on one batch while the next is put together."""
        running: deque[Future[CompletedProcess[str]]] = deque()
        with ThreadPoolExecutor(2) as pool:
            for paths in batches:
                arguments = [*self._options, "--files-with-matches", "--", *paths]
                running.append(pool.submit(ripgrep, arguments, self._folder, self._stopped))
                if len(running) > 1:
                    yield running.popleft().result()
            yield from (last.result() for last in running)

    def _matched(self, done: CompletedProcess[str]) -> Iterator[str]:
        if "PCRE2" in done.stderr:
            raise ToolError("The pattern takes too long to match. Simplify it; avoid nested repeats.")
        for error in done.stderr.splitlines():
            self.passed_over["that could not be read"].append(self._name(error.removeprefix("rg: ").split(": ")[0]))
        return filter(self._may_show, sorted(done.stdout.split("\0")[:-1], key=os.path.split))

    def _may_show(self, path: str) -> bool:
        # A secret file may have appeared in its folder since that was judged.
        if not self._is_one_file and not self._workspace.permissions.may_read(str(self._folder / path), self._folder):
            return False
        with open(self._folder / path, "rb") as file:
            if FileText.decode(file.read(8192)).is_binary:
                self.passed_over["with a match in binary data"].append(self._name(path))
                return False
        return True

    def _lines(self, path: str, wanted: set[int]) -> dict[int, str]:
        found: dict[int, str] = {}
        passed, last = 0, max(wanted)
        with open(self._folder / path, "rb") as file:
            for block in text_blocks(file):
                text = block.stored.replace("\r\n", "\n")  # ripgrep counts only line feeds
                lines = self._workspace.masker.mask(text).removesuffix("\n").split("\n", last - passed)
                found |= {number: lines[number - passed - 1] for number in wanted if 0 < number - passed <= len(lines)}
                if (passed := passed + text.count("\n")) >= last:
                    break
        return found


def _files_in(folder: str) -> tuple[dict[str, str], dict[str, str]]:
    """The real path of each regular file by its name, and that of each link to one."""
    files, links = {}, {}
    with suppress(OSError), os.scandir(os.path.realpath(folder)) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files[entry.name] = entry.path
            elif entry.is_symlink() and os.path.isfile(entry.path):
                links[entry.name] = os.path.realpath(entry.path)
    return files, links


def _batches(places: Iterator[_Place]) -> Iterator[list[str]]:
    batch, size, files_left = [], 0, _FIRST_BATCH
    for path, files in places:
        batch.append(path)
        size, files_left = size + len(path) + 9, files_left - files  # each also takes a pointer and a NUL
        if files_left <= 0 or size > _BATCH_BYTES:
            yield batch
            batch, size, files_left = [], 0, _LATER_BATCHES
    if batch:
        yield batch
