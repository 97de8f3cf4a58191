"""What a conversation and its subagents share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from vera.config.keys import variables_without_keys
from vera.config.settings import Settings
from vera.errors import ConfigError
from vera.messages.chat import Model
from vera.messages.events import Changed, Event, Listener, Notice
from vera.messages.tooling import Approver
from vera.project import Project
from vera.providers.connect import connect
from vera.tools.mcp.hub import McpHub
from vera.tools.permissions.rules import Permissions
from vera.tools.shell.runner import CommandRunner

Activity = Literal["idle", "working", "compacting"]
NO_MODEL = "No model is set up. Choose one with /model, or give --model or --base-url; vera --demo needs none."


class Runtime:
    def __init__(
        self, settings: Settings, folder: Path, approver: Approver | None, approve_all: bool, model: Model | None
    ) -> None:
        self.settings = settings
        self.project = Project.around(folder)
        self.approver = approver
        self.model = model or connect(settings)
        self.permissions = Permissions(self.project, settings.paths, approve_all)
        self.mcp = McpHub(
            settings.config.mcp_servers, lambda text: self.emit(Notice(text)), variables_without_keys(settings.config)
        )
        self.runner = CommandRunner(self.project, settings)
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
