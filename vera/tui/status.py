"""The two single lines around the composer: what Vera is doing now, and the state of the conversation."""

import math
import time
from typing import TYPE_CHECKING

from textual.content import Content
from textual.widget import Widget

from vera.text import one_line

if TYPE_CHECKING:
    from vera.agent.session import Session
    from vera.tui.feed import Feed

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
SPIN_SECONDS = 0.125
_DOT = Content.styled(" · ", "$text-muted")
NOTHING = Content("")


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
        room = max(self.size.width - self._right.cell_length - 4, 1)
        return Content.assemble(" ", self._left.truncate(room, ellipsis=True, pad=True), "  ", self._right)


def muted(text: str) -> Content:
    return Content.styled(text, "$text-muted")


def setup(session: "Session", demo: str) -> Content:
    """The model and how it is being run. `demo` is the label of a tour."""
    effort = session.settings.config.effort
    permissions = session.permissions
    mode = "approving all" if permissions.approve_all else "accepting edits" if permissions.accept_edits else ""
    model = one_line(session.model.ref, 200) if session.model else "no model"
    parts = (
        Content.styled(mode * (not demo), "$warning"),
        Content.styled(demo, "bold $warning") if demo else muted(model),
        muted(f"effort {effort}" if effort else ""),
    )
    return _DOT.join(part for part in parts if part)


def usage(session: "Session") -> Content:
    """Cost, cache hits and the meter."""
    spend, policy = session.spend(), session.policy
    figure = session.context.figure() if session.model else 0
    colour = "$error" if figure >= policy.trigger else "$warning" if figure >= policy.trim_at else "$foreground"
    parts = [Content.styled(session.meter(), colour)]
    if spend.cache_hit is not None:
        parts.insert(0, muted(f"cache {spend.cache_hit:.0%}"))
    if spend.cost is not None:
        parts.insert(0, muted(f"{'~' * spend.estimated}${spend.cost:.{2 if spend.cost >= 0.1 else 4}f}"))
    return _DOT.join(parts)


def progress(session: "Session", feed: "Feed", started: float) -> tuple[Content, Content]:
    """What a busy session is waiting for, and how to stop it."""
    from vera.messages.chat import CallProgress, Retrying

    now = time.monotonic()
    text, style = "Working", "$text-muted"
    if isinstance(feed.wait, Retrying):
        left = math.ceil(feed.retry_at - now)
        text, style = f"Retrying in {left}s" if left > 0 else "Retrying", "$warning"
    elif session.activity == "compacting":
        text, style = "Compacting; sending is locked until it is done", "$secondary"
    elif isinstance(feed.wait, CallProgress):
        text = f"Preparing {one_line(feed.wait.name, 40)}, {feed.wait.characters:,} characters"
    spinner = _SPINNER[int(now / SPIN_SECONDS) % len(_SPINNER)]
    return Content.assemble((f"{spinner} ", "$accent"), (text, style)), muted(f"{now - started:.0f}s · Esc stops")
