"""A key that answers a prompt, unless it turns out to be the start of a message."""

from collections.abc import Callable

from textual.timer import Timer

from vera.tui.chat.composer import Composer


class HeldKey:
    def __init__(self, composer: Composer, choose: Callable[[str], None]) -> None:
        self._composer, self._choose = composer, choose
        self._held: tuple[str, Timer] | None = None

    def hold(self, key: str, seconds: float) -> None:
        """`key` is chosen if no other follows within `seconds`."""
        self._held = key, self._composer.set_timer(seconds, self.confirm)

    def _take(self) -> str:
        if not self._held:
            return ""
        (key, timer), self._held = self._held, None
        timer.stop()
        return key

    def confirm(self) -> bool:
        if key := self._take():
            self._choose(key)
        return bool(key)

    def release(self) -> bool:
        """The key, if there is one, was typing after all."""
        if key := self._take():
            self._composer.type(key)
        return bool(key)
