"""The glob tool."""

import os
import threading
from itertools import islice
from typing import Annotated, ClassVar

from vera.messages.tooling import ToolOutput
from vera.text import encodable, plural
from vera.tools.action import Action, in_thread
from vera.tools.files.listing import files_under
from vera.tools.files.paths import PathArgument, check_project_is_there, name_under, some_of
from vera.tools.files.patterns import matching, split_glob
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Workspace
from vera.validation import Also

PATH_LIMIT = 1000


class GlobArguments(Arguments, frozen=True):
    unlisted: ClassVar[frozenset[str]] = frozenset({"path", "limit"})

    pattern: Annotated[str, Also("glob", "glob_pattern")]
    path: PathArgument = ""
    limit: Count = 0


def _prepare(workspace: Workspace, arguments: GlobArguments) -> Action:
    pattern, permissions = arguments.pattern, workspace.permissions
    start, rest = split_glob(pattern)
    root = workspace.locate(os.path.join(arguments.path, start) or ".")
    limit = min(arguments.limit or PATH_LIMIT, PATH_LIMIT)

    def is_listed(relative: str) -> bool:
        path = f"{root.path}/{relative}"
        return os.path.lexists(path) and (not permissions.is_veras(path) or permissions.is_veras(str(root.path)))

    def search(stopped: threading.Event) -> ToolOutput:
        root.check_unmoved()
        check_project_is_there(workspace, root)
        files = matching(rest, files_under(root.path, workspace.project, stopped), anywhere=not start)
        names = [encodable(name_under(root, path)) for path in islice(filter(is_listed, files), limit + 1)]
        if not names:
            return ToolOutput("No files match.", gist="no files")
        status = f"[only the first {limit:,} of {plural(len(files), 'file')}; narrow the search]"
        return ToolOutput("\n".join(names[:limit]), status=status if len(names) > limit else "", gist=some_of(names))

    return Action(lambda _: in_thread(search), subject=pattern, question=workspace.to_read(root, "List", pattern))


GLOB = Tool(
    "glob",
    "List files matching a pattern like src/**/*.py.",
    GlobArguments,
    _prepare,
    kind="search",
    runs_beside="readers",
    other_names=("find", "find_files", "glob_file_search"),
)
