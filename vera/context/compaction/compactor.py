"""The compaction policy: before each request, trim, summarize or fall back, and wait only when out of room."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from msgspec import Struct
from msgspec.structs import replace

from vera.config.schema import Mode, Strategy
from vera.context.compaction.cut import Cut, plan_cut
from vera.context.compaction.plans import measured, mechanical, with_summary
from vera.context.compaction.retry import SummaryRetry
from vera.context.compaction.room import NoRoom
from vera.context.compaction.summary import Summarizer, write_summary
from vera.context.compaction.timing import is_cache_cold, pass_to_run
from vera.context.compaction.trim import Savings
from vera.context.state import ContextState
from vera.errors import ContextError, StoreError, VeraError
from vera.messages.entries import CompactionEntry


class _Job(Struct, frozen=True):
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
        self._savings = Savings()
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
        state, policy, size = self.state, self.state.policy, self.state.request_tokens()
        if size <= min(policy.trim_at, policy.summarize_at) and not policy.budget_is_set:
            return
        if len(state.projection.items) <= 1:  # nothing could go, and a snapshot would load the token table
            return
        snapshot = state.snapshot()
        is_first = not any(done.method == "trim" and done.automatic for done in state.projection.compactions)
        is_cold = is_cache_cold(snapshot, time.time())
        if rewrites := pass_to_run(snapshot, size, self._savings, is_first=is_first, is_cold=is_cold):
            state.conversation.append(measured(state, CompactionEntry(method="trim", rewrites=rewrites)))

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
            plan = with_summary(self.state, job.cut, job.task.result())
        except Exception as error:  # nobody awaits the task, so nobody else would hear of it
            self._retry.note(error)
        else:
            self.commit(plan)

    async def finish(self) -> None:
        """Wait for a running summary. Cancelling the wait stops it, with nothing changed."""
        if self._job:
            with self._waiting(), suppress(Exception):  # `_collect` records it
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
            plan = mechanical(self.state, policy.mode, limit, shorten_user=is_chosen)
        except ContextError as error:
            if is_chosen and isinstance(error, NoRoom):
                self._retry.note(error, once=True)
            return
        if not is_chosen:
            self._retry.note_fallback()
        self.commit(plan)

    def commit(self, plan: CompactionEntry) -> None:
        self.abandon()
        self.state.conversation.append(plan)

    async def plan(self, strategy: Strategy, mode: Mode, focus: str, *, fall_back: bool) -> CompactionEntry | None:
        """What /compact would do. None means that it cannot run, and a notice says why."""
        self.abandon()
        state, limit = self.state, self.state.policy.summarize_at
        try:
            if strategy == "llm":
                cut = plan_cut(snapshot := state.snapshot(), limit)
                try:
                    text = await write_summary(state, snapshot, cut, self._summarizer, focus)
                    return replace(with_summary(state, cut, text), automatic=False)
                except VeraError as error:
                    self._retry.note(error)
                    if not fall_back:
                        return None
                    self._retry.note_fallback()
            return replace(mechanical(state, mode, limit, shorten_user=strategy != "llm"), automatic=False)
        except ContextError as error:
            self._retry.note(error)
            return None
