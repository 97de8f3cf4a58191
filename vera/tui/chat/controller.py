"""One session as the chat sees it. The screen reads this, and this knows nothing of the screen."""

from collections.abc import Callable, Sequence

from textual.content import Content

from vera.agent.session import Session
from vera.commands.lines import submit_line
from vera.commands.outcomes import Outcome
from vera.commands.registry import COMMANDS
from vera.messages.events import Appended, Changed, Event, Reloaded
from vera.messages.tooling import Prompt
from vera.providers.discovery import LocalServer, Offer, discover
from vera.tui.chat import status
from vera.tui.chat.completion import Suggestion
from vera.tui.chat.input_history import InputHistory
from vera.tui.transcript.feed import Feed
from vera.tui.transcript.welcome import no_model_card


class ChatController:
    def __init__(self, session: Session, carry_out: Callable[[Outcome], None], demo_label: str = "") -> None:
        """`carry_out` does what a command asks for."""
        self.session, self.demo_label = session, demo_label
        self.feed = Feed(session)
        self.history = InputHistory(session.settings.paths.data_folder / "history" / f"{session.store.path.name}.jsonl")
        self._carry_out = carry_out
        self._usage: Content | None = None
        session.listeners.append(self._listen)

    def _listen(self, event: Event) -> None:
        self.feed.take(event)
        if isinstance(event, Appended | Changed | Reloaded):
            self._usage = None

    def usage(self) -> Content:
        if self._usage is None:
            self._usage = status.usage(self.session)
        return self._usage

    def commands(self) -> list[Suggestion]:
        return [Suggestion(f"/{command.name}", command.summary) for command in COMMANDS]

    def submit(self, prompt: Prompt) -> None:
        """A line is a command only if its `/` or `!` was typed."""
        start = len(prompt.text) - len(prompt.text.lstrip())
        if prompt.typed is None or prompt.typed[start : start + 1].strip():
            submit_line(self.session, prompt, prompt.text, self._carry_out)
        else:
            self.session.submit(prompt)

    async def look_for_models(self, servers: Sequence[LocalServer]) -> None:
        offers: list[Offer] = []
        self._show_offers(offers, searching=True)
        async for found in discover(self.session.settings, servers):
            if isinstance(found, list):
                offers += found
                self._show_offers(offers, searching=True)
        self._show_offers(offers, searching=False)

    def _show_offers(self, offers: list[Offer], *, searching: bool) -> None:
        self.feed.show_card(no_model_card(offers, searching=searching))
        self.session.changed()
