"""The recall tool: the way back to anything that has left the model's context."""

import threading
from bisect import bisect_left
from dataclasses import replace
from functools import partial

from vera.messages.entries import AssistantEntry, Entry, ResultEntry, UserEntry
from vera.messages.tooling import ToolOutput
from vera.store.conversation import Conversation
from vera.text import one_line, plural
from vera.tools.action import Action, ToolError, in_thread
from vera.tools.recall.originals import label, original
from vera.tools.recall.ranking import Hit, Ranking
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Workspace

RESULT_LINES = 20
_ROOM_FOR_STATUS = 80
_SMALLEST_PAGE = 128


class RecallArguments(Arguments):
    query: str = ""
    id: Count = 0
    page: Count = 1


def _prepare(workspace: Workspace, arguments: RecallArguments) -> Action:
    """With both `id` and `query`, that one entry is searched."""
    conversation, query, id, page = workspace.conversation, arguments.query, arguments.id, arguments.page
    # Half of the limit, so that dense text is not capped again.
    size = max(workspace.result_bytes() // 2 - _ROOM_FOR_STATUS, _SMALLEST_PAGE)
    entries = [_entry(conversation, id)] if id else list(conversation.live)
    if query.strip():
        return Action(lambda _: in_thread(partial(_search, entries, query, size)), subject=one_line(query, 80))
    if not id:
        raise ToolError("Give query (words to look for) or id (from a trim note or an earlier search).")
    return Action(lambda _: in_thread(lambda _: _page(entries[0], max(page, 1), size)), subject=f"id={id}")


RECALL = Tool(
    "recall",
    "Get back trimmed or summarized parts of this conversation: search by query words, or fetch by id.",
    RecallArguments,
    _prepare,
    kind="search",
    runs_beside="readers",
)


def _entry(conversation: Conversation, id: int) -> Entry:
    live = conversation.live
    index = bisect_left(live, id, key=lambda entry: entry.id)
    if index == len(live) or live[index].id != id:
        raise ToolError(f"There is no entry with id {id} in this conversation. Search with query to find ids.")
    return live[index]


def _page(entry: Entry, page: int, size: int) -> ToolOutput:
    """Pages lie on a fixed grid of bytes, each cut moved back to a line end where there is one near."""
    slack = _slack(size)
    start, stop = (page - 1) * (size - slack), page * (size - slack)
    base, window, total = max(start - slack, 0), bytearray(), 0
    for block in original(entry):
        window += block[max(base - total, 0) : max(stop + 1 - total, 0)]
        total += len(block)
    if not total:
        return ToolOutput(f"Entry {entry.id} has no text.")
    pages = _page_of(total - 1, size)
    if page > pages:
        raise ToolError(f"Entry {entry.id} has only {plural(pages, 'page')}.")
    first = _cut(window, start - base, slack) if start else 0
    last = _cut(window, stop - base, slack) if page < pages else len(window)
    more = f"; recall id={entry.id} page={page + 1} for more" if page < pages else ""
    status = f"[page {page} of {pages}{more}]" if pages > 1 else ""
    return ToolOutput(window[first:last].decode(errors="replace"), status=status)


def _slack(size: int) -> int:
    return min(size // 8, 400)


def _page_of(offset: int, size: int) -> int:
    return offset // (size - _slack(size)) + 1


def _cut(data: bytearray, at: int, slack: int) -> int:
    if (line_end := data.rfind(b"\n", at - slack, at)) >= 0:
        return line_end + 1
    return next((cut for cut in range(at, at - 4, -1) if data[cut] >> 6 != 0b10), at)  # not inside a character


def _search(entries: list[Entry], query: str, size: int, stopped: threading.Event) -> ToolOutput:
    ranking = Ranking[Entry](query, RESULT_LINES)
    if not ranking.terms:
        raise ToolError("The query has no words. It is plain words in any order, not a pattern.")
    for entry in filter(None, map(_without_recalls, reversed(entries))):
        offset = 0
        for block in original(entry):
            if stopped.is_set():
                return ToolOutput("")
            ranking.add(entry, block, offset, favoured=isinstance(entry, UserEntry))
            offset += len(block)
    lines: list[str] = []
    room = size
    for hit in ranking.best():
        room -= len((line := _line(hit, size)).encode()) + 1
        if room >= 0 or not lines:
            lines.append(line)
    return ToolOutput("\n".join(lines) or "No matches in this conversation. Try other words.")


def _without_recalls(entry: Entry) -> Entry | None:
    """A search would otherwise find itself, and what earlier searches found."""
    if isinstance(entry, AssistantEntry) and any(call.name == "recall" for call in entry.calls):
        return replace(entry, calls=tuple(call for call in entry.calls if call.name != "recall"))
    return None if isinstance(entry, ResultEntry) and entry.name == "recall" else entry


def _line(hit: Hit[Entry], size: int) -> str:
    page = _page_of(hit.offset, size)
    return f"id={hit.source.id}{f' page={page}' if page > 1 else ''} ({label(hit.source)}): {hit.line}"
