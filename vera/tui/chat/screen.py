"""The chat screen: its layout, and how it follows a session."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from vera.tui.chat.approval import ApprovalPrompt
from vera.tui.chat.completion import Completion
from vera.tui.chat.composer import Composer
from vera.tui.chat.draft import Draft
from vera.tui.chat.frames import Frames
from vera.tui.chat.keys import ChatKeys
from vera.tui.chat.line import ActivityLine, Line
from vera.tui.chat.plan import PlanPrompt
from vera.tui.text import MUTED, NOTHING, plain
from vera.tui.transcript.blocks import notice
from vera.tui.transcript.pager import Pager

if TYPE_CHECKING:
    from vera.agent.session import Session
    from vera.messages.events import Event
    from vera.tui.chat.controller import ChatController

LONG_TURN = 20.0  # seconds after which the user has probably looked away


class ChatScreen(Screen[None]):
    AUTO_FOCUS = "Composer"
    DEFAULT_CSS = """
    ChatScreen { overflow: hidden; }
    ChatScreen > #transcript { height: 1fr; }
    ChatScreen > Completion { padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ChatScreen > #box { border-top: solid $border-blurred; border-bottom: solid $border-blurred; padding: 0 1; }
    ChatScreen #mark { width: 2; color: $primary; }
    ChatScreen Composer { height: auto; max-height: 35vh; padding: 0; background: $background; scrollbar-size: 0 0; }
    ChatScreen Composer .text-area--selection { text-style: underline; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+z", "app.suspend_process", priority=True)]

    def __init__(self, leave: Callable[[], None]) -> None:
        super().__init__()
        self.controller: ChatController | None = None
        self.opened = asyncio.Event()  # the first session has loaded, or failed to
        self.transcript = Pager(id="transcript")
        self.composer = Composer(lambda event: self.keys.intercept(event))
        self._frames = Frames(partial(self.call_later, self._paint))
        self.activity = ActivityLine(self._frames)
        self._plan = PlanPrompt(self.composer)
        self._prompt = ApprovalPrompt(self.composer, lambda: self.keys.ask_why_not())
        self._completion = Completion(self.composer)
        self._attachments, self._status = Line(), Line(plain("ctx …", MUTED))
        self._attachments.display = False
        self.keys: ChatKeys = ChatKeys(
            transcript=self.transcript,
            activity=self.activity,
            plan=self._plan,
            prompt=self._prompt,
            completion=self._completion,
            composer=self.composer,
            frames=self._frames,
            opened=self.opened,
            leave=leave,
        )
        self._attachments_of = Draft()
        self._was_busy = False

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self.activity, self._plan, self._prompt, self._completion, self._attachments)
        yield HorizontalGroup(Static("›", id="mark"), self.composer, id="box")
        yield self._status

    def show(self, controller: "ChatController") -> None:
        """Make this the session on screen."""
        if self.controller:
            self.controller.session.listeners.remove(self._listen)
        self.controller, session = controller, controller.session
        session.listeners.append(self._listen)
        session.approver = self._prompt.ask
        self.transcript.blocks, self.composer.past = controller.feed.blocks, controller.history
        self._completion.follow(session.folder, controller.commands)
        self._follow_theme(controller)
        self.keys.follow(controller)
        self.transcript.go_to(None)
        self.opened.set()

    def _listen(self, event: "Event") -> None:
        from vera.messages.chat import ReasoningDelta, TextDelta
        from vera.messages.events import Changed, HandedBack, Reloaded, ToolProgress

        match event:
            case TextDelta() | ReasoningDelta() | ToolProgress():
                self._frames.text_arrived(len(event.text))
                return
            case Changed() if self.controller:
                self._follow_theme(self.controller)
                self._ring_when_done(self.controller.session)
            case HandedBack():
                self.composer.hand_back([Draft.of(prompt) for prompt in event.prompts], event.refused)
            case Reloaded():
                self.keys.end_mode()
                self.transcript.go_to(None)
        self._frames.request()

    def _follow_theme(self, controller: "ChatController") -> None:
        settings = controller.session.settings
        if not controller.demo_label or settings.is_set("theme"):
            self.app.theme = f"vera-{settings.config.theme}"

    def _ring_when_done(self, session: "Session") -> None:
        looked_away = not self.app.app_focus or time.monotonic() - session.busy_since > LONG_TURN
        if looked_away and self._was_busy and not session.busy:
            self.app.bell()
        self._was_busy = session.busy

    def rewound(self, result: tuple[str, str] | None) -> None:
        """Takes the message that a rewind withdrew, if any, and its report."""
        if result:
            message, report = result
            if message and self.controller:
                self.composer.hand_back([self.controller.history.find(message)])
            self.say(report)

    def _paint(self) -> None:
        if not (controller := self.controller) or not self.is_current:
            return
        session = controller.session
        controller.feed.sync()
        self.transcript.redraw()
        self._status.show(*controller.status().ends(self.size.width))
        self.activity.show(*self._doing(controller))
        self._plan.follow(session)
        self._prompt.fit(self.composer.size.height + self._completion.line_count)
        self._show_attachments(controller)
        if session.busy and not self._prompt.approval:
            self._frames.animate()
        elif seconds := self.activity.hint_seconds_left:
            self._frames.request(seconds)

    def _show_attachments(self, controller: "ChatController") -> None:
        """Not while the menu offers files, since a name is then only half typed."""
        is_hidden = self._completion.display or self.keys.mode or self._prompt.approval
        draft = Draft() if is_hidden else self.composer.draft
        if draft != self._attachments_of:
            self._attachments_of = draft
            names, count = controller.attachments(draft)
            self._attachments.show(names, count)
            self._attachments.display = bool(names)

    def _doing(self, controller: "ChatController") -> tuple[Content, Content]:
        left = right = NOTHING
        if mode := self.keys.mode:
            return plain(mode.title), plain(mode.guide, MUTED)
        if controller.session.busy and not self._prompt.approval:
            left, right = controller.progress()
        if hint := self.activity.current_hint:
            left = plain(hint, "$accent")
        return left, right if self.transcript.at_end else plain("↓ more below · Ctrl+End", MUTED)

    def say(self, text: str) -> None:
        if self.controller:
            self.controller.feed.add(notice(text))
            self._frames.request()

    def on_approval_prompt_changed(self) -> None:
        self.keys.end_mode()
        self.activity.display = not self._prompt.approval
        if self._prompt.approval:
            self.app.bell()
            if not self.is_active:
                self.app.notify("Vera is waiting for your approval in the chat.")

    def on_pager_moved(self) -> None:
        self._frames.request()

    def on_paste(self, event: events.Paste) -> None:
        """A file dropped on a window without the focus arrives here."""
        self.composer.post_message(events.Paste(event.text))

    def on_resize(self) -> None:
        self._frames.request()

    def on_screen_resume(self) -> None:
        self._prompt.appear()
        self._frames.request()
