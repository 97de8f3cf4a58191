"""Runs what the user submits, one turn at a time, and sees that no message is lost on the way."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from vera.agent.session import Session
from vera.commands.outcomes import Outcome
from vera.commands.registry import is_command, run_command
from vera.errors import UsageError, VeraError
from vera.tui.crash import describe_crash

Work = Callable[[], Awaitable[bool]]  # returns whether queued messages may follow it


class Turns:
    def __init__(
        self,
        session: Session,
        *,
        on_outcome: Callable[[Outcome], None],
        on_error: Callable[[str], None],
        on_change: Callable[[], None],
        hand_back: Callable[[list[str], bool], None],
    ) -> None:
        self.session = session
        self.started = 0.0
        self._on_outcome, self._on_error, self._on_change, self._hand_back = on_outcome, on_error, on_change, hand_back
        self._tasks: set[asyncio.Task[bool]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._tasks) or self.session.activity != "idle"

    def submit(self, text: str, shown: str) -> None:
        """`shown` is `text` with its pastes folded: what a paste holds is never a command."""
        if is_command(shown):
            self._start(partial(self._command, text))
        elif is_shell(shown):
            self._start(partial(self._shell, text, self.busy))
        elif self.busy:
            self.session.queue(text)
        else:
            self._start(partial(self._send, text))

    async def send_and_wait(self, text: str) -> bool:
        """Send once nothing else is running. False if the user interrupts."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        await asyncio.wait([task := self._start(partial(self._send, text))])
        return not task.cancelled()

    def send_queued(self) -> None:
        if self.session.queued and not self.busy:
            first, *rest = self.session.take_queued()
            self._start(partial(self._send, first))
            for text in rest:
                self.session.queue(text)

    def unqueue(self) -> None:
        self._hand_back(self.session.take_queued(), False)

    def interrupt(self) -> None:
        for task in self._tasks:
            if not task.cancelling():  # a second Escape must not cut the clean-up short
                task.cancel()

    async def stop(self) -> None:
        self.interrupt()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _start(self, work: Work) -> asyncio.Task[bool]:
        if not self.busy:
            self.started = time.monotonic()
        task = asyncio.create_task(self._guarded(work))
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        self._on_change()
        return task

    async def _guarded(self, work: Work) -> bool:
        try:
            return await work()
        except VeraError as error:
            self._on_error(str(error))
        except Exception as error:
            self._on_error(describe_crash(error, self.session))
        return False

    def _finished(self, task: asyncio.Task[bool]) -> None:
        self._tasks.remove(task)
        if task.cancelled() or not task.result():
            self.unqueue()
        self.send_queued()
        self._on_change()

    async def _send(self, text: str) -> bool:
        known = len(self.session.conversation.entries)
        try:
            return await self.session.send(text)
        except BaseException as error:
            if not any(entry.type == "user" for entry in self.session.conversation.entries[known:]):
                self._hand_back([text, *self.session.take_queued()], isinstance(error, VeraError))
            raise

    async def _shell(self, text: str, was_busy: bool) -> bool:
        if was_busy:
            self._hand_back([text], False)
            self._on_error("A ! command runs between turns. Try again once this one finishes.")
        elif not text[1:].strip():
            raise UsageError("Type a command after the !, as in !git status.")
        else:
            await self.session.shell(text[1:].strip())
        return True

    async def _command(self, line: str) -> bool:
        try:
            if outcome := await run_command(self.session, line):
                self._on_outcome(outcome)
        except VeraError as error:
            self._on_error(str(error))
        return True


def is_shell(text: str) -> bool:
    return text.startswith("!") and not text.startswith(("![", "!!"))
