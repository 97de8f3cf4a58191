"""The compaction policy: before each request, trim, summarize or fall back, and wait only when out of room."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from vera.config.schema import Mode, Strategy
from vera.context.compaction.cut import Cut, NoRoom, plan_cut
from vera.context.compaction.plans import measured, mechanical_draft, summary_draft
from vera.context.compaction.retry import SummaryRetry
from vera.context.compaction.summary import Summarizer, write_summary
from vera.context.compaction.trim import Trimmer, TrimPlan
from vera.context.state import ContextState
from vera.errors import ContextError, StoreError, VeraError
from vera.messages.entries import AssistantEntry, CompactionEntry

# Shares of the window that a trim pass must free to be worth the cache that it spoils.
FIRST_GAIN, LATER_GAIN, OVERDUE_GAIN = 0.10, 0.25, 0.05
CACHE_SECONDS = 300  # after this most providers have dropped the cache, so there is none to spoil


@dataclass(frozen=True, slots=True)
class _Job:
    cut: Cut
    task: asyncio.Task[str]


class Compactor:
    """`waiting` gives a context that the caller is in for as long as work stands still for a summary."""

    def __init__(
        self, state: ContextState, summarizer: Summarizer, waiting: Callable[[], AbstractContextManager[object]]
    ) -> None:
        self.state = state
        self._summarizer = summarizer
        self._waiting = waiting
        self._trimmer = Trimmer()
        self._retry = SummaryRetry(state)
        self._job: _Job | None = None
        self._in_turn = False

    @property
    def is_summarizing(self) -> bool:
        return self._job is not None

    def _fits(self) -> bool:
        return self.state.request_tokens() <= self.state.policy.max_request

    def _is_due(self) -> bool:
        return self.state.request_tokens() > self.state.policy.summarize_at

    async def make_room(self, *, serial: bool) -> None:
        """Runs before every request. `serial` says that the server could not summarize and work at once."""
        if serial:
            await self.finish()
        self._collect()
        if self._fits() and (self._job or self.state.projection.restored):
            return
        self._trim()
        policy = self.state.policy
        if not self._is_due() or not policy.auto:
            return
        if policy.strategy == "llm":
            self._start_summary()
            if serial or not self._fits():
                await self.finish()
            if self._fits():
                return
        self._compact_mechanically()

    def _trim(self) -> None:
        policy, figure, is_due = self.state.policy, self.state.request_tokens(), self._is_due()
        is_past_level = figure > policy.trim_at or is_due
        if not is_past_level and not policy.budget_is_set:
            return
        plan_for = partial(self._trimmer.plan, self.state.snapshot(), urgent=is_due or policy.budget_is_set)
        plan = plan_for(policy.budget)
        if policy.budget_is_set and plan.held > policy.budget:
            # Stopping at the budget would mean another pass, and a cold cache, at the very next step.
            self._commit_trim(plan_for(policy.budget * 2 // 3))
        elif (excess := figure - policy.max_request) > 0:
            # Giving up half of the budget beats standing still.
            deeper = plan if plan.gain >= excess else plan_for(policy.budget // 2)
            self._commit_trim(deeper if deeper.gain >= excess else plan)
        elif is_past_level and self._is_worthwhile(plan):
            self._commit_trim(plan)

    def _is_worthwhile(self, plan: TrimPlan) -> bool:
        policy = self.state.policy
        if self._is_due() and plan.overdue >= policy.share(OVERDUE_GAIN):
            return True  # no summary while old results could make the room
        return plan.gain >= policy.share(FIRST_GAIN if self._may_trim_early() else LATER_GAIN)

    def _may_trim_early(self) -> bool:
        """Whether this would be the first pass, or the cache has gone cold anyway."""
        view = self.state.projection
        if not any(done.method == "trim" and done.automatic for done in view.compactions):
            return True
        replies = (item.entry for item in reversed(view.items) if isinstance(item.entry, AssistantEntry))
        return (last := next(replies, None)) is not None and time.time() - last.at > CACHE_SECONDS

    def _commit_trim(self, plan: TrimPlan) -> None:
        if plan.rewrites:
            trim = CompactionEntry(method="trim", rewrites=plan.rewrites)
            self.state.conversation.append(measured(self.state, trim))

    def look_ahead(self) -> None:
        """After an answer: if the next request will need a summary, start it while the user reads."""
        policy = self.state.policy
        if self._is_due() and policy.auto and policy.strategy == "llm" and not self.state.projection.restored:
            if not self._job:
                self._trim()
            if self._is_due():
                self._start_summary()

    def _start_summary(self) -> None:
        if self._job or self._retry.is_too_soon_to_retry():
            return
        snapshot = self.state.snapshot()
        snapshot = replace(snapshot, items=tuple(snapshot.items))  # the turn goes on appending
        try:
            cut = plan_cut(snapshot, snapshot.policy.summarize_at)
        except ContextError as error:
            self._retry.note(error, once=True)
            return
        self._job = _Job(cut, asyncio.create_task(write_summary(self.state, snapshot, cut, self._summarizer)))
        self._job.task.add_done_callback(lambda _: self._collect_if_idle())

    @contextmanager
    def turn(self) -> Iterator[None]:
        """During a turn a request may be in flight, so a finished summary waits for the gap between two steps."""
        self._in_turn = True
        try:
            yield
        finally:
            self._in_turn = False
            self._collect_if_idle()

    def _collect_if_idle(self) -> None:
        with suppress(StoreError):  # the next thing the user does will report it
            if not self._in_turn:
                self._collect()

    def _collect(self) -> None:
        """Swap in a summary that has finished."""
        if not self._job or not self._job.task.done():
            return
        job, self._job = self._job, None
        if job.task.cancelled():
            return
        try:
            draft = summary_draft(self.state, job.cut, job.task.result())
        except VeraError as error:
            self._retry.note(error)
        else:
            self.commit(draft)

    async def finish(self) -> None:
        """Wait for a running summary. Cancelling the wait stops it, with nothing changed."""
        if self._job:
            with self._waiting(), suppress(VeraError):
                await self._job.task
            self._collect()

    def abandon(self) -> None:
        """Drop a running summary, because the history or the model that it was made for is going."""
        if self._job:
            job, self._job = self._job, None
            if not job.task.cancel() and not job.task.cancelled():
                job.task.exception()  # seen, so that asyncio does not log it

    def _compact_mechanically(self) -> None:
        self._try_mechanical(self.state.policy.summarize_at)
        if not self._fits():  # no room under the trigger is still no dead end: any request that fits will do
            self._try_mechanical(self.state.policy.largest_request)

    def _try_mechanical(self, limit: int) -> None:
        policy = self.state.policy
        is_chosen = policy.strategy == "mechanical"
        try:
            draft = mechanical_draft(self.state, policy.mode, limit, shorten_user=is_chosen)
        except ContextError as error:
            if is_chosen and isinstance(error, NoRoom):
                self._retry.note(error, once=True)
            return
        if not is_chosen:
            self._retry.note_fallback()
        self.commit(draft)

    def commit(self, draft: CompactionEntry) -> None:
        self.abandon()
        self.state.conversation.append(draft)

    async def draft(self, strategy: Strategy, mode: Mode, focus: str, *, fall_back: bool) -> CompactionEntry | None:
        """What /compact would do. None means that it cannot run, and a notice says why."""
        self.abandon()
        state, limit = self.state, self.state.policy.summarize_at
        try:
            if strategy == "llm":
                cut = plan_cut(snapshot := state.snapshot(), limit)
                try:
                    text = await write_summary(state, snapshot, cut, self._summarizer, focus)
                    return replace(summary_draft(state, cut, text), automatic=False)
                except VeraError as error:
                    self._retry.note(error)
                    if not fall_back:
                        return None
                    self._retry.note_fallback()
            return replace(mechanical_draft(state, mode, limit, shorten_user=strategy != "llm"), automatic=False)
        except ContextError as error:
            self._retry.note(error)
            return None
