"""Decides when the chat is painted."""

import asyncio
from collections.abc import Callable

FRAME_SECONDS = 1 / 15
SPIN_SECONDS = 1 / 8
FLOOD_FRAME_SECONDS = 1 / 4
FLOOD = 2000  # characters a second: a screen goes by in about a second, so more frames would show nobody more


class Frames:
    def __init__(self, paint: Callable[[], object]) -> None:
        self._paint = paint
        self._next: asyncio.TimerHandle | None = None
        self._painted_at = 0.0
        self._arrived = 0  # characters since then
        self._is_flood = False

    def request(self, delay: float = 0.0) -> None:
        """Paint after `delay`, or with a frame that is due by then."""
        loop = asyncio.get_running_loop()
        due = max(loop.time() + delay, self._painted_at + FRAME_SECONDS)
        if self._next and self._next.when() <= due + FRAME_SECONDS / 2:
            return
        if self._next:
            self._next.cancel()
        self._next = loop.call_at(due, self._frame)

    def animate(self, seconds: float = SPIN_SECONDS) -> None:
        self.request(FLOOD_FRAME_SECONDS if self._is_flood else seconds)

    def text_arrived(self, characters: int) -> None:
        """Cheap enough to call for every token."""
        if not self._arrived:
            self.animate(0.0)
        self._arrived += characters

    def _frame(self) -> None:
        now = asyncio.get_running_loop().time()
        self._is_flood = self._arrived > FLOOD * (now - self._painted_at)
        self._next, self._painted_at, self._arrived = None, now, 0
        self._paint()
