"""What a front end drives: the open conversation, the model, and the things that a user can do to them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

from vera.agent.calls import INTERRUPTED
from vera.agent.loop import Agent
from vera.agent.runtime import Activity, Runtime
from vera.agent.spend import Spend
from vera.agent.subagent import run_subagent
from vera.agent.turns import Turns, Work
from vera.config.policy import Policy
from vera.config.settings import Settings
from vera.config.units import round_size
from vera.context.cap import Batch
from vera.context.manager import ContextManager
from vera.errors import ModelError, StoreError, UsageError, VeraError
from vera.messages.chat import Image, Model, ToolCall
from vera.messages.entries import Attachment, ChangeEntry, NoticeEntry, ResultEntry, RewindEntry, UserEntry
from vera.messages.events import Changed, HandedBack, Notice, Reloaded, ToolProgress, ToolStarted
from vera.messages.tooling import Approver, FileChange, Prompt, ToolOutput, WorkMode
from vera.providers.connect import connect
from vera.providers.endpoints import providers
from vera.store.conversation import Conversation
from vera.store.conversations import ConversationStore, StoredConversation
from vera.text import encodable, plural
from vera.tools.attachments import attach
from vera.tools.files.undo import undo_changes
from vera.tools.instructions import project_instructions
from vera.tools.shell.bash import prepare_own_command

MAX_MESSAGE = 16 * 1024**2  # characters; four times the largest window


class Session:
    def __init__(
        self,
        settings: Settings,
        folder: Path,
        *,
        approver: Approver | None = None,
        approve_all: bool = False,
        model: Model | None = None,
    ) -> None:
        self._runtime = Runtime(settings, folder, approver, approve_all, model)
        self._turns = Turns(self._runtime, self.send)
        self._has_started = False
        self.settings = settings
        self.project = self._runtime.project
        self.folder = folder
        self.listeners = self._runtime.listeners
        self.store = ConversationStore(settings.paths.conversations, folder)
        self._load(self.store.start())

    def _load(self, conversation: Conversation) -> None:
        instructions, self._unsaid = project_instructions(self.folder, self._runtime.permissions)
        run_task = partial(run_subagent, self._runtime, conversation, instructions)
        self._agent = Agent(
            self._runtime,
            conversation,
            instructions,
            self._runtime.emit,
            run_task,
            partial(self._runtime.doing, "compacting"),
        )
        self._spend = Spend()
        for entry in conversation.entries:
            self._spend.add(entry)
        conversation.observers.insert(0, self._spend.add)

    @property
    def conversation(self) -> Conversation:
        return self._agent.conversation

    @property
    def context(self) -> ContextManager:
        return self._agent.context

    @property
    def policy(self) -> Policy:
        return self._agent.state.policy

    @property
    def model(self) -> Model | None:
        return self._runtime.model

    def active_model(self) -> Model:
        return self._runtime.active_model()

    @property
    def activity(self) -> Activity:
        return self._runtime.activity

    @property
    def approver(self) -> Approver | None:
        """Who answers questions. With none, whatever would ask is refused."""
        return self._runtime.approver

    @approver.setter
    def approver(self, approver: Approver | None) -> None:
        self._runtime.approver = approver

    @property
    def approves_all(self) -> bool:
        return self._runtime.permissions.approve_all

    @property
    def mode(self) -> WorkMode:
        return self._runtime.permissions.mode

    def set_mode(self, mode: WorkMode) -> None:
        self._runtime.permissions.mode = mode
        self.changed()

    def allow(self, call: ToolCall) -> None:
        """Answer "always" to a call before it is made."""
        self._runtime.permissions.grant(self._agent.toolbox.prepare(call))

    def notify(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        self._runtime.emit(Notice(text, level))

    def changed(self) -> None:
        self._runtime.emit(Changed())

    @asynccontextmanager
    async def compacting(self) -> AsyncIterator[None]:
        """Holds other work back while the user's own compaction is made."""
        self.require_idle("Compaction")
        with self._runtime.doing("compacting"):
            self._agent.calls.close_lost_calls()
            if self.model:
                await self.model.describe()
            yield

    def spend(self) -> Spend:
        return self._spend

    def meter(self) -> str:
        if self.model is None:
            return "ctx –"
        figure, window = self.context.request_tokens(), self.policy.window
        return f"ctx {figure / window:.0%}" if window else f"ctx {round_size(figure)}"

    async def start(self) -> None:
        self._has_started = True
        self._runtime.mcp.start()
        self._say_what_is_unsaid()
        if self.model:
            await self.model.describe()
        self._runtime.emit(Changed())

    def _say_what_is_unsaid(self) -> None:
        while self._unsaid:
            self._runtime.emit(Notice(self._unsaid.pop(0)))

    def require_idle(self, what: str) -> None:
        if self.activity != "idle":
            raise VeraError(f"{what} runs between turns. Try again once this one finishes.")

    async def send(self, message: str | Prompt) -> bool:
        """One whole turn; False if it failed, with a notice. VeraError means that the message was not taken."""
        self.require_idle("Sending")
        with self._runtime.doing("working"):
            await self._runtime.active_model().describe()
            await self._admit(Prompt(message) if isinstance(message, str) else message, "typed")
            try:
                await self._agent.answer(self._admit_queued)
                if self.approver:  # someone is there to go on
                    self.context.look_ahead()
            except VeraError as error:
                self._report(error)
                return False
        return True

    async def _admit(self, prompt: Prompt, origin: Literal["typed", "queued"]) -> None:
        text, given = prompt.text, list(prompt.given)
        if len(text) > MAX_MESSAGE:
            raise UsageError(f"Not sent: a message may have {MAX_MESSAGE:,} characters, and this has {len(text):,}.")
        if not text.strip() and not given:
            raise UsageError("The message is empty.")
        named, images = await attach(self._agent.workspace, text if prompt.typed is None else prompt.typed)
        self._log_message(text, origin, given + named, images)

    def _log_message(
        self,
        text: str,
        origin: Literal["typed", "queued", "shell"],
        outputs: list[ToolOutput],
        images: tuple[Image, ...] = (),
    ) -> None:
        self._agent.calls.close_lost_calls()
        batch = Batch(self.policy, len(outputs), self.conversation.outputs)
        capped = ((output, batch.cap(output, outputs[index:])) for index, output in enumerate(outputs, 1))
        attachments = tuple(Attachment(output.subject, part.text, part.saved) for output, part in capped)
        self.context.admit(UserEntry(text=encodable(text), origin=origin, attachments=attachments, images=images))

    def _report(self, error: VeraError) -> None:
        failure: Literal["model"] | None = "model" if isinstance(error, ModelError) else None
        notice = NoticeEntry(
            text=encodable(str(error)), level="error", failure=failure, model=self._runtime.active_model().ref
        )
        try:
            self.conversation.append(notice)
        except StoreError:
            self._runtime.emit(Notice(notice.text))

    def submit(self, prompt: Prompt) -> None:
        """Start a turn in the background, or queue the message behind the running one."""
        self._turns.submit(prompt)

    async def send_when_free(self, prompt: Prompt) -> bool:
        """False if the user interrupts."""
        return await self._turns.send_when_free(prompt)

    def submit_shell(self, command: str) -> None:
        async def run() -> bool:
            await self.shell(command)
            return True

        if not command:
            self.notify("Type a command after the !, as in !git status.", "error")
        elif self.busy:
            self._runtime.emit(HandedBack((Prompt(f"!{command}"),)))
            self.notify("A ! command runs between turns. Try again once this one finishes.", "error")
        else:
            self._turns.start(run)

    def start_work(self, work: Work) -> None:
        """Run something in the background that `interrupt` stops. Its failure becomes a notice."""
        self._turns.start(work)

    def interrupt(self) -> None:
        self._turns.interrupt()

    @property
    def busy(self) -> bool:
        return self._turns.busy

    @property
    def busy_since(self) -> float:
        return self._turns.started

    @property
    def queued(self) -> list[str]:
        return [prompt.text for prompt in self._turns.queued]

    def unqueue(self) -> None:
        """Hand the queued messages back."""
        self._turns.unqueue()

    async def _admit_queued(self) -> None:
        while self._turns.queued:
            try:
                await self._admit(self._turns.queued[0], "queued")
            except VeraError:
                return  # it stays queued, and is refused with the reason when the turn is over
            del self._turns.queued[:1]
            self._runtime.emit(Changed())

    async def shell(self, command: str) -> None:
        """Run the user's own command. The model sees it and its output with the next message."""
        self.require_idle("A command")
        action = prepare_own_command(self._agent.workspace, command)
        with self._runtime.doing("working"):
            self._runtime.emit(ToolStarted(call := ToolCall("shell", "bash", "{}"), command, "execute"))
            try:
                output = await action.run(lambda text: self._runtime.emit(ToolProgress(call.id, text)))
            except asyncio.CancelledError:
                self._log_message(f"!{command}", "shell", [action.declined(INTERRUPTED)])
                raise
            self._log_message(f"!{command}", "shell", [output])

    def save_settings(self, changes: dict[str, Any]) -> None:
        self.settings.save(changes)
        self._runtime.emit(Changed())

    async def switch_model(self, ref: str) -> None:
        """Use this model from the next request on, and at the next launch."""
        self.require_idle("Switching models")
        model = connect(self.settings, ref)
        assert model is not None
        await model.describe()
        self.require_idle("Switching models")
        self.context.abandon()
        self._agent.state.suspected_limit = None
        previous, self._runtime.model = self.model, model
        self._runtime.emit(Changed())
        self._remember_model(ref)
        if self.context.request_tokens() > self.policy.trigger and self.conversation.live:
            self._runtime.emit(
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
            self._runtime.emit(Notice(f"The model was switched for this run only. {error}"))

    def new(self) -> None:
        self.require_idle("Starting a conversation")
        self._replace(self.store.start())

    def resume(self, listing: StoredConversation) -> None:
        self.require_idle("Resuming a conversation")
        if listing.path != self.conversation.path:
            self._replace(Conversation.open(listing.path))

    def _replace(self, conversation: Conversation) -> None:
        self._agent.close()
        self._runtime.permissions.forget()
        self._load(conversation)
        self._runtime.emit(Reloaded())
        if self._has_started:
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
        self.context.abandon()
        self.conversation.append(RewindEntry(target=entry_id))
        self._runtime.emit(Reloaded())
        lines = ["Rewound. Files are as they were left."]
        if undo_files:
            restored, left = undo_changes(changes, self.conversation.outputs)
            lines = [f"Rewound, and restored {plural(len(restored), 'file')}.", *(f"Not undone: {why}" for why in left)]
        return "\n".join((*lines, "The effects of commands are not undone."))

    async def aclose(self) -> None:
        await self._turns.stop()
        self._agent.close()
        await self._runtime.aclose()
