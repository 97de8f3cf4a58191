"""The chat screen: its layout, its keys, and what it paints."""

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

from vera.errors import VeraError
from vera.tui.chat.approval import ApprovalPrompt
from vera.tui.chat.completion import Completion
from vera.tui.chat.composer import Composer
from vera.tui.chat.draft import Draft
from vera.tui.chat.frames import Frames
from vera.tui.chat.key_modes import Browse, KeyMode, Keys, Refusal
from vera.tui.chat.line import Line
from vera.tui.chat.plan import PlanPrompt
from vera.tui.chat.search import Search
from vera.tui.text import MUTED, NOTHING, plain
from vera.tui.transcript.blocks import notice
from vera.tui.transcript.pager import TOP, Pager

if TYPE_CHECKING:
    from vera.agent.session import Session
    from vera.messages.events import Event
    from vera.messages.tooling import WorkMode
    from vera.tui.chat.controller import ChatController

HINT_SECONDS = 3.0
LONG_TURN = 20.0  # seconds after which the user has probably looked away
ATTACHMENTS_DELAY = 0.15  # seconds after a key, so that looking files up never holds back its echo
_MODES: dict["WorkMode", str] = {
    "ask": "Ask mode: Vera asks before it changes anything.",
    "edits": "Edits mode: changes inside the project go ahead without asking.",
    "plan": "Plan mode: Vera changes nothing, and answers with a plan.",
}


class ChatScreen(Screen[None]):
    AUTO_FOCUS = "Composer"
    DEFAULT_CSS = """
    ChatScreen { overflow: hidden; }
    ChatScreen > #transcript { height: 1fr; }
    ChatScreen > #activity { margin-top: 1; }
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
        self.composer = Composer(self._intercept)
        self.completion = Completion(self.composer)
        self.prompt = ApprovalPrompt(self.composer, self._ask_why_not)
        self._activity, self._status = Line(id="activity"), Line(plain("ctx …", MUTED))
        self._plan, self._attachments = PlanPrompt(self.composer), Line()
        self._attachments.display = False
        self._attachments_of = Draft()
        self._leave = leave
        self._mode: KeyMode | None = None
        self._frames = Frames(partial(self.call_later, self._paint))
        self._was_busy = False
        self._hint, self._hint_ends = "", 0.0

    def compose(self) -> ComposeResult:
        yield from (self.transcript, self._activity, self._plan, self.prompt, self.completion, self._attachments)
        yield HorizontalGroup(Static("›", id="mark"), self.composer, id="box")
        yield self._status

    def show(self, controller: "ChatController") -> None:
        """Make this the session on screen."""
        if self.controller:
            self.controller.session.listeners.remove(self._listen)
        self.controller, session = controller, controller.session
        session.listeners.append(self._listen)
        session.approver = self.prompt.ask
        self.transcript.blocks, self.composer.past = controller.feed.blocks, controller.history
        self.completion.follow(session.folder, controller.commands)
        self._follow_theme(controller)
        self.end_mode()
        self.transcript.go_to(None)
        self.stop_waiting()

    def stop_waiting(self) -> None:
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
                self.end_mode()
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
        self._activity.show(*self._doing(controller))
        self._plan.follow(session)
        self._show_attachments(controller)
        if session.busy and not self.prompt.approval:
            self._frames.animate()
        elif self._hint_ends > time.monotonic():
            self._frames.request(self._hint_ends - time.monotonic())

    def _show_attachments(self, controller: "ChatController") -> None:
        """Not while the menu offers files, since a name is then only half typed."""
        is_hidden = self.completion.display or self._mode or self.prompt.approval
        draft = Draft() if is_hidden else self.composer.draft
        if draft != self._attachments_of:
            self._attachments_of = draft
            names, count = controller.attachments(draft)
            self._attachments.show(names, count)
            self._attachments.display = bool(names)

    def _doing(self, controller: "ChatController") -> tuple[Content, Content]:
        left = right = NOTHING
        if self._mode:
            return plain(self._mode.title), plain(self._mode.guide, MUTED)
        if controller.session.busy and not self.prompt.approval:
            left, right = controller.progress()
        if self._hint_ends > time.monotonic():
            left = plain(self._hint, "$accent")
        return left, right if self.transcript.at_end else plain("↓ more below · Ctrl+End", MUTED)

    def hint(self, text: str) -> None:
        """Show a passing line over the composer."""
        self._hint, self._hint_ends = text, time.monotonic() + HINT_SECONDS
        self._frames.request()

    def say(self, text: str, level: str = "info") -> None:
        if self.controller:
            self.controller.feed.add(notice(text, level))
            self._frames.request()

    async def _intercept(self, event: events.Key | events.Paste) -> bool:
        key = event.key if isinstance(event, events.Key) else "paste"
        if not self.is_active and isinstance(event, events.Key):  # typed ahead, for the screen that a command opened
            return self.app.post_message(events.Key(key, event.character))
        if not self._mode and (self.prompt.offer(key, event.time) or self._plan.offer(key)):
            return True
        if key in ("enter", "shift+tab"):
            await self.opened.wait()
        action = self._mode_keys().get(key) or self._keys().get(key)
        if action:
            action()
            self._frames.request()
            await asyncio.sleep(0)  # a command starts before the next key is looked at
        else:
            is_edit = isinstance(event, events.Key) and (event.is_printable or key == "backspace")
            self.composer.call_next(self._after_typing, is_edit)
        return bool(action)

    def _mode_keys(self) -> Keys:
        """The keys that a mode or the completion menu takes for itself while it is open."""
        if self._mode:
            return self._mode.keys() | {"escape": self.end_mode, "ctrl+c": self.end_mode}
        if (menu := self.completion).display:
            moves: Keys = {"up": lambda: menu.move(-1), "down": lambda: menu.move(1)}
            return moves | {"tab": menu.accept, "enter": self._complete, "escape": menu.close}
        return {}

    def _keys(self) -> Keys:
        pager = self.prompt.detail if self.prompt.scrolls else self.transcript
        keys: Keys = {
            "enter": self._submit,
            "escape": self._escape,
            "ctrl+c": self._back_out,
            "shift+tab": self._next_mode,
            "ctrl+f": self.search,
            "ctrl+g": lambda: self.app.call_later(self._edit_outside),  # in the app's queue, so that an exit waits
            "ctrl+o": self.transcript.unfold_all,
            "ctrl+t": self._full_screen,
            "pageup": lambda: pager.turn_page(-1),
            "pagedown": lambda: pager.turn_page(1),
            "ctrl+up": lambda: pager.move(-1),
            "ctrl+down": lambda: pager.move(1),
            "ctrl+home": lambda: pager.go_to(TOP),
            "ctrl+end": lambda: pager.go_to(None),
        }
        if self.composer.folded_draft.text or self.composer.text:
            return keys
        if self.controller and self.controller.session.queued and not self._mode:
            keys["up"] = self.controller.session.unqueue
        return keys | {"ctrl+d": self._end_of_input, "tab": self._browse}

    def _after_typing(self, is_edit: bool) -> None:
        self.prompt.typed()
        if self._mode and not self._mode.typed():
            self.end_mode()
        if self._mode:
            self._frames.request()
        elif is_edit:
            self.completion.suggest()
        else:
            self.completion.close()
        self._frames.request(ATTACHMENTS_DELAY)

    def _complete(self) -> None:
        """Enter sends what is fully typed, runs the highlighted command, and fills in the highlighted file."""
        sends = self.completion.is_complete or self.completion.is_command
        if not self.completion.is_complete:
            self.completion.accept()
        if sends:
            self._submit()

    def _submit(self) -> None:
        self.completion.close()
        if self.controller and self.composer.contents.text.strip():
            self.controller.submit(self.composer.take().prompt())
            self.prompt.typed()
            self._hint_ends = 0.0
            self.transcript.go_to(None)

    def _escape(self) -> None:
        if self.controller and self.controller.session.busy:
            compacting = self.controller.session.activity == "compacting"
            self.controller.session.interrupt()
            self.hint("Stopped. The earlier messages are as they were." if compacting else "Stopped.")
        else:
            self.transcript.go_to(None)

    def _back_out(self) -> None:
        self.completion.close()
        if self.controller and self.controller.session.busy:
            self._escape()
        elif self.composer.take().text:
            self.hint("Draft cleared. Up brings it back.")
        else:
            self._leave_if_repeated("Press Ctrl+C again to quit.")

    def _end_of_input(self) -> None:
        if self.controller and self.controller.session.busy and not self.controller.demo_label:
            self._leave_if_repeated("Vera is working. Press Ctrl+D again to quit.")
        else:
            self._leave()

    def _leave_if_repeated(self, warning: str) -> None:
        if self._hint == warning and self._hint_ends > time.monotonic():
            self._hint_ends = 0.0
            self._leave()
        else:
            self.hint(warning)

    def _next_mode(self) -> None:
        if not self.controller:
            return
        session = self.controller.session
        if session.approves_all:
            session.set_mode("ask" if session.mode == "plan" else "plan")
            self.hint(_MODES["plan"] if session.mode == "plan" else "With --yes, everything goes ahead without asking.")
        else:
            modes = list(_MODES)
            session.set_mode(modes[(modes.index(session.mode) + 1) % len(modes)])
            self.hint(_MODES[session.mode])

    async def _edit_outside(self) -> None:
        from vera.tui.chat.editor import edit_outside

        try:
            draft = self.composer.contents
            self.composer.show(draft.rewritten(await edit_outside(self.app, draft.text)))
            self._frames.request()
        except VeraError as error:
            self.say(str(error), "error")

    def _full_screen(self) -> None:
        """Shows the open question, the chosen row, or else the last diff that is in sight or above."""
        from vera.tui.screens.page import FullScreen

        pager, prompt = self.transcript, self.prompt
        diffs = (block for block in reversed(pager.blocks[: pager.last_in_sight + 1]) if block.has_diff)
        if approval := prompt.approval:
            self.end_mode()
            screen = FullScreen(prompt.heading, prompt.whole(), prompt.answers, partial(prompt.choose_for, approval))
        elif block := next(diffs if pager.chosen is None else iter(pager.blocks[pager.chosen :]), None):
            screen = FullScreen("Full screen", block.make(unfolded=True))
        else:
            self.hint("There is no diff to show. Tab picks another row.")
            return
        self.app.call_later(self.app.push_screen(screen))

    def search(self, text: str = "") -> None:
        self._read(lambda: Search(self.transcript, self.composer, text))

    def _browse(self) -> None:
        self._read(lambda: Browse(self.transcript))

    def _read(self, begin: Callable[[], KeyMode]) -> None:
        if self.prompt.approval:
            self.app.notify("Answer the question first.")
        else:
            self.completion.close()
            self.end_mode()
            self._mode = begin()

    def _ask_why_not(self) -> None:
        self._mode = Refusal(self.prompt, self.composer)

    def end_mode(self) -> None:
        if self._mode:
            self._mode.close()
            self._mode = None
        self._frames.request()

    def on_approval_prompt_changed(self) -> None:
        self.end_mode()
        self._activity.display = not self.prompt.approval
        if self.prompt.approval:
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
        if self.prompt.approval:
            self.prompt.fit()

    def on_screen_resume(self) -> None:
        self.prompt.appear()
        self._frames.request()
