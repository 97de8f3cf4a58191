"""What each key does in the chat. The composer has the focus, and offers every key here first."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from textual import events

from vera.errors import VeraError
from vera.tui.chat.approval import ApprovalPrompt
from vera.tui.chat.completion import Completion
from vera.tui.chat.composer import Composer
from vera.tui.chat.frames import Frames
from vera.tui.chat.key_modes import Browse, KeyMode, Keys, WhyNot
from vera.tui.chat.line import ActivityLine
from vera.tui.chat.plan import PlanPrompt
from vera.tui.chat.search import TranscriptSearch
from vera.tui.transcript.pager import TOP, Pager

if TYPE_CHECKING:
    from vera.agent.session import Session
    from vera.messages.tooling import WorkMode
    from vera.tui.chat.controller import ChatController

ATTACHMENTS_DELAY = 0.15  # seconds after a key, so that looking files up never holds back its echo
_MODES: dict["WorkMode", str] = {
    "ask": "Ask mode: Vera asks before it changes anything.",
    "edits": "Edits mode: changes inside the project go ahead without asking.",
    "plan": "Plan mode: Vera changes nothing, and answers with a plan.",
}


async def _show_protection(session: "Session") -> None:
    """Whoever picks a mode should see whether a sandbox stands behind it."""
    await session.runner.start()
    session.runner.sandbox()  # says so if there is none
    session.changed()


class ChatKeys:
    def __init__(
        self,
        *,
        transcript: Pager,
        activity: ActivityLine,
        plan: PlanPrompt,
        prompt: ApprovalPrompt,
        completion: Completion,
        composer: Composer,
        frames: Frames,
        opened: asyncio.Event,
        leave: Callable[[], None],
    ) -> None:
        self.mode: KeyMode | None = None
        self._transcript, self._activity, self._plan, self._prompt = transcript, activity, plan, prompt
        self._completion, self._composer = completion, composer
        self._frames, self._opened, self._leave = frames, opened, leave
        self._controller: ChatController | None = None

    def follow(self, controller: "ChatController") -> None:
        self._controller = controller
        self.end_mode()

    async def intercept(self, event: events.Key | events.Paste) -> bool:
        """Whether the chat took the key or paste, and so the composer should not."""
        key = event.key if isinstance(event, events.Key) else "paste"
        if not self._composer.screen.is_active and isinstance(event, events.Key):
            # It was typed ahead, for the screen that a command opened.
            return self._composer.app.post_message(events.Key(key, event.character))
        if not self.mode and (self._prompt.offer(key, event.time) or self._plan.offer(key)):
            return True
        if key in ("enter", "shift+tab"):
            await self._opened.wait()
        action = self._menu_keys().get(key) or self._keys().get(key)
        if action:
            action()
            self._frames.request()
            await asyncio.sleep(0)  # a command starts before the next key is looked at
        else:
            is_edit = isinstance(event, events.Key) and (event.is_printable or key == "backspace")
            self._composer.call_next(self._after_typing, is_edit)
        return bool(action)

    def _menu_keys(self) -> Keys:
        """The keys that a mode or the completion menu takes for itself while it is open."""
        if self.mode:
            return self.mode.keys() | {"escape": self.end_mode, "ctrl+c": self.end_mode}
        if (menu := self._completion).display:
            moves: Keys = {"up": lambda: menu.move(-1), "down": lambda: menu.move(1)}
            return moves | {"tab": menu.accept, "enter": self._complete, "escape": menu.close}
        return {}

    def _keys(self) -> Keys:
        pager = self._prompt.detail if self._prompt.scrolls else self._transcript
        keys: Keys = {
            "enter": self._submit,
            "escape": self._escape,
            "ctrl+c": self._back_out,
            "shift+tab": self._next_mode,
            "ctrl+f": self.search,
            # In the app's queue, so that an exit waits for it.
            "ctrl+g": lambda: self._composer.app.call_later(self._edit_outside),
            "ctrl+o": self._transcript.unfold_all,
            "ctrl+t": self._full_screen,
            "pageup": lambda: pager.turn_page(-1),
            "pagedown": lambda: pager.turn_page(1),
            "ctrl+up": lambda: pager.move(-1),
            "ctrl+down": lambda: pager.move(1),
            "ctrl+home": lambda: pager.go_to(TOP),
            "ctrl+end": lambda: pager.go_to(None),
        }
        if self._composer.folded_draft.text or self._composer.text:
            return keys
        if self._controller and self._controller.session.queued and not self.mode:
            keys["up"] = self._controller.session.unqueue
        return keys | {"ctrl+d": self._end_of_input, "tab": self._browse}

    def _after_typing(self, is_edit: bool) -> None:
        self._prompt.typed()
        if self.mode and not self.mode.typed():
            self.end_mode()
        if is_edit and not self.mode:
            self._completion.suggest()
        else:
            self._completion.close()
        self._frames.request(0.0 if self.mode else ATTACHMENTS_DELAY)

    def _complete(self) -> None:
        """Enter sends what is fully typed, runs the highlighted command, and fills in the highlighted file."""
        sends = self._completion.is_complete or self._completion.is_command
        if not self._completion.is_complete:
            self._completion.accept()
        if sends:
            self._submit()

    def _submit(self) -> None:
        self._completion.close()
        if self._controller and self._composer.contents.text.strip():
            self._controller.submit(self._composer.take().prompt())
            self._prompt.typed()
            self._activity.hint("")
            self._transcript.go_to(None)

    def _escape(self) -> None:
        if self._controller and self._controller.session.busy:
            compacting = self._controller.session.activity == "compacting"
            self._controller.session.interrupt()
            self._activity.hint("Stopped. The earlier messages are as they were." if compacting else "Stopped.")
        else:
            self._transcript.go_to(None)

    def _back_out(self) -> None:
        self._completion.close()
        if self._controller and self._controller.session.busy:
            self._escape()
        elif self._composer.take().text:
            self._activity.hint("Draft cleared. Up brings it back.")
        else:
            self._leave_if_repeated("Press Ctrl+C again to quit.")

    def _end_of_input(self) -> None:
        if self._controller and self._controller.session.busy and not self._controller.demo_label:
            self._leave_if_repeated("Vera is working. Press Ctrl+D again to quit.")
        else:
            self._leave()

    def _leave_if_repeated(self, warning: str) -> None:
        if self._activity.current_hint == warning:
            self._activity.hint("")
            self._leave()
        else:
            self._activity.hint(warning)

    def _next_mode(self) -> None:
        if not self._controller:
            return
        session = self._controller.session
        if session.approves_all:
            session.set_mode("ask" if session.mode == "plan" else "plan")
            self._activity.hint(
                _MODES["plan"] if session.mode == "plan" else "With --yes, everything goes ahead without asking."
            )
        else:
            modes = list(_MODES)
            session.set_mode(modes[(modes.index(session.mode) + 1) % len(modes)])
            self._composer.run_worker(_show_protection(session))
            self._activity.hint(_MODES[session.mode])

    async def _edit_outside(self) -> None:
        from vera.tui.chat.editor import edit_outside

        try:
            draft = self._composer.contents
            self._composer.show(draft.rewritten(await edit_outside(self._composer.app, draft.text)))
            self._frames.request()
        except VeraError as error:
            if self._controller:
                self._controller.session.notify(str(error), "error")

    def _full_screen(self) -> None:
        """Shows the open question, the chosen row, or else the last diff that is in sight or above."""
        from vera.tui.screens.page import FullScreen

        pager, prompt = self._transcript, self._prompt
        diffs = (block for block in reversed(pager.blocks[: pager.last_in_sight + 1]) if block.has_diff)
        if approval := prompt.approval:
            self.end_mode()
            screen = FullScreen(prompt.heading, prompt.whole(), prompt.answers, partial(prompt.choose_for, approval))
        elif block := next(diffs if pager.chosen is None else iter(pager.blocks[pager.chosen :]), None):
            screen = FullScreen("Full screen", block.make(unfolded=True))
        else:
            self._activity.hint("There is no diff to show. Tab picks another row.")
            return
        self._composer.app.call_later(self._composer.app.push_screen(screen))

    def search(self, text: str = "") -> None:
        self._read(lambda: TranscriptSearch(self._transcript, self._composer, text))

    def _browse(self) -> None:
        self._read(lambda: Browse(self._transcript))

    def _read(self, begin: Callable[[], KeyMode]) -> None:
        if self._prompt.approval:
            self._composer.app.notify("Answer the question first.")
        else:
            self._completion.close()
            self.end_mode()
            self.mode = begin()

    def ask_why_not(self) -> None:
        self.mode = WhyNot(self._prompt, self._composer)

    def end_mode(self) -> None:
        if self.mode:
            self.mode.close()
            self.mode = None
        self._frames.request()
