"""A reply while it streams in."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from vera.errors import ModelError
from vera.messages.chat import (
    AssistantMessage,
    CallProgress,
    Finish,
    ReasoningDelta,
    Replay,
    Reply,
    Request,
    StreamEvent,
    TextDelta,
    ToolCall,
    Usage,
)

MAX_CHARACTERS = 8 * 1024**2  # many times what any model writes in one reply


def mended(text: str) -> str:
    """Join surrogate pairs that arrived in halves, and replace the halves that stayed alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_number(value: object) -> int:
    """A count from a server, or 0 if it sent anything else."""
    return int(value) if isinstance(value, int | float) and 0 < value < 2**53 else 0


class Growing:
    """Text that arrives in pieces."""

    def __init__(self) -> None:
        self.length = 0
        self.last = ""
        self._pieces: list[str] = []
        self._half = ""

    def add(self, piece: str) -> str:
        """What can be shown of `piece`: the first half of a surrogate pair waits for its second."""
        piece, self._half = self._half + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._half = piece[:-1], piece[-1]
        self.last = piece = mended(piece)
        self._pieces.append(piece)
        self.length += len(piece)
        return piece

    def __str__(self) -> str:
        return "".join(self._pieces) + mended(self._half)


@dataclass
class CallDraft:
    id: str
    name: str
    arguments: Growing = field(default_factory=Growing)

    @property
    def is_whole(self) -> bool:
        text = self.arguments.last.rstrip().endswith("}") and str(self.arguments)
        return bool(text and ToolCall(self.id, self.name, text).parsed() is not None)


class Draft:
    """The readers of all APIs write here. A value of the wrong type raises TypeError, which fails the attempt."""

    def __init__(self, request: Request, on_event: Callable[[StreamEvent], None]) -> None:
        self.text, self.reasoning = Growing(), Growing()
        self.calls: list[CallDraft] = []
        self.finish: Finish | None = None
        self.usage: Usage | None = None
        self.size = 0
        self._on_event = on_event
        self._taken = {call.id for m in request.messages if isinstance(m, AssistantMessage) for call in m.calls}

    def say(self, piece: str | None) -> None:
        if piece and (shown := self._grow(self.text, piece)):
            self._on_event(TextDelta(shown))

    def think(self, piece: str | None) -> None:
        if piece and (shown := self._grow(self.reasoning, piece)):
            self._on_event(ReasoningDelta(shown))

    def call(self, given_id: str | None, name: str | None) -> CallDraft:
        """Start a call. Some servers send no id, or the same one at every step; those get one of Vera's."""
        call_id = mended(str(given_id or ""))
        if call_id in self._taken or call_id in ("", "null"):
            call_id = f"call_{os.urandom(6).hex()}"
        self._taken.add(call_id)
        self.calls.append(CallDraft(call_id, mended(str(name or ""))))
        self._count(len(call_id))
        return self.calls[-1]

    def argue(self, call: CallDraft, piece: Any) -> None:
        """Add to a call's arguments: a fragment of JSON, or the whole object."""
        if piece:
            self._grow(call.arguments, piece if isinstance(piece, str) else json.dumps(piece, ensure_ascii=False))
            self._on_event(CallProgress(call.name, call.arguments.length))

    def tool_calls(self) -> tuple[ToolCall, ...]:
        # A call that the output cap cut before its first argument must not pass for one that takes none.
        blank = "{" if self.finish == "length" else "{}"
        return tuple(ToolCall(call.id, call.name or "unnamed", str(call.arguments) or blank) for call in self.calls)

    def reply(self, origin: str, kept: dict[str, Any], *, bound: bool) -> Reply:
        """The finished reply. `kept` is what the provider wants back with it."""
        replay = Replay(origin, json.loads(mended(json.dumps(kept, ensure_ascii=False))), bound) if kept else None
        return Reply(str(self.text), self.tool_calls(), str(self.reasoning), replay, self.finish or "stop", self.usage)

    def _grow(self, text: Growing, piece: str) -> str:
        self._count(len(piece))
        return text.add(piece)

    def _count(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_CHARACTERS:
            raise ModelError(f"The reply was stopped after {MAX_CHARACTERS:,} characters; the model does not end it.")
