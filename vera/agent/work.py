"""Runs what the user submits in the background, one turn at a time, and sees that no message is lost on the way."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from vera.agent.crash import describe_crash
from vera.agent.runtime import Runtime
from vera.errors import VeraError
from vera.messages.events import Appended, Changed, Event, HandedBack
from vera.messages.tooling import Prompt

Work = Callable[[], Awaitable[bool]]  # returns whether queued messages may follow it


class BackgroundWork:
    def __init__(self, runtime: Runtime, send: Callable[[Prompt], Awaitable[bool]]) -> None:
        self.queued: list[Prompt] = []
        self.started = 0.0  # when the present stretch of work began, on the monotonic clock
        self._runtime = runtime
        self._send = send
        self._tasks: set[asyncio.Task[bool]] = set()
        self._messages_logged = 0
        runtime.listeners.append(self._listen)

    @property
    def busy(self) -> bool:
        return bool(self._tasks) or self._runtime.activity != "idle"

    def submit(self, prompt: Prompt) -> None:
        if self.busy:
            self.queued.append(prompt)
            self._runtime.changed()
        else:
            self.start(partial(self._send_or_hand_back, prompt))

    async def send_when_free(self, prompt: Prompt) -> bool:
        """False if the user interrupts."""
        await self.until_idle()
        await asyncio.wait([task := self.start(partial(self._send_or_hand_back, prompt))])
        return not task.cancelled()

    def unqueue(self, *first: Prompt, refused: bool = False) -> None:
        prompts = (*first, *self.queued)
        self.queued.clear()
        if prompts:
            self._runtime.emit(HandedBack(prompts, refused))
            self._runtime.changed()

    def interrupt(self) -> None:
        for task in self._tasks:
            if not task.cancelling():  # a second Escape must not cut the clean-up short
                task.cancel()

    async def until_idle(self) -> None:
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def stop(self) -> None:
        self.interrupt()
        await self.until_idle()

    def start(self, work: Work) -> asyncio.Task[bool]:
        if not self.busy:
            self.started = time.monotonic()
        task = asyncio.create_task(self._guarded(work))
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        self._runtime.changed()
        return task

    async def _guarded(self, work: Work) -> bool:
        try:
            return await work()
        except VeraError as error:
            self._runtime.notify(str(error), "error")
        except Exception as error:
            self._runtime.notify(describe_crash(error, self._runtime.settings), "error")
        return False

    def _finished(self, task: asyncio.Task[bool]) -> None:
        self._tasks.remove(task)
        if task.cancelled() or not task.result():
            self.unqueue()
        self._send_queued()
        self._runtime.changed()

    def _send_queued(self) -> None:
        if self.queued and not self.busy:
            self.submit(self.queued.pop(0))

    def _listen(self, event: Event) -> None:
        if isinstance(event, Appended) and event.entry.type == "user" and event.entry.origin == "typed":
            self._messages_logged += 1
        elif isinstance(event, Changed) and self.queued and not self.busy:  # behind work that was awaited directly
            asyncio.get_running_loop().call_soon(self._send_queued)

    async def _send_or_hand_back(self, prompt: Prompt) -> bool:
        logged = self._messages_logged
        try:
            return await self._send(prompt)
        except BaseException as error:
            if self._messages_logged == logged:
                self.unqueue(prompt, refused=isinstance(error, VeraError))
            raise
