"""One turn of the main conversation, from the user's message to the line that closes it."""

import asyncio
import time
from typing import Literal

from vera.agent.approvals import TurnStopped
from vera.agent.inbox import Inbox
from vera.agent.limits import Allowance, LimitReached
from vera.agent.loop import Agent
from vera.agent.plans import mode_reminder
from vera.agent.runtime import Runtime
from vera.agent.spend import Spend
from vera.errors import ModelError, StoreError, UsageError, VeraError
from vera.messages.entries import NoticeEntry, TurnEndEntry, TurnOutcome
from vera.messages.tooling import Prompt, WorkMode
from vera.text import encodable


class Turn:
    """`queued` is the live list of what the user types meanwhile."""

    def __init__(self, runtime: Runtime, agent: Agent, inbox: Inbox, queued: list[Prompt]) -> None:
        self._runtime = runtime
        self._agent = agent
        self._inbox = inbox
        self._queued = queued
        self._conversation = agent.conversation
        self._told_mode: WorkMode | None = None
        self._started = time.monotonic()
        self._first_id = len(agent.conversation.entries) + 1
        self._spend = Spend(agent.conversation, self._first_id)

    async def run(self, prompt: Prompt) -> bool:
        """False if it failed, with a notice, or was stopped. VeraError means that the message was not taken."""
        runtime = self._runtime
        await asyncio.gather(runtime.models.active().describe(), runtime.guidance.refresh())
        self._agent.refresh_instructions()
        try:
            await self._inbox.admit(prompt, "typed", first=self._tell_news)
        except TurnStopped:
            raise UsageError("Not sent.") from None
        runtime.allowance = Allowance(runtime.limits, self._cost)
        outcome: TurnOutcome = "stopped"
        try:
            await self._agent.answer(self._between_steps)
            outcome = "answered"
        except TurnStopped:
            pass
        except VeraError as error:
            outcome = "limited" if isinstance(error, LimitReached) else "failed"
            self._report(error)
        except Exception:
            outcome = "failed"
            raise
        finally:
            is_saved = await self._close(outcome)
        return outcome == "answered" and is_saved

    def _cost(self) -> float | None:
        spent = self._spend.total()
        if spent.cost is None and self._runtime.allowance.steps_taken:
            self._runtime.warn_once(
                f"--max-cost cannot apply: {self._runtime.models.active().ref} gives no known cost."
            )
        return spent.cost

    async def _between_steps(self) -> None:
        self._tell_news()
        while self._queued:
            prompt = self._queued[0]
            try:
                await self._inbox.admit(prompt, "queued", first=self._tell_news)
            except VeraError:
                return  # it stays queued, and is refused with the reason when the turn is over
            self._queued[:] = [other for other in self._queued if other is not prompt]
            self._runtime.changed()

    def _tell_news(self) -> None:
        self._inbox.log_commands()
        news, self._inbox.news = self._inbox.news, []
        told, mode = self._told_mode, self._runtime.permissions.mode
        self._told_mode = mode
        # It reads the whole log, so not at every step. A summary may have taken the last word of plan mode.
        reminder = mode_reminder(mode, self._conversation.live) if mode != told or mode == "plan" else None
        for text in filter(None, (reminder, *news, *self._runtime.runner.jobs.take_news())):
            self._agent.tell(text)

    def _report(self, error: VeraError) -> None:
        failure: Literal["model"] | None = "model" if isinstance(error, ModelError) else None
        text = self._runtime.masker.mask(encodable(str(error)))
        model = self._runtime.models.active().ref
        try:
            self._conversation.append(NoticeEntry(text=text, level="error", failure=failure, model=model))
        except StoreError:
            self._runtime.notify(text, "error")

    async def _close(self, outcome: TurnOutcome) -> bool:
        """Whether the turn is safely on disk."""
        changed, spent = await self._runtime.checkpoints.totals(since=self._first_id), self._spend.total()
        end = TurnEndEntry(
            outcome=outcome,
            files=changed.files,
            added=changed.added,
            removed=changed.removed,
            seconds=round(time.monotonic() - self._started, 1),
            cost=spent.cost,
            cost_estimated=spent.estimated,
        )
        try:
            self._conversation.append(end)
            await self._conversation.sync()
        except VeraError as error:
            if outcome != "failed":  # or it has been said
                self._runtime.notify(str(error), "error")
            return False
        return True
