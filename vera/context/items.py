"""One message of the model's context, and how log entries become messages."""

from collections.abc import Callable, Iterator, Sequence
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from vera.context.tokens import PER_MESSAGE, count, image_tokens
from vera.messages.chat import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from vera.messages.entries import (
    AssistantEntry,
    CompactionEntry,
    InstructionsEntry,
    PinEntry,
    ResultEntry,
    Rewrite,
    UserEntry,
)

Sent = UserEntry | AssistantEntry | ResultEntry | PinEntry | InstructionsEntry | CompactionEntry


class Item(Struct, frozen=True):
    entry: Sent
    message: Message
    tokens: int
    turn: int
    step: int  # shared by an assistant message and its results
    rewritten: bool = False
    is_note: bool = False  # and so is never rewritten again

    @property
    def id(self) -> int:
        return self.entry.id

    @property
    def is_request(self) -> bool:
        """Whether the user asked for something here."""
        return isinstance(self.entry, UserEntry) and self.entry.origin in ("typed", "queued")

    @property
    def is_fold(self) -> bool:
        """Whether this is the one line that stands for a run of steps."""
        return isinstance(self.entry, AssistantEntry) and isinstance(self.message, UserMessage)

    @property
    def replay_tokens(self) -> int:
        entry, message = self.entry, self.message
        sent = isinstance(message, AssistantMessage) and message.replay
        return entry.replay_tokens if sent and isinstance(entry, AssistantEntry) else 0

    def with_rewrite(self, rewrite: Rewrite, *, is_note: bool = False) -> "Item":
        if rewrite.folded:
            return replace(self, message=UserMessage(rewrite.text), tokens=rewrite.tokens, rewritten=True, is_note=True)
        message = rewritten(self.message, rewrite.text, rewrite.arguments)
        return replace(
            self, message=message, tokens=rewrite.tokens + self.replay_tokens, rewritten=True, is_note=is_note
        )

    def without_replay(self) -> "Item":
        assert isinstance(self.message, AssistantMessage)
        return replace(self, message=replace(self.message, replay=None), tokens=self.tokens - self.replay_tokens)

    def rewrite(self, text: str, arguments: tuple[str, ...] | None = None) -> Rewrite:
        return Rewrite(self.id, text, measure(rewritten(self.message, text, arguments)), arguments)

    def saving(self, rewrite: Rewrite) -> int:
        return self.tokens - self.replay_tokens - rewrite.tokens


def rewritten(message: Message, text: str, arguments: tuple[str, ...] | None) -> Message:
    if not isinstance(message, AssistantMessage):
        return replace(message, text=text, images=())
    if arguments is None:
        return replace(message, text=text)
    calls = tuple(replace(call, arguments=new) for call, new in zip(message.calls, arguments, strict=False))
    return replace(message, text=text, calls=calls)


def _sendable(call: ToolCall) -> ToolCall:
    # Servers refuse a history that holds broken arguments.
    return call if call.parsed() else replace(call, arguments="{}")


def user_text(entry: UserEntry) -> str:
    said = f"I ran this myself: {entry.text.removeprefix('!')}" if entry.origin == "shell" else entry.text
    attached = (f"<attached name={part.name!r}>\n{part.text}\n</attached>" for part in entry.attachments)
    return "\n\n".join((said, *attached))


def summary_text(summary: str, ledger: str) -> str:
    opening = "Earlier messages were replaced by this record. The recall tool fetches them by id or by words."
    return "\n\n".join(filter(None, (f"<earlier>\n{opening}", summary, ledger))) + "\n</earlier>"


def pinned_line(pin: PinEntry) -> str:
    """A pin as a ledger holds it."""
    return f"Pin #{pin.id}: {pin.text}"


def message_of(entry: Sent) -> Message:
    match entry:
        case UserEntry():
            return UserMessage(user_text(entry), entry.images)
        case AssistantEntry():
            return AssistantMessage(entry.text, tuple(map(_sendable, entry.calls)), entry.replay)
        case ResultEntry():
            return ToolMessage(entry.call_id, entry.name, entry.text, entry.is_error, entry.images)
        case PinEntry():
            return UserMessage(f"Pinned, to keep in mind (needs no answer):\n{entry.text}")
        case InstructionsEntry():
            return UserMessage(f"<instructions from={entry.path!r} for='its folder'>\n{entry.text}\n</instructions>")
        case CompactionEntry():
            return UserMessage(summary_text(entry.summary, entry.ledger))
    assert_never(entry)


def messages_of(items: Sequence[Item]) -> list[Message]:
    """Instructions that a result brought go with it: at a user message, many servers drop the turn's reasoning."""
    messages: list[Message] = []
    for item in items:
        if isinstance(item.entry, InstructionsEntry) and messages and isinstance(result := messages[-1], ToolMessage):
            messages[-1] = replace(result, text=f"{result.text}\n\n{item.message.text}")
        else:
            messages.append(item.message)
    return messages


def full_text(message: Message) -> str:
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    return "\n".join(filter(None, (message.text, *(f"{call.name} {call.arguments}" for call in calls))))


def measure(message: Message, counter: Callable[[str], int] = count) -> int:
    """The tokens of a message, apart from any replayed reasoning."""
    tokens = PER_MESSAGE + counter(message.text)
    if isinstance(message, AssistantMessage):
        return tokens + sum(PER_MESSAGE + counter(call.name + call.arguments) for call in message.calls)
    return tokens + image_tokens(message.images)


def total(items: Sequence[Item]) -> int:
    return sum(item.tokens for item in items)


def steps(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """The items in the groups that no cut may divide."""
    start = 0
    for index in range(1, len(items) + 1):
        if index == len(items) or items[index].step != items[start].step:
            yield items[start:index]
            start = index
