"""A tool call that is ready to run: what it would do, and what to ask first."""

import asyncio
import threading
from collections.abc import Awaitable, Callable

from msgspec import Struct
from msgspec.structs import replace

from vera.errors import VeraError
from vera.messages.tooling import Approval, Effect, ToolOutput
from vera.text import encodable
from vera.tools.permissions.grants import Forbidden, Question

Progress = Callable[[str], None]
Perform = Callable[[Progress], Awaitable[ToolOutput]]


class ToolError(VeraError):
    """A call that cannot be carried out. The message tells the model how to do better."""


FAILURES = (VeraError, OSError)


class Action(Struct, frozen=True):
    perform: Perform
    effect: Effect = "other"
    subject: str = ""
    question: Question | None = None
    so_far: Callable[[], ToolOutput] | None = None  # the output of a run that was cancelled, or of an earlier try
    forbidden: str = ""  # why the mode does not allow it
    may_change_any_file: bool = False  # so the project is checkpointed around it
    follow_up: Callable[[ToolOutput], "Action | None"] | None = None  # a further step, whose output replaces this one

    @classmethod
    def failing(
        cls, error: Exception, effect: Effect = "other", subject: str = "", question: Question | None = None
    ) -> "Action":
        async def fail(_: Progress) -> ToolOutput:
            raise error

        return cls(fail, effect, subject, question, forbidden=str(error) if isinstance(error, Forbidden) else "")

    @property
    def approval(self) -> Approval | None:
        """None if the action is allowed as things stand."""
        return self.question.approval if self.question else None

    async def run(self, progress: Progress) -> ToolOutput:
        try:
            return self._labelled(await self.perform(progress))
        except FAILURES as error:
            return self._labelled(ToolOutput(explain(error, self.subject), is_error=True))

    def declined(self, text: str) -> ToolOutput:
        """The result of an action that was refused or interrupted."""
        if self.so_far and (output := self.so_far()).text:
            return self._labelled(replace(output, is_error=True, status=text))
        return self._labelled(ToolOutput(text, is_error=True))

    def _labelled(self, output: ToolOutput) -> ToolOutput:
        return replace(output, effect=self.effect, subject=encodable(self.subject or output.subject))


def explain(error: Exception, subject: str) -> str:
    if isinstance(error, OSError) and error.strerror:
        return encodable(f"{subject}: {error.strerror}.")
    return encodable(str(error))


async def in_thread(work: Callable[[threading.Event], ToolOutput]) -> ToolOutput:
    """Keep blocking work off the event loop. Its event is set on cancelling, and it should then return soon."""
    stopped = threading.Event()
    try:
        return await asyncio.to_thread(work, stopped)
    finally:
        stopped.set()
