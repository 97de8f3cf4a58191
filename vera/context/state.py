"""A conversation's context as it stands: what would be sent, and how large that is."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from typing import TypeVar

from vera.config.policy import Policy, resolve
from vera.config.settings import Settings
from vera.context.items import Item, Sent, measure, message_of
from vera.context.meter import Meter
from vera.context.projection import Projection
from vera.context.tokens import PER_MESSAGE, count, guess
from vera.messages.chat import Message, Model, ModelInfo, Request, ToolSpec
from vera.messages.entries import (
    AssistantEntry,
    Entry,
    InstructionsEntry,
    PinEntry,
    RestoreEntry,
    ResultEntry,
    RewindEntry,
    UserEntry,
)
from vera.store.conversation import Conversation

Counted = TypeVar("Counted", UserEntry, AssistantEntry, ResultEntry, PinEntry, InstructionsEntry)
_OPENING = 2  # entries
_SHORT = 1000  # tokens
_MATTERS = 0.4  # of the window


@dataclass(frozen=True)
class Preamble:
    """The part of every request that never changes."""

    system: str
    tools: Sequence[ToolSpec]
    files: Mapping[str, str] = field(default_factory=dict)  # the text of each instruction file within `system`

    @cached_property
    def _tools_json(self) -> str:
        functions = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in self.tools)
        return json.dumps([{"type": "function", "function": function} for function in functions])

    @property
    def length(self) -> int:
        return len(self.system) + len(self._tools_json)

    def _sizes(self, counter: Callable[[str], int]) -> tuple[int, int]:
        return counter(self.system) + PER_MESSAGE, counter(self._tools_json) + PER_MESSAGE

    @cached_property
    def guessed(self) -> tuple[int, int]:
        return self._sizes(guess)

    @cached_property
    def counted(self) -> tuple[int, int]:
        return self._sizes(count)


@dataclass(frozen=True, slots=True)
class Snapshot:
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


class ContextState:
    def __init__(
        self, conversation: Conversation, preamble: Preamble, settings: Settings, model: Callable[[], Model | None]
    ) -> None:
        self.conversation = conversation
        self.preamble = preamble
        self.settings = settings
        self._model = model
        self.suspected_limit: int | None = None  # from an overflow error that named no figure
        # The token table is slow to load, so a short opening exchange is only guessed at, until a count matters.
        self._guessing = self._is_opening()
        self._rebuild()
        conversation.observers.insert(0, self._observe)

    def _is_opening(self) -> bool:
        """Whether the log holds no more than a first exchange, with what is never sent."""
        entries = self.conversation.entries
        return len(entries) < 10 and all(
            isinstance(entry, UserEntry | AssistantEntry) and not entry.tokens
            for entry in entries
            if isinstance(entry, Sent)
        )

    def replace_preamble(self, preamble: Preamble) -> None:
        self.preamble = preamble
        self._rebuild()

    def live(self) -> list[Entry]:
        """The live entries, with the counts that the opening exchange was logged without."""
        live, counter = list(self.conversation.live), guess if self._guessing else count
        for index, entry in enumerate(live[:10]):
            if isinstance(entry, UserEntry | AssistantEntry) and not entry.tokens:
                live[index] = replace(entry, tokens=measure(message_of(entry), counter))
        match [(index, entry) for index, entry in enumerate(live[:10]) if isinstance(entry, Sent)][:_OPENING]:
            case [(_, UserEntry(tokens=asked)), (index, AssistantEntry() as reply)]:
                live[index] = replace(reply, history_tokens=asked)
        return live

    def _rebuild(self) -> None:
        live = self.live()
        self.projection = Projection(live)
        self.meter = Meter(live, self.preamble.length)

    def _observe(self, entry: Entry) -> None:
        if self._guessing or isinstance(entry, RestoreEntry | RewindEntry):
            self._guessing = self._guessing and self._is_opening()
            self._rebuild()
        else:
            self.projection.apply(entry)
            self.meter.observe(entry)

    def _stop_guessing(self) -> None:
        if self._guessing:
            self._guessing = False
            self._rebuild()

    @property
    def model_ref(self) -> str:
        return model.ref if (model := self._model()) else ""

    @property
    def model_info(self) -> ModelInfo:
        info = model.info if (model := self._model()) else ModelInfo()
        if self.suspected_limit and self.suspected_limit < (info.window or self.suspected_limit + 1):
            return ModelInfo(self.suspected_limit, "an overflow error")
        return info

    @property
    def policy(self) -> Policy:
        info = self.model_info
        return resolve(self.settings.config_for(self.model_ref), self.settings.temporary, info.window, info.source)

    @property
    def preamble_sizes(self) -> tuple[int, int]:
        """The tokens of the instructions, and of the tools."""
        if self._guessing and sum(self.preamble.guessed) + self.projection.tokens > self.policy.share(_MATTERS):
            self._stop_guessing()
        return self.preamble.guessed if self._guessing else self.preamble.counted

    def request_tokens(self) -> int:
        """The size of the next request."""
        fixed = sum(self.preamble_sizes)  # first, because it may replace the meter and the projection
        return self.meter.figure(self.model_ref, fixed, self.projection.tokens)

    def snapshot(self) -> Snapshot:
        self._stop_guessing()
        view, fixed = self.projection, sum(self.preamble.counted)
        scale = self.meter.scale(self.model_ref, fixed, view.tokens)
        pins = list(view.pins.values())
        return Snapshot(view.items, self.live(), pins, view.pinned, view.turn, self.policy, fixed, scale)

    def counted(self, entry: Counted) -> Counted:
        """The entry with its `tokens` filled in, unless it belongs to a short opening exchange."""
        message = message_of(entry)
        is_plain = isinstance(entry, UserEntry) or (isinstance(entry, AssistantEntry) and not entry.replay)
        if (
            self._guessing
            and is_plain
            and len(self.conversation.entries) < 9
            and len(self.projection.items) < _OPENING
            and measure(message, guess) < _SHORT
        ):
            return entry
        self._stop_guessing()
        entry = replace(entry, tokens=measure(message))
        if isinstance(entry, AssistantEntry) and entry.replay:
            # Encrypted reasoning cannot be counted here, but the provider billed it as output.
            hidden = entry.usage.output - entry.tokens if entry.usage else count(entry.reasoning)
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
