"""The recall tool: the way back to anything that has left the model's context."""

import threading
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from vera.messages.chat import ToolCall
from vera.messages.entries import AssistantEntry, CompactionEntry, Entry, ResultEntry, UserEntry
from vera.messages.tooling import ToolOutput
from vera.store.conversation import Conversation
from vera.text import one_line, plural
from vera.tools.action import Action, ToolError, in_thread
from vera.tools.recall.originals import label, original
from vera.tools.recall.ranking import Hit, Ranking
from vera.tools.tool import Arguments, Count, Tool
from vera.tools.workspace import Workspace

RESULT_LINES = 20
_HITS_WITH_NEARBY = 4
_ROOM_FOR_STATUS = 80
_SMALLEST_PAGE = 128


class RecallArguments(Arguments, frozen=True):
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
    if not Ranking(query, RESULT_LINES).terms:
        raise ToolError("The query has no words. It is plain words in any order, not a pattern.")
    hits = _best(_without_the_question(entries), query, stopped) or _best(_latest_message(entries), query, stopped)
    rows: list[str] = []
    room = size
    for row in _rows(hits, size):
        room -= len(row.encode()) + 1
        if room >= 0 or not rows:
            rows.append(row)
    return ToolOutput("\n".join(rows) or "No matches in this conversation. Try other words.")


def _best(entries: Sequence[Entry], query: str, stopped: threading.Event) -> list[Hit[Entry]]:
    """Newer entries win ties. The user's words are favoured, and so is what the model can no longer see."""
    ranking = Ranking[Entry](query, RESULT_LINES)
    compactions = [entry for entry in entries if isinstance(entry, CompactionEntry)]
    summarized = max((compaction.upto for compaction in compactions), default=0)
    rewrites = [rewrite for compaction in compactions for rewrite in compaction.rewrites]
    trimmed = {id for rewrite in rewrites for id in (rewrite.target, *rewrite.folded)}
    for entry in filter(None, map(_without_recalls, reversed(entries))):
        favoured = sum((isinstance(entry, UserEntry), entry.id <= summarized or entry.id in trimmed))
        offset = 0
        for block in original(entry):
            if stopped.is_set():
                return []
            ranking.add(entry, block, offset, favoured)
            offset += len(block)
    return ranking.best()


def _latest_message(entries: list[Entry]) -> list[UserEntry]:
    return list(islice((entry for entry in reversed(entries) if isinstance(entry, UserEntry)), 1))


def _without_the_question(entries: list[Entry]) -> list[Entry]:
    """The latest message, and the reply that searches, share the query's words but seldom hold its answer."""
    reply = next((entry for entry in reversed(entries) if isinstance(entry, AssistantEntry)), None)
    if reply is None or not any(map(_is_recall, reply.calls)):
        return entries
    # Spaces in place of its text keep its attachments at their offsets.
    blanked = {entry.id: replace(entry, text=" " * len(entry.text.encode())) for entry in _latest_message(entries)}
    return [blanked.get(entry.id, entry) for entry in entries if entry is not reply]


def _is_recall(call: ToolCall) -> bool:
    return call.name.lower() == RECALL.name


def _without_recalls(entry: Entry) -> Entry | None:
    """A search would otherwise find itself, and what earlier searches found."""
    if isinstance(entry, AssistantEntry) and any(map(_is_recall, entry.calls)):
        return replace(entry, calls=tuple(call for call in entry.calls if not _is_recall(call)))
    return None if isinstance(entry, ResultEntry) and entry.name.lower() == RECALL.name else entry


def _rows(hits: list[Hit[Entry]], size: int) -> Iterator[str]:
    """The best hits come with the lines around them, which often hold the answer and save fetching the entry."""
    shown: set[str] = set()
    passages = 0
    for hit in (hit for hit in hits if hit.line not in shown):
        page = _page_of(hit.offset, size)
        place = f"id={hit.source.id}{f' page={page}' if page > 1 else ''} ({label(hit.source)}):"
        passage = "\n  ".join(hit.nearby)
        if len(hit.nearby) > 1 and passages < _HITS_WITH_NEARBY and len(passage) < size // (_HITS_WITH_NEARBY + 1):
            passages += 1
            shown.update(line.strip() for line in hit.nearby)
            yield f"{place}\n  {passage}"
        else:
            yield f"{place} {hit.line}"
