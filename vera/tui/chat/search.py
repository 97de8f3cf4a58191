"""Search through the whole transcript, folded and compacted parts included, from the newest match back."""

import re
from bisect import bisect_right
from functools import partial
from itertools import accumulate

from vera.tui.chat.composer import Composer
from vera.tui.chat.key_modes import KeyMode, Keys
from vera.tui.transcript.pager import Pager
from vera.tui.transcript.parts import Position


class TranscriptSearch(KeyMode):
    guide = "Enter or ↑ older · ↓ newer · Esc closes"

    def __init__(self, pager: Pager, composer: Composer, text: str) -> None:
        self._pager, self._composer = pager, composer
        self._query = ""
        self._totals: list[int] = []  # matches up to and including each block
        self._current = 0
        self._opened: int | None = None  # the block that was unfolded to show its match
        composer.lend("Search the transcript", text)
        self.typed()

    def keys(self) -> Keys:
        older = partial(self._step, -1)
        return {"enter": older, "up": older, "ctrl+f": older, "down": partial(self._step, 1)}

    @property
    def _count(self) -> int:
        return self._totals[-1] if self._totals else 0

    def typed(self) -> bool:
        query = self._composer.contents.text
        self._query = query.lower()
        self._totals = list(accumulate(self._matches(block.text) for block in self._pager.blocks)) if query else []
        self._pager.sought = re.compile(re.escape(query), re.IGNORECASE) if query else None
        self._current = 0
        self._step(-1)
        return True

    def _matches(self, text: str) -> int:
        return text.lower().count(self._query)

    def _step(self, by: int) -> None:
        pager = self._pager
        if self._opened is not None and self._opened < len(pager.blocks):
            pager.blocks[self._opened].flipped ^= True
        self._opened = pager.found = None
        self.title = "No match" if self._query else "Search"
        if self._count:
            self._current = (self._current + by) % self._count
            self.title = f"Match {self._current + 1:,} of {self._count:,}"
            index = bisect_right(self._totals, self._current)
            if index < len(pager.blocks):  # a reply that was being streamed may have been withdrawn
                pager.found = self._reveal(index, self._current - (self._totals[index - 1] if index else 0))
                pager.go_to(pager.found, lines_above=pager.size.height // 2)
        pager.redraw()

    def _reveal(self, index: int, skip: int) -> Position:
        """Unfold a block and find the row of the match that has `skip` others before it."""
        pager, block = self._pager, self._pager.blocks[index]
        if pager.all_unfolded == block.flipped:
            block.flipped ^= True
            self._opened = index
        nearest = (index, 0, 0)
        for number, part in enumerate(pager.parts_of(index)):
            if not (count := self._matches(part.text)):
                continue
            nearest = (index, number, 0)
            if skip < count:
                lines = list(accumulate(self._matches(strip.text) for strip in pager.painter.draw(part)))
                # A match that wrapping or Markdown breaks up is on no one line; the part's start stands in.
                return (index, number, bisect_right(lines, skip)) if lines and skip < lines[-1] else nearest
            skip -= count
        return nearest

    def close(self) -> None:
        self._composer.reclaim()
        self._pager.sought = self._pager.found = None
        self._pager.redraw()
