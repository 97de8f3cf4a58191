"""A running command: its output, the wait for it, and its end."""

import asyncio
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from vera.tools.action import Progress
from vera.tools.permissions.access import Reach
from vera.tools.shell.capture import Capture
from vera.tools.shell.launch import Launch
from vera.tools.shell.processes import family, kill, send
from vera.tools.shell.script import ShellReport, status_line

T = TypeVar("T")

_PROGRESS_INTERVAL = 0.05
_LAST_OUTPUT_GRACE = 0.1
_CLEAN_UP_GRACE = 0.3


def in_own_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    return asyncio.wrap_future(begin_in_thread(work))


def begin_in_thread(work: Callable[[], T]) -> Future[T]:
    """A pool's threads may all be taken, and a command must not queue for one."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class ShellCommand:
    def __init__(self, text: str, launch: Launch, reach: Reach | None, capture: Capture, progress: Progress) -> None:
        """`reach` is None for the user's own command."""
        self.text, self.reach, self.capture = text, reach, capture
        self.is_awaited = True  # by the call that started it
        self.stopped_because = ""
        self._loop = asyncio.get_running_loop()
        self._progress: Progress | None = progress
        self._is_captured = True
        self._telling: asyncio.TimerHandle | None = None
        self._said = b""
        self._reports, reporting = socket.socketpair()
        self._reports.setblocking(False)
        with reporting:
            self._process = launch.start(reporting.fileno())
            self._reports.send(b"\n")
        self.session = self._process.pid
        self.sessions = {self.session}  # and those of daemons that may be its own
        self.exited = in_own_thread(self._process.wait)
        self.has_spoken, self.drained = self._loop.create_future(), self._loop.create_future()
        assert self._process.stdout
        self._pipe = self._process.stdout
        self._loop.add_reader(self._pipe, self._read)

    @property
    def report(self) -> ShellReport:
        with suppress(OSError):
            self._said += self._reports.recv(2**12)
        return ShellReport.read(self._said)

    @property
    def status(self) -> str:
        """Once it has exited or been stopped: its status line, which is empty if it succeeded."""
        if self.stopped_because:
            return f"[{self.stopped_because}]"
        return status_line(self.text, self.exited.result(), self.report.pipeline, self.capture.latest)

    async def last_output(self) -> None:
        """A child left in the background may hold the pipe open for good, so the wait is short."""
        if not self.drained.done():
            await asyncio.wait([self.drained], timeout=_LAST_OUTPUT_GRACE)

    async def stop(self, because: str = "") -> None:
        """Ask first, so that programs can remove their lock files."""
        self.stopped_because = self.stopped_because or because
        processes = family(self.session)
        send(processes, signal.SIGTERM)
        try:
            await asyncio.wait([self.exited, self.drained], timeout=_CLEAN_UP_GRACE)
        finally:
            kill({self.session}, processes)

    def leave_running(self) -> None:
        self.is_awaited, self._progress = False, None

    def end_capture(self) -> None:
        """Later output is still read, or a background child would block on it."""
        self.leave_running()
        self._is_captured = False

    def close(self) -> None:
        with suppress(RuntimeError, ValueError):  # the loop or the pipe is closed already
            self._loop.remove_reader(self._pipe)
        self._pipe.close()
        self._reports.close()

    def _read(self) -> None:
        if not (data := self._pipe.read(2**16)):
            self._loop.remove_reader(self._pipe)
            self.drained.set_result(None)
        elif self._is_captured:
            self.capture.feed(data)
            if not self.has_spoken.done():
                self.has_spoken.set_result(None)
            if self._progress and not self._telling:
                self._telling = self._loop.call_later(_PROGRESS_INTERVAL, self._tell)

    def _tell(self) -> None:
        self._telling = None
        if self._progress and (news := self.capture.news()):
            self._progress(news)
