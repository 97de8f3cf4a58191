"""Plays a script through the real context manager under other settings. It calls no model and writes no file."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from vera.config.policy import BYTES_PER_TOKEN, Policy
from vera.config.schema import Strategy
from vera.config.settings import Settings
from vera.context.cap import Batch, result_limit
from vera.context.compaction.tuning import TOKENS_PER_WORD
from vera.context.items import Item, full_text, measure
from vera.context.manager import ContextManager
from vera.context.state import ContextState, Preamble
from vera.context.what_if.scoring import Score, Scorecard
from vera.context.what_if.script import ReplayScript, ReplayStep
from vera.context.what_if.sizes import ReportedSizes
from vera.errors import ContextError, ModelError
from vera.messages.chat import Model, ModelInfo, Reply, Request, StreamEvent, UserMessage
from vera.messages.entries import CompactionEntry, Entry, PinEntry, ResultEntry, Rewrite, UnpinEntry
from vera.store.conversation import Conversation
from vera.store.logfile import Header
from vera.store.outputs import Outputs

E = TypeVar("E", bound=Entry)

_SUMMARY_STEPS = 3  # how long a summary takes while work goes on
_SUMMARY_TOKENS, _SUMMARY_SHARE = 700, 0.03  # the most, and the most of the window, until the model has shown its habit


class Past(Struct, frozen=True):
    """A conversation so far, and the model that it is with."""

    path: Path
    header: Header
    live: Sequence[Entry]
    preamble: Preamble
    model_ref: str
    model_info: ModelInfo
    window: int  # the working window of the present settings
    is_damaged: bool

    @classmethod
    def of(cls, conversation: Conversation, context: ContextManager, model_ref: str, policy: Policy) -> "Past":
        return cls(
            conversation.path,
            conversation.header,
            list(conversation.live),
            context.preamble,
            model_ref,
            context.model_info,
            policy.working_window,
            conversation.was_salvaged,
        )


class _Unsaved(Outputs):
    def keep(self, data: bytes, suffix: str = ".txt") -> Path:
        return self.folder / f"0123456789abcdef{suffix}"


class _LogInMemory(Conversation):
    def append(self, entry: E) -> E:
        entry = replace(entry, id=len(self.entries) + 1, at=time.time())
        self.entries.append(entry)
        self.live.append(entry)
        for observer in self.observers:
            observer(entry)
        return entry


class _SteadyState(ContextState):
    @cached_property
    def policy(self) -> Policy:
        """Nothing changes it during a replay, and every step asks for it many times."""
        return super().policy


class _SilentModel(Struct, frozen=True):
    ref: str
    info: ModelInfo

    async def describe(self) -> None: ...

    async def complete(self, request: Request, on_event: Callable[[StreamEvent], None]) -> Reply:
        raise ModelError("A replay calls no model.")

    async def aclose(self) -> None: ...


class Replayer:
    """Does once whatever is the same under all settings."""

    def __init__(self, past: Past) -> None:
        self.past = past
        self.script = ReplayScript(past.live)
        self.sizes = ReportedSizes(past.live, past.preamble)
        self._capped: dict[tuple[int, int, int], list[Entry]] = {}

    async def score(self, settings: Settings) -> Score:
        """ContextError if some request could not have been sent."""
        return await _Replay(self, settings).play()

    def results(self, step: ReplayStep, state: ContextState, policy: Policy) -> list[Entry]:
        """What follows a reply, with its results capped as `policy` would have."""
        limit = result_limit(policy)
        results = [entry for entry in step.after if isinstance(entry, ResultEntry)]
        size = sum(max(len(step.outputs[result.id].text), result.tokens * BYTES_PER_TOKEN) for result in results)
        if size <= limit and not any(result.saved for result in results):
            return step.after
        key = step.reply.id, limit, policy.budget_bytes if len(results) > 1 else 0
        if key not in self._capped:
            batch, outputs = Batch(policy, len(results), _Unsaved(self.past.path)), list(step.outputs.values())
            changed: dict[int, Entry] = {}
            for index, result in enumerate(results, 1):
                capped = batch.cap(step.outputs[result.id], outputs[index:])
                if capped.text != result.text:
                    shown = replace(result, text=capped.text, saved=capped.saved, span=capped.span, whole=capped.whole)
                    changed[result.id] = state.counted(shown)
            self._capped[key] = [changed.get(entry.id, entry) for entry in step.after]
        return self._capped[key]


class _Replay:
    """One run. It is also its context manager's summarizer, whose summaries hold no facts."""

    def __init__(self, replayer: Replayer, settings: Settings) -> None:
        past = replayer.past
        self._replayer = replayer
        self._model = _SilentModel(past.model_ref, past.model_info)
        self._log = _LogInMemory(past.path, past.header)
        self._state = _SteadyState(self._log, past.preamble, settings, lambda: self._model)
        self._context = ContextManager(self._state, self, self._waiting)
        self._policy = self._state.policy
        self._card = Scorecard()
        self._ids: dict[int, int] = {}  # from the real log's to this one's
        self._ratios: dict[int, float] = {}
        self._items: list[Item] = []  # of the latest request, like the two below, which start with the preamble
        self._texts = [past.preamble.system]
        self._sizes = [replayer.sizes.preamble]
        self._is_waiting = False

    async def play(self) -> Score:
        try:
            with self._context.turn():
                for event in self._replayer.script.events:
                    await (self._step(event) if isinstance(event, ReplayStep) else self._take(event))
        finally:
            self._context.abandon()
        return self._card.score

    async def _step(self, step: ReplayStep) -> None:
        state = self._state
        await self._context.next_request(serial=self._model.info.serial)
        self._follow_the_context()
        usage = self._card.step(self._texts, self._sizes, step.need)
        reply = replace(
            step.reply,
            model=self._model.ref,
            usage=usage if step.reply.usage else None,
            history_tokens=state.projection.tokens,
            preamble_length=state.preamble.length,
        )
        for entry in (reply, *self._replayer.results(step, state, self._policy)):
            await self._take(entry)
        if not reply.calls:
            self._context.look_ahead()
            await self._context.finish()
        elif self._context.is_summarizing:
            await asyncio.sleep(0)

    async def _take(self, entry: Entry) -> None:
        if not isinstance(entry, CompactionEntry):
            self._append(entry)
        elif entry.method == "trim":  # the user's own doing, like the one below
            self._trim_by_hand(entry.rewrites)
        else:
            self._is_waiting = True
            strategy: Strategy = "llm" if entry.method == "summary" else "mechanical"
            if plan := await self._context.plan(strategy, self._policy.mode, "", fall_back=True):
                self._context.commit(plan)
            self._is_waiting = False

    def _trim_by_hand(self, rewrites: Sequence[Rewrite]) -> None:
        if any(rewrite.folded for rewrite in rewrites):
            self._context.trim_all_steps()
            return
        for rewrite in rewrites:
            with suppress(ContextError):  # it has left already
                self._context.trim_item(self._ids.get(rewrite.target, 0))

    def _append(self, entry: Entry) -> None:
        if isinstance(entry, PinEntry | UnpinEntry):
            entry = replace(entry, target=self._ids.get(entry.target, 0))
        self._ids[entry.id] = new_id = self._log.append(entry).id
        if ratio := self._replayer.sizes.ratios.get(entry.id):
            self._ratios[new_id] = ratio

    def _follow_the_context(self) -> None:
        items, known = list(self._state.projection.items), len(self._items)
        if items[:known] != self._items:
            known = 0
        usual = self._replayer.sizes.usual_ratio
        self._texts[1 + known :] = (full_text(item.message) for item in items[known:])
        self._sizes[1 + known :] = (item.tokens * self._ratios.get(item.id, usual) for item in items[known:])
        self._items = items

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._is_waiting = True
        try:
            yield
        finally:
            self._is_waiting = False

    async def model(self) -> Model:
        return self._model

    async def complete(self, request: Request, at_most: int) -> Reply:
        tokens = self._summary_tokens()
        self._follow_the_context()
        known, usual = dict(zip(self._texts, self._sizes, strict=True)), self._replayer.sizes.usual_ratio
        messages = [UserMessage(request.system), *request.messages]
        texts = list(map(full_text, messages))
        sizes = [known.get(text) or measure(message) * usual for text, message in zip(texts, messages, strict=True)]
        self._card.summary(texts, sizes, round(tokens * usual))
        done = self._card.score.steps + _SUMMARY_STEPS
        while self._card.score.steps < done and not self._is_waiting:
            await asyncio.sleep(0)
        return Reply("## Context\n" + " work" * tokens)

    def _summary_tokens(self) -> int:
        window, habit = self._policy.working_window, self._replayer.script.summary_tokens
        if habit is None:
            tokens = min(_SUMMARY_TOKENS, window * _SUMMARY_SHARE)
        else:
            tokens = habit * min(window / self._replayer.past.window, 1)
        return round(min(tokens, self._policy.word_cap * TOKENS_PER_WORD))
