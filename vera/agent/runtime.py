"""What a conversation and its subagents share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from vera.config.keys import secret_variables
from vera.config.settings import Settings
from vera.errors import ConfigError
from vera.messages.chat import Model
from vera.messages.events import Changed, Event, Listener, Notice
from vera.messages.tooling import Approver
from vera.providers.connect import connect
from vera.tools.mcp.hub import McpHub
from vera.tools.permissions.rules import Permissions

Activity = Literal["idle", "working", "compacting"]
NO_MODEL = "No model is set up. Choose one with /model, or give --model or --base-url; vera --demo needs none."


class Runtime:
    def __init__(
        self, settings: Settings, folder: Path, approver: Approver | None, approve_all: bool, model: Model | None
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.approver = approver
        self.model = model or connect(settings)
        self.permissions = Permissions(folder, settings.paths, approve_all)
        self.mcp = McpHub(settings.config.mcp_servers, lambda text: self.emit(Notice(text)), self.hidden_variables)
        self.listeners: list[Listener] = []
        self.activity: Activity = "idle"
        self._summarizers: dict[str, Model] = {}

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    @contextmanager
    def doing(self, activity: Activity) -> Iterator[None]:
        before, self.activity = self.activity, activity
        self.emit(Changed())
        try:
            yield
        finally:
            self.activity = before
            self.emit(Changed())

    def hidden_variables(self) -> frozenset[str]:
        return secret_variables(self.settings.config)

    def active_model(self) -> Model:
        if self.model is None:
            raise ConfigError(NO_MODEL)
        return self.model

    def summary_model(self) -> Model:
        ref = self.settings.config.compaction.model
        if not ref or (self.model and ref == self.model.ref):
            return self.active_model()
        if ref not in self._summarizers and (model := connect(self.settings, ref)):
            self._summarizers[ref] = model
        return self._summarizers[ref]

    async def aclose(self) -> None:
        await self.mcp.aclose()
        for model in filter(None, (self.model, *self._summarizers.values())):
            await model.aclose()
