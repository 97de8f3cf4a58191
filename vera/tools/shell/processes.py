"""Ending a command with all that it started, also when Vera itself is killed.

Each command leads a session of its own. The watchdog runs this file as a script, so it imports nothing of Vera's.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# Keeps the last line it is sent. Its input ends when Vera does, however that happens.
_WATCHDOG = 'while read -r line; do sessions=$line; done; [ -z "$sessions" ] || exec "$@" $sessions'


def members(session: int) -> list[int]:
    """The processes of a session. Where there is no /proc, its first process group, as a negative id."""
    if not os.path.isdir("/proc/self"):
        with suppress(OSError):
            os.killpg(session, 0)
            return [-session]
        return []
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            if os.getsid(int(name)) == session:
                found.append(int(name))
    return found


def family(session: int) -> set[int]:
    """The members of a session, and their descendants that have left it."""
    found, waiting = {-session}, members(session)
    while waiting:
        found.add(process := waiting.pop())
        with suppress(OSError):
            for listing in Path(f"/proc/{process}/task").glob("*/children"):
                waiting += set(map(int, listing.read_text().split())) - found
    return found


def send(processes: set[int], number: signal.Signals) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(process, number)


class Watchdog:
    """A small shell, started on first use, that outlives Vera just long enough to end the sessions it was told of."""

    def __init__(self) -> None:
        self._sessions: set[int] = set()
        self._shell: subprocess.Popen[bytes] | None = None

    def wake(self) -> None:
        """Call before starting a command, or it would run unwatched for as long as the shell takes to start."""
        self._tell()

    def watch(self, session: int) -> None:
        self._sessions.add(session)
        self._tell()

    def release(self, session: int) -> None:
        self._sessions.discard(session)
        self._tell()

    def _tell(self) -> None:
        with suppress(OSError):  # commands still run without a watchdog
            if self._shell is None or self._shell.poll() is not None:
                self._shell = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, "vera-watchdog", sys.executable, "-IS", __file__],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            assert self._shell.stdin
            self._shell.stdin.write(f"{' '.join(map(str, self._sessions))}\n".encode())


watchdog = Watchdog()

if __name__ == "__main__":
    for leader in sys.argv[1:]:
        send(family(int(leader)), signal.SIGKILL)
