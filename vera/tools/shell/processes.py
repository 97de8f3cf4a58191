"""Ending a command with all that it started, also when Vera itself is killed.

Each command leads a session of its own. The watchdog runs this file as a script, so it imports nothing of Vera's.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

# Keeps the last line it is sent. Its input ends when Vera does, however that happens.
_WATCHDOG = 'while read -r line; do watched=$line; done; [ -z "$watched" ] || exec "$@" $watched'
_FOR_PYTHON = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
_MOST_ROUNDS = 10


def sessions_of(processes: Iterable[int] | None = None) -> dict[int, int]:
    """The session of each of these processes that still runs, or of every process."""
    import psutil

    found = {}
    for process in psutil.pids() if processes is None else processes:
        with suppress(OSError):
            found[process] = os.getsid(process)
    return found


def members(sessions: Collection[int]) -> set[int]:
    return {process for process, session in sessions_of().items() if session in sessions} if sessions else set()


def family(*sessions: int) -> set[int]:
    """The members of these sessions, and their descendants that have left them."""
    import psutil

    found = members(sessions)
    for process in list(found):
        with suppress(psutil.Error):
            if (member := psutil.Process(process)).ppid() not in found:
                found.update(child.pid for child in member.children(recursive=True))
    return found


def send(processes: Iterable[int], number: signal.Signals) -> None:
    for process in sorted(processes):  # a shell before its children, or it would report their deaths
        with suppress(OSError):
            os.kill(process, number)


def kill(sessions: Collection[int], also: Iterable[int] = ()) -> None:
    """Stops them first, so that none starts a child that would be missed."""
    stopped = set(also)
    send(stopped, signal.SIGSTOP)
    for _ in range(_MOST_ROUNDS if sessions else 0):
        if not (more := family(*sessions) - stopped):
            break
        send(more, signal.SIGSTOP)
        stopped |= more
    send(stopped, signal.SIGKILL)


def remove_folder(folder: Path) -> None:
    """Also where a command has left folders read-only."""
    for above, names, _ in os.walk(folder):
        for inner in (Path(above, name) for name in names):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


class Watchdog:
    """A small shell, started on first use, that outlives Vera just long enough to end sessions and remove folders."""

    def __init__(self) -> None:
        self._watched: set[int | Path] = set()
        self._shell: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()  # a sandbox starts in a thread

    def wake(self) -> None:
        """Call before starting a command, or it would run unwatched for as long as the shell takes to start."""
        if self._shell is None:
            self.watch()

    def watch(self, *sessions_or_folders: int | Path) -> None:
        with self._lock:
            self._watched.update(sessions_or_folders)
            self._tell()

    def release(self, *sessions_or_folders: int | Path) -> None:
        with self._lock:
            if not self._watched.isdisjoint(sessions_or_folders):
                self._watched.difference_update(sessions_or_folders)
                self._tell()

    def _tell(self) -> None:
        with suppress(OSError):  # commands still run without a watchdog
            if self._shell is None or self._shell.poll() is not None:
                self._shell = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, "vera-watchdog", sys.executable, "-P", __file__],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={name: os.environ[name] for name in _FOR_PYTHON if name in os.environ},
                    start_new_session=True,
                )
            assert self._shell.stdin
            self._shell.stdin.write(f"{' '.join(quote(str(each)) for each in self._watched)}\n".encode())


watchdog = Watchdog()

if __name__ == "__main__":
    kill({int(word) for word in sys.argv[1:] if word.isdecimal()})
    for word in sys.argv[1:]:
        if word.startswith("/"):
            remove_folder(Path(unquote(word)))
