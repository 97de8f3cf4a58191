"""One copy of the regions being worked on, in place of the reads and edits that a pass takes away."""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from vera.config.policy import BYTES_PER_TOKEN
from vera.context.compaction.regions import Region, RegionFollower
from vera.context.compaction.tuning import BIG
from vera.context.items import Item
from vera.context.projection import trimmed_by
from vera.context.snapshot import Snapshot
from vera.context.tokens import count
from vera.messages import markers
from vera.messages.entries import ResultEntry, Rewrite, UserEntry

_OPENING, _CLOSING = "\n\n<excerpts of='files, as your edits had left them here'>", "\n</excerpts>"


def without_excerpts(snapshot: Snapshot, skipping: Container[int] = ()) -> list[Rewrite]:
    """They must go whenever other things do, since those may be edits that have outdated them."""
    return [
        item.rewrite(item.message.text.partition(_OPENING)[0])
        for item in snapshot.items
        if item.rewritten and _can_hold(item, snapshot) and item.id not in skipping and _OPENING in item.message.text
    ]


def _can_hold(item: Item, snapshot: Snapshot) -> bool:
    return (item.is_fold or isinstance(item.entry, ResultEntry)) and item.id not in snapshot.pinned


def with_excerpts(
    snapshot: Snapshot, rewrites: tuple[Rewrite, ...], room: int, follower: RegionFollower
) -> tuple[Rewrite, ...]:
    """They follow the last note, so that every later edit is there to be seen."""
    after = trimmed_by(snapshot.items, rewrites)
    trimmed_steps = {item.step for item in after if item.is_note}

    def is_trimmed(item: Item) -> bool:
        is_of_an_edit = isinstance(item.entry, ResultEntry) and bool(item.entry.diff)
        return item.is_note or (is_of_an_edit and item.step in trimmed_steps)

    holder = next((item for item in reversed(after) if _can_hold(item, snapshot) and is_trimmed(item)), None)
    room -= count(_OPENING + _CLOSING)
    if holder is None or room <= 0 or not (regions := _newest(snapshot, after, holder, room, follower)):
        return rewrites
    by_target = {rewrite.target: rewrite for rewrite in rewrites}
    text = "".join((holder.message.text, _OPENING, *_quoted(sorted(regions)), _CLOSING))
    folded = by_target[holder.id].folded if holder.id in by_target else ()
    by_target[holder.id] = replace(holder.rewrite(text), folded=folded)
    return tuple(rewrite for _, rewrite in sorted(by_target.items()))


def _newest(
    snapshot: Snapshot, items: Sequence[Item], holder: Item, room: int, follower: RegionFollower
) -> list[Region]:
    """As many as fit, of the regions that `items` do not show."""
    requests = [entry.id for entry in snapshot.live if isinstance(entry, UserEntry) and entry.origin == "typed"]
    recent_from = min(requests[-snapshot.policy.stub_after_turns :], default=0)
    upto = min((item.id for item in items if item.step > holder.step), default=math.inf)
    whole = [item for item in items if not item.rewritten]
    showing = {item.id for item in whole if item.tokens > BIG}  # a smaller call holds too little to edit by
    reads = [item.entry for item in whole if isinstance(item.entry, ResultEntry) and item.entry.effect == "read"]
    chosen: list[Region] = []
    for region in reversed(follower.regions(snapshot.live, snapshot.folder, recent_from=recent_from, upto=upto)):
        is_named = any(other.path == region.path for other in chosen)
        text = _excerpt(region) if is_named else _heading(region) + _excerpt(region)
        if region.writer in showing or len(text) > room * BYTES_PER_TOKEN:
            continue
        is_shown = any(read.subject == region.path and region.text in read.text for read in reads)
        if not is_shown and (tokens := count(text)) <= room:
            chosen.append(region)
            room -= tokens
    return chosen


def _quoted(regions: Sequence[Region]) -> Iterator[str]:
    yield _heading(regions[0]) + _excerpt(regions[0])
    for before, region in pairwise(regions):
        if region.path != before.path:
            yield _heading(region) + _excerpt(region)
        elif region.first == before.first + len(before.lines) and not (region.is_doubtful or before.is_doubtful):
            yield f"\n{region.text}"
        else:
            yield _excerpt(region)


def _heading(region: Region) -> str:
    return f"\n\n{region.path}"


def _excerpt(region: Region) -> str:
    return f"\n{markers.from_line(region.first, is_doubtful=region.is_doubtful)}\n{region.text}"
