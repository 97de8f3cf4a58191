"""The input box. A large paste shows as a short label and is sent whole."""

import re
from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult, Location

from vera.text import encodable, plural
from vera.tui.chat.draft import Draft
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
        self._shown = Draft()  # what the box holds, with labels for large pastes
        self._folds: dict[str, Draft] = {}  # what each label stands for
        self._inserted: list[Draft] = []  # all that undo could bring back, other than typing
        self._inserting: Draft | None = None
        self._set_aside: Draft | None = None  # the draft, while the box is lent out

    @property
    def contents(self) -> Draft:
        """What the box holds, with its pastes unfolded."""
        return self._unfolded(self._shown)

    @property
    def draft(self) -> Draft:
        """The message that is being written, also while the box is lent out."""
        return self._unfolded(self.folded_draft)

    @property
    def folded_draft(self) -> Draft:
        return self._set_aside or self._shown

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def lend(self, placeholder: str, text: str = "") -> None:
        """Take in something other than a message, until `reclaim`."""
        self.reclaim()
        self._set_aside, self.placeholder = self._shown, Content(placeholder)
        self.show(Draft.by_hand(text))

    def reclaim(self) -> None:
        if self._set_aside:
            self._load(self._set_aside)
            self._set_aside, self.placeholder = None, ""

    def _load(self, shown: Draft) -> None:
        self._shown, self._inserted = shown, [Draft.pasted(shown.text)] if shown.typed != shown.text else []
        self.load_text(shown.text)
        self.move_cursor(self.document.end)

    def _unfolded(self, shown: Draft) -> Draft:
        pieces: list[Draft] = []
        start = 0
        for label in _LABEL.finditer(shown.text):
            if label[0] in self._folds:
                pieces += shown[start : label.start()], self._folds[label[0]]
                start = label.end()
        return Draft.joined([*pieces, shown[start:]])

    def _folded(self, draft: Draft, lines: int) -> Draft:
        text = draft.text
        count = text.count("\n") + (not text.endswith("\n"))
        if count <= lines and len(text) <= lines * _LINE_LENGTH and not _UNSHOWABLE.search(text):
            return draft
        size = plural(count, "line") if count > 1 else plural(len(text), "character")
        label = f"[Pasted {size} #{len(self._folds) + 1}]"
        self._folds[label] = draft
        return Draft.pasted(label)

    def show(self, draft: Draft) -> None:
        self._load(self._folded(draft, EDITABLE_LINES))

    def take(self) -> Draft:
        """Empty the box into the history, and return what it held."""
        draft = self.contents
        self.past.add(draft)
        self._load(Draft())
        return draft

    def hand_back(self, drafts: list[Draft], refused: bool = False) -> None:
        """Return messages that were not sent, ahead of whatever has been typed since.

        A refused one is selected, so that the command which the refusal suggests can be typed over it.
        """
        since = self.folded_draft
        whole = Draft.joined([*(self._folded(draft, EDITABLE_LINES) for draft in drafts), since], "\n\n")
        if self._set_aside:
            self._set_aside = whole
        else:
            self._load(whole)
            if refused and not since.text:
                self.select_all()

    def type(self, text: str, start: Location | None = None) -> None:
        """Put `text` in as the user's own typing, over the selection or from `start` to the cursor."""
        self._put(Draft.by_hand(text), start)

    def _put(self, draft: Draft, start: Location | None = None) -> None:
        self._inserting = draft
        self.replace(draft.text, start or self.selection.start, self.selection.end, maintain_selection_offset=False)

    def edit(self, edit: Edit) -> EditResult:
        """Every change but undo and redo passes here."""
        inserted, self._inserting = self._inserting or Draft.pasted(edit.text), None
        if inserted.typed != inserted.text:
            self._inserted.append(inserted)
        start, end = (len(self.get_text_range((0, 0), place)) for place in (edit.top, edit.bottom))
        self._shown = Draft.joined([self._shown[:start], inserted, self._shown[end:]])
        return super().edit(edit)

    def undo(self) -> None:
        super().undo()
        self._shown = self._shown.rewritten(self.text, *self._inserted)

    def redo(self) -> None:
        super().redo()
        self._shown = self._shown.rewritten(self.text, *self._inserted)

    async def on_key(self, event: events.Key) -> None:
        # Left to bubble, a bound key would act only after the letters that were typed behind it.
        event.stop()
        event.prevent_default()
        if await self._intercept(event):
            return
        if event.is_printable and event.character:
            self.type(event.character)
        elif active := self.screen.active_bindings.get(event.key):
            await self.app.run_action(active.binding.action, active.node)

    async def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if not await self._intercept(event):
            self._paste_in(event.text)

    def action_paste(self) -> None:
        self._paste_in(self.app.clipboard)

    def _paste_in(self, text: str) -> None:
        text = encodable(text).replace("\r\n", "\n").replace("\r", "\n")
        self._put(self._folded(Draft.pasted(text), PASTE_LINES))

    def action_break_line(self) -> None:
        self.type("\n")

    def action_delete_left(self) -> None:
        label = next((label for label in self._folds if self.before_cursor.endswith(label)), None)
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
        draft = None if self._set_aside else self.past.step(by, self.draft)
        if draft:
            self.show(draft)
        return draft is not None
