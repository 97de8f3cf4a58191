"""What a model that cannot call tools unaided is told, and which calls it may make next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vera.messages.chat import Constraint, Message, Request, ToolMessage, ToolSpec, UserMessage
from vera.messages.entries import AssistantEntry, Entry, ResultEntry, UserEntry
from vera.text import one_line
from vera.tools.files.edit import EDIT
from vera.tools.files.glob import GLOB
from vera.tools.files.grep import GREP
from vera.tools.files.read import READ
from vera.tools.recall.tool import RECALL

SMALL_FILE = 2000  # characters; up to here, writing a file again is easier than quoting a part of it exactly
RECENT_CALLS = 4  # a tool that was called twice in the same way among these is withheld
_TOO_HARD = (RECALL.name, "task")  # such a model invents ids for one, and would only hand its task to itself
_METHOD = r"""

You do the work yourself, through tools. Read before you change or answer. To change a small file, write all of it \
again with the change made, and keep the rest as it is. Use bash to run, move or delete something.
An example, for the request "last([1, 2]) in util.py should give 2":
{"thought": "I must see util.py first.", "name": "read", "arguments": {"path": "util.py"}}
{"thought": "items[0] is the first item, 1, which is wrong. It must be items[-1].", "name": "write", "arguments": \
{"path": "util.py", "content": "import os\n\ndef last(items):\n    return items[-1]\n"}}
{"thought": "The change is written.", "name": "answer", "arguments": {"text": "last() now gives the last item."}}\
""".replace("\\\n", "")


@dataclass(frozen=True, slots=True)
class Turn:
    """The user's latest message, and the work on it so far."""

    message: UserEntry
    calls: list[tuple[str, str]]
    results: list[ResultEntry]


def current_turn(entries: Sequence[Entry]) -> Turn:
    message, since = UserEntry(text=""), entries
    for at in reversed(range(len(entries))):
        if isinstance(entry := entries[at], UserEntry) and entry.origin != "vera":
            message, since = entry, entries[at:]
            break
    calls = [(c.name, c.arguments) for entry in since if isinstance(entry, AssistantEntry) for c in entry.calls]
    return Turn(message, calls, [entry for entry in since if isinstance(entry, ResultEntry)])


def constrained(request: Request, turn: Turn, files: Sequence[str] | None) -> Request:
    """`files` are all those in the folder, or None if they are too many to list."""
    tools = [spec for spec in request.tools if spec.name not in _TOO_HARD]
    return replace(
        request,
        system=request.system + _METHOD,
        tools=tools,
        messages=_with_reminders(request.messages),
        constraint=_next_step(tools, turn, files),
    )


def _next_step(tools: list[ToolSpec], turn: Turn, files: Sequence[str] | None) -> Constraint:
    if not turn.calls and not turn.message.attachments:
        return Constraint(_first_look(tools, files), may_answer=False)
    seen = [result.text for result in turn.results] + [attachment.text for attachment in turn.message.attachments]
    if all(len(text) < SMALL_FILE for text in seen):
        tools = [_without_options(tool) for tool in tools if tool.name != EDIT.name]
    recent = turn.calls[-RECENT_CALLS:]
    stuck_on = {name for name, arguments in recent if recent.count((name, arguments)) > 1}
    return Constraint(tuple(tool for tool in tools if tool.name not in stuck_on), may_answer=True)


def _first_look(tools: list[ToolSpec], files: Sequence[str] | None) -> tuple[ToolSpec, ...]:
    """Left to itself, such a model answers at once and makes up the rest."""
    if files is None:
        return tuple(_without_options(tool.spec) for tool in (READ, GREP, GLOB))
    if not files:
        return tuple(_without_options(tool) for tool in tools if tool.name != EDIT.name)
    read = _without_options(READ.spec)
    return (replace(read, parameters=read.parameters | {"properties": {"path": {"enum": list(files)}}}),)


def _without_options(tool: ToolSpec) -> ToolSpec:
    required = tool.parameters["required"]
    properties = {name: tool.parameters["properties"][name] for name in required}
    return replace(tool, parameters=tool.parameters | {"properties": properties})


def _with_reminders(messages: Sequence[Message]) -> list[Message]:
    """A small model attends to what it read last, so each result is followed by the request that it serves."""
    reminded: list[Message] = []
    asked = ""
    for message in messages:
        if isinstance(message, UserMessage):
            asked = one_line(message.text, 200)
        elif isinstance(message, ToolMessage):
            message = replace(message, text=f"{message.text}\n\nThe request was: {asked}")
        reminded.append(message)
    return reminded
