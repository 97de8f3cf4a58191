"""One session as the chat sees it: its feed of items, its running work, and what its commands ask for."""

import time
from typing import TYPE_CHECKING

from textual.content import Content

from vera.agent.session import Session
from vera.commands.lines import submit_line
from vera.commands.outcomes import Copy, Open, Outcome, Preview, Quit, Say, Show
from vera.commands.registry import COMMANDS
from vera.messages.events import Appended, Changed, Event, HandedBack, Reloaded
from vera.messages.tooling import Prompt
from vera.providers.discovery import Offer
from vera.tui.chat import status
from vera.tui.chat.completion import Choice
from vera.tui.chat.history import History
from vera.tui.chat.views import open_view
from vera.tui.chat.welcome import no_model_card
from vera.tui.transcript.feed import Feed

if TYPE_CHECKING:
    from vera.tui.app import VeraApp

LONG_TURN = 20.0  # seconds after which the user has probably looked away


class ChatController:
    def __init__(self, app: "VeraApp", session: Session, label: str = "") -> None:
        """`label` marks a demo in the status line."""
        self.session, self.label = session, label
        self._app, self._chat = app, app.chat
        self._usage: Content | None = None
        self._history = History(session.settings.paths.data_folder / "history" / f"{session.store.path.name}.jsonl")
        self.feed = Feed(session)
        self._was_busy = False
        session.approver = self._chat.prompt.ask
        session.listeners.append(self._listen)
        self._workers = [app.run_worker(session.start())]
        if not session.model:
            self._workers.append(app.run_worker(self._look_for_models()))

    def show(self) -> None:
        """Make this the session on screen."""
        chat = self._chat
        chat.end_mode()
        chat.controller, chat.transcript.items, chat.composer.past = self, self.feed.items, self._history
        chat.completion.folder = self.session.folder
        chat.completion.commands = [Choice(f"/{command.name}", command.summary) for command in COMMANDS]
        self._follow_theme()
        chat.transcript.go_to(None)
        chat.request_paint()

    def usage(self) -> Content:
        if self._usage is None:
            self._usage = status.usage(self.session)
        return self._usage

    def _listen(self, event: Event) -> None:
        self.feed.take(event)
        if isinstance(event, Appended | Changed | Reloaded):
            self._usage = None
        if isinstance(event, Changed):
            self._follow_theme()
            self._ring_when_done()
        elif isinstance(event, HandedBack):
            self._chat.composer.hand_back([prompt.text for prompt in event.prompts], event.refused)
        elif isinstance(event, Reloaded):
            self._chat.end_mode()
            self._chat.transcript.go_to(None)
        self._chat.request_paint()

    def _follow_theme(self) -> None:
        if not self.label or self.session.settings.is_set("theme"):
            self._app.theme = f"vera-{self.session.settings.config.theme}"

    def _ring_when_done(self) -> None:
        looked_away = not self._app.app_focus or time.monotonic() - self.session.busy_since > LONG_TURN
        if looked_away and self._was_busy and not self.session.busy:
            self._app.bell()
        self._was_busy = self.session.busy

    def submit(self, text: str, shown: str) -> None:
        submit_line(self.session, Prompt(text), shown, self._carry_out)

    def _carry_out(self, outcome: Outcome) -> None:
        match outcome:
            case Say():
                self._chat.say(outcome.text)
            case Copy():
                self._app.copy_to_clipboard(outcome.text)
            case Quit():
                self._app.leave()
            case Open(view="demo"):
                self._app.start_demo()
            case Open(view="search"):
                self._chat.search(outcome.argument)
            case Open() | Show() | Preview():
                open_view(self._app, self.session, outcome)

    async def _look_for_models(self) -> None:
        offers: list[Offer] = []
        self.feed.card = no_model_card(offers, searching=True)
        async for found in self._app.discover(self.session):
            if isinstance(found, list):
                offers += found
                self.feed.card = no_model_card(offers, searching=True)
                self._chat.request_paint()
        self.feed.card = no_model_card(offers, searching=False)
        self._chat.request_paint()

    async def close(self) -> None:
        for worker in self._workers:
            worker.cancel()
        await self.session.aclose()
        self.session.listeners.remove(self._listen)
