"""What a front end drives: the open conversation, the model, and the things that a user can do to them."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, Unpack

from vera.agent import plans
from vera.agent.inbox import Inbox
from vera.agent.loop import Agent
from vera.agent.runtime import Activity, Options, Runtime
from vera.agent.spend import Spend, Spent
from vera.agent.subagent import run_subagent
from vera.agent.turn import Turn
from vera.agent.work import BackgroundWork, Work
from vera.checkpoints.checkpoints import Checkpoints
from vera.config.policy import Policy
from vera.config.settings import Settings
from vera.config.units import round_size
from vera.context.manager import ContextManager
from vera.errors import ContextError, VeraError
from vera.messages.chat import Model, ToolCall
from vera.messages.entries import UserEntry
from vera.messages.events import HandedBack, Reloaded
from vera.messages.tooling import Approver, Prompt, ToolKind, ToolOutput, WorkMode
from vera.repository.library import Recipe
from vera.store.conversation import Conversation
from vera.store.conversations import ConversationStore, StoredConversation
from vera.tools.action import Progress
from vera.tools.attachments import Mention, mentions
from vera.tools.shell.jobs import Jobs
from vera.tools.shell.runner import CommandRunner


class Session:
    def __init__(
        self,
        settings: Settings,
        folder: Path,
        *,
        approver: Approver | None = None,
        model: Model | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._runtime = runtime = Runtime(settings, folder, options, approver, model)
        self._work = BackgroundWork(runtime, self.send)
        self._is_running_command = False
        self.settings = settings
        self.folder = folder
        self.project = runtime.project
        self.listeners = runtime.listeners
        self.permissions = runtime.permissions
        self.masker = runtime.masker
        self.mcp = runtime.mcp
        self.notify = runtime.notify
        self.changed = runtime.changed
        self.store = ConversationStore(settings.paths.conversations, folder)
        self._enter(self._blank())

    def _blank(self) -> Conversation:
        return self.store.start(headless=self._runtime.options.get("is_headless", False))

    def _enter(self, conversation: Conversation) -> None:
        self._runtime.enter(conversation)
        self._agent = Agent(self._runtime, conversation, self._runtime.emit, run_task=self._run_task)
        self._inbox = Inbox(self._runtime, self._agent)
        self._spend = Spend(conversation)

    async def _run_task(self, prompt: str, progress: Progress) -> ToolOutput:
        return await run_subagent(self._runtime, self._agent, prompt, progress)

    async def start(self) -> None:
        """Call once the listeners are in place."""
        self._runtime.release_notices()
        if notice := self.permissions.notice():
            self.notify(notice, "warning")
        self.mcp.start()
        await self.find_recipes()
        if self.model:
            await self.model.describe()
        if self.activity == "idle":
            self._agent.refresh_preamble()
        self.changed()

    async def aclose(self) -> None:
        await self._work.stop()
        self._agent.close()
        await self._runtime.aclose()

    # What is there to show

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
    def checkpoints(self) -> Checkpoints:
        return self._runtime.checkpoints

    @property
    def runner(self) -> CommandRunner:
        return self._runtime.runner

    @property
    def jobs(self) -> Jobs:
        return self.runner.jobs

    @property
    def is_sandboxed(self) -> bool | None:
        """None until a command has needed to know."""
        return self.runner.is_sandboxed

    @property
    def recipes(self) -> Mapping[str, Recipe]:
        """The skills and custom commands, by name, once `start` has found them."""
        return self._runtime.guidance.recipes

    async def find_recipes(self) -> None:
        await self._runtime.guidance.refresh()
        self.changed()

    def spend(self) -> Spent:
        return self._spend.total()

    def meter(self) -> str:
        if self.model is None:
            return "ctx –"
        tokens, window = self.context.request_tokens(), self.policy.window
        return f"ctx {tokens / window:.0%}" if window else f"ctx {round_size(tokens)}"

    def mentions(self, prompt: Prompt) -> list[Mention]:
        """What sending this would attach."""
        return mentions(self._agent.workspace, prompt)

    def kind_of(self, call: ToolCall) -> ToolKind:
        return self._agent.toolbox.kind_of(call)

    # Work

    @property
    def activity(self) -> Activity:
        return self._runtime.activity

    @property
    def busy(self) -> bool:
        return self._work.busy

    @property
    def busy_since(self) -> float:
        return self._work.started

    @property
    def queued(self) -> list[str]:
        return [prompt.text for prompt in self._work.queued]

    def require_idle(self, what: str) -> None:
        if self.activity != "idle" or self._is_running_command:
            raise VeraError(f"{what} runs between turns. Try again once this one finishes.")

    @contextmanager
    def _doing(self, activity: Activity) -> Iterator[None]:
        try:
            with self._runtime.doing(activity):
                yield
        finally:
            self._inbox.log_commands()  # those of the user's that ended meanwhile

    async def send(self, message: str | Prompt) -> bool:
        """One whole turn; False if it failed or was stopped. VeraError means that the message was not taken."""
        self.require_idle("Sending")
        with self._doing("working"):
            turn = Turn(self._runtime, self._agent, self._inbox, self._work.queued)
            is_answered = await turn.run(Prompt(message) if isinstance(message, str) else message)
            if is_answered and self.approver:  # someone is there to go on
                self.context.look_ahead()
        return is_answered

    async def shell(self, command: str) -> None:
        """Run the user's own command. The model sees it and its output at its next step."""
        self._is_running_command = True
        try:
            await self._inbox.run_command(command)
        finally:
            self._is_running_command = False
            if self.activity == "idle":
                self._inbox.log_commands()

    def submit(self, prompt: Prompt) -> None:
        """Start a turn in the background, or queue the message behind the running one."""
        self._work.submit(prompt)

    async def send_when_free(self, prompt: Prompt) -> bool:
        """False if the user interrupts."""
        return await self._work.send_when_free(prompt)

    def submit_shell(self, command: str) -> None:
        async def run() -> bool:
            await self.shell(command)
            return True

        if not command:
            self.notify("Type a command after the !, as in !git status.", "error")
        elif self._is_running_command:
            self._runtime.emit(HandedBack((Prompt(f"!{command}"),)))
            self.notify("Your last ! command is still running.", "error")
        else:
            self._work.start(run)

    def start_work(self, work: Work) -> None:
        """Run something in the background that `interrupt` stops. Its failure becomes a notice."""
        self._work.start(work)

    async def until_idle(self) -> None:
        await self._work.until_idle()

    def interrupt(self) -> None:
        self._work.interrupt()

    def unqueue(self) -> None:
        """Hand the queued messages back."""
        self._work.unqueue()

    @asynccontextmanager
    async def compacting(self) -> AsyncIterator[None]:
        """Holds other work back while the user's own compaction is made."""
        self.require_idle("Compaction")
        with self._doing("compacting"):
            self._agent.calls.close_lost_calls()
            if self.model:
                await self.model.describe()
            yield

    # Approvals, modes and plans

    @property
    def approver(self) -> Approver | None:
        """Who answers questions. With none, whatever would ask is refused."""
        return self._runtime.approver

    @approver.setter
    def approver(self, approver: Approver | None) -> None:
        self._runtime.approver = approver

    @property
    def approves_all(self) -> bool:
        return self.permissions.approve_all

    @property
    def mode(self) -> WorkMode:
        return self.permissions.mode

    def set_mode(self, mode: WorkMode) -> None:
        self.permissions.mode = mode
        self.runner.mode_changed(mode)
        self.changed()

    def allow(self, call: ToolCall) -> None:
        """Answer "always" to a call before it is made."""
        self.permissions.grant(self._agent.toolbox.prepare(call))

    @property
    def plan(self) -> str | None:
        """The plan that waits for the user's word."""
        answer = plans.proposed_plan(self.conversation.live) if self.mode == "plan" else None
        return answer.text if answer else None

    async def accept_plan(self, text: str, *, compact: bool = False) -> bool:
        """Pin it, allow edits and carry it out, as `send` does."""
        self.require_idle("Accepting a plan")
        answer = plans.proposed_plan(self.conversation.live)
        message = plans.ACCEPTED if answer and answer.text == text else plans.ACCEPTED_AS_EDITED
        try:
            self.context.pin(text, answer.id if answer and answer.text == text else 0)
        except ContextError as error:
            self.notify(str(error), "warning")
            message = f"{plans.ACCEPTED}\n\n{text}"  # as the task in hand, it stays whole all the same
        if compact:
            self.context.trim_all_steps()
        self.set_mode("edits")
        return await self.send(Prompt(message, typed=""))

    # Models and settings

    @property
    def model(self) -> Model | None:
        return self._runtime.models.current

    def active_model(self) -> Model:
        return self._runtime.models.active()

    def save_settings(self, changes: dict[str, Any]) -> None:
        self.settings.save(changes)
        self.changed()

    async def switch_model(self, ref: str, *, even_if_unlisted: bool = False) -> None:
        """Use this model from the next request on, and at the next launch."""
        self.require_idle("Switching models")
        models = self._runtime.models
        model = await models.look_up(ref, even_if_unlisted=even_if_unlisted)
        self.require_idle("Switching models")
        self.context.abandon()
        self._agent.state.suspected_limit = None
        previous, models.current = models.current, model
        try:
            models.remember(ref)
        except VeraError as error:
            self.notify(f"The model was switched for this run only. {error}")
        self.changed()
        if (tokens := self.context.request_tokens()) > self.policy.trigger and self.conversation.live:
            self.notify(
                f"The conversation takes {tokens:,} tokens and {model.ref} has a window of "
                f"{self.policy.working_window:,}, so it will be compacted before the next request."
            )
        if previous:
            await previous.aclose()

    # Conversations

    def new(self) -> None:
        self.require_idle("Starting a conversation")
        self._replace(self._blank())

    def resume(self, stored: StoredConversation) -> None:
        self.require_idle("Resuming a conversation")
        if stored.path != self.conversation.path:
            self._replace(self.store.open(stored))
            if note := self.store.elsewhere(self.conversation):
                self.notify(note, "warning")
                self._inbox.news.append(note)

    def _replace(self, conversation: Conversation) -> None:
        self._agent.close()
        self._runtime.leave()
        self._enter(conversation)
        self._agent.refresh_preamble()
        self._runtime.emit(Reloaded())

    def rewind_points(self) -> list[UserEntry]:
        return [e for e in self.conversation.live if isinstance(e, UserEntry) and e.origin in ("typed", "queued")]

    async def rewind(self, entry_id: int, undo_files: bool) -> str:
        """Go back to just before a message or an earlier rewind, and say what became of the files."""
        self.require_idle("Rewinding")
        with self._doing("working"), self.runner.approved_changes():
            self.context.abandon()
            report = await self.checkpoints.rewind(entry_id, undo_files)
        self._runtime.emit(Reloaded())
        return report
