"""How a command is handed to the shell, and what its exit codes mean."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from vera.tools.shell.launch import Launch

if TYPE_CHECKING:
    from vera.tools.permissions.script import Piece

# Standard input is a socket to Vera: a line on it says that the watchdog knows of the command.
_START = "read -r _ || exit; echo $$ >&0; exec </dev/null; "
_KEEP_SOCKET = "exec 97>&0; "  # on a descriptor that no script would choose
# The command travels in a variable, so that `pkill -f` does not find it in the arguments of the sandbox itself.
_HAND_OVER = 'cd "$1" || exit; set -- "$VERA_COMMAND"; unset VERA_COMMAND; exec "$0" -c "$1"'
# Bash quotes the line that has a syntax error, so what goes before a command is kept short.
_PRELUDE = 'eval "$VERA_PRELUDE"; '
# Unlike pipefail, this changes nothing about how the command runs.
_REPORT_PIPELINE = "trap '{ echo \"${PIPESTATUS[*]}\" >&97; } 2>/dev/null' EXIT; "
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_PIPE_CLOSED_CODES = (141, 120)  # SIGPIPE, and a Python that could not flush its output
_PIPE_CLOSED = re.compile(r"(?i)broken ?pipe|\bEPIPE\b|curl: \(23\)")
# With these, 1 means "no match" or "they differ".
_ANSWERS_NO = re.compile(r"(?:xargs (?:-\S+ )*|git )?(?:[efz]?grep|rg|ag|diff|cmp|pgrep|lsof|which|command -v)(?: |$)")
_XARGS_PASSES_ON = 123
_LOOKS = re.compile(r"(?:ls|cat|head|tail|find|du|wc|stat|grep|rg)(?: |$)")
_STOPS_READING = re.compile(
    r"\|&?\s*(?:(?P<head>head)\b(?:\s+-n?\s*(?P<lines>\d{1,9}))?|(?:[ef]?grep|rg)\b[^|;&]*\s-(?:\w*[qml]|-quiet|-max))"
)


def in_one_shell(command: str, bash: str, variables: dict[str, str], folder: Path) -> Launch:
    prelude = _KEEP_SOCKET + _START + _REPORT_PIPELINE if _reports_pipeline(command, bash) else _START
    return Launch([bash, "-c", _PRELUDE + command], variables | _with_prelude(prelude), folder=folder)


def through_second_shell(
    command: str, bash: str, variables: dict[str, str], folder: Path, own_shell: str | None = None
) -> Launch:
    """Slower, but it reports its start whatever the command says, and the second shell may be of any kind."""
    start = _START + _HAND_OVER
    if _reports_pipeline(command, bash) and not own_shell:
        start, command = _KEEP_SOCKET + start, _PRELUDE + command
        variables = variables | _with_prelude(_REPORT_PIPELINE)
    return Launch([bash, "-c", start, own_shell or bash, str(folder)], variables | {"VERA_COMMAND": command})


def _reports_pipeline(command: str, shell: str) -> bool:
    return shell.endswith("bash") and bool(_PIPE.search(command))


def _with_prelude(prelude: str) -> dict[str, str]:
    return {"VERA_PRELUDE": f"{prelude}unset VERA_PRELUDE"}


class ShellReport(Struct, frozen=True):
    """What the shell has told Vera."""

    process: int | None = None  # its id, as commands see it; None if it never started
    pipeline: tuple[int, ...] = ()  # the exit codes of the last one

    @classmethod
    def read(cls, said: bytes) -> "ShellReport":
        lines = [tuple(int(word) for word in line.split() if word.isdigit()) for line in said.splitlines()]
        return cls(lines[0][0], lines[-1] if lines[1:] else ()) if lines and lines[0] else cls()


def status_line(command: str, code: int, pipeline: tuple[int, ...], output: Callable[[], str]) -> str:
    """Empty if the command succeeded. Any part of its last pipeline can fail it, if it really went wrong."""
    if code:
        return f"[killed by signal {-code}]" if code < 0 else f"[exit {code}]"
    failures = [(part, code) for part, code in enumerate(pipeline[:-1], 1) if code not in (0, *_PIPE_CLOSED_CODES)]
    if not failures or pipeline[-1] or _was_cut_short(command, output()):
        return ""
    from vera.tools.permissions.script import parse  # launch need not pay for it

    candidates = [pieces for pieces in parse(command).pipelines if len(pieces) == len(pipeline)]
    for part, code in failures:
        if not (candidates and _only_found_nothing(candidates[-1][part - 1], code)):
            return f"[exit {code} in part {part} of the pipeline]"
    return ""


def _only_found_nothing(piece: "Piece", code: int) -> bool:
    words = " ".join(piece.texts)
    if _ANSWERS_NO.match(words) and code == (_XARGS_PASSES_ON if words.startswith("xargs") else 1):
        return True
    return piece.hides_errors and bool(_LOOKS.match(words))


def _was_cut_short(command: str, output: str) -> bool:
    """Many programs answer a closed pipe with an ordinary error, whose words are lost if they go into that pipe."""
    if not (reader := _STOPS_READING.search(command)):
        return False
    has_read_all = reader["head"] and output.count("\n") < int(reader["lines"] or 10)
    return bool(_PIPE_CLOSED.search(output)) or (not has_read_all and ("2>&1" in command or "|&" in command))
