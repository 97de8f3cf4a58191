"""Where Anthropic's cache breakpoints go. The cache is written only at a breakpoint, and found only near one."""

from collections.abc import Sequence

from vera.messages.chat import TRIMMABLE_TOKENS, AssistantMessage, Message, Request, ToolMessage

BIG = TRIMMABLE_TOKENS * 4  # characters
CONVERSATIONS = 16  # the main one and its subagents


class Breakpoints:
    """Chooses three messages; the fourth breakpoint closes the instructions, which outlive a summary."""

    def __init__(self) -> None:
        self._sent: dict[str, tuple[Sequence[Message], set[int]]] = {}

    def place(self, request: Request) -> set[int]:
        """The end, for the next step; the last message that the next trim will spare; and the best earlier entry."""
        messages = request.messages[:-1] if request.aside else request.messages
        earlier, earlier_marks = self._sent.get(request.cache_key, ((), set()))
        if messages == earlier and not request.aside:
            return earlier_marks  # a retry
        shared = next((at for at, pair in enumerate(zip(earlier, messages, strict=False)) if pair[0] != pair[1]), None)
        intact = [mark for mark in earlier_marks if mark < (len(messages) if shared is None else shared)]
        marks = {len(messages) - 1, _before_trimmable(messages), max(intact, default=_before_last_reply(messages))}
        marks.discard(-1)
        if not request.aside:
            self._sent.pop(request.cache_key, None)
            self._sent = dict([*self._sent.items(), (request.cache_key, (messages, marks))][-CONVERSATIONS:])
        return marks


def _before_trimmable(messages: Sequence[Message]) -> int:
    step = 0
    for at, message in enumerate(messages):
        if isinstance(message, AssistantMessage):
            step = at
            if any(len(call.arguments) > BIG for call in message.calls):
                return step - 1
        elif isinstance(message, ToolMessage) and (message.images or len(message.text) > BIG):
            return step - 1
    return -1


def _before_last_reply(messages: Sequence[Message]) -> int:
    """Where the previous request ended, for when this process did not send it."""
    return next((at - 1 for at in reversed(range(len(messages))) if isinstance(messages[at], AssistantMessage)), -1)
