"""A reply while it streams in."""

import json
import os
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from vera.errors import ModelError
from vera.messages.chat import (
    AssistantMessage,
    CallProgress,
    Finish,
    OnEvent,
    ReasoningDelta,
    Replay,
    Reply,
    Request,
    TextDelta,
    ToolCall,
    Usage,
)
from vera.providers.replies.constrained import ANSWER, read_reply
from vera.providers.replies.repeats import repeated_tail
from vera.providers.replies.text_calls import inputs_of, is_quoted, trailing_calls
from vera.providers.replies.think_tags import ThinkTags, split_unopened
from vera.text import one_line

MAX_CHARACTERS = 8 * 1024**2  # many times what any model writes in one reply
_CHECK_EVERY = 500  # characters, between searches for repeats
AFTER_REFUSAL = (
    "A refusal tends to recur while its cause is in the conversation: "
    "take the turn back with /rewind, or choose another model with /model."
)


class Repeating(Exception):
    """The rest of the stream is not worth waiting for."""


def mended(text: str) -> str:
    """Join surrogate pairs that arrived in halves, and replace the halves that stayed alone."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def whole_number(value: object) -> int:
    """A count from a server, or 0 if it sent anything else."""
    return int(value) if isinstance(value, int | float) and 0 < value < 2**53 else 0


class StreamedText:
    """Text that arrives in pieces."""

    def __init__(self) -> None:
        self.length = 0
        self.last = ""
        self.checked = 0  # its length when it was last searched for repeats
        self._pieces: list[str] = []
        self._half = ""

    def add(self, piece: str) -> str:
        """What can be shown of `piece`: the first half of a surrogate pair waits for its second."""
        if self._half or not piece.isascii():
            piece, self._half = self._half + piece, ""
            if "\ud800" <= piece[-1:] <= "\udbff":
                piece, self._half = piece[:-1], piece[-1]
            piece = mended(piece)
        self.last = piece
        self._pieces.append(piece)
        self.length += len(piece)
        return piece

    def __str__(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0] + mended(self._half)


class CallBuilder(Struct):
    id: str
    name: str
    arguments: StreamedText = field(default_factory=StreamedText)

    @property
    def is_whole(self) -> bool:
        text = self.arguments.last.rstrip().endswith("}") and str(self.arguments)
        return bool(text and ToolCall(self.id, self.name, text).parsed() is not None)


class ReplyBuilder:
    """The readers of all APIs write here. A value of the wrong type raises TypeError, which fails the attempt."""

    def __init__(self, request: Request, on_event: OnEvent) -> None:
        self.text, self.reasoning = StreamedText(), StreamedText()
        self.calls: list[CallBuilder] = []
        self.finish: Finish | None = None
        self.refusal = ""  # the server's reason
        self.usage: Usage | None = None
        self.size = 0
        self._request = request
        self._is_constrained = bool(request.constraint and request.constraint.tools)
        self._on_event = on_event
        self._think_tags = ThinkTags()
        self._answer_shown = 0  # characters, of a constrained reply
        self._repeated = False
        self._taken = {call.id for m in request.messages if isinstance(m, AssistantMessage) for call in m.calls}

    def add_text(self, piece: str | None) -> None:
        if piece and not self._think_tags.is_past:
            reasoning, piece = self._think_tags.split(piece)
            self.add_reasoning(reasoning)
        if not piece:
            return
        shown = self._grow(self.text, piece)
        if self._is_constrained:
            self._show_constrained()
        elif shown:
            self._on_event(TextDelta(shown))

    def add_reasoning(self, piece: str | None) -> None:
        if piece and (shown := self._grow(self.reasoning, piece)):
            self._on_event(ReasoningDelta(shown))

    def start_call(self, given_id: str | None, name: str | None) -> CallBuilder:
        """Some servers send no id, or the same one at every step; those calls get one of Vera's."""
        call_id = mended(str(given_id or ""))
        if call_id in self._taken or call_id in ("", "null"):
            call_id = f"call_{os.urandom(6).hex()}"
        self._taken.add(call_id)
        self.calls.append(CallBuilder(call_id, mended(str(name or ""))))
        self._count(len(call_id))
        return self.calls[-1]

    def add_arguments(self, call: CallBuilder, piece: Any) -> None:
        """A fragment of JSON, or the whole object."""
        if piece:
            text = piece if isinstance(piece, str) else json.dumps(piece, ensure_ascii=False)
            self._grow(call.arguments, text, is_prose=False)
            self._on_event(CallProgress(call.name, call.arguments.length))

    def tool_calls(self) -> tuple[ToolCall, ...]:
        # A call that the output cap cut before its first argument must not pass for one that takes none.
        blank = "{" if self.finish == "length" else "{}"
        return tuple(ToolCall(call.id, call.name or "unnamed", str(call.arguments) or blank) for call in self.calls)

    def end_stream(self) -> None:
        reasoning, text = self._think_tags.finish()
        self.reasoning.add(reasoning)
        self.add_text(text)

    def reply(self, origin: str, kept: dict[str, Any], *, bound: bool) -> Reply:
        """The finished reply. `kept` is what the provider wants back with it."""
        text, reasoning = str(self.text), str(self.reasoning)
        if not reasoning:
            reasoning, text = split_unopened(text)
        reply = Reply(text, (), reasoning, None, self.finish or "stop", self.usage)
        if self.finish == "refused":
            why = f": {one_line(self.refusal, 400)}" if self.refusal else "."
            return replace(reply, refusal=f"The model refused to answer{why}\n{AFTER_REFUSAL}")
        if self._repeated:
            repeats = repeated_tail(text, is_prose=True)
            return replace(reply, text=text[: len(text) - repeats], repeated=True)
        if not self.calls and self.finish == "stop":
            reply = self._read_constrained(reply) if self._is_constrained else self._recover_calls(reply)
        replay = Replay(origin, json.loads(mended(json.dumps(kept, ensure_ascii=False))), bound) if kept else None
        return replace(reply, calls=self.tool_calls(), replay=replay)

    def _recover_calls(self, reply: Reply) -> Reply:
        text, calls = trailing_calls(reply.text, self._request)
        if not calls or any(is_quoted(call, inputs_of(self._request)) for call in calls):
            return reply
        for name, arguments in calls:
            self._add_whole_call(name, arguments)
        return replace(reply, text=text, recovered=True)

    def _read_constrained(self, reply: Reply) -> Reply:
        if not (read := read_reply(reply.text)):
            return self._recover_calls(reply)  # the server ignored the schema
        name, arguments = read
        if name == ANSWER.name:
            return replace(reply, text=mended(str(arguments.get("text", ""))), recovered=True)
        if is_quoted(read, inputs_of(self._request)):
            return reply
        self._add_whole_call(name, arguments)
        return replace(reply, text="", recovered=True)

    def _add_whole_call(self, name: str, arguments: dict[str, Any]) -> None:
        self.start_call(None, name).arguments.add(json.dumps(arguments, ensure_ascii=False))

    def _show_constrained(self) -> None:
        if not (read := read_reply(str(self.text), partial=True)):
            return
        name, arguments = read
        if name != ANSWER.name:
            self._on_event(CallProgress(name, self.text.length))
        elif new := str(arguments.get("text", ""))[self._answer_shown :]:
            self._answer_shown += len(new)
            self._on_event(TextDelta(new))

    def _grow(self, text: StreamedText, piece: str, *, is_prose: bool = True) -> str:
        """Repeats are looked for before `piece` is added, so that a reply which comes in one piece is left whole."""
        self._count(len(piece))
        if text.length - text.checked > _CHECK_EVERY + text.length // 16:
            text.checked = text.length
            if repeated_tail(str(text), is_prose=is_prose):
                self.finish, self._repeated = "length", True
                raise Repeating
        return text.add(piece)

    def _count(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_CHARACTERS:
            raise ModelError(f"The reply was stopped after {MAX_CHARACTERS:,} characters; the model does not end it.")
