"""The grep tool: its arguments, and how hits are shown."""

import re
import threading
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Annotated, ClassVar, Literal

from msgspec.structs import replace

from vera.messages.tooling import ToolOutput
from vera.text import encodable, one_line, plural
from vera.tools.action import Action, ToolError, in_thread
from vera.tools.files.content import shown
from vera.tools.files.lines import around
from vera.tools.files.paths import PathArgument, missing, some_of
from vera.tools.files.patterns import split_glob
from vera.tools.files.search import Hits, Search
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Target, Workspace
from vera.validation import Also

MATCH_LIMIT = 500
PATTERN_LIMIT = 5000
_MOST_CONTEXT = 100
# The cap also counts tokens, of which such lines have many. Its cut would part hits from the name of their file.
_SHARE_OF_RESULT = 0.7
# Look-behinds, classes and escapes are taken whole, as a line feed inside one must stay as it is.
_PATTERN_PIECE = re.compile(
    r"\(\?<[=!](?:\\.|[^)\\])*+|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\\.|\n|«0x(?P<bytes>(?:[0-9A-F]{2})+)»"
)


class GrepArguments(Arguments, frozen=True):
    unlisted: ClassVar[frozenset[str]] = frozenset(
        [
            "before",
            "after",
            "ignore_case",
            "case_sensitive",
            "literal",
            "multiline",
            "type",
            "output_mode",
            "limit",
            "line_numbers",
        ]
    )

    pattern: Annotated[str, Also("query", "regex")]
    path: PathArgument = ""
    glob: Annotated[str, Also("include", "include_pattern", "file_pattern")] = ""
    context: Annotated[Count, Also("-C", "context_lines")] = 0
    before: Annotated[Count, Also("-B")] = 0
    after: Annotated[Count, Also("-A")] = 0
    ignore_case: Annotated[bool, Also("-i", "ignoreCase", "case_insensitive")] = False
    case_sensitive: bool = True
    literal: Annotated[bool, Also("fixed_strings")] = False
    multiline: bool = False
    type: str = ""
    output_mode: Literal["content", "files_with_matches", "count"] = "content"
    limit: Annotated[Count, Also("head_limit", "max_results")] = 0
    line_numbers: Annotated[bool, Also("-n")] = True  # they are always given


def _prepare(workspace: Workspace, arguments: GrepArguments) -> Action:
    if "*" in arguments.path and not arguments.glob:  # as a shell would take it
        folder, glob = split_glob(arguments.path)
        arguments = replace(arguments, path=folder, glob=glob)
    pattern, root = arguments.pattern, workspace.locate(arguments.path or ".")
    if len(pattern) > PATTERN_LIMIT or "\0" in pattern:
        raise ToolError(f"A pattern may have up to {PATTERN_LIMIT:,} characters, and no NUL.")
    question = workspace.to_read(root, "Search", pattern)
    return Action(lambda _: in_thread(partial(_grep, workspace, root, arguments)), subject=pattern, question=question)


GREP = Tool(
    "grep",
    "Search files by regex, with context lines. Skips ignored files.",
    GrepArguments,
    _prepare,
    kind="search",
    runs_beside="readers",
    other_names=("grep_search", "search_file_content", "search_files", "search", "ripgrep", "rg"),
)


def _grep(workspace: Workspace, root: Target, arguments: GrepArguments, stopped: threading.Event) -> ToolOutput:
    if not root.path.exists():
        raise ToolError(missing(workspace, root))
    search = Search(workspace, root, _options(arguments), stopped)
    if problem := search.pattern_problem():
        search = Search(workspace, root, _options(replace(arguments, literal=True)), stopped)
    limit = min(arguments.limit or MATCH_LIMIT, MATCH_LIMIT)
    most_in_a_file = None if arguments.output_mode == "count" else limit + 1
    found = search.hits(arguments.glob, arguments.type, most_in_a_file)
    rows: list[str] = []
    names: dict[str, None] = {}
    notes = []
    room = workspace.result_bytes() * _SHARE_OF_RESULT
    for name, row in islice(_rows(found, arguments), limit + 1):
        room -= len(row.encode()) + 1
        if rows and (room < 0 or len(rows) == limit):
            notes.append(f"only the first {len(rows):,} matches, as far as {name}; narrow the search")
            break
        rows.append(row)
        names[name] = None
    if problem and not rows:
        raise ToolError(f"The pattern is not a valid regex: {problem}. Escape literal ( [ {{ * + ? with \\.")
    if problem:
        notes.append("the pattern is not a valid regex, so it was taken as plain text")
    if not rows and r"\|" in arguments.pattern:
        notes.append(r"\| is a literal bar here; for alternatives write a|b")
    if search.had_no_files and (wanted := arguments.glob or arguments.type):
        notes.append(f"no file fits {one_line(wanted, 80)}; an ignored folder is searched only if it is the path")
    for why, files in search.passed_over.items():
        notes.append(f"passed over {plural(len(files), 'file')} {why}, such as {files[0]}")
    status = encodable(" ".join(f"[{note}]" for note in notes))
    text = "\n".join(rows).lstrip("\n") or "No matches."
    return ToolOutput(text, status=status, gist=some_of(list(names)) or "no matches")


def _options(arguments: GrepArguments) -> list[str]:
    pattern = arguments.pattern
    flags = {
        "--ignore-case": arguments.ignore_case or not arguments.case_sensitive,
        "--fixed-strings": arguments.literal,
        "--multiline": arguments.multiline or "\n" in pattern or r"\n" in pattern,
        "--multiline-dotall": arguments.multiline,
    }
    options = [flag for flag, is_set in flags.items() if is_set]
    return [*options, f"--regexp={pattern if arguments.literal else _as_stored(pattern)}"]


def _as_stored(pattern: str) -> str:
    """The model writes a pattern for text as read shows it: with a line feed for CRLF, and bytes spelled out."""

    def stored(piece: re.Match[str]) -> str:
        if piece["bytes"]:
            return "(?-u:{})".format("".join(rf"\x{byte:02X}" for byte in bytes.fromhex(piece["bytes"])))
        return r"(?:\r?\n)" if piece[0] in ("\n", r"\n") else piece[0]

    return _PATTERN_PIECE.sub(stored, pattern)


def _rows(found: Iterator[Hits], arguments: GrepArguments) -> Iterator[tuple[str, str]]:
    """Each match as it is shown, with the name of its file."""
    before, after = (min(side or arguments.context, _MOST_CONTEXT) for side in (arguments.before, arguments.after))
    for hits in found:
        if arguments.output_mode == "content":
            yield from ((hits.name, row) for row in _with_context(hits, before, after))
        else:
            yield hits.name, f"{hits.name}:{len(hits.columns)}" if arguments.output_mode == "count" else hits.name


def _with_context(hits: Hits, before: int, after: int) -> Iterator[str]:
    """As ripgrep shows them: the file's name once, then `7:match` and `8-context`, with `--` at a gap."""
    numbers = list(hits.columns)
    lines = hits.lines({near for number in numbers for near in range(number - before, number + after + 1)})
    shown_to = 0
    for number, following in zip(numbers, chain(numbers[1:], [numbers[-1] + after + 1]), strict=True):
        first, last = max(number - before, shown_to + 1), min(number + after, following - 1)
        row = [] if shown_to else ["", hits.name]
        if shown_to and first > shown_to + 1 and (before or after):
            row.append("--")
        for near in filter(lines.__contains__, range(first, last + 1)):
            # The column counts bytes.
            at = len(lines[near].encode(errors="replace")[: hits.columns.get(near, 0)].decode(errors="ignore"))
            row.append(f"{near}{':' if near == number else '-'}{shown(around(lines[near], at))}")
        shown_to = last
        yield "\n".join(row)
