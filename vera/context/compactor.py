"""The compaction policy: before each request, trim, summarise or fall back, and wait only when out of room."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from vera.config.schema import Mode, Strategy
from vera.context.cut import Cut, NoRoom, NothingToCompact, plan_cut
from vera.context.drafts import measured, mechanical_draft, summary_draft
from vera.context.summary import Summariser, write_summary
from vera.context.trim import Pass, Trimmer
from vera.context.window import Window
from vera.errors import ContextError, StoreError, VeraError
from vera.messages.entries import AssistantEntry, CompactionEntry, NoticeEntry

FALLBACK_NOTICE = "LLM summary unavailable - falling back to mechanical compaction."

# Shares of the window that a trim pass must free to be worth the cache that it spoils.
FIRST_GAIN, LATER_GAIN = 0.10, 0.25
CACHE_SECONDS = 300  # after this most providers have dropped the cache, so there is none to spoil
RETRY_GROWTH = 0.04  # how much the history must grow before a failed summary is tried again


@dataclass(frozen=True, slots=True)
class _Job:
    cut: Cut
    task: asyncio.Task[str]


class Compactor:
    """`waiting` gives a context that the caller is in for as long as work stands still for a summary."""

    def __init__(
        self, window: Window, summariser: Summariser, waiting: Callable[[], AbstractContextManager[object]]
    ) -> None:
        self.window = window
        self._in_turn = False
        self._summariser = summariser
        self._waiting = waiting
        self._trimmer = Trimmer()
        self._job: _Job | None = None
        self._retry_at = 0
        self._told_no_room = False

    @property
    def is_summarising(self) -> bool:
        return self._job is not None

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._in_turn = True
        try:
            yield
        finally:
            self._in_turn = False
            self._collect_if_idle()

    def _fits(self) -> bool:
        return self.window.figure() <= self.window.policy.room

    def _is_due(self) -> bool:
        return self.window.figure() > min(self.window.policy.trigger, self.window.policy.room)

    async def make_room(self, *, serial: bool) -> None:
        """Runs before every request. `serial` says that the server could not summarise and work at once."""
        self.collect()
        if self._fits() and (self._job or self.window.projection.restored):
            return
        self._trim()
        policy = self.window.policy
        if not self._is_due() or not policy.auto:
            return
        if policy.strategy == "llm":
            if not self._job and self.window.projection.tokens >= self._retry_at:
                self._start_summary()
            if self._job and (serial or not self._fits()):
                await self.finish()
            if self._fits():
                return
        self._compact_mechanically()

    def _trim(self) -> None:
        policy, figure, is_due = self.window.policy, self.window.figure(), self._is_due()
        if figure <= policy.trim_at and not is_due and not policy.budget_is_set:
            return
        plan_for = partial(self._trimmer.plan, self.window.frame(), urgent=is_due or policy.budget_is_set)
        plan = plan_for(policy.budget)
        if policy.budget_is_set and plan.held > policy.budget:
            # Stopping at the budget would mean another pass, and a cold cache, at the very next step.
            self._commit_trim(plan_for(policy.budget * 2 // 3))
        elif (excess := figure - policy.room) > 0:
            # Giving up half of the budget beats standing still.
            deeper = plan if plan.gain >= excess else plan_for(policy.budget // 2)
            self._commit_trim(deeper if deeper.gain >= excess else plan)
        elif (is_due or figure > policy.trim_at) and plan.gain >= policy.share(self._worthwhile_gain()):
            self._commit_trim(plan)

    def _worthwhile_gain(self) -> float:
        view = self.window.projection
        replies = (item.entry for item in reversed(view.items) if isinstance(item.entry, AssistantEntry))
        is_cache_cold = (last := next(replies, None)) is not None and time.time() - last.at > CACHE_SECONDS
        return FIRST_GAIN if is_cache_cold or not view.compactions else LATER_GAIN

    def _commit_trim(self, plan: Pass) -> None:
        if plan.rewrites:
            self.window.conversation.append(
                measured(self.window, CompactionEntry(method="trim", rewrites=plan.rewrites))
            )

    def _limit(self) -> int:
        return min(self.window.policy.trigger, self.window.policy.room)

    def _start_summary(self) -> None:
        frame = self.window.frame()
        frame = replace(frame, items=tuple(frame.items))  # the turn goes on appending
        try:
            cut = plan_cut(frame, self._limit())
        except ContextError as error:
            self._note_failure(error)
            return
        self._job = _Job(cut, asyncio.create_task(write_summary(self.window, frame, cut, self._summariser)))
        self._job.task.add_done_callback(lambda _: self._collect_if_idle())

    def _collect_if_idle(self) -> None:
        # During a turn a request may be in flight, so the result waits for the gap between two steps.
        with suppress(StoreError):  # the next thing the user does will report it
            if not self._in_turn:
                self.collect()

    def collect(self) -> None:
        """Swap in a summary that has finished."""
        if not self._job or not self._job.task.done():
            return
        job, self._job = self._job, None
        if job.task.cancelled():
            return
        try:
            draft = summary_draft(self.window, job.cut, job.task.result())
        except VeraError as error:
            self._note_failure(error)
        else:
            self.commit(draft)

    async def finish(self) -> None:
        """Wait for a running summary. Cancelling the wait stops it, with nothing changed."""
        if self._job:
            with self._waiting(), suppress(VeraError):
                await self._job.task
            self.collect()

    def abandon(self) -> None:
        """Drop a running summary, because the history or the model that it was made for is going."""
        if self._job:
            job, self._job = self._job, None
            if not job.task.cancel() and not job.task.cancelled():
                job.task.exception()  # seen, so that asyncio does not log it
        self._retry_at = 0

    def _compact_mechanically(self) -> None:
        policy = self.window.policy
        chosen = policy.strategy == "mechanical"
        # With no room under the trigger there is still no dead end: any request that fits will do.
        for limit in (self._limit(), policy.largest_request)[: 1 if self._fits() else 2]:
            try:
                draft = mechanical_draft(self.window, policy.mode, limit, shorten_user=chosen)
            except ContextError as error:
                if chosen and isinstance(error, NoRoom):
                    self._note_failure(error)
                continue
            if not chosen and self._retry_at and not self._told_no_room:
                self._notify(FALLBACK_NOTICE)
            self.commit(draft)
            if self._fits():
                return

    def commit(self, draft: CompactionEntry) -> None:
        self.abandon()
        self.window.conversation.append(draft)

    async def draft(self, strategy: Strategy, mode: Mode, focus: str, *, fall_back: bool) -> CompactionEntry | None:
        """What /compact would do. None means that it cannot run, and a notice says why."""
        self.abandon()
        self._told_no_room = False
        limit = self._limit()
        try:
            if strategy == "llm":
                cut = plan_cut(frame := self.window.frame(), limit)
                try:
                    text = await write_summary(self.window, frame, cut, self._summariser, focus)
                    return replace(summary_draft(self.window, cut, text), automatic=False)
                except VeraError as error:
                    self._note_failure(error)
                    if not fall_back:
                        return None
                    self._notify(FALLBACK_NOTICE)
            return replace(mechanical_draft(self.window, mode, limit, shorten_user=strategy != "llm"), automatic=False)
        except ContextError as error:
            self._note_failure(error)
            return None

    def _note_failure(self, error: VeraError) -> None:
        self._retry_at = self.window.projection.tokens + self.window.policy.share(RETRY_GROWTH)
        if not isinstance(error, NoRoom | NothingToCompact):
            self._notify(f"Could not summarize the earlier messages: {error}", failure=True)
        elif not self._told_no_room:
            self._notify(f"Could not summarize: {error}", failure=True)
        self._told_no_room = isinstance(error, NoRoom | NothingToCompact)

    def _notify(self, text: str, *, failure: bool = False) -> None:
        model = self.window.settings.config.compaction.model or self.window.model_ref
        notice = NoticeEntry(text=text, level="warning", failure="summary" if failure else None, model=model)
        self.window.conversation.append(notice)
