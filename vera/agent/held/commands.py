"""The commands that a held model may give. With all of a shell, it overwrites files by `echo`, `tee` and `sed`."""

import re
import shutil
from typing import Any

_LOOKING = ("ls", "wc")
_HOUSEKEEPING = ("mv", "cp", "rm", "mkdir", "rmdir", "touch", "chmod", "git")
_RUNNERS = """
    bash sh make python python3 pytest uv node npm npx pnpm yarn deno bun go cargo gcc g++ java javac mvn gradle dotnet
    ruby bundle php perl
""".split()  # noqa: SIM905
_QUOTED_PROGRAM = re.compile(r"`([A-Za-z][\w-]*)[ `]", re.ASCII)
_ARGUMENTS = r'[^>|;&"\\\x00-\x1f]+'
MOVE_OR_COPY = {"type": "string", "pattern": f"^(mv|cp) {_ARGUMENTS}$"}


def command_schema(instructions: str) -> dict[str, Any]:
    """One program that is installed: a common one, one that `instructions` quote in backticks, or the folder's own."""
    names = dict.fromkeys((*_LOOKING, *_HOUSEKEEPING, *_RUNNERS, *_QUOTED_PROGRAM.findall(instructions)))
    installed = "|".join(name.replace("+", "[+]") for name in names if shutil.which(name))
    return {"type": "string", "pattern": f"^(({installed})( {_ARGUMENTS})?|[.]/{_ARGUMENTS})$"}


def runs_code(command: str) -> bool:
    """Whether it builds or runs the project's code, so that its exit status tells if the work is right."""
    return command.startswith("./") or command.partition(" ")[0] in _RUNNERS


def is_housekeeping(command: str) -> bool:
    return command.partition(" ")[0] in _HOUSEKEEPING
