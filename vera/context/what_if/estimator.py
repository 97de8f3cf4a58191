"""Estimates for a screen. Replays run in processes of their own, since a busy thread would still delay keys."""

import asyncio
import os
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

_MOST_WORKERS = 4
_STEPS_PER_WORKER = 150  # a shorter conversation is replayed sooner than another process could start


class NothingToGoOn(ContextError):
    """The conversation is empty or damaged."""


class _Worker:
    def __init__(self, past: "asyncio.Future[bytes]") -> None:
        self.has_failed = False
        self._process: Process | None = None
        self._started = asyncio.create_task(self._start(past))

    async def _start(self, past: "asyncio.Future[bytes]") -> None:
        with suppress(OSError):
            # -P keeps the working folder, whose files must not run, off the module path.
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", worker.__name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
            )
            await self._send(await past)

    async def _send(self, data: bytes) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(data)
        await self._process.stdin.drain()

    async def ask(self, settings: Settings) -> Score | None:
        await asyncio.wait([self._started])
        with suppress(OSError, EOFError):
            if self._process and (answers := self._process.stdout):
                await self._send(worker.framed(settings))
                length = int.from_bytes(await answers.readexactly(worker.LENGTH_BYTES))
                score: Score | None = pickle.loads(await answers.readexactly(length))
                return score
        self.has_failed = True
        return None

    async def aclose(self) -> None:
        self._started.cancel()
        await asyncio.wait([self._started])
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()


class Estimator:
    """Starts loading at once, so make it a little before it is needed. Several estimates may run at a time."""

    def __init__(self, past: Past) -> None:
        self.steps = sum(isinstance(entry, AssistantEntry) for entry in past.live)
        self.problem = ""
        self._workers: list[_Worker] = []
        self._idle: asyncio.Queue[_Worker] = asyncio.Queue()
        if past.is_damaged:
            self.problem = "nothing to go on, because this conversation's log is damaged"
        elif not self.steps:
            self.problem = "nothing to go on yet, because the model has not answered in this conversation"
        else:
            packed = asyncio.ensure_future(asyncio.to_thread(worker.framed, past))
            for _ in range(min(os.cpu_count() or 1, _MOST_WORKERS, 1 + self.steps // _STEPS_PER_WORKER)):
                self._workers.append(_Worker(packed))
                self._idle.put_nowait(self._workers[-1])

    async def estimate(self, settings: Settings) -> Score | None:
        """None if the conversation would not have fitted. Cancelling leaves the estimator usable."""
        if not self.problem:
            chosen = await self._idle.get()
            answer = asyncio.create_task(chosen.ask(settings))
            answer.add_done_callback(lambda _: self._idle.put_nowait(chosen))
            score = await asyncio.shield(answer)
            if not chosen.has_failed:
                return score
            self.problem = "nothing to go on, because this conversation's log could not be replayed"
        raise NothingToGoOn(self.problem)

    async def aclose(self) -> None:
        await asyncio.gather(*(each.aclose() for each in self._workers))
