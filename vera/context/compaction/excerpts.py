"""One current copy of the regions being worked on, in place of the reads and edits that a pass takes away."""

import math
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from vera.config.policy import BYTES_PER_TOKEN
from vera.context.compaction.passages import Passage, current_passages
from vera.context.compaction.tuning import BIG
from vera.context.items import Item
from vera.context.projection import compacted
from vera.context.snapshot import Snapshot
from vera.context.tokens import count
from vera.messages import markers
from vera.messages.entries import CompactionEntry, ResultEntry, Rewrite, UserEntry

_OPENING = "\n\nParts of files, as your edits left them:"


def holds_excerpts(item: Item) -> bool:
    return item.rewritten and _can_hold_excerpts(item) and _OPENING in item.message.text


def _can_hold_excerpts(item: Item) -> bool:
    return item.is_fold or isinstance(item.entry, ResultEntry)


def without_excerpts(item: Item) -> Rewrite:
    return item.rewrite(item.message.text.partition(_OPENING)[0])


def with_excerpts(snapshot: Snapshot, rewrites: tuple[Rewrite, ...], room: int) -> tuple[Rewrite, ...]:
    """They follow the last thing that the pass changes, and so come after all the edits that they stand for."""
    by_target = {rewrite.target: rewrite for rewrite in rewrites}
    after = compacted(snapshot.items, CompactionEntry(method="trim", rewrites=rewrites))
    trimmed_steps = {item.step for item in after if item.id in by_target}

    def is_changed_anyway(item: Item) -> bool:
        is_result_of_an_edit = isinstance(item.entry, ResultEntry) and bool(item.entry.diff)
        is_free = item.step in trimmed_steps and item.id not in snapshot.pinned
        return item.id in by_target or (is_result_of_an_edit and is_free)

    holder = next((item for item in reversed(after) if _can_hold_excerpts(item) and is_changed_anyway(item)), None)
    if holder is None or not (passages := _newest(snapshot, after, holder, room - count(_OPENING))):
        return rewrites
    files = groupby(sorted(passages), lambda passage: passage.path)
    text = _OPENING + "".join(_heading(path) + "".join(map(_quoted, parts)) for path, parts in files)
    folded = by_target[holder.id].folded if holder.id in by_target else ()
    by_target[holder.id] = replace(holder.rewrite(holder.message.text + text), folded=folded)
    return tuple(rewrite for _, rewrite in sorted(by_target.items()))


def _newest(snapshot: Snapshot, items: Sequence[Item], holder: Item, room: int) -> list[Passage]:
    """As many as fit, of the passages written before `holder` that `items` do not show."""
    requests = [entry.id for entry in snapshot.live if isinstance(entry, UserEntry) and entry.origin == "typed"]
    recent = min(requests[-snapshot.policy.stub_after_turns :], default=0)
    whole = [item for item in items if not item.rewritten]
    showing = {item.id for item in whole if item.tokens > BIG}  # a smaller call holds too little to edit by
    reads = [item.entry for item in whole if isinstance(item.entry, ResultEntry) and item.entry.effect == "read"]
    later = min((item.id for item in items if item.step > holder.step), default=math.inf)
    chosen: list[Passage] = []
    for passage in reversed(current_passages(snapshot.live, snapshot.folder, edited_since=recent)):
        has_heading = any(other.path == passage.path for other in chosen)
        text = _quoted(passage) if has_heading else _heading(passage.path) + _quoted(passage)
        if passage.writer in showing or passage.writer >= later or len(text) > room * BYTES_PER_TOKEN:
            continue
        is_shown = any(read.subject == passage.path and passage.text in read.text for read in reads)
        if not is_shown and (tokens := count(text)) <= room:
            chosen.append(passage)
            room -= tokens
    return chosen


def _heading(path: str) -> str:
    return f"\n\n{path}"


def _quoted(passage: Passage) -> str:
    return f"\n{markers.from_line(passage.first)}\n{passage.text}"
