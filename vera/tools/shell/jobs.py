"""Commands that go on in the background."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from vera.text import one_line
from vera.tools.sandbox.ports import Address
from vera.tools.shell.command import ShellCommand
from vera.tools.shell.processes import members

MOST_JOBS = 20
_POLL_INTERVAL = 0.5


class Job(Struct, eq=False):
    id: int  # of its process, as commands see it
    title: str  # the command, masked
    log: Path
    command: ShellCommand
    started: float = field(default_factory=time.monotonic)
    status: str = ""  # empty while it runs
    addresses: set[Address] = field(default_factory=set)  # where it listens
    is_opened: bool = False  # the user has let the host reach it
    is_reachable: bool = False  # from the host, as by the user's browser

    @property
    def ports(self) -> list[int]:
        return sorted({port for _, port in self.addresses})

    @property
    def name(self) -> str:
        return f"Job {self.id} ({one_line(self.title, 60)})"


class Jobs:
    def __init__(self, changed: Callable[[], None]) -> None:
        self.all: list[Job] = []
        self._changed = changed
        self._news: list[str] = []
        self._following: dict[Job, asyncio.Task[None]] = {}

    @property
    def running(self) -> list[Job]:
        return [job for job in self.all if not job.status]

    def find(self, job_id: str) -> Job | None:
        return next((job for job in self.running if str(job.id) == job_id), None)

    def add(self, job: Job, timeout: int | None) -> None:
        self.all.append(job)
        self._following[job] = asyncio.create_task(self._follow(job, timeout))
        self._changed()

    def tell(self, news: str) -> None:
        self._news.append(news)

    def take_news(self) -> list[str]:
        """What the model has not heard yet."""
        for job in self.running:
            if job.command.stopped_because or (job.command.exited.done() and job.command.drained.done()):
                self._end_unless_alive(job)
        news, self._news = self._news, []
        return news

    async def stop(self, job: Job, because: str) -> None:
        await job.command.stop(because)
        self._end(job)

    def close(self) -> None:
        for job in self.running:
            job.command.stopped_because = "stopped"
            self._end(job)
        for task in self._following.values():
            task.cancel()

    async def _follow(self, job: Job, timeout: int | None) -> None:
        command = job.command
        try:
            async with asyncio.timeout(timeout):
                if await asyncio.shield(command.exited):  # `kill` names only the shell, so end what that started
                    await command.stop()
                await command.last_output()
                while not self._end_unless_alive(job):
                    await asyncio.sleep(_POLL_INTERVAL)
        except TimeoutError:
            await self.stop(job, f"timed out after {timeout} s and was stopped")
        finally:
            del self._following[job]

    def _end_unless_alive(self, job: Job) -> bool:
        """`server &` is a job for as long as the server runs."""
        command = job.command
        if job.status or command.stopped_because or command.exited.result() or not members({command.session}):
            self._end(job)
        return bool(job.status)

    def _end(self, job: Job) -> None:
        if not job.status:
            job.status, job.addresses = job.command.status or "[exit 0]", set()
            job.command.end_capture()
            job.command.capture.finish()
            self.tell(f"{job.name} has ended: {job.status}. Its log is {job.log}")
            self._changed()
