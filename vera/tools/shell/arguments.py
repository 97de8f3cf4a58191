"""The bash tool's arguments, under its own names and those of other agents."""

import re
import shlex
from typing import Annotated, Any, ClassVar

from vera.tools.permissions.access import Access
from vera.tools.tool import Arguments, Count
from vera.validation import Also

DEFAULT_TIMEOUT = 120
_MILLISECONDS_FROM = 10_000
_SHELL = re.compile(r"(?:.*/)?(?:ba|z)?sh")
_ONLY_REMARKS = ("description", "justification", "explanation", "yield_time_ms", "max_output_tokens", "prefix_rule")
_LEAVING_THE_SANDBOX = {
    "sandbox_permissions": "require_escalated",
    "with_escalated_permissions": True,
    "dangerouslyDisableSandbox": True,
}


def _as_text(command: Any) -> Any:
    if not (isinstance(command, list) and command and all(isinstance(word, str) for word in command)):
        return command
    if len(command) == 1 or (len(command) == 3 and _SHELL.fullmatch(command[0]) and command[1] in ("-c", "-lc")):
        return command[-1]
    return shlex.join(command)


def _none_if_blank(access: Any) -> Any:
    return None if access in ("", "none", "read", "default") else access


class BashArguments(Arguments, frozen=True):
    command: Annotated[str, _as_text, Also("cmd")]
    timeout: Count = 0
    background: Annotated[bool, Also("run_in_background", "is_background")] = False
    access: Annotated[Access | None, _none_if_blank] = None
    workdir: Annotated[str, Also("cwd", "directory", "dir_path")] = ""
    timeout_ms: Count = 0

    unlisted: ClassVar[frozenset[str]] = frozenset({"workdir", "timeout_ms"})

    @classmethod
    def translated(cls, given: dict[str, Any]) -> dict[str, Any]:
        leaves = any(given.get(name) == value for name, value in _LEAVING_THE_SANDBOX.items())
        kept = {name: value for name, value in given.items() if name not in (*_ONLY_REMARKS, *_LEAVING_THE_SANDBOX)}
        return {"access": "all"} | kept if leaves else kept

    @property
    def seconds(self) -> int | None:
        """A job has no time limit unless it is given one."""
        milliseconds = self.timeout if self.timeout >= _MILLISECONDS_FROM else self.timeout_ms
        if milliseconds:
            return (milliseconds + 999) // 1000
        return self.timeout or (None if self.background else DEFAULT_TIMEOUT)
