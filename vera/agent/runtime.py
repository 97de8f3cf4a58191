"""What a conversation and its subagents share."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypedDict

from vera.agent.guidance import Guidance
from vera.agent.limits import Allowance, Limits
from vera.agent.models import Models
from vera.checkpoints.checkpoints import Checkpoints
from vera.config.keys import variables_without_keys
from vera.config.settings import Settings
from vera.messages.chat import Model
from vera.messages.events import Changed, Event, Level, Listener, Notice
from vera.messages.tooling import Approver, WorkMode
from vera.project import Project
from vera.secrets.masking import Masker
from vera.store.conversation import Conversation
from vera.tools.mcp.hub import McpHub
from vera.tools.permissions.rules import Permissions
from vera.tools.shell.runner import CommandRunner

Activity = Literal["idle", "working", "compacting"]
PARALLEL_SUBAGENTS = 8


class Options(TypedDict, total=False):
    """What a front end settles for the whole of its run."""

    approve_all: bool
    mode: WorkMode | None  # without one, each conversation is in its own
    limits: Limits
    is_headless: bool


class Runtime:
    def __init__(
        self, settings: Settings, folder: Path, options: Options, approver: Approver | None, model: Model | None
    ) -> None:
        self.settings = settings
        self.options = options
        self.approver = approver
        self.project = Project.around(folder)
        self.models = Models(settings, model)
        self.masker = Masker(settings, self.project)
        self.permissions = Permissions(
            self.project, settings.paths, options.get("approve_all", False), warn=self.warn_once
        )
        self.listeners: list[Listener] = []
        self.activity: Activity = "idle"
        self.limits = options.get("limits", Limits())
        self.allowance = Allowance(self.limits, lambda: None)
        self.subagent_slots = asyncio.Semaphore(PARALLEL_SUBAGENTS)
        self._held_notices: list[Notice] | None = []  # until a front end is there to hear them
        self._warned: set[str] = set()
        self.guidance = Guidance(
            self.project, settings.paths.config_folder, self.masker, self.permissions, self.warn_once
        )
        roots = () if self.project.is_too_wide else (self.project.root,)
        variables = variables_without_keys(settings.config)
        self.mcp = McpHub(settings.config.mcp_servers, self.notify, variables, roots=roots, mask=self.masker.mask)

    def enter(self, conversation: Conversation) -> None:
        """Set up what lasts for one conversation."""
        self.permissions.attach(conversation)
        self.permissions.mode = self.options.get("mode") or self.permissions.mode
        self.checkpoints = Checkpoints(self.project, conversation, self.settings.paths.data_folder)
        self.runner = CommandRunner(
            self.project, self.settings, notify=self.notify, changed=self.changed, shown=self.guidance.skill_folders
        )

    def leave(self) -> None:
        self.runner.close()
        self.checkpoints.close()

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def changed(self) -> None:
        self.emit(Changed())

    def notify(self, text: str, level: Level = "info") -> None:
        notice = Notice(self.masker.mask(text), level)
        if self._held_notices is None:
            self.emit(notice)
        else:
            self._held_notices.append(notice)

    def notify_if_unattended(self, text: str) -> None:
        """For what a user at the screen would see anyway."""
        if self.approver is None:
            self.notify(text, "warning")

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.notify(text, "warning")

    def release_notices(self) -> None:
        held, self._held_notices = self._held_notices or [], None
        for notice in held:
            self.emit(notice)

    @contextmanager
    def doing(self, activity: Activity) -> Iterator[None]:
        before, self.activity = self.activity, activity
        self.changed()
        try:
            yield
        finally:
            self.activity = before
            self.changed()

    async def aclose(self) -> None:
        await self.runner.aclose()
        self.checkpoints.close()
        await self.mcp.aclose()
        await self.models.aclose()
