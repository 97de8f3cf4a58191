"""Noticing a server that drops messages without a word: its count stops growing while the requests go on."""

from vera.messages.chat import AssistantMessage, Request, Usage

_SMALLEST_WINDOW = 1024  # a server that always reports less is not counting at all
_GROWTH = 400  # characters that no tokenizer could take for nothing


def is_undercounted(before: Request, counted_before: Usage, request: Request, counted: Usage) -> bool:
    shared = len(before.messages)
    if not _SMALLEST_WINDOW <= counted.input <= counted_before.input or request.constraint != before.constraint:
        return False
    if (request.system, request.tools, request.messages[:shared]) != (before.system, before.tools, before.messages):
        return False
    # A template may leave out the reasoning of earlier turns, which rightly lowers the count.
    has_reasoning = any(isinstance(message, AssistantMessage) and message.replay for message in before.messages)
    if has_reasoning and counted.input != counted_before.input:
        return False
    return sum(len(message.text) for message in request.messages[shared:]) >= _GROWTH
