"""What the task tool runs: the same loop in a log of its own, of which the parent gets only the answer."""

from msgspec.structs import replace

from vera.agent.limits import LimitReached
from vera.agent.loop import Agent
from vera.agent.prompt import SUBAGENT
from vera.agent.runtime import Runtime
from vera.errors import VeraError
from vera.messages.entries import (
    AssistantEntry,
    ChangeEntry,
    CompactionEntry,
    NoticeEntry,
    ResultEntry,
    SpendEntry,
    UserEntry,
)
from vera.messages.events import Appended, Event, ToolStarted
from vera.messages.tooling import ToolOutput
from vera.store.conversation import Conversation
from vera.text import encodable, one_line
from vera.tools.action import Progress


async def run_subagent(runtime: Runtime, parent: Agent, prompt: str, progress: Progress) -> ToolOutput:
    steps: list[str] = []
    log = parent.conversation

    def note_step(text: str) -> None:
        steps.append(text)
        progress(f"{text}\n")

    def report(event: Event) -> None:
        if isinstance(event, ToolStarted):
            note_step(one_line(f"{event.call.name} {event.subject}", 200))
        match event.entry if isinstance(event, Appended) else None:
            case ResultEntry(subject=subject, changes=changes) if changes:
                log.append(ChangeEntry(subject=subject, changes=changes))
            case CompactionEntry(method=method, before=before, after=after):
                note_step(f"{method}: {before:,} → {after:,} tokens")
            case AssistantEntry(model=model, usage=usage) | SpendEntry(model=model, usage=usage) if usage:
                log.append(SpendEntry(purpose="task", model=model, usage=usage))
            case NoticeEntry(failure=failure) as notice if failure:
                log.append(replace(notice, text=f"In a subagent: {notice.text}", cause=None))

    async with runtime.subagent_slots:
        conversation = Conversation.start(log.path / "tasks", runtime.project.folder)
        conversation.outputs = log.outputs  # where the parent may read
        agent = Agent(runtime, conversation, report, briefing=f"{SUBAGENT}\n\n{parent.context.handover()}".strip())
        try:
            agent.refresh_instructions()
            agent.context.admit(UserEntry(text=encodable(prompt)))
            return ToolOutput((await agent.answer()).text, steps=tuple(steps))
        except VeraError as error:
            if not isinstance(error, LimitReached):  # the parent's next step reports that
                text = runtime.masker.mask(f"A subagent failed: {error}")
                log.append(NoticeEntry(text=text, level="warning", failure="model"))
            return ToolOutput(f"The subagent failed: {error}", is_error=True, steps=tuple(steps))
        finally:
            agent.close()
