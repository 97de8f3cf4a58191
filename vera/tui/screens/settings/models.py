"""/model: the models that your keys and local servers offer, or any other by name."""

from collections.abc import Sequence
from contextlib import aclosing

from textual.content import Content

from vera.agent.models import UnlistedModel
from vera.agent.session import Session
from vera.config.units import round_size
from vera.providers.connect import connect
from vera.providers.discovery import Offer, Problem, discover
from vera.text import one_line
from vera.tui.screens.picker import Picker
from vera.tui.screens.settings.endpoint import EndpointScreen
from vera.tui.text import MUTED, cell, lines, matches, plain, ticked

ADD = "Add an endpoint or key…"
ACTIVE = "Default: the active model"
PROBLEMS_LISTED = 3


class ModelScreen(Picker[Offer | str, None]):
    """Lists models and nothing more: no message is sent to one until it is chosen."""

    def __init__(self, session: Session, *trail: str) -> None:
        super().__init__(session, *trail or ("Model",), placeholder="Search, or type PROVIDER/NAME")
        self._offers: dict[str, Offer] = {}
        self._problems: list[Problem] = []
        self._looking = True
        self._newest = ""  # the provider that was just added
        self._doubted = ""  # a name that its server does not list, which the user has been asked about

    def current(self) -> str | None:
        return self.session.model.ref if self.session.model else None

    def on_mount(self) -> None:
        self._look()

    def _look(self) -> None:
        self._problems, self._looking = [], True
        self.run_worker(self._discover(), exclusive=True)

    async def _discover(self) -> None:
        with self.reporting():
            async for found in discover(self.session.settings):
                if isinstance(found, Problem):
                    self._problems.append(found)
                else:
                    self._offers |= {offer.ref: offer for offer in found}
                self.reload()
        self._looking = False
        self.reload()

    def options(self, typed: str) -> Sequence[Offer | str]:
        found = [offer for offer in self._offers.values() if matches(typed, offer.ref)]
        wanted = typed or self.current()
        found.sort(key=lambda offer: (not offer.ref.startswith(f"{self._newest}/"), offer.ref != wanted))
        provider, _, name = typed.partition("/")
        if provider and name and " " not in typed and typed not in self._offers:
            found.append(Offer(typed, None, "as typed", None))
        return [*found, ADD]

    def draw(self, option: Offer | str, width: int) -> Content:
        if isinstance(option, str):
            return plain(option, "$primary")
        return Content.assemble(
            ticked(option.ref, option.ref == self.current(), width - 32),
            cell(round_size(option.window) if option.window else "?", 6, align="right"),
            "  ",
            cell(option.origin, 24, MUTED),
        )

    def explain(self, option: Offer | str) -> Content:
        notes = [
            plain(one_line(f"{problem.provider}: {problem.text}", 150), "$warning")
            for problem in self._problems[:PROBLEMS_LISTED]
        ]
        if not self._offers and not self._looking:
            advice = (
                "No models found. Start a local server such as Ollama, set a key variable such as "
                "ANTHROPIC_API_KEY or OPENAI_API_KEY, or add an endpoint or key here."
            )
            notes.append(plain(advice, MUTED))
        return lines(*notes)

    def aside(self) -> Content:
        return plain("looking for models…", MUTED) if self._looking else self.position()

    def keys(self) -> dict[str, str]:
        return {"↑↓": "move", "Enter": "choose", "End": "add an endpoint", "Esc": "back"}

    async def choose(self, option: Offer | str) -> None:
        if isinstance(option, str):
            await self.app.push_screen(EndpointScreen(self.session, self._added))
            return
        self.say(f"Looking up {option.ref}…")
        self.run_worker(self._pick(option), group="pick", exclusive=True)  # so that Escape still works

    async def _pick(self, offer: Offer) -> None:
        with self.reporting():
            if offer.provider:
                name = offer.ref.partition("/")[0]
                self.session.save_settings({f"providers.{name}": offer.provider.as_saved()})
            try:
                await self.use(offer.ref, even_if_unlisted=offer.ref == self._doubted)
            except UnlistedModel as doubt:
                self._doubted = offer.ref
                self.say(f"{doubt} Use it anyway? Enter says yes.", "$warning")
                return
            if self.is_active:
                self.dismiss(None)

    async def use(self, ref: str, *, even_if_unlisted: bool) -> None:
        await self.session.switch_model(ref, even_if_unlisted=even_if_unlisted)

    def _added(self, name: str) -> None:
        self._newest = name
        self.rows.cursor = 0
        self.say(f"Saved {name}. Choose one of its models, or type {name}/NAME.", "$success")
        self._look()


class SummaryModelScreen(ModelScreen):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Settings", "Auto-compact", "Summary model")

    def current(self) -> str | None:
        return self.session.settings.saved.compaction.model

    def options(self, typed: str) -> Sequence[Offer | str]:
        return super().options(typed) if typed else [ACTIVE, *super().options(typed)]

    async def choose(self, option: Offer | str) -> None:
        if option == ACTIVE:
            self.session.save_settings({"compaction.model": None})
            self.dismiss(None)
        else:
            await super().choose(option)

    async def use(self, ref: str, *, even_if_unlisted: bool) -> None:
        model = connect(self.session.settings, ref)  # so that a wrong name is refused now, not at the next summary
        assert model is not None
        async with aclosing(model):
            await model.describe()
        if model.info.listed_instead and not even_if_unlisted:
            raise UnlistedModel(ref, model.info.listed_instead)
        self.session.save_settings({"compaction.model": ref})
