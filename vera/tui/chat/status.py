"""The two single lines around the composer: what Vera is doing now, and the state of the conversation."""

import math
import time
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from vera.text import one_line
from vera.tui.text import MUTED, NOTHING, dollars, duration, plain, spread

if TYPE_CHECKING:
    from vera.agent.session import Session
    from vera.tui.transcript.feed import Feed

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
SPIN_SECONDS = 0.125
_DOT = plain(" · ", MUTED)


class Line(Widget):
    """One row with a text at each end; the left one gives way. Changing it never lays the screen out again."""

    DEFAULT_CSS = "Line { height: 1; }"
    ALLOW_SELECT = False

    def __init__(self, right: Content = NOTHING, id: str | None = None) -> None:
        super().__init__(id=id)
        self._left, self._right = NOTHING, right

    def show(self, left: Content, right: Content = NOTHING) -> None:
        if not (left.is_same(self._left) and right.is_same(self._right)):
            self._left, self._right = left, right
            self.refresh()

    def render(self) -> Content:
        return spread(self._left, self._right, self.size.width - 2).pad_left(1)


def setup(session: "Session", demo: str) -> Content:
    """The model and how it is being run. `demo` is the label of a tour."""
    effort = session.settings.config.effort
    mode = "approving all" if session.approves_all else "accepting edits" if session.mode == "edits" else ""
    model = one_line(session.model.ref, 200) if session.model else "no model"
    in_background = session.context.is_summarizing and session.activity != "compacting"
    parts = (
        plain(mode * (not demo), "$warning"),
        plain(demo, "bold $warning") if demo else plain(model, MUTED),
        plain(f"effort {effort}" if effort else "", MUTED),
        plain("summarizing" * in_background, "$secondary"),
    )
    return _DOT.join(part for part in parts if part)


def usage(session: "Session") -> Content:
    """Cost, cache hits and the meter."""
    spend, policy = session.spend(), session.policy
    figure = session.context.request_tokens() if session.model else 0
    colour = "$error" if figure >= policy.trigger else "$warning" if figure >= policy.trim_at else "$foreground"
    parts = [plain(session.meter(), colour)]
    if spend.cache_hit is not None:
        parts.insert(0, plain(f"cache {spend.cache_hit:.0%}", MUTED))
    if spend.cost is not None:
        parts.insert(0, plain(dollars(spend.cost, estimated=spend.estimated), MUTED))
    return _DOT.join(parts)


def progress(session: "Session", feed: "Feed", started: float) -> tuple[Content, Content]:
    """What a busy session is waiting for, and how to stop it."""
    from vera.messages.chat import CallProgress, Retrying

    now = time.monotonic()
    text, style = "Working", MUTED
    if isinstance(feed.wait, Retrying):
        left = math.ceil(feed.retry_at - now)
        text, style = f"Retrying in {left}s" if left > 0 else "Retrying", "$warning"
    elif session.activity == "compacting":
        text, style = "Compacting; a message sent now waits for it", "$secondary"
    elif isinstance(feed.wait, CallProgress):
        text = f"Preparing {one_line(feed.wait.name, 40)}, {feed.wait.characters:,} characters"
    spinner = _SPINNER[int(now / SPIN_SECONDS) % len(_SPINNER)]
    return plain(f"{spinner} ", "$accent") + plain(text, style), plain(f"{duration(now - started)} · Esc stops", MUTED)
