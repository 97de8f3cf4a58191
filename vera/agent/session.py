"""What a front end drives: the open conversation, the model, and the things that a user can do to them."""

import asyncio
import json
from functools import partial
from pathlib import Path
from typing import Any, Literal

from vera.agent.calls import INTERRUPTED
from vera.agent.loop import Agent
from vera.agent.runtime import Runtime
from vera.agent.spend import Spend
from vera.agent.subagent import run_subagent
from vera.config.policy import Policy
from vera.config.settings import Settings
from vera.config.units import round_size
from vera.context.cap import Batch
from vera.context.manager import ContextManager
from vera.errors import ModelError, StoreError, UsageError, VeraError
from vera.messages.chat import Image, Model, ToolCall
from vera.messages.entries import Attachment, ChangeEntry, NoticeEntry, ResultEntry, RewindEntry, UserEntry
from vera.messages.events import Changed, Notice, Reloaded, ToolProgress, ToolStarted
from vera.messages.tooling import Approver, FileChange, ToolOutput
from vera.providers.connect import connect
from vera.providers.endpoints import providers
from vera.store.conversation import Conversation
from vera.store.conversations import ConversationStore, StoredConversation
from vera.text import encodable, plural
from vera.tools.files.undo import undo_changes
from vera.tools.instructions import project_instructions

MAX_MESSAGE = 16 * 1024**2  # characters; four times the largest window


class Session(Runtime):
    def __init__(
        self,
        settings: Settings,
        folder: Path,
        *,
        approver: Approver | None = None,
        approve_all: bool = False,
        model: Model | None = None,
    ) -> None:
        super().__init__(settings, folder, approver, approve_all, model)
        self.store = ConversationStore(settings.paths.conversations, folder)
        self.queued: list[str] = []
        self._load(self.store.start())

    def _load(self, conversation: Conversation) -> None:
        instructions, self._unsaid = project_instructions(self.folder, self.permissions)
        run_task = partial(run_subagent, self, conversation, instructions)
        self.agent = Agent(self, conversation, instructions, self.emit, run_task, partial(self.doing, "compacting"))
        self._spend = Spend()
        for entry in conversation.entries:
            self._spend.add(entry)
        conversation.observers.insert(0, self._spend.add)

    @property
    def conversation(self) -> Conversation:
        return self.agent.conversation

    @property
    def context(self) -> ContextManager:
        return self.agent.context

    @property
    def policy(self) -> Policy:
        return self.agent.state.policy

    def spend(self) -> Spend:
        return self._spend

    def meter(self) -> str:
        if self.model is None:
            return "ctx –"
        figure, window = self.context.request_tokens(), self.policy.window
        return f"ctx {figure / window:.0%}" if window else f"ctx {round_size(figure)}"

    async def start(self) -> None:
        self.mcp.start()
        self._say_what_is_unsaid()
        if self.model:
            await self.model.describe()
        self.emit(Changed())

    def _say_what_is_unsaid(self) -> None:
        while self._unsaid:
            self.emit(Notice(self._unsaid.pop(0)))

    def require_idle(self, what: str) -> None:
        if self.activity != "idle":
            raise VeraError(f"{what} runs between turns. Try again once this one finishes.")

    async def send(self, text: str, piped: str = "") -> bool:
        """One whole turn; False if it failed, with a notice. VeraError means that the message was not taken."""
        self.require_idle("Sending")
        with self.doing("working"):
            await self.active_model().describe()
            await self._admit(text, "typed", [ToolOutput(piped, subject="stdin")] if piped else [])
            try:
                await self.agent.answer(self._admit_queued)
                if self.approver:  # someone is there to go on
                    self.context.compactor.look_ahead()
            except VeraError as error:
                self._report(error)
                return False
        return True

    async def _admit(self, text: str, origin: Literal["typed", "queued"], given: list[ToolOutput]) -> None:
        if len(text) > MAX_MESSAGE:
            raise UsageError(f"Not sent: a message may have {MAX_MESSAGE:,} characters, and this has {len(text):,}.")
        if not text.strip() and not given:
            raise UsageError("The message is empty.")
        named, images = await self.agent.toolbox.attach(text)
        self._log_message(text, origin, given + named, images)

    def _log_message(
        self,
        text: str,
        origin: Literal["typed", "queued", "shell"],
        outputs: list[ToolOutput],
        images: tuple[Image, ...] = (),
    ) -> None:
        self.agent.calls.close_lost_calls()
        batch = Batch(self.policy, len(outputs), self.conversation.outputs)
        capped = ((output, batch.cap(output, outputs[index:])) for index, output in enumerate(outputs, 1))
        attachments = tuple(Attachment(output.subject, part.text, part.saved) for output, part in capped)
        self.context.admit(UserEntry(text=encodable(text), origin=origin, attachments=attachments, images=images))

    def _report(self, error: VeraError) -> None:
        failure: Literal["model"] | None = "model" if isinstance(error, ModelError) else None
        notice = NoticeEntry(text=encodable(str(error)), level="error", failure=failure, model=self.active_model().ref)
        try:
            self.conversation.append(notice)
        except StoreError:
            self.emit(Notice(notice.text))

    def queue(self, text: str) -> None:
        self.queued.append(text)
        self.emit(Changed())

    def take_queued(self) -> list[str]:
        taken, self.queued = self.queued, []
        self.emit(Changed())
        return taken

    async def _admit_queued(self) -> None:
        while self.queued:
            try:
                await self._admit(self.queued[0], "queued", [])
            except VeraError:
                return  # it stays queued, and is refused with the reason when the turn is over
            del self.queued[:1]
            self.emit(Changed())

    async def shell(self, command: str) -> None:
        """Run the user's own command. The model sees it and its output with the next message."""
        self.require_idle("A command")
        action = self.agent.toolbox.prepare_shell(command)
        with self.doing("working"):
            self.emit(ToolStarted(call := ToolCall("shell", "bash", json.dumps({"command": command}))))
            try:
                output = await action.run(lambda text: self.emit(ToolProgress(call.id, text)))
            except asyncio.CancelledError:
                self._log_message(f"!{command}", "shell", [action.declined(INTERRUPTED)])
                raise
            self._log_message(f"!{command}", "shell", [output])

    def save_settings(self, changes: dict[str, Any]) -> None:
        self.settings.save(changes)
        self.emit(Changed())

    async def switch_model(self, ref: str) -> None:
        """Use this model from the next request on, and at the next launch."""
        self.require_idle("Switching models")
        model = connect(self.settings, ref)
        assert model is not None
        await model.describe()
        self.require_idle("Switching models")
        self.context.compactor.abandon()
        self.agent.state.suspected_limit = None
        previous, self.model = self.model, model
        self.emit(Changed())
        self._remember_model(ref)
        if self.context.request_tokens() > self.policy.trigger and self.conversation.live:
            self.emit(
                Notice(
                    f"The conversation takes {self.context.request_tokens():,} tokens and {model.ref} has a window of "
                    f"{self.policy.working_window:,}, so it will be compacted before the next request."
                )
            )
        if previous:
            await previous.aclose()

    def _remember_model(self, ref: str) -> None:
        if self.settings.config.base_url and ref.partition("/")[0] not in providers(self.settings):
            return  # a model at the address given for this run means nothing without it
        self.settings.release("model", "base_url")
        try:
            self.save_settings({"model": ref, "base_url": None})
        except VeraError as error:
            self.emit(Notice(f"The model was switched for this run only. {error}"))

    def new(self) -> None:
        self.require_idle("Starting a conversation")
        self._replace(self.store.start())

    def resume(self, listing: StoredConversation) -> None:
        self.require_idle("Resuming a conversation")
        if listing.path != self.conversation.path:
            self._replace(Conversation.open(listing.path))

    def _replace(self, conversation: Conversation) -> None:
        self.agent.close()
        self.permissions.forget()
        self._load(conversation)
        self.emit(Reloaded())
        if self.listeners:
            self._say_what_is_unsaid()

    def rewind_points(self) -> list[UserEntry]:
        return [e for e in self.conversation.live if isinstance(e, UserEntry) and e.origin in ("typed", "queued")]

    def changes_since(self, entry_id: int) -> list[FileChange]:
        results = (e for e in self.conversation.live if e.id > entry_id and isinstance(e, ResultEntry | ChangeEntry))
        return [change for result in results for change in result.changes]

    def rewind(self, entry_id: int, undo_files: bool) -> str:
        """Go back to just before a message, and say what became of the files."""
        self.require_idle("Rewinding")
        changes = self.changes_since(entry_id)
        self.context.compactor.abandon()
        self.conversation.append(RewindEntry(target=entry_id))
        self.emit(Reloaded())
        lines = ["Rewound. Files are as they were left."]
        if undo_files:
            restored, left = undo_changes(changes, self.conversation.outputs)
            lines = [f"Rewound, and restored {plural(len(restored), 'file')}.", *(f"Not undone: {why}" for why in left)]
        return "\n".join((*lines, "The effects of commands are not undone."))

    async def aclose(self) -> None:
        self.agent.close()
        await super().aclose()
