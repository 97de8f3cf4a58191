"""The prompt that asks before a tool runs. The composer keeps the focus, and offers it each key."""

import asyncio
import time
from collections.abc import Callable
from itertools import islice
from textwrap import fill

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static

from vera.messages.tooling import Approval, Decision
from vera.text import visible
from vera.tui.chat.composer import Composer
from vera.tui.text import MUTED
from vera.tui.transcript.blocks import Fixed
from vera.tui.transcript.diffs import diff_parts
from vera.tui.transcript.pager import TOP, Pager
from vera.tui.transcript.parts import Part, Words, words

TYPING_PAUSE = 1.0  # seconds without typing before a digit can be an answer
JUST_APPEARED = 0.6  # a digit this soon may be the start of a message...
NEXT_KEY = 0.2  # ...and it is, if another key follows within this
_NEVER = float("-inf")


def _detail(approval: Approval) -> list[Part]:
    if approval.detail_kind == "diff":
        return diff_parts(approval.path, approval.detail)
    text = visible(approval.detail.rstrip("\n"))
    return words(text, mark="$" if approval.detail_kind == "command" else "", mark_style="muted") if text else []


class ApprovalPrompt(VerticalGroup):
    DEFAULT_CSS = """
    ApprovalPrompt { border-top: solid $warning; }
    ApprovalPrompt > Static { padding: 0 1 0 3; }
    ApprovalPrompt > #choices { margin-top: 1; }
    """

    class Changed(Message):
        """A question appeared, or went."""

    def __init__(self, composer: Composer, ask_why_not: Callable[[], None]) -> None:
        super().__init__()
        self.display = False
        self.approval: Approval | None = None
        self.detail = Pager()
        self._title, self._choices = Static(), Static(id="choices")
        self._composer, self._ask_why_not = composer, ask_why_not
        self._one_at_a_time = asyncio.Lock()
        self._answer: asyncio.Future[Decision] | None = None
        self._shown_at = 0.0
        self._typed_at = _NEVER
        self._held: tuple[str, Timer] | None = None
        self._pause: Timer | None = None
        self._awaits_reason = False
        self.scrolls = False

    def compose(self) -> ComposeResult:
        yield from (self._title, self.detail, self._choices)

    async def ask(self, approval: Approval) -> Decision:
        async with self._one_at_a_time:
            self._answer = asyncio.get_running_loop().create_future()
            self._show(approval)
            try:
                return await self._answer
            finally:
                self._release_held()
                self.approval, self.display, self.scrolls = None, False, False
                self.post_message(self.Changed())

    def _show(self, approval: Approval) -> None:
        self.approval, self.display = approval, True
        warning = f"\n! {visible(approval.warning)}" if approval.warning else ""
        title = visible(approval.title)
        overflow = [Words(title)] if len(title) > 2 * self.app.size.width or "\n" in title else []
        self._title.update(Content.assemble(("Allow this?" if overflow else title, "bold"), (warning, "$warning")))
        self.detail.blocks = [Fixed(*overflow, *_detail(approval))]
        self.detail.blocks[0].spaced = False
        self.fit()
        self.appear()
        self.post_message(self.Changed())

    def appear(self) -> None:
        """The user can see the prompt from now on."""
        self._shown_at = time.monotonic()
        self.typed()  # with a draft open, they may only be thinking of the next word

    def fit(self) -> None:
        most = max(self.app.size.height * 2 // 3 - 7, 2)
        lines = len(list(islice(self.detail.lines_from(TOP), most + 1)))
        self.detail.styles.height, self.scrolls = min(lines, most), lines > most
        self.detail.go_to(TOP)
        self._draw_choices()

    def on_pager_moved(self) -> None:
        self._draw_choices()

    def _draw_choices(self) -> None:
        if not self.approval:
            return
        rows = []
        if self.scrolls:
            place = "↑ the end; PgUp scrolls back" if self.detail.at_end else "↓ there is more; PgDn scrolls"
            rows.append(Content.styled(place, "$warning"))
        choices = {
            "1": "Yes",
            "2": f"Yes, always: {visible(self.approval.always)}",
            "3": "No, and say why",
            "Esc": "No",
        }
        if not self.approval.always:
            del choices["2"]
        width = max(self.app.size.width - 8, 1)
        answers = Content("\n").join(
            Content.assemble(
                (f"{key:<4}", "bold $primary"), fill(text, width, break_on_hyphens=False).replace("\n", "\n    ")
            )
            for key, text in choices.items()
        )
        blank = "\n" * answers.plain.count("\n")  # the prompt keeps its height
        if self._awaits_reason:
            answers = Content.assemble(("Why not? ", "bold"), ("Enter tells the model · Esc goes back", MUTED), blank)
        elif (typing := self._typed_at + TYPING_PAUSE - time.monotonic()) > 0:
            answers = Content.styled(f"Pause typing to answer.{blank}", MUTED)
            if self._pause:
                self._pause.stop()
            self._pause = self.set_timer(typing, self._draw_choices)
        self._choices.update(Content("\n").join([*rows, answers]))

    def await_reason(self, waiting: bool) -> None:
        self._awaits_reason = waiting
        self.typed()

    def typed(self) -> None:
        """A key went to the composer. One that leaves no draft, such as Enter, ends the typing."""
        self._typed_at = time.monotonic() if self._composer.text else _NEVER
        self._draw_choices()

    def offer(self, key: str, pressed_at: float) -> bool:
        """Take `key` as the answer if it can only be one."""
        if self._release_held() or not self.approval:
            return False
        if key == "escape":
            self.answer(Decision("no"))
            return True
        is_choice = key in ("1", "3") or (key == "2" and self.approval.always)
        if not is_choice or pressed_at < max(self._shown_at, self._typed_at + TYPING_PAUSE):
            return False
        if pressed_at < self._shown_at + JUST_APPEARED:
            self._held = key, self.set_timer(NEXT_KEY, lambda: self._choose(key) if self._held else None)
        else:
            self._choose(key)
        return True

    def _release_held(self) -> bool:
        """A digit that was held back turns out to be typing."""
        if held := self._held:
            self._held = None
            held[1].stop()
            self._composer.put(held[0])
            self.typed()
        return bool(held)

    def _choose(self, key: str) -> None:
        self._held = None
        if key == "3":
            self._ask_why_not()
        else:
            self.answer(Decision("yes" if key == "1" else "always"))

    def answer(self, decision: Decision) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(decision)
