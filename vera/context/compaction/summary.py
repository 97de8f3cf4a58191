"""Asks a model for its part of a summary, and checks the answer."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from vera.config.policy import BYTES_PER_TOKEN
from vera.context.compaction.acceptance import SECTIONS, summary_in
from vera.context.compaction.cut import Cut
from vera.context.compaction.notes import ends
from vera.context.compaction.tuning import (
    PIECE_SUMMARY_SHARE,
    RUNAWAY,
    SAFE_PART,
    SMALLER_TRIES,
    SMALLEST_SUMMARY,
    TOKENS_PER_WORD,
    TRANSCRIPT_ENDS,
)
from vera.context.items import Item, messages_of, total
from vera.context.snapshot import Snapshot
from vera.context.state import ContextState
from vera.context.tokens import count
from vera.errors import ImageRejected, ModelError, Overflow, PayloadTooLarge, ReplayRejected
from vera.messages.chat import AssistantMessage, Model, Reply, Request, ToolMessage, UserMessage
from vera.messages.entries import CompactionEntry

_ASK = """\
Stop and write a summary of the conversation so far; it will replace the older messages. Call no tool. \
Use at most {words} words, under these headings:
{headings}
Bring any earlier summary up to date, keeping what still holds. Give exact names, paths, values and errors, \
what was tried and failed, and what is finished. {ending} \
The user's messages and the list of files are kept separately, so do not copy them.{focus}"""
_NEXT_STEP = "End with the very next step."
_MORE_FOLLOWS = "Later steps are not shown here and will follow your summary, so name no next step."
_TRANSCRIPT_SYSTEM = "You summarize a coding agent's conversation so that it can carry on from your summary alone."
_ASK_TOKENS = 175
_RUN = 200  # characters


class Summarizer(Protocol):
    async def model(self) -> Model:
        """The model that writes summaries, described."""

    async def complete(self, request: Request, at_most: int) -> Reply:
        """ModelError as soon as the reply has more than `at_most` characters."""


def _ask(snapshot: Snapshot, shown: Sequence[Item], tokens: int, focus: str) -> str:
    ids = {item.id for item in shown}
    hides_steps = any(isinstance(item.message, AssistantMessage) and item.id not in ids for item in snapshot.items)
    return _ASK.format(
        ending=_MORE_FOLLOWS if hides_steps else _NEXT_STEP,
        words=min(max(round(tokens / TOKENS_PER_WORD), 1), snapshot.policy.word_cap),
        headings="\n".join(f"## {section}" for section in SECTIONS),
        focus=f"\nThe user wants the summary to focus on: {focus}" if focus else "",
    )


async def write_summary(
    state: ContextState, snapshot: Snapshot, cut: Cut, summarizer: Summarizer, focus: str = ""
) -> str:
    """The checked text, or ModelError with the reason."""
    model = await summarizer.model()
    is_same_model = model.ref == state.model_ref
    if is_same_model and (request := _behind_the_prefix(state, snapshot, cut, focus)):
        try:
            return await _accepted(summarizer, request, cut)
        except (Overflow, PayloadTooLarge, ImageRejected, ReplayRejected):
            pass  # a transcript has none of these troubles

    def served() -> int:  # an overflow error may correct it
        return snapshot.local((None if is_same_model else model.info.window) or state.policy.working_window)

    size = served()
    for _ in range(SMALLER_TRIES):
        with suppress(Overflow, PayloadTooLarge):
            return await _from_a_transcript(snapshot, cut, summarizer, size, focus)
        size = min(int(size * SAFE_PART), served())
    return await _from_a_transcript(snapshot, cut, summarizer, size, focus)


def _behind_the_prefix(state: ContextState, snapshot: Snapshot, cut: Cut, focus: str) -> Request | None:
    """The conversation as the provider has cached it: all of it if that fits, else as far as the cut."""
    last_replaced = cut.replaced(snapshot.items)[-1]
    up_to_the_cut = [item for item in snapshot.items if item.step <= last_replaced.step]
    for items in (snapshot.items, up_to_the_cut):
        size = snapshot.size(total(items) + _ASK_TOKENS + count(focus))
        tokens = min(cut.summary_tokens, int(snapshot.local(snapshot.policy.working_window - size) * SAFE_PART))
        if tokens >= min(cut.summary_tokens, 2 * SMALLEST_SUMMARY):
            messages = [*messages_of(items), UserMessage(_ask(snapshot, items, tokens, focus))]
            return replace(state.request(messages, size), aside=True)
    return None


async def _from_a_transcript(snapshot: Snapshot, cut: Cut, summarizer: Summarizer, window: int, focus: str) -> str:
    """Each piece is sent with the summary so far, which it updates."""
    tokens = min(cut.summary_tokens, int(window * PIECE_SUMMARY_SHARE))
    items = [item for item in snapshot.items if item.id < cut.upto or isinstance(item.entry, CompactionEntry)]
    ask = _ask(snapshot, items, tokens, focus)
    parts = deque(_parts(items))
    summary = ""
    while parts:
        so_far = f"<summary-so-far>\n{summary}\n</summary-so-far>\n\n" if summary else ""
        if count(so_far) > window // 2:
            raise ModelError("the summary ran far past the size asked for")
        room = int(window * SAFE_PART) - count(so_far)
        text = f"{so_far}<transcript>\n{_take(parts, room).strip()}\n</transcript>\n\n{ask}"
        reply_room = max(int((window - count(text) - _ASK_TOKENS) * snapshot.scale), tokens)
        request = Request(_TRANSCRIPT_SYSTEM, (), [UserMessage(text)], room=reply_room, aside=True)
        summary = await _accepted(summarizer, request, cut)
    return summary


def _transcribed(item: Item) -> str:
    message = item.message
    if isinstance(message, ToolMessage):
        return f"Result of {message.name}: {ends(message.text, *TRANSCRIPT_ENDS, item.id)}"
    if isinstance(message, AssistantMessage):
        calls = (f"Called {call.name} {ends(call.arguments, *TRANSCRIPT_ENDS, item.id)}" for call in message.calls)
        return "\n".join((f"Agent: {message.text}", *calls))
    return message.text if isinstance(item.entry, CompactionEntry) else f"User: {message.text}"


def _parts(items: Sequence[Item]) -> Iterator[str]:
    """The transcript in short runs, so that one long message can span requests."""
    for item in items:
        text = f"\n\n{_transcribed(item)}"
        yield from (text[at : at + _RUN] for at in range(0, len(text), _RUN))


def _take(parts: deque[str], tokens: int) -> str:
    taken = [parts.popleft()]
    tokens -= count(taken[0])
    while parts and (tokens := tokens - count(parts[0])) >= 0:
        taken.append(parts.popleft())
    return "".join(taken)


async def _accepted(summarizer: Summarizer, request: Request, cut: Cut) -> str:
    at_most = RUNAWAY * BYTES_PER_TOKEN * max(cut.summary_tokens, len(SECTIONS) * SMALLEST_SUMMARY)
    return summary_in(await summarizer.complete(request, at_most))
