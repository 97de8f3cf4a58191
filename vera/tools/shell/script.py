"""How a command is handed to the shell, and what its exit codes mean."""

import re
from pathlib import Path

from msgspec import Struct

from vera.tools.shell.launch import Launch

# Standard input is a socket to Vera: a line on it says that the watchdog knows of the command. It then moves to a
# descriptor that no script would choose.
# The command travels in a variable, so that `pkill -f` does not find it in the arguments of the sandbox itself.
_START = (
    'read -r _ || exit; exec 97>&0 </dev/null; echo $$ >&97; cd "$1" || exit; '
    'set -- "$VERA_COMMAND"; unset VERA_COMMAND; exec "$0" -c "$1"'
)
# Unlike pipefail, this changes nothing about how the command runs.
_REPORT_PIPELINE = "trap '{ echo \"${PIPESTATUS[*]}\" >&97; } 2>/dev/null' EXIT; "
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_PIPE_CLOSED_CODES = (141, 120)  # SIGPIPE, and a Python that could not flush its output
_PIPE_CLOSED = re.compile(r"(?i)broken ?pipe|\bEPIPE\b|curl: \(23\)")
_STOPS_READING = re.compile(
    r"\|&?\s*(?:(?P<head>head)\b(?:\s+-n?\s*(?P<lines>\d{1,9}))?|(?:[ef]?grep|rg)\b[^|;&]*\s-(?:\w*[qml]|-quiet|-max))"
)


def launch_of(command: str, bash: str, variables: dict[str, str], folder: Path, own_shell: str = "") -> Launch:
    if _PIPE.search(command) and not own_shell and bash.endswith("bash"):
        command = _REPORT_PIPELINE + command
    extra = {"VERA_COMMAND": command, "GIT_EDITOR": "true"}  # an editor would wait until the time-out
    return Launch([bash, "-c", _START, own_shell or bash, str(folder)], variables | extra)


class Report(Struct, frozen=True):
    """What the shell has told Vera."""

    process: int | None = None  # its id, as commands see it; None if it never started
    pipeline: tuple[int, ...] = ()  # the exit codes of the last one

    @classmethod
    def read(cls, said: bytes) -> "Report":
        lines = [tuple(int(word) for word in line.split() if word.isdigit()) for line in said.splitlines()]
        return cls(lines[0][0], lines[-1] if lines[1:] else ()) if lines and lines[0] else cls()


def status_line(command: str, code: int, pipeline: tuple[int, ...], output: str) -> str:
    """Empty if the command succeeded. Any part of its last pipeline can fail it, but not by being cut short."""
    if code:
        return f"[killed by signal {-code}]" if code < 0 else f"[exit {code}]"
    failures = [(part, code) for part, code in enumerate(pipeline[:-1], 1) if code not in (0, *_PIPE_CLOSED_CODES)]
    if not failures or pipeline[-1] or _was_cut_short(command, output):
        return ""
    part, code = failures[0]
    return f"[exit {code} in part {part} of the pipeline]"


def _was_cut_short(command: str, output: str) -> bool:
    """Many programs answer a closed pipe with an ordinary error, whose words are lost if they go into that pipe."""
    if not (reader := _STOPS_READING.search(command)):
        return False
    has_read_all = reader["head"] and output.count("\n") < int(reader["lines"] or 10)
    return bool(_PIPE_CLOSED.search(output)) or (not has_read_all and ("2>&1" in command or "|&" in command))
