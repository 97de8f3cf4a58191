"""What the chat's keys can be busy with, other than a message. Escape ends any of them."""

from collections.abc import Callable, Iterable

from vera.tui.chat.approval import ApprovalPrompt
from vera.tui.chat.composer import Composer
from vera.tui.transcript.pager import Pager

Keys = dict[str, Callable[[], object]]


class KeyMode:
    title = ""  # stands over the composer...
    guide = ""  # ...with this to its right

    def keys(self) -> Keys:
        raise NotImplementedError

    def typed(self) -> bool:
        """Some other key went to the composer. Returns whether the mode goes on."""
        return True

    def close(self) -> None:
        raise NotImplementedError


class WhyNot(KeyMode):
    """Takes the reason for saying no to a tool call."""

    def __init__(self, prompt: ApprovalPrompt, composer: Composer) -> None:
        self._prompt, self._composer = prompt, composer
        composer.lend("Your reason, or what to do instead")
        prompt.await_reason(True)

    def keys(self) -> Keys:
        return {"enter": lambda: self._prompt.decide("no", self._composer.contents.text.strip())}

    def close(self) -> None:
        self._composer.reclaim()
        self._prompt.await_reason(False)


class Browse(KeyMode):
    """Steps through whatever folds, from the last one in sight, to open one at a time."""

    guide = "↑↓ move · Enter opens or folds · Esc closes"

    def __init__(self, pager: Pager) -> None:
        self._pager = pager
        last = pager.last_in_sight
        self._choose([*range(last, -1, -1), *range(last + 1, len(pager.blocks))])
        self.title = "Nothing is folded yet" if pager.chosen is None else "Results and receipts"

    def keys(self) -> Keys:
        return {"up": self._older, "tab": self._older, "down": self._newer, "enter": self._flip}

    def _choose(self, indexes: Iterable[int]) -> None:
        blocks = self._pager.blocks
        index = next((index for index in indexes if index < len(blocks) and blocks[index].folds), None)
        if index is not None:
            self._pager.choose(index)

    def _older(self) -> None:
        self._choose(reversed(range(self._pager.chosen or 0)))

    def _newer(self) -> None:
        self._choose(range((self._pager.chosen or 0) + 1, len(self._pager.blocks)))

    def _flip(self) -> None:
        index = self._pager.chosen
        if index is not None and index < len(self._pager.blocks):  # a running call may have gone
            self._pager.flip(index)
            self._pager.choose(index)

    def typed(self) -> bool:
        return False

    def close(self) -> None:
        self._pager.chosen = None
        self._pager.redraw()
