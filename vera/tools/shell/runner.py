"""Runs commands: their environment, the wait for them, and their end."""

import asyncio
import shutil
import signal
import subprocess
from functools import cache
from pathlib import Path

from vera.config.keys import variables_without_keys
from vera.config.settings import Settings
from vera.project import Project
from vera.tools.action import Progress
from vera.tools.shell.capture import Capture
from vera.tools.shell.processes import family, members, send, watchdog

_PROGRESS_INTERVAL = 0.05
_LAST_OUTPUT_GRACE = 0.1
_CLEAN_UP_GRACE = 0.3
_LEFTOVER_INTERVAL = 5


class CommandRunner:
    """One for each conversation, shared with its subagents."""

    def __init__(self, project: Project, settings: Settings) -> None:
        self._project = project
        self._settings = settings

    async def run(self, command: str, capture: Capture, progress: Progress, timeout: int | None) -> str:
        """The command's status line: "" if it succeeded."""
        variables = variables_without_keys(self._settings.config)
        return await _Command(command, self._project.folder, variables, capture, progress).finish(timeout)


@cache
def _shell() -> str:
    return shutil.which("bash") or "/bin/sh"


class _Command:
    """A running command. Its own session keeps it off the terminal and marks everything that it starts."""

    def __init__(self, command: str, folder: Path, variables: dict[str, str], capture: Capture, progress: Progress):
        self._loop = asyncio.get_running_loop()
        self._capture: Capture | None = capture
        self._progress = progress
        self._report: asyncio.TimerHandle | None = None
        self._drained = self._loop.create_future()
        watchdog.wake()
        self._process = subprocess.Popen(
            [_shell(), "-c", command],
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=variables | {"GIT_EDITOR": "true"},  # an editor would wait until the time-out
            start_new_session=True,
        )
        watchdog.watch(self._process.pid)
        assert self._process.stdout
        self._pipe = self._process.stdout
        self._loop.add_reader(self._pipe, self._read)

    async def finish(self, timeout: int | None) -> str:
        """Wait for the command, and give its status line: "" if it succeeded."""
        exited = self._loop.run_in_executor(None, self._process.wait)
        try:
            if not (await asyncio.wait([exited], timeout=timeout))[0]:
                await self._stop(exited)
                return f"[timed out after {timeout} s and was stopped; pass a larger timeout if it needs longer]"
            await self._last_output()
        except asyncio.CancelledError:
            await self._stop(exited)
            raise
        finally:
            self._capture = None
            if self._report:
                self._report.cancel()
            self._loop.call_later(_LEFTOVER_INTERVAL, _release_when_over, self._process.pid)
        code = exited.result()
        return f"[killed by signal {-code}]" if code < 0 else f"[exit {code}]" if code else ""

    async def _last_output(self) -> None:
        """A child left in the background may hold the pipe open for good, so the wait is short."""
        if not self._drained.done():
            await asyncio.wait([self._drained], timeout=_LAST_OUTPUT_GRACE)

    async def _stop(self, exited: asyncio.Future[int]) -> None:
        """Ask first, so that programs can remove their lock files."""
        processes = family(self._process.pid)
        send(processes, signal.SIGTERM)
        try:
            await asyncio.wait([exited, self._drained], timeout=_CLEAN_UP_GRACE)
        finally:
            send(processes | family(self._process.pid), signal.SIGKILL)

    def _read(self) -> None:
        if not (data := self._pipe.read(2**16)):
            self._loop.remove_reader(self._pipe)
            self._pipe.close()
            self._drained.set_result(None)
        elif self._capture:  # later output is still read, or a background child would block on it
            self._capture.feed(data)
            self._report = self._report or self._loop.call_later(_PROGRESS_INTERVAL, self._tell, self._capture)

    def _tell(self, capture: Capture) -> None:
        self._report = None
        if news := capture.news():
            self._progress(news)


def _release_when_over(session: int) -> None:
    """Background children live on until Vera exits. An ended session is forgotten before its id can be reused."""
    if members(session):
        asyncio.get_running_loop().call_later(_LEFTOVER_INTERVAL, _release_when_over, session)
    else:
        watchdog.release(session)
