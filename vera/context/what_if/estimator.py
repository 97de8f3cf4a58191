"""Estimates for a screen. Replays run in a process of their own, since a busy thread would still delay keys."""

import asyncio
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from vera.config.settings import Settings
from vera.context.what_if import worker
from vera.context.what_if.replay import Past
from vera.context.what_if.scoring import Score
from vera.errors import ContextError
from vera.messages.entries import AssistantEntry


class NothingToGoOn(ContextError):
    """The conversation is empty or damaged."""


class Estimator:
    """Starts loading at once, so make it a little before it is needed."""

    def __init__(self, past: Past) -> None:
        self.steps = sum(isinstance(entry, AssistantEntry) for entry in past.live)
        self.problem = ""
        if past.is_damaged:
            self.problem = "nothing to go on, because this conversation's log is damaged"
        elif not self.steps:
            self.problem = "nothing to go on yet, because the model has not answered in this conversation"
        self._process: Process | None = None
        self._turn = asyncio.Lock()
        self._started = asyncio.create_task(self._start(past))

    async def estimate(self, settings: Settings) -> Score | None:
        """None if the conversation would not have fitted. Cancelling leaves the estimator usable."""
        await self._turn.acquire()
        answer = asyncio.create_task(self._ask(settings))
        answer.add_done_callback(lambda _: self._turn.release())
        is_answered, score = await asyncio.shield(answer)
        if not is_answered:
            self.problem = self.problem or "nothing to go on, because this conversation's log could not be replayed"
            raise NothingToGoOn(self.problem)
        return score

    async def aclose(self) -> None:
        self._started.cancel()
        await asyncio.wait([self._started])
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()

    async def _start(self, past: Past) -> None:
        if not self.problem:
            with suppress(OSError):
                # -P keeps the working folder, whose files must not run, off the module path.
                self._process = await asyncio.create_subprocess_exec(
                    sys.executable, "-P", "-m", worker.__name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
                )
                await self._send(await asyncio.to_thread(worker.framed, past))

    async def _send(self, data: bytes) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(data)
        await self._process.stdin.drain()

    async def _ask(self, settings: Settings) -> tuple[bool, Score | None]:
        await asyncio.wait([self._started])
        with suppress(OSError, EOFError):
            if self._process and (answers := self._process.stdout):
                await self._send(worker.framed(settings))
                length = int.from_bytes(await answers.readexactly(worker.LENGTH_BYTES))
                return True, pickle.loads(await answers.readexactly(length))
        return False, None
