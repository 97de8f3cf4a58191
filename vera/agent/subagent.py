"""The `task` tool: the same loop in a log of its own, of which the parent gets only the answer."""

from dataclasses import replace

from vera.agent.loop import Agent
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


async def run_subagent(
    runtime: Runtime, parent: Conversation, instructions: str, prompt: str, progress: Progress
) -> ToolOutput:
    def report(event: Event) -> None:
        if isinstance(event, ToolStarted):
            progress(one_line(f"{event.call.name} {event.subject}", 200) + "\n")
        match event.entry if isinstance(event, Appended) else None:
            case ResultEntry(subject=subject, changes=changes) if changes:
                parent.append(ChangeEntry(subject=subject, changes=changes))
            case CompactionEntry(method=method, before=before, after=after):
                progress(f"{method}: {before:,} → {after:,} tokens\n")
            case AssistantEntry(model=model, usage=usage) | SpendEntry(model=model, usage=usage) if usage:
                parent.append(SpendEntry(purpose="task", model=model, usage=usage))
            case NoticeEntry(failure=failure) as notice if failure:
                # Marked, or the parent would take it for a failure of its own and put off its next summary.
                parent.append(replace(notice, text=f"In a subagent: {notice.text}"))

    conversation = Conversation.start(parent.path / "tasks", runtime.project.folder)
    conversation.outputs = parent.outputs  # where the parent may read, and where /rewind looks
    agent = Agent(runtime, conversation, instructions, report)
    try:
        agent.context.admit(UserEntry(text=encodable(prompt)))
        return ToolOutput((await agent.answer()).text or "(The subagent gave no answer.)")
    except VeraError as error:
        parent.append(NoticeEntry(text=f"A subagent failed: {error}", level="warning", failure="model"))
        return ToolOutput(f"The subagent failed: {error}", is_error=True)
    finally:
        agent.close()
