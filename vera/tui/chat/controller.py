"""One session as the chat sees it. The screen reads this, and this knows nothing of the screen."""

from collections.abc import Callable

from textual.content import Content

from vera.agent.session import Session
from vera.commands.lines import submit_line
from vera.commands.outcomes import Outcome
from vera.commands.registry import commands_for
from vera.messages.events import Appended, Changed, Event, Reloaded
from vera.messages.tooling import Prompt
from vera.providers.discovery import Offer, discover
from vera.tui.chat.completion import Suggestion
from vera.tui.chat.draft import Draft
from vera.tui.chat.input_history import InputHistory
from vera.tui.chat.status import Status, attachments, progress, status_of
from vera.tui.transcript.feed import Feed
from vera.tui.transcript.welcome import no_model_card


class ChatController:
    def __init__(self, session: Session, carry_out: Callable[[Outcome], None], demo_label: str = "") -> None:
        """`carry_out` does what a command asks for."""
        self.session, self.demo_label = session, demo_label
        self.feed = Feed(session)
        self.history = InputHistory(session.settings.paths.data_folder / "history" / f"{session.store.path.name}.jsonl")
        self._carry_out = carry_out
        self._status: Status | None = None
        session.listeners.append(self._listen)

    def _listen(self, event: Event) -> None:
        self.feed.take(event)
        if isinstance(event, Appended | Changed | Reloaded):
            self._status = None

    def status(self) -> Status:
        if self._status is None:
            self._status = status_of(self.session, self.demo_label)
        return self._status

    def progress(self) -> tuple[Content, Content]:
        return progress(self.session, self.feed)

    def attachments(self, draft: Draft) -> tuple[Content, Content]:
        return attachments(self.session, draft)

    def commands(self) -> list[Suggestion]:
        return [Suggestion(f"/{command.name}", command.summary) for command in commands_for(self.session)]

    def submit(self, prompt: Prompt) -> None:
        submit_line(self.session, prompt, self._carry_out)

    async def look_for_models(self) -> None:
        offers: list[Offer] = []
        self._show_offers(offers, searching=True)
        async for found in discover(self.session.settings):
            if isinstance(found, list):
                offers += found
                self._show_offers(offers, searching=True)
        self._show_offers(offers, searching=False)

    def _show_offers(self, offers: list[Offer], *, searching: bool) -> None:
        self.feed.show_card(no_model_card(offers, searching=searching))
        self.session.changed()
