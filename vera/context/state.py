"""A conversation's context as it stands: what would be sent, under which policy, and how large that is."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from vera.config.policy import Policy, resolve
from vera.config.settings import Settings
from vera.context.follower import OPENING, LogFollower
from vera.context.items import measure, message_of
from vera.context.meter import Meter
from vera.context.projection import Projection
from vera.context.snapshot import Snapshot
from vera.context.tokens import PER_MESSAGE, count, guess
from vera.messages.chat import Message, Model, ModelInfo, Request, ToolSpec
from vera.messages.entries import AssistantEntry, Entry, InstructionsEntry, PinEntry, ResultEntry, UserEntry
from vera.store.conversation import Conversation

Counted = TypeVar("Counted", UserEntry, AssistantEntry, ResultEntry, PinEntry, InstructionsEntry)
_SHORT = 1000  # tokens: a guess at a longer message could be visibly wrong
_MATTERS = 0.4  # of the window: the lowest trim level


class Preamble(Struct, frozen=True, dict=True):
    """The instructions and tool definitions with which every request begins."""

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


class ContextState:
    def __init__(
        self, conversation: Conversation, preamble: Preamble, settings: Settings, model: Callable[[], Model | None]
    ) -> None:
        self.conversation = conversation
        self.settings = settings
        self.suspected_limit: int | None = None  # from an overflow error that named no figure
        self._model = model
        self.preamble = preamble
        self._follower = LogFollower(conversation, preamble.length)

    def replace_preamble(self, preamble: Preamble) -> None:
        self.preamble = preamble
        self._follower.measure_against(preamble.length)

    @property
    def projection(self) -> Projection:
        return self._follower.projection

    @property
    def meter(self) -> Meter:
        return self._follower.meter

    def projection_after(self, entry: Entry) -> Projection:
        """What the context would be with this entry in the log."""
        return Projection([*self._follower.live(), entry])

    @property
    def model_ref(self) -> str:
        return model.ref if (model := self._model()) else ""

    @property
    def model_info(self) -> ModelInfo:
        info = model.info if (model := self._model()) else ModelInfo()
        if self.suspected_limit and (info.window is None or self.suspected_limit < info.window):
            return ModelInfo(self.suspected_limit, "an overflow error")
        return info

    @property
    def policy(self) -> Policy:
        info = self.model_info
        return resolve(self.settings.config_for(self.model_ref), self.settings.temporary, info.window, info.source)

    @property
    def preamble_sizes(self) -> tuple[int, int]:
        """The tokens of the instructions, and of the tools."""
        follower = self._follower
        if follower.is_guessing and sum(self.preamble.guessed) + self.projection.tokens > self.policy.share(_MATTERS):
            follower.stop_guessing()
        return self.preamble.guessed if follower.is_guessing else self.preamble.counted

    def request_tokens(self) -> int:
        """The size of the next request."""
        fixed = sum(self.preamble_sizes)
        return self.meter.figure(self.model_ref, fixed, self.projection.tokens)

    def request_tokens_after_edit(self, history: int) -> int:
        """What `request_tokens` will say once the messages have been changed to this many local tokens."""
        fixed = sum(self.preamble_sizes)
        return self.meter.scaled(self.model_ref, fixed, history)

    def snapshot(self) -> Snapshot:
        self._follower.stop_guessing()
        view, fixed = self.projection, sum(self.preamble.counted)
        return Snapshot(
            items=tuple(view.items),
            live=tuple(self.conversation.live),
            pins=tuple(view.pins.values()),
            pinned=view.pinned,
            turn=view.turn,
            policy=self.policy,
            fixed=fixed,
            scale=self.meter.scale(self.model_ref, fixed, view.tokens),
            folder=self.conversation.header.folder,
            instruction_files=self.preamble.files,
        )

    def counted(self, entry: Counted) -> Counted:
        """The entry with its `tokens` filled in, unless it belongs to an opening exchange that can be guessed at."""
        message = message_of(entry)
        is_plain = isinstance(entry, UserEntry) or (isinstance(entry, AssistantEntry) and not entry.replay)
        is_opening = self._follower.is_guessing and len(self.projection.items) < OPENING
        is_billed = isinstance(entry, AssistantEntry) and entry.usage is not None and entry.usage.output > 0
        if is_plain and is_opening and (is_billed or measure(message, guess) < _SHORT):
            return entry
        self._follower.stop_guessing()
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
