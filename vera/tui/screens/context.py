"""/context: what fills the window, how it got there, and the largest items, to view, pin or trim."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import ClassVar

from msgspec import Struct
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from vera.agent.session import Session
from vera.context.report import ItemSize
from vera.messages.wording import dollars
from vera.text import one_line
from vera.tui.screens import charts
from vera.tui.screens.base import bind
from vera.tui.screens.page import PageScreen
from vera.tui.screens.picker import Picker
from vera.tui.screens.widgets import Drawn
from vera.tui.text import MUTED, NOTHING, cell, lines, plain, spread

INSTRUCTIONS = "Instructions"
GAP = 3
PANEL_HEIGHT = 10  # a line for each category


class ListedFile(Struct, frozen=True):
    path: str
    tokens: int


Listed = ItemSize | ListedFile


def _shares(sizes: dict[str, int], prefix: str, others: str, most: int) -> list[tuple[str, int]]:
    """At most `most` lines, of which the last stands for all the smaller parts."""
    shares = sorted(((prefix + name, tokens) for name, tokens in sizes.items()), key=lambda share: -share[1])
    if len(shares) <= most:
        return shares
    rest = shares[most - 1 :]
    return [*shares[: most - 1], (others.format(len(rest)), sum(tokens for _, tokens in rest))]


class ContextScreen(Picker[Listed, None]):
    DEFAULT_CSS = """
    ContextScreen.-short { padding: 0 2; }
    ContextScreen > Widget { max-width: 160; }
    ContextScreen > #overview { height: 16; max-height: 70vh; }
    ContextScreen > #message { margin-top: 0; }
    """
    VERTICAL_BREAKPOINTS = [(0, "-short"), (28, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [bind("p", "pin"), bind("t", "trim")]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Context")
        self._overview = Drawn(self._draw_overview, "overview")
        self._ink = charts.inks(colour=not self.app.no_color)

    def body(self) -> ComposeResult:
        yield from (self._overview, self.rows)

    def options(self, typed: str) -> Sequence[Listed]:
        self._report, self._spend = self.session.context.report(), self.session.spend()
        self._overview.refresh()
        files = [ListedFile(path, tokens) for path, tokens in self._report.instruction_files.items()]
        items = [item for item in self._report.largest if item.category != INSTRUCTIONS]
        listed: list[Listed] = [*items, *files]
        return sorted(listed, key=lambda option: -option.tokens)

    def aside(self) -> Content:
        policy, model = self.session.policy, self.session.model
        window = f"window from {policy.window_source}" if policy.window else "window unknown"
        return plain(f"{one_line(model.ref, 34) if model else 'no model'} · {window}", MUTED)

    def _draw_overview(self, width: int) -> Content:
        left = min(width // 2 + 2, 56)
        right = width - left - GAP
        panels = zip_longest(charts.breakdown(self._report, self._ink, left), self._side(right), fillvalue=NOTHING)
        return lines(
            spread(self._headline(), self._cost(), width),
            charts.gauge(self._report, self._ink, width),
            NOTHING,
            *(category.pad_right(GAP) + side for category, side in panels),
            NOTHING,
            spread(plain("Largest items", "bold"), self._pins(), width),
        )

    def _headline(self) -> Content:
        figure, policy = self._report.figure, self._report.policy
        if not policy.window:
            return plain(f"{figure:,}", "bold") + plain(f" tokens; planning for {policy.working_window:,}", MUTED)
        used = plain(f"{figure / policy.window:.0%}  {figure:,}", "bold")
        return used + plain(f" of {policy.window:,} tokens", MUTED)

    def _cost(self) -> Content:
        spend = self._spend
        hits = "–" if spend.cache_hit is None else f"{spend.cache_hit:.0%}"
        cost = "–" if spend.cost is None else dollars(spend.cost, estimated=spend.estimated)
        return Content.assemble(("cache hits ", MUTED), hits, ("   cost ", MUTED), cost)

    def _pins(self) -> Content:
        return plain(f"pins hold {self._report.pinned:,} of {self._report.pin_limit:,} tokens", MUTED)

    def _side(self, width: int) -> list[Content]:
        """The history, which gives up some of its lines to the instruction files and the MCP servers."""
        files, servers = self._report.instruction_files, self._report.servers
        most = 2 if files and servers else 3
        shares = {
            INSTRUCTIONS: _shares(files, "", "{} more instruction files", most),
            "Tool results": _shares(servers, "MCP ", "MCP, {} others", most),
        }
        notes = [
            spread(charts.swatch(self._ink[category]) + cell(name, width, MUTED).rstrip(), plain(f"{tokens:,}"), width)
            for category, parts in shares.items()
            for name, tokens in parts
        ]
        chart = charts.history(self._report, width, PANEL_HEIGHT - 1 - len(notes))
        return [plain("Over time", "bold"), *chart, *notes]

    def draw(self, option: Listed, width: int) -> Content:
        size = cell(f"{option.tokens:,}", len(f"{self.shown[0].tokens:,}"), align="right").pad_right(2)
        if isinstance(option, ListedFile):
            return spread(size + cell(option.path, width).rstrip(), plain(INSTRUCTIONS, MUTED), width)
        state = plain("pinned  ", "$warning") if option.pinned else plain("trimmed  " if option.trimmed else "", MUTED)
        turn = cell(f"turn {option.turn}" if option.turn else "", 9, MUTED)
        right = state + turn + cell(option.category, 13, MUTED, "right")
        span = plain(f"  lines {option.span[0]}-{option.span[1]}" if option.span else "", MUTED)
        room = width - size.cell_length - span.cell_length - right.cell_length - 2
        return spread(size + cell(option.label, room).rstrip() + span, right, width)

    def empty(self) -> str:
        return "Nothing yet. Messages and tool results will be listed here."

    def keys(self) -> dict[str, str]:
        if not self.shown:
            return {"Esc": "close"}
        if isinstance(option := self.shown[self.rows.cursor], ListedFile):
            return {"↑↓": "move", "Enter": "view", "Esc": "close"}
        pin = "unpin" if option.pinned else "pin"
        return {"↑↓": "move", "Enter": "view", "p": pin, "t": "trim", "Esc": "close"}

    async def choose(self, option: Listed) -> None:
        context = self.session.context
        if isinstance(option, ListedFile):
            texts = {**context.preamble.files, **context.folder_instructions}
            await self.app.push_screen(PageScreen(option.path, texts[option.path]))
        else:
            await self.app.push_screen(PageScreen(option.label, context.text_of(option.id)))

    async def _highlighted_item(self) -> ItemSize | None:
        if isinstance(option := await self.highlighted(), ListedFile):
            self.say("Instructions are always sent whole. Edit the file to change them.")
            return None
        return option

    async def action_pin(self) -> None:
        if item := await self._highlighted_item():
            with self.reporting():
                self.session.context.toggle_pin(item.id)
                self.reload()
                self.say("Unpinned." if item.pinned else "Pinned: it stays word for word through every compaction.")

    async def action_trim(self) -> None:
        if item := await self._highlighted_item():
            with self.reporting():
                before = self._report.figure
                self.session.context.trim_item(item.id)
                self.reload()
                self.say(
                    f"Trimmed to a note: {before:,} → {self._report.figure:,} tokens. /compact --restore undoes it."
                )
