"""The Textual application: it paints the chat at once, loads the session behind it, and closes it at the end."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType
from textual.driver import Driver
from textual.filter import LineFilter, NoColor
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.worker import Worker

from vera.errors import VeraError
from vera.text import clean, plural
from vera.tui.chat.draft import Draft
from vera.tui.chat.screen import ChatScreen
from vera.tui.internals import QuietApp
from vera.tui.theme import PALETTES
from vera.tui.transcript.pager import Pager

if TYPE_CHECKING:
    from vera.agent.session import Session
    from vera.commands.outcomes import Outcome
    from vera.demo.tour import Tour
    from vera.tui.chat.controller import ChatController

_NO_COLOUR = [NoColor()]


class VeraApp(QuietApp):
    TITLE = "Vera"
    ENABLE_COMMAND_PALETTE = False  # Textual's own loses keys that are typed ahead
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "simulate_key('escape')", show=False),
        Binding("ctrl+p", "palette", show=False),
    ]

    def __init__(
        self,
        open_session: Callable[[], "Session"],
        *,
        first_message: str = "",
        pick_conversation: bool = False,
        demo: bool = False,
        driver_class: type[Driver] | None = None,
    ) -> None:
        super().__init__(driver_class)
        for name, palette in PALETTES.items():
            self.register_theme(palette.theme(name, colour=not self.no_color))
        self.theme = "vera-dark"
        self.chat = ChatScreen(self.leave)
        self.home: ChatController | None = None  # the user's own session, as opposed to a demo
        self._open_session, self._pick_conversation, self._demo_only = open_session, pick_conversation, demo
        self._first_message = first_message
        self._demo: tuple[Worker[None], AsyncExitStack] | None = None

    def get_default_screen(self) -> Screen[None]:
        return self.chat

    def on_ready(self) -> None:
        self.app_resume_signal.subscribe(self, lambda _: self.screen.refresh())  # back from Ctrl+Z, to a blank screen
        if self._demo_only:
            self.start_demo()
        else:
            self.run_worker(self._open())

    async def _load(self, open_session: Callable[[], "Session"], demo_label: str = "") -> "ChatController":
        def load() -> "Session":
            import_module("vera.tui.chat.controller")
            return open_session()

        session = await asyncio.to_thread(load)
        from vera.tui.chat.controller import ChatController

        controller = ChatController(session, self._carry_out, demo_label)
        self.chat.show(controller)
        self.run_worker(session.start(), group=demo_label)
        if not session.model:
            self.run_worker(controller.look_for_models(), group=demo_label)
        return controller

    async def _close(self, controller: "ChatController") -> None:
        self.workers.cancel_group(self, controller.demo_label)
        await controller.session.aclose()

    async def _open(self) -> None:
        try:
            self.home = await self._load(self._open_session)
        except VeraError as error:
            self.failure = error
            self.exit()
        finally:
            self.chat.opened.set()
        if self.home and not self._pick_conversation:
            self.run_command(self._first_message)
            return
        if self._first_message:  # it waits for its conversation, or for the last words after a failure
            self.chat.composer.hand_back([Draft.by_hand(self._first_message)])
        self.run_command("/resume")

    def start_demo(self) -> None:
        if self._demo:
            self.chat.say("This is the demo already. Ctrl+D leaves it.")
        elif self.home and self.home.session.activity != "idle":
            self.chat.say("The demo starts between turns. Try again once this one finishes.")
        else:
            closing = AsyncExitStack()
            self._demo = self.run_worker(self._play_demo(closing)), closing

    async def _play_demo(self, closing: AsyncExitStack) -> None:
        tour: Tour = (await asyncio.to_thread(import_module, "vera.demo.tour")).Tour()
        closing.callback(tour.close)
        way_out = "Ctrl+D goes back" if self.home else "Ctrl+D quits"
        controller = await self._load(tour.open_session, f"DEMO, a scripted stand-in · {way_out}")
        closing.push_async_callback(self._close, controller)

        async def send(text: str) -> None:
            if not await controller.session.send_when_free(Draft.by_hand(text).prompt()):
                self.chat.say("The tour has stopped. You can go on typing, and open any screen.")
                raise asyncio.CancelledError

        await tour.play(send, self._peek)

    async def _peek(self, line: str, seconds: float) -> None:
        """Open a command's screen for a while, unless the user has one open."""
        if self.chat.is_active:
            self.run_command(line)
            await asyncio.sleep(seconds / 4)
            opened = self.screen
            await asyncio.sleep(seconds * 3 / 4)
            if opened is self.screen and opened is not self.chat:
                await self.pop_screen()

    async def _end_demo(self) -> None:
        if self._demo:
            (playing, closing), self._demo = self._demo, None
            playing.cancel()
            await closing.aclose()

    def leave(self) -> None:
        """Go back from a demo, or else quit."""
        if self._demo and self.home:
            self.chat.show(self.home)
            self.call_later(self._end_demo)
        else:
            self.exit()

    async def on_unmount(self) -> None:
        await self._end_demo()
        if self.home:
            await self._close(self.home)
            self.home.history.add(self.chat.composer.draft)

    def run_command(self, line: str | None) -> None:
        if line and self.chat.controller:
            self.chat.controller.submit(Draft.by_hand(line).prompt())

    def _carry_out(self, outcome: "Outcome") -> None:
        from vera.commands.outcomes import Copy, Open, Preview, Quit, Say, Show

        match outcome:
            case Say():
                self.chat.say(outcome.text)
            case Copy():
                self.copy_to_clipboard(outcome.text)
            case Quit():
                self.leave()
            case Open(view="demo"):
                self.start_demo()
            case Open(view="search"):
                self.chat.keys.search(outcome.argument)
            case Open() | Show() | Preview() if self.chat.controller:
                from vera.tui.views import screen_for

                closed = self.chat.rewound if outcome == Open("rewind") else None
                # The app waits for the screen before it takes another key.
                self.call_later(self.push_screen(screen_for(self.chat.controller.session, outcome), closed))

    def action_palette(self) -> None:
        if self.chat.is_active and self.chat.controller:
            from vera.tui.screens.palette import PaletteScreen

            self.chat.keys.end_mode()
            self.call_later(self.push_screen(PaletteScreen(self.chat.controller.session), self.run_command))

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Textual would answer NO_COLOR with shades of grey, which are colours still."""
        return _NO_COLOUR if self.no_color else super().get_line_filters()

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        super().notify(clean(message), title=clean(title), severity=severity, timeout=timeout, markup=False)

    def on_pager_selected(self, event: Pager.Selected) -> None:
        self.copy_to_clipboard(event.text)

    def copy_to_clipboard(self, text: str) -> None:
        if text:
            super().copy_to_clipboard(text)
            self.run_worker(self._copy_natively(text))

    async def _copy_natively(self, text: str) -> None:
        from vera.tui.clipboard import copy_natively

        if await copy_natively(text):
            self.chat.activity.hint(f"Copied {plural(len(text), 'character')}.")
        else:
            self.chat.activity.hint("Asked the terminal to copy. If it did not: Shift+drag, or /export.")
