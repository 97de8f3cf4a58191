"""A conversation's context as it stands: what would be sent, and how large that is."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import TypeVar

from vera.config.policy import Policy, resolve
from vera.config.settings import Settings
from vera.context.items import Item, measure, message_of
from vera.context.meter import Meter
from vera.context.projection import Projection
from vera.context.tokens import PER_MESSAGE, count, guess
from vera.messages.chat import Message, Model, ModelInfo, Request, ToolSpec
from vera.messages.entries import AssistantEntry, Entry, PinEntry, RestoreEntry, ResultEntry, RewindEntry, UserEntry
from vera.store.conversation import Conversation

Counted = TypeVar("Counted", UserEntry, AssistantEntry, ResultEntry, PinEntry)
_SHORT = 2000  # characters


@dataclass(frozen=True)
class Preamble:
    """The part of every request that never changes."""

    system: str
    tools: Sequence[ToolSpec]

    @cached_property
    def _tools_json(self) -> str:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in self.tools)
        return json.dumps([{"type": "function", "function": function} for function in functions])

    def _sizes(self, counter: Callable[[str], int]) -> tuple[int, int]:
        return counter(self.system) + PER_MESSAGE, counter(self._tools_json) + PER_MESSAGE

    @cached_property
    def guessed(self) -> tuple[int, int]:
        return self._sizes(guess)

    @cached_property
    def counted(self) -> tuple[int, int]:
        return self._sizes(count)


@dataclass(frozen=True, slots=True)
class Frame:
    """All that a planner needs. Items are in local tokens and the policy in the model's; this converts."""

    items: Sequence[Item]
    live: Sequence[Entry]
    pins: Sequence[PinEntry]
    pinned: set[int]
    turn: int
    policy: Policy
    fixed: int
    scale: float

    def size(self, history: int) -> int:
        """The request that holds this many local tokens of messages."""
        return ceil((self.fixed + history) * self.scale)

    def local(self, tokens: int) -> int:
        return int(tokens / self.scale)

    def history_within(self, request: int) -> int:
        """The local tokens of messages that a request of this size can hold."""
        return self.local(request) - self.fixed


class Window:
    def __init__(
        self, conversation: Conversation, preamble: Preamble, settings: Settings, model: Callable[[], Model | None]
    ) -> None:
        self.conversation = conversation
        self.preamble = preamble
        self.settings = settings
        self._model = model
        self.projection = Projection(conversation.live)
        self.meter = Meter(conversation.live)
        self.suspected_limit: int | None = None  # from an overflow error that named no figure
        self._opened_at = len(conversation.entries)
        conversation.observers.insert(0, self._observe)

    def _observe(self, entry: Entry) -> None:
        if isinstance(entry, RestoreEntry | RewindEntry):
            self.projection = Projection(self.conversation.live)
        else:
            self.projection.apply(entry)
        self.meter.observe(entry)

    @property
    def model_ref(self) -> str:
        return model.ref if (model := self._model()) else ""

    @property
    def policy(self) -> Policy:
        info = model.info if (model := self._model()) else ModelInfo()
        if self.suspected_limit and self.suspected_limit < (info.window or self.suspected_limit + 1):
            info = ModelInfo(self.suspected_limit, "an overflow error")
        return resolve(self.settings.config, self.settings.temporary, info.window, info.source)

    @property
    def preamble_sizes(self) -> tuple[int, int]:
        """Instructions and tools. They are guessed until a count matters, because the table is slow to load."""
        guessed = self.preamble.guessed
        if len(self.conversation.entries) == self._opened_at:
            return guessed
        is_opening = len(self.projection.items) <= 2 and sum(guessed) + self.projection.tokens < self.policy.share(0.4)
        return guessed if is_opening else self.preamble.counted

    def figure(self) -> int:
        """The size of the next request."""
        return self.meter.figure(self.model_ref, sum(self.preamble_sizes), self.projection.tokens)

    def frame(self) -> Frame:
        view, fixed = self.projection, sum(self.preamble.counted)
        scale = self.meter.scale(self.model_ref, fixed)
        pins = list(view.pins.values())
        return Frame(view.items, self.conversation.live, pins, view.pinned, view.turn, self.policy, fixed, scale)

    def counted(self, entry: Counted) -> Counted:
        """The entry with its `tokens` filled in. A short opening exchange is guessed, as the preamble is."""
        message = message_of(entry)
        is_opening = len(self.projection.items) < 2 and len(message.text) < _SHORT and not getattr(entry, "calls", ())
        counter = guess if is_opening else count
        entry = replace(entry, tokens=measure(message, counter))
        if isinstance(entry, AssistantEntry) and entry.replay:
            # Encrypted reasoning cannot be counted here, but the provider billed it as output.
            hidden = entry.usage.output - entry.tokens if entry.usage else counter(entry.reasoning)
            return replace(entry, replay_tokens=max(hidden, 0))
        return entry

    def request(self, messages: Sequence[Message], size: int) -> Request:
        """`messages` behind the preamble; `size` is the figure for the whole."""
        window = self.policy.window
        return Request(
            self.preamble.system,
            self.preamble.tools,
            messages,
            room=max(window - size, 1) if window else None,
            cache_key=self.conversation.id,
            effort=self.settings.config.effort,
        )
