"""The model that does the work, and the one that writes summaries."""

from vera.config.settings import Settings
from vera.errors import ConfigError, UsageError
from vera.messages.chat import Model
from vera.providers.connect import connect
from vera.providers.endpoints import providers

NO_MODEL = "No model is set up. Choose one with /model, or give --model or --base-url; vera --demo needs none."
_NAMED = 5


class UnlistedModel(UsageError):
    """The server lists its models, and the one asked for is not among them."""

    def __init__(self, ref: str, listed: tuple[str, ...]) -> None:
        super().__init__(f"The server does not list {ref}. It has {', '.join(listed[:_NAMED])}.")


class Models:
    def __init__(self, settings: Settings, model: Model | None) -> None:
        self._settings = settings
        self.current = model or connect(settings)
        self._summarizers: dict[str, Model] = {}

    def active(self) -> Model:
        if self.current is None:
            raise ConfigError(NO_MODEL)
        return self.current

    def for_summaries(self) -> Model:
        ref = self._settings.config.compaction.model
        if not ref or (self.current and ref == self.current.ref):
            return self.active()
        if ref not in self._summarizers and (model := connect(self._settings, ref)):
            self._summarizers[ref] = model
        return self._summarizers[ref]

    @property
    def summarizes_itself(self) -> bool:
        """Whether a summary would go to the server that is doing the work."""
        other = self._settings.config.compaction.model
        return not other or other.partition("/")[0] == self.active().ref.partition("/")[0]

    async def look_up(self, ref: str, *, even_if_unlisted: bool) -> Model:
        model = connect(self._settings, ref)
        assert model is not None
        await model.describe()
        if model.info.listed_instead and not even_if_unlisted:
            await model.aclose()
            raise UnlistedModel(ref, model.info.listed_instead)
        return model

    def remember(self, ref: str) -> None:
        """For the next launch."""
        settings = self._settings
        if settings.config.base_url and ref.partition("/")[0] not in providers(settings):
            return  # a model at the address given for this run means nothing without it
        settings.release("model", "base_url")
        settings.save({"model": ref, "base_url": None})

    async def aclose(self) -> None:
        for model in filter(None, (self.current, *self._summarizers.values())):
            await model.aclose()
