"""The prompt that asks before a tool runs. The composer keeps the focus, and offers it each key."""

import asyncio
import time
from collections.abc import Callable
from itertools import islice
from textwrap import wrap
from typing import TYPE_CHECKING, Literal

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static

from vera.text import visible
from vera.tui.chat.composer import Composer
from vera.tui.chat.held_key import HeldKey
from vera.tui.text import MUTED, NOTHING, answer
from vera.tui.transcript.blocks import Fixed
from vera.tui.transcript.diffs import diff_parts
from vera.tui.transcript.pager import TOP, Pager
from vera.tui.transcript.parts import GAP, Part, Words, words

if TYPE_CHECKING:
    from vera.messages.tooling import Approval, Decision

TYPING_PAUSE = 1.0  # seconds without typing before a digit can be an answer
JUST_APPEARED = 0.6  # a digit this soon may be the start of a message...
NEXT_KEY = 0.2  # ...and it is, if another key follows within this
SMALL_TERMINAL = 24  # lines
FRAME_LINES = 5  # the title, the line under the detail, the composer's two rules and the status line
COLUMN = 21  # where the second answer of a line starts
_NEVER = float("-inf")


def _detail(approval: "Approval") -> list[Part]:
    if approval.detail_kind == "diff":
        return diff_parts(approval.path, approval.detail)
    text = visible(approval.detail.rstrip("\n"))
    return words(text, mark="$" if approval.detail_kind == "command" else "", mark_style="muted") if text else []


class ApprovalPrompt(VerticalGroup):
    DEFAULT_CSS = """
    ApprovalPrompt { border-top: solid $warning; border-title-color: $foreground; border-title-style: bold; }
    ApprovalPrompt > Static { padding: 0 1 0 3; }
    """

    class Changed(Message):
        """A question appeared, or went."""

    def __init__(self, composer: Composer, ask_why_not: Callable[[], None]) -> None:
        super().__init__()
        self.display = False
        self.approval: Approval | None = None
        self.detail = Pager()
        self.heading = ""
        self._choices = Static()
        self._composer, self._ask_why_not = composer, ask_why_not
        self._one_at_a_time = asyncio.Lock()
        self._answer: asyncio.Future[Decision] | None = None
        self._parts: list[Part] = []
        self._fitted: tuple[int, int, int] | None = None
        self._shown_at = 0.0
        self._typed_at = _NEVER
        self._held = HeldKey(composer, self._choose)
        self._pause: Timer | None = None
        self._awaits_reason = False
        self.scrolls = False

    def compose(self) -> ComposeResult:
        yield from (self.detail, self._choices)

    async def ask(self, approval: "Approval") -> "Decision":
        async with self._one_at_a_time:
            self._answer = asyncio.get_running_loop().create_future()
            self._show(approval)
            try:
                return await self._answer
            finally:
                self._held.release()
                self.approval, self.display, self.scrolls = None, False, False
                self.post_message(self.Changed())

    def _show(self, approval: "Approval") -> None:
        self.approval, self.display = approval, True
        self._fitted = None
        self.fit(self._composer.size.height)
        self.detail.go_to(TOP)
        self.appear()
        self.post_message(self.Changed())

    def appear(self) -> None:
        """The user can see the prompt from now on."""
        self._shown_at = time.monotonic()
        self.typed()  # with a draft open, they may only be thinking of the next word

    def whole(self) -> list[Part]:
        """The question for a screen of its own, with what "always" would cover."""
        always = self.approval.always if self.approval else ""
        return [*self._parts, GAP, Words(f"Always: {visible(always)}", "muted")] if always else self._parts

    @property
    def answers(self) -> dict[str, str]:
        always = {"2": "always"} if self.approval and self.approval.always else {}
        return {"1": "yes", **always, "3": "no, and say why"}

    def fit(self, lines_below: int) -> None:
        """On a small terminal a long question takes nearly all the room; a larger one keeps some of the transcript."""
        width, height = self.app.size
        if not self.approval or self._fitted == (width, height, lines_below):
            return
        self._fitted = width, height, lines_below
        self._lay_out(self.approval, width)
        transcript = 1 + max(height - SMALL_TERMINAL, 0) // 3
        most = max(height - transcript - lines_below - FRAME_LINES - len(self._answer_lines()), 2)
        lines = len(list(islice(self.detail.lines_from(TOP), most + 1)))
        self.detail.styles.height, self.scrolls = min(lines, most), lines > most
        self._draw_choices()

    def _lay_out(self, approval: "Approval", width: int) -> None:
        """A title that does not fit in the border goes with the detail, so that none of it is cut."""
        title = visible(approval.title)
        is_long = cell_len(title) > width - 8 or "\n" in title
        self.heading = "Allow this?" if is_long else title
        self.border_title = Content(f" {self.heading} ")
        self._parts = words(title, "bold") if is_long else []
        if approval.warning:
            self._parts += words(visible(approval.warning), "warning", "!", "warning")
        self._parts += _detail(approval)
        self.detail.blocks = [Fixed(*self._parts)]
        self.detail.blocks[0].spaced = False

    def on_pager_moved(self) -> None:
        self._draw_choices()

    def _answer_lines(self) -> list[Content]:
        """The ways to say yes on one line, and the ways to say no below them."""
        yes, no = (answer(*pair).truncate(COLUMN, pad=True) for pair in (("1", "Yes"), ("3", "No, and say why")))
        lines = [yes]
        if self.approval and self.approval.always:
            room = max(self.app.size.width - COLUMN - 6, 10)
            first, *rest = wrap(f"Yes, always: {visible(self.approval.always)}", room, break_on_hyphens=False)
            lines = [yes + answer("2", first), *(Content(line).pad_left(COLUMN + 2) for line in rest)]
        return [*lines, no + answer("Esc", "No, and stop")]

    def _draw_choices(self) -> None:
        if not self.approval:
            return
        place = ""
        if self.scrolls:
            place = "↑ the end · PgUp scrolls back" if self.detail.at_end else "↓ there is more · PgDn scrolls"
            place += " · Ctrl+T full screen"
        lines = self._answer_lines()
        blanks = [NOTHING] * (len(lines) - 1)  # the prompt keeps its height
        if self._awaits_reason:
            lines = [Content.assemble(("Why not? ", "bold"), ("Enter tells the model · Esc goes back", MUTED)), *blanks]
        elif (typing := self._typed_at + TYPING_PAUSE - time.monotonic()) > 0:
            lines = [Content.styled("Pause typing to answer.", MUTED), *blanks]
            if self._pause:
                self._pause.stop()
            self._pause = self.set_timer(typing, self._draw_choices)
        self._choices.update(Content("\n").join([Content.styled(place, "$warning"), *lines]))

    def await_reason(self, waiting: bool) -> None:
        self._awaits_reason = waiting
        self.typed()

    def typed(self) -> None:
        """A key went to the composer. One that leaves no draft, such as Enter, ends the typing."""
        self._typed_at = time.monotonic() if self._composer.text else _NEVER
        self._draw_choices()

    def offer(self, key: str, pressed_at: float) -> bool:
        """Take `key` as the answer if it can only be one."""
        if self._held.release() or not self.approval:
            return False
        if key == "escape":
            self.decide("stop")
            return True
        if key not in self.answers or pressed_at < max(self._shown_at, self._typed_at + TYPING_PAUSE):
            return False
        if pressed_at < self._shown_at + JUST_APPEARED:
            self._held.hold(key, NEXT_KEY)
        else:
            self._choose(key)
        return True

    def choose_for(self, approval: "Approval", key: str) -> None:
        """Answer from another screen, unless the question has changed meanwhile."""
        if approval is self.approval:
            self._choose(key)

    def _choose(self, key: str) -> None:
        if key == "3":
            self._ask_why_not()
        else:
            self.decide("yes" if key == "1" else "always")

    def decide(self, verdict: Literal["yes", "always", "no", "stop"], reason: str = "") -> None:
        from vera.messages.tooling import Decision

        if self._answer and not self._answer.done():
            self._answer.set_result(Decision(verdict, reason))
