"""The words around the composer: what Vera is doing, what a draft attaches, and the state of the session."""

import math
import time
from typing import NamedTuple

from textual.content import Content

from vera.agent.session import Session
from vera.messages.chat import CallProgress, Retrying
from vera.messages.wording import dollars, duration
from vera.text import one_line, plural
from vera.tui.chat.draft import Draft
from vera.tui.chat.frames import SPIN_SECONDS
from vera.tui.text import MUTED, plain, short_path
from vera.tui.transcript.feed import Feed

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_DOT = plain(" · ", MUTED)
_MODE_STYLES = {"ask": MUTED, "edits": "$warning", "plan": "$secondary"}
_MENTION_NOTES = {"secret": "looks secret, so Vera will ask", "missing": "not found"}


class Status(NamedTuple):
    setup: Content
    places: list[Content]  # ways to say where Vera is, longest first
    usage: Content

    def ends(self, width: int) -> tuple[Content, Content]:
        room = width - self.usage.cell_length - 4
        longer = (_dotted(self.setup, place) for place in self.places)
        return next((left for left in longer if left.cell_length <= room), self.setup), self.usage


def _dotted(*parts: Content) -> Content:
    return _DOT.join(part for part in parts if part)


def status_of(session: Session, demo_label: str) -> Status:
    if demo_label:
        return Status(_dotted(plain(demo_label, "bold $warning"), *_background(session)), [], _usage(session))
    effort, branch = session.settings.config.effort, session.project.branch()
    setup = _dotted(
        *_protection(session),
        *_background(session),
        plain(one_line(session.model.ref, 200) if session.model else "no model", MUTED),
        plain(f"effort {effort}" if effort else "", MUTED),
    )
    folders = (short_path(session.folder), session.folder.name)
    places = [plain(one_line(f"{folder} ({branch})" if branch else folder, 200), MUTED) for folder in folders]
    return Status(setup, places, _usage(session))


def _protection(session: Session) -> list[Content]:
    mode, is_sandboxed = plain(f"{session.mode} mode", _MODE_STYLES[session.mode]), session.is_sandboxed
    if session.approves_all:
        mode, is_sandboxed = mode if session.mode == "plan" else plain("approving all", "$warning"), False
    if is_sandboxed is None:  # until something needs one
        return [mode]
    return [mode, plain("sandbox", MUTED) if is_sandboxed else plain("no sandbox", "$warning")]


def _background(session: Session) -> list[Content]:
    is_summarizing = session.context.is_summarizing and session.activity != "compacting"
    jobs = len(session.jobs.running)
    return [
        plain(plural(jobs, "job") if jobs else "", "$accent"),
        plain("summarizing" if is_summarizing else "", "$secondary"),
    ]


def _usage(session: Session) -> Content:
    """Cost, cache hits and the meter."""
    spend, policy = session.spend(), session.policy
    tokens = session.context.request_tokens() if session.model else 0
    colour = "$error" if tokens >= policy.trigger else "$warning" if tokens >= policy.trim_at else "$foreground"
    return _dotted(
        plain("" if spend.cost is None else dollars(spend.cost, estimated=spend.estimated), MUTED),
        plain("" if spend.cache_hit is None else f"cache {spend.cache_hit:.0%}", MUTED),
        plain(session.meter(), colour),
    )


def attachments(session: Session, draft: Draft) -> tuple[Content, Content]:
    """What sending `draft` would attach, with those that need a word first, and how many they are."""
    may_attach = not draft.typed.startswith("!") and ("@" in draft.typed or "/" in draft.typed)
    mentions = session.mentions(draft.prompt()) if may_attach else []
    names = []
    for mention in sorted(mentions, key=lambda mention: mention.kind not in _MENTION_NOTES):
        label, note = one_line(mention.label, 200), _MENTION_NOTES.get(mention.kind)
        names.append(plain(f"! {label} ({note})", "$warning") if note else plain(f"+ {label}", "$accent"))
    count = sum(mention.kind != "missing" for mention in mentions)
    return Content("  ").join(names), plain(plural(count, "attachment") if count else "", MUTED)


def progress(session: Session, feed: Feed) -> tuple[Content, Content]:
    """What a busy session is waiting for, and how to stop it."""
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
    elapsed = plain(f"{duration(now - session.busy_since)} · Esc stops", MUTED)
    return plain(f"{spinner} ", "$accent") + plain(text, style), elapsed
