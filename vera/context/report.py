"""The figures behind /context."""

from collections import Counter
from heapq import nlargest
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec import Struct, field

from vera.config.policy import PIN_SHARE, Policy
from vera.context.items import Item
from vera.context.state import ContextState
from vera.context.tokens import count, image_tokens
from vera.messages.chat import AssistantMessage, ToolCall
from vera.messages.entries import AssistantEntry, CompactionEntry, InstructionsEntry, ResultEntry
from vera.text import one_line

CATEGORIES = (
    "Instructions",
    "Tool definitions",
    "Summary",
    "Your messages",
    "Assistant",
    "Tool calls",
    "Tool results",
    "Images",
)
_CATEGORY_OF = {
    "user": "Your messages",
    "pin": "Your messages",
    "instructions": "Instructions",
    "assistant": "Assistant",
    "result": "Tool results",
    "compaction": "Summary",
}
LARGEST = 50
Mark = Literal["trim", "summary", "mechanical", "repair", "restore"]


class Point(NamedTuple):
    """One request, or the size just after a compaction."""

    tokens: int
    mark: Mark | None = None


class ItemSize(Struct, frozen=True):
    id: int
    category: str
    label: str
    tokens: int
    pinned: bool
    trimmed: bool
    turn: int = 0  # from 1; 0 for a summary
    span: tuple[int, int] | None = None  # the lines, if it holds part of a file


class Report(Struct, frozen=True):
    policy: Policy
    figure: int
    categories: dict[str, int]  # in the order of CATEGORIES; they add up to the figure
    reserve: int  # with the figure and `free`, this adds up to the working window
    free: int
    servers: dict[str, int]  # each MCP server's part of the tool results
    history: list[Point]
    largest: list[ItemSize]
    pinned: int
    pin_limit: int
    instruction_files: dict[str, int] = field(default_factory=dict)  # the tokens of each


def _category(item: Item) -> str:
    return "Tool calls" if getattr(item.entry, "calls", ()) else _CATEGORY_OF[item.entry.type]


def call_label(call: ToolCall) -> str:
    first_value = next(iter((call.parsed() or {}).values()), "")
    return one_line(f"{call.name} {first_value}", 200)


def _label(item: Item) -> str:
    match item.entry:
        case ResultEntry(name=name, subject=subject):
            return one_line(f"{name} {subject}", 200)
        case AssistantEntry(calls=(call, *_)):
            return call_label(call)
        case InstructionsEntry(path=path):
            return one_line(path, 200)
        case CompactionEntry():
            return "Summary of the earlier messages"
    return one_line(item.entry.text, 200)


def _span(item: Item) -> tuple[int, int] | None:
    return item.entry.span if isinstance(item.entry, ResultEntry) and not item.entry.whole else None


def _local_sizes(state: ContextState) -> tuple[dict[str, int], Counter[str]]:
    sizes = dict.fromkeys(CATEGORIES, 0) | dict(zip(CATEGORIES, state.preamble_sizes, strict=False))
    servers: Counter[str] = Counter()
    for item in state.projection.items:
        entry, message, tokens = item.entry, item.message, item.tokens
        if isinstance(message, AssistantMessage):
            if message.calls:  # one count covers text and calls, so it is divided by length
                arguments = sum([len(call.arguments) for call in message.calls])
                calls = (tokens - item.replay_tokens) * arguments // (arguments + len(message.text))
                sizes["Tool calls"] += calls
                tokens -= calls
        elif message.images:
            sizes["Images"] += (images := image_tokens(message.images))
            tokens -= images
        sizes[_CATEGORY_OF[entry.type]] += tokens
        if entry.type == "result" and entry.server:
            servers[entry.server] += tokens
    return sizes, servers


def _history(state: ContextState) -> list[Point]:
    points = []
    for entry in state.conversation.live:
        if entry.type == "assistant":
            points.append(Point((entry.usage and entry.usage.input) or entry.request_tokens))
        elif entry.type == "compaction":
            points += Point(entry.before), Point(entry.after, entry.method)
        elif entry.type == "restore":
            points += Point(entry.before), Point(entry.after, "restore")
    return [*points, Point(state.request_tokens())]


def build_report(state: ContextState) -> Report:
    policy, figure, view = state.policy, state.request_tokens(), state.projection
    sizes, servers = _local_sizes(state)
    scale = figure / sum(sizes.values())
    categories = {name: int(sizes[name] * scale) for name in CATEGORIES}
    categories[max(categories, key=categories.__getitem__)] += figure - sum(categories.values())
    pinned = view.pinned
    files = {path: count(text) for path, text in state.preamble.files.items()}
    files |= {path: entry.tokens for path, entry in view.instructions.items()}
    reserve = min(policy.reserve, max(policy.working_window - figure, 0))
    return Report(
        policy=policy,
        figure=figure,
        categories=categories,
        reserve=reserve,
        free=max(policy.working_window - figure - reserve, 0),
        servers={name: int(tokens * scale) for name, tokens in servers.most_common()},
        history=_history(state),
        largest=[
            ItemSize(
                item.id,
                _category(item),
                _label(item),
                int(item.tokens * scale),
                item.id in pinned,
                item.rewritten,
                item.turn,
                _span(item),
            )
            for item in nlargest(LARGEST, view.items, key=attrgetter("tokens"))
        ],
        pinned=sum(pin.tokens for pin in view.pins.values()),
        pin_limit=policy.share(PIN_SHARE),
        instruction_files={path: int(tokens * scale) for path, tokens in files.items()},
    )
