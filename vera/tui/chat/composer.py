"""The input box. A large paste shows as a short label and is sent whole."""

import re
from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import TextArea

from vera.text import encodable, plural
from vera.tui.chat.input_history import InputHistory

PASTE_LINES = 10
EDITABLE_LINES = 50  # for text that comes back to be worked on
_LINE_LENGTH = 100
_LABEL = re.compile(r"\[Pasted [^\[\]]+ #\d+\]")
# TextArea would send these to the terminal, or take them for line ends.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


class Composer(TextArea):
    """Keeps the focus at all times, and handles every key of the chat in the order in which it was pressed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+j,shift+enter,alt+enter,shift+\r", "break_line"),
        Binding("alt+left,alt+b", "cursor_word_left"),
        Binding("alt+right,alt+f", "cursor_word_right"),
        Binding("ctrl+underscore", "undo"),
    ]

    def __init__(self, intercept: Callable[[events.Key | events.Paste], Awaitable[bool]]) -> None:
        """`intercept` sees each key and paste first, and returns whether it took it."""
        super().__init__(compact=True, highlight_cursor_line=False)
        self.set_reactive(TextArea.cursor_blink, False)  # blinking would keep an idle Vera awake
        self.set_reactive(TextArea.match_cursor_bracket, False)
        self.past = InputHistory()
        self._intercept = intercept
        self._pastes: dict[str, str] = {}
        self._set_aside: str | None = None  # the draft, while the box is lent out

    @property
    def message(self) -> str:
        """The text as it will be sent."""
        return self._unfolded(self.text)

    @property
    def draft(self) -> str:
        return self._unfolded(self.text if self._set_aside is None else self._set_aside)

    def lend(self, placeholder: str, text: str = "") -> None:
        """Take in something other than a message, until `reclaim`."""
        self.reclaim()
        self._set_aside, self.placeholder = self.text, Content(placeholder)
        self._load(text)

    def reclaim(self) -> None:
        if self._set_aside is not None:
            self._load(self._set_aside)
            self._set_aside, self.placeholder = None, ""

    def _load(self, shown: str) -> None:
        self.load_text(shown)
        self.move_cursor(self.document.end)

    def _unfolded(self, text: str) -> str:
        return _LABEL.sub(lambda label: self._pastes.get(label[0], label[0]), text)

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def _folded(self, text: str, lines: int) -> str:
        count = text.count("\n") + (not text.endswith("\n"))
        if count <= lines and len(text) <= lines * _LINE_LENGTH and not _UNSHOWABLE.search(text):
            return text
        size = plural(count, "line") if count > 1 else plural(len(text), "character")
        label = f"[Pasted {size} #{len(self._pastes) + 1}]"
        self._pastes[label] = text
        return label

    def show(self, text: str) -> None:
        self._load(self._folded(text, EDITABLE_LINES))

    def take(self) -> str:
        """Empty the box into the history, and return what it held."""
        message = self.message
        self.past.add(message)
        self.load_text("")
        return message

    def hand_back(self, texts: list[str], refused: bool = False) -> None:
        """Return messages that were not sent, ahead of whatever has been typed since.

        A refused one is selected, so that the command which the refusal suggests can be typed over it.
        """
        shown = [self._folded(text, EDITABLE_LINES) for text in texts]
        if self._set_aside is not None:
            self._set_aside = "\n\n".join(filter(None, [*shown, self._set_aside]))
        elif shown:
            typed_since = self.text
            self._load("\n\n".join(filter(None, [*shown, typed_since])))
            if refused and not typed_since:
                self.select_all()

    def put(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    async def on_key(self, event: events.Key) -> None:
        # Left to bubble, a bound key would act only after the letters that were typed behind it.
        event.stop()
        event.prevent_default()
        if await self._intercept(event):
            return
        if event.is_printable and event.character:
            self.put(event.character)
        elif active := self.screen.active_bindings.get(event.key):
            await self.app.run_action(active.binding.action, active.node)

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if not await self._intercept(event):
            text = encodable(event.text).replace("\r\n", "\n").replace("\r", "\n")
            # Folded, several lines that happen to start with "!" cannot be taken for a shell command.
            self.put(self._folded(text, 1 if text.startswith("!") and not self.text else PASTE_LINES))

    def action_break_line(self) -> None:
        self.put("\n")

    def action_delete_left(self) -> None:
        label = next((label for label in self._pastes if self.before_cursor.endswith(label)), None)
        if label and self.selection.is_empty:
            row, column = self.cursor_location
            self.delete((row, column - len(label)), (row, column))
        else:
            super().action_delete_left()

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location) or not self._recall(1):
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self.navigator.is_last_wrapped_line(self.cursor_location) or not self._recall(-1):
            super().action_cursor_down(select)

    def _recall(self, by: int) -> bool:
        text = self.past.step(by, self.message) if self._set_aside is None else None
        if text is not None:
            self.show(text)
        return text is not None
