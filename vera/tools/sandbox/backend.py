"""What Vera asks of a system's sandbox."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from vera.errors import VeraError
from vera.tools.shell.launch import Launch

Kind = Literal[
    "read",
    "write",
    "cache",  # has the host's content, and changes to it are thrown away
    "downloads",  # the same, but better read-only than empty where the system cannot do that
    "empty",  # starts empty, and is thrown away
    "hidden",
    "link",
]


class NoSandbox(VeraError):
    """The message says why, and what would fix it."""


class Mount(Struct, frozen=True):
    """How one path looks from inside. It overrules the mounts of the folders above it."""

    path: str
    kind: Kind
    source: str = ""  # where a link leads, or the file that stands in for this one


def outermost_first(mounts: Iterable[Mount]) -> list[Mount]:
    """Of two mounts of one path, the later counts."""
    return sorted({mount.path: mount for mount in mounts}.values(), key=lambda mount: mount.path.count("/"))


class Backend:
    """One conversation's sandbox. The defaults suit a system that confines each command by itself."""

    name: str
    has_own_network = False  # and its own process ids and /tmp

    def confine(self, launch: Launch, mounts: Sequence[Mount], *, network: bool, sessions: set[int]) -> Launch:
        """`mounts` are this command's own. `sessions` are those of the conversation's other commands."""
        raise NotImplementedError

    @property
    def is_alive(self) -> bool:
        return True

    @property
    def first_process(self) -> int | None:
        return None

    def processes(self) -> list[int]:
        """What commands have left running inside, in whatever session."""
        return []

    def hide(self, processes: Iterable[int], paths: Sequence[str]) -> bool:
        """Hide paths from processes that already run. False if one of them still sees one."""
        return True

    def close(self) -> None:
        pass
