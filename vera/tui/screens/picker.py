"""A list to choose from, with an optional search field and a note on the highlighted row."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content
from textual.geometry import clamp
from textual.widget import Widget

from vera.agent.session import Session
from vera.messages.events import Appended, Changed, Event, Reloaded
from vera.tui.screens.base import BaseScreen, Result, bind
from vera.tui.screens.widgets import Field, Paragraph, caught_up
from vera.tui.text import MUTED, NOTHING, lines, plain

Option = TypeVar("Option")


class Rows(Widget):
    """Draws only the rows in sight, so a list of any length opens at once."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"rows--cursor"}
    DEFAULT_CSS = """
    Rows { height: 1fr; text-wrap: nowrap; text-overflow: clip; }
    Rows > .rows--cursor { background: $block-cursor-background; text-style: $block-cursor-text-style; }
    """

    def __init__(self, draw: Callable[[int, int], Content], empty: Callable[[], str]) -> None:
        super().__init__()
        self._draw, self._empty = draw, empty
        self.count = self.cursor = self.top = 0

    def render(self) -> Content:
        width, height = self.size
        if not self.count:
            return plain(f"  {self._empty()}", MUTED)
        self.top = clamp(min(self.top, self.count - height), max(self.cursor - height + 1, 0), self.cursor)
        return lines(*(self._row(index, width) for index in range(self.top, min(self.top + height, self.count))))

    def _row(self, index: int, width: int) -> Content:
        row = self._draw(index, width - 3).truncate(width - 2, ellipsis=True, pad=True)
        if index != self.cursor:
            return row.pad_left(2)
        return (plain("❯ ", "$primary") + row).stylize_before(self.get_visual_style("rows--cursor"))


class Picker(BaseScreen[Result], Generic[Option, Result]):
    """Follows the session, so that what it shows stays true while a turn runs or a window is looked up."""

    DEFAULT_CSS = "Picker > Field { margin-bottom: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        bind("up", "move(-1)"),
        bind("down", "move(1)"),
        bind("pageup", "page(-1)"),
        bind("pagedown", "page(1)"),
        bind("home", "edge(-1)"),
        bind("end", "edge(1)"),
        bind("enter", "choose"),
    ]

    def __init__(self, session: Session, *trail: str, placeholder: str = "") -> None:
        """With a `placeholder`, the picker has a field to type in."""
        super().__init__(*trail)
        self.session = session
        self.shown: Sequence[Option] = ()
        self.rows = Rows(lambda index, width: self.draw(self.shown[index], width), self.empty)
        self._field = Field(placeholder, self._edited) if placeholder else None
        self._note = Paragraph("note")
        self._stale = False

    def options(self, typed: str) -> Sequence[Option]:
        raise NotImplementedError

    def draw(self, option: Option, width: int) -> Content:
        raise NotImplementedError

    async def choose(self, option: Option) -> None:
        raise NotImplementedError

    def explain(self, option: Option) -> Content:
        return NOTHING

    def empty(self) -> str:
        return "Nothing matches."

    def first(self) -> int:
        """The row that is highlighted when the picker opens."""
        return 0

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "choose", "Esc": "back"}

    def body(self) -> ComposeResult:
        yield from (widget for widget in (self._field, self.rows, self._note) if widget is not None)

    @property
    def typed(self) -> str:
        return self._field.value.strip() if self._field else ""

    async def highlighted(self) -> Option | None:
        if self._field:
            await caught_up(self._field)
        return self.shown[self.rows.cursor] if self.shown else None

    def on_mount(self) -> None:
        self.session.listeners.append(self._heard)
        self.reload()
        self._highlight(self.first())

    def on_unmount(self) -> None:
        self.session.listeners.remove(self._heard)

    def _heard(self, event: Event) -> None:
        if isinstance(event, Changed | Appended | Reloaded) and not self._stale:
            self._stale = True
            self.call_later(self.reload)

    def reload(self) -> None:
        """Once the user has moved, the highlight stays with its option as others come and go."""
        self._stale = False
        held = self.shown[self.rows.cursor] if self.rows.cursor else None
        self.shown = self.options(self.typed)
        self.rows.count = len(self.shown)
        self.rows.styles.max_height = max(len(self.shown), 1)
        self._highlight(self.shown.index(held) if held is not None and held in self.shown else self.rows.cursor)

    def _edited(self) -> None:
        self.rows.cursor = 0
        self.say("")
        self.reload()

    def _highlight(self, index: int) -> None:
        self.rows.cursor = clamp(index, 0, max(len(self.shown) - 1, 0))
        self._note.show(self.explain(self.shown[self.rows.cursor]) if self.shown else NOTHING)
        self.rows.refresh()
        self.redraw_edges()

    def position(self) -> Content:
        return plain(f"{self.rows.cursor + 1:,} of {len(self.shown):,}", MUTED) if self.shown else NOTHING

    async def action_move(self, step: int) -> None:
        await self.highlighted()
        self.say("")
        self._highlight(self.rows.cursor + step)

    async def action_page(self, pages: int) -> None:
        await self.action_move(pages * self.rows.size.height)

    async def action_edge(self, direction: int) -> None:
        await self.action_move(direction * len(self.shown))

    async def action_choose(self) -> None:
        if (option := await self.highlighted()) is not None:
            with self.reporting():
                await self.choose(option)

    def on_click(self, event: events.Click) -> None:
        """A click highlights a row, and a click on the highlighted row chooses it."""
        if event.widget is self.rows:
            step = self.rows.top + event.screen_y - self.rows.region.y - self.rows.cursor
            self.app.call_later(self.run_action, f"move({step})" if step else "choose")

    async def on_mouse_scroll_up(self) -> None:
        await self.action_move(-1)

    async def on_mouse_scroll_down(self) -> None:
        await self.action_move(1)
