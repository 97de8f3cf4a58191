"""Joins one session to the editor: its events go out in order, and its questions get answers."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from itertools import count, groupby
from typing import Literal

from acp import Client, RequestError, schema

from vera.acp.choices import Choices
from vera.acp.updates import Update, Updates, output, said, thought
from vera.agent.session import Session
from vera.commands.export import fenced
from vera.commands.lines import submit_line
from vera.commands.outcomes import Outcome
from vera.commands.plain import as_text
from vera.commands.registry import command_in, commands_for
from vera.errors import UsageError, VeraError
from vera.messages.chat import ReasoningDelta, Retrying, TextDelta
from vera.messages.entries import AssistantEntry, NoticeEntry, ResultEntry, TurnEndEntry
from vera.messages.events import Appended, Changed, Event, Notice, ToolProgress, ToolStarted
from vera.messages.tooling import Approval, Decision, Prompt

StopReason = Literal["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"]

_SHOWN_WHILE_RUNNING = 4000  # characters
_BATCH_SECONDS = 0.02
_ANSWERS = {"yes": Decision("yes"), "always": Decision("always"), "no": Decision("no")}


class Link:
    def __init__(
        self, session_id: str, session: Session, client: Client, understands: schema.ClientSessionCapabilities
    ) -> None:
        self.id = session_id
        self.session = session
        self.choices = Choices(session)
        self._client = client
        self._updates = Updates(session, understands)
        self._outbox: list[Update | TextDelta | ReasoningDelta] = []
        self._has_mail = asyncio.Event()
        self._sending = asyncio.Lock()
        self._one_question = asyncio.Lock()
        self._tasks: list[asyncio.Task[None]] = []
        self._told: dict[str, object] = {"choices": self.choices.current}  # what the editor last heard of each
        self._may_have_changed = True
        self._knows_window = False
        self._running: defaultdict[str, str] = defaultdict(str)  # each open call's latest output
        self._questions = count(1)
        self._stop_reason: StopReason = "end_turn"
        self._failure = ""
        session.approver = self._ask
        session.listeners.append(self._listen)

    def start(self) -> None:
        """In the background, so that the editor knows the session's id before it hears from it."""
        self._tasks = self._tasks or [asyncio.create_task(work) for work in (self._post(), self._get_ready())]

    async def _get_ready(self) -> None:
        await self.session.start()
        self._knows_window = True
        self.session.changed()
        await self.choices.find_models()
        self.session.changed()

    async def aclose(self) -> None:
        self._stop_reason = "cancelled"
        for task in self._tasks:
            task.cancel()
        await self.session.aclose()

    async def replay(self) -> None:
        for entry in self.session.conversation.live:
            self._outbox += self._updates.replayed(entry)
        await self._flush()

    async def prompt(self, prompt: Prompt) -> StopReason:
        if self.session.busy:
            raise UsageError("This session is at work. Wait for its answer, or send session/cancel.")
        if (command := command_in(prompt.text)) and command.needs_terminal:
            raise UsageError(f"/{command.name} works only in Vera's own screen.")
        self._stop_reason, self._failure = "end_turn", ""
        outcomes: list[Outcome] = []
        submit_line(self.session, prompt, outcomes.append)
        try:
            await self.session.until_idle()
        except asyncio.CancelledError:
            self.session.interrupt()
            raise
        for outcome in outcomes:
            self._outbox.append(said(fenced(await as_text(self.session, outcome))))
        await self._flush()
        if self._failure and self._stop_reason == "end_turn":
            raise VeraError(self._failure)
        return self._stop_reason

    def cancel(self) -> None:
        self._stop_reason = "cancelled"
        self.session.interrupt()

    def _listen(self, event: Event) -> None:
        self._note_ending(event)
        match event:
            case TextDelta() | ReasoningDelta():
                self._outbox.append(event)
            case Retrying(reason=reason):
                self._outbox.append(self._updates.notice(f"{reason} Trying again.", "warning"))
            case ToolStarted():
                self._outbox.append(self._updates.started(event))
            case ToolProgress(call_id=call_id):
                shown = self._running[call_id] = (self._running[call_id] + event.text)[-_SHOWN_WHILE_RUNNING:]
                self._outbox.append(schema.ToolCallProgress(tool_call_id=call_id, content=[output(shown)]))
            case Notice(level="error") | Appended(NoticeEntry(level="error")) if self._will_report_failure():
                pass
            case Notice():
                self._outbox.append(self._updates.notice(event.text, event.level))
            case Appended(entry):
                self._outbox += self._updates.logged(entry)
                if isinstance(entry, AssistantEntry):
                    self._running.update((call.id, "") for call in entry.calls)
                elif isinstance(entry, ResultEntry):
                    self._running.pop(entry.call_id, None)
        if isinstance(event, Appended | Changed):
            self._may_have_changed = True
        self._has_mail.set()

    def _will_report_failure(self) -> bool:
        """As the error that answers the running prompt."""
        return self.session.busy and self._stop_reason == "end_turn"

    def _note_ending(self, event: Event) -> None:
        if self._stop_reason == "cancelled":
            return
        match event.entry if isinstance(event, Appended) else event:
            case Notice(level="error", text=failure) | NoticeEntry(level="error", text=failure):
                self._failure = failure
            case AssistantEntry(finish="refused"):
                self._stop_reason = "refusal"
            case AssistantEntry(finish=finish):
                self._stop_reason = "max_tokens" if finish == "length" else "end_turn"
            case TurnEndEntry(outcome="limited"):
                self._stop_reason = "max_turn_requests"
            case TurnEndEntry(outcome="stopped"):
                self._stop_reason = "cancelled"

    async def _post(self) -> None:
        while await self._has_mail.wait():
            await asyncio.sleep(_BATCH_SECONDS)
            self._has_mail.clear()
            await self._flush()

    async def _flush(self) -> None:
        async with self._sending:
            waiting, self._outbox = self._outbox, []
            updates: list[Update] = []
            for kind, run in groupby(waiting, type):
                if kind in (TextDelta, ReasoningDelta):
                    words = "".join(delta.text for delta in run)
                    updates.append(said(words) if kind is TextDelta else thought(words))
                else:
                    updates += run
            with suppress(ConnectionError):  # the editor has gone, and the server is closing
                for update in (*updates, *self._changes_of_state()):
                    await self._client.session_update(session_id=self.id, update=update)

    def _changes_of_state(self) -> list[Update]:
        def is_news(key: str, value: object) -> bool:
            told, self._told[key] = self._told.get(key), value
            return told != value

        if not self._may_have_changed:
            return []
        self._may_have_changed = False
        updates: list[Update] = []
        if is_news("choices", self.choices.current):
            updates.append(schema.ConfigOptionUpdate(config_options=self.choices.options()))
            updates.append(schema.CurrentModeUpdate(current_mode_id=self.session.mode))
        if is_news("commands", list(self.session.recipes.values())):
            updates.append(self._commands())
        if self._knows_window and self.session.model and is_news("usage", usage := self._updates.usage()):
            updates.append(usage)
        return updates

    def _commands(self) -> schema.AvailableCommandsUpdate:
        def takes(usage: str) -> schema.AvailableCommandInput | None:
            return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=usage)) if usage else None

        commands = [
            schema.AvailableCommand(name=command.name, description=command.summary, input=takes(command.usage))
            for command in commands_for(self.session)
            if not command.needs_terminal
        ]
        return schema.AvailableCommandsUpdate(available_commands=commands)

    async def _ask(self, approval: Approval) -> Decision:
        """A subagent's call, which the editor has not heard of, gets a row of its own."""
        async with self._one_question:
            is_known = approval.call_id in self._running
            call_id = approval.call_id if is_known else f"question-{next(self._questions)}"
            question = self._updates.question(approval, call_id)
            if not is_known:
                self._outbox.append(
                    schema.ToolCallStart(tool_call_id=call_id, title=question.title or "", status="pending")
                )
            await self._flush()
            decision = await self._decision(question, approval.always)
            if not is_known:
                is_allowed = decision.answer in ("yes", "always")
                ended = schema.ToolCallProgress(tool_call_id=call_id, status="completed" if is_allowed else "failed")
                self._outbox.append(ended)
            return decision

    async def _decision(self, question: schema.ToolCallUpdate, always: str) -> Decision:
        options = [
            schema.PermissionOption(option_id="yes", name="Yes", kind="allow_once"),
            schema.PermissionOption(option_id="always", name=f"Always: {always}", kind="allow_always"),
            schema.PermissionOption(option_id="no", name="No", kind="reject_once"),
        ]
        if not always:
            del options[1]
        try:
            response = await self._client.request_permission(session_id=self.id, tool_call=question, options=options)
        except (RequestError, ConnectionError, ValueError):
            return Decision("stop")
        chosen = response.outcome.option_id if isinstance(response.outcome, schema.AllowedOutcome) else ""
        return _ANSWERS.get(chosen, Decision("stop"))
