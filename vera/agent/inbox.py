"""How what the user hands over enters the log: their messages, with attachments, and their own commands."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal

from vera.agent.approvals import TurnStopped, refusal_of
from vera.agent.calls import INTERRUPTED
from vera.agent.loop import Agent
from vera.agent.runtime import Runtime
from vera.context.cap import Batch
from vera.errors import UsageError
from vera.messages.chat import Image, ToolCall
from vera.messages.entries import Attachment, UserEntry
from vera.messages.events import SHELL_CALL_ID, ToolProgress, ToolStarted
from vera.messages.tooling import Prompt, ToolOutput
from vera.text import encodable
from vera.tools.action import Action
from vera.tools.attachments import attach
from vera.tools.shell.bash import prepare_own_command

MAX_MESSAGE = 16 * 1024**2  # characters; four times the largest window


class Inbox:
    def __init__(self, runtime: Runtime, agent: Agent) -> None:
        self._runtime = runtime
        self._agent = agent
        self.news: list[str] = []  # for the model, with the next message
        self._commands: list[tuple[str, ToolOutput]] = []  # ended, and waiting for a gap between two steps

    async def admit(self, prompt: Prompt, origin: Literal["typed", "queued"], first: Callable[[], None]) -> None:
        """VeraError means that it was not taken. `first` logs what goes before it, as a model answers what is last."""
        if (length := len(prompt.text)) > MAX_MESSAGE:
            raise UsageError(f"Not sent: a message may have {MAX_MESSAGE:,} characters, and this has {length:,}.")
        if not (prompt.text.strip() or prompt.given or prompt.pictures):
            raise UsageError("The message is empty.")
        attached = await attach(self._agent.workspace, prompt, self._why_not)
        for notice in attached.notices:
            self._runtime.notify(notice, "warning")
        self._agent.calls.close_lost_calls()
        first()
        self._agent.follow_instructions_for(file.subject for file in attached.files)
        self._log(prompt.text, origin, [*prompt.given, *attached.files], attached.images)

    async def _why_not(self, action: Action) -> str | None:
        refusal = await refusal_of(self._runtime, action.approval, action) if action.approval else None
        if refusal and refusal.stops_turn:
            raise TurnStopped
        return refusal.text if refusal else None

    async def run_command(self, command: str) -> None:
        """The user's own `!` command. `log_commands` passes it on to the model."""
        action, emit = prepare_own_command(self._agent.workspace, command), self._runtime.emit
        emit(ToolStarted(ToolCall(SHELL_CALL_ID, "bash", "{}"), command, "execute"))
        shown: list[str] = []

        def show(text: str) -> None:
            shown.append(text)
            emit(ToolProgress(SHELL_CALL_ID, text))

        try:
            output = await action.run(show)
        except asyncio.CancelledError:
            self._commands.append((command, action.declined(INTERRUPTED)))
            raise
        self._commands.append((command, output))
        if output.text.startswith(so_far := "".join(shown)):  # during a turn it is not logged until the next step
            show(f"{output.text[len(so_far) :].rstrip()}\n{output.status}")

    def log_commands(self) -> None:
        while self._commands:
            self._agent.calls.close_lost_calls()
            command, output = self._commands.pop(0)
            self._log(f"!{command}", "shell", [output])

    def _log(
        self,
        text: str,
        origin: Literal["typed", "queued", "shell"],
        outputs: Sequence[ToolOutput],
        images: tuple[Image, ...] = (),
    ) -> None:
        masked = [self._runtime.masker.mask_output(output) for output in outputs]
        batch = Batch(self._agent.state.policy, len(masked), self._agent.conversation.outputs)
        capped = ((output, batch.cap(output, masked[index:])) for index, output in enumerate(masked, 1))
        attachments = tuple(
            Attachment(one.subject, part.text, part.saved, part.whole, one.digest) for one, part in capped
        )
        self._agent.context.admit(
            UserEntry(text=encodable(text), origin=origin, attachments=attachments, images=images)
        )
