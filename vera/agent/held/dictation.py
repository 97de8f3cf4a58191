"""Getting a file's content from a small model, which writes far better in a code block than in a JSON string."""

import re
from contextlib import suppress
from difflib import SequenceMatcher

from vera.agent.held.constraint import CONTENT_LATER
from vera.agent.held.turn_so_far import TurnSoFar
from vera.errors import ModelError
from vera.messages.chat import (
    AssistantMessage,
    CallProgress,
    Constraint,
    Message,
    Model,
    OnEvent,
    Request,
    Retrying,
    StreamEvent,
    TextDelta,
    ToolCall,
    UserMessage,
)
from vera.text import one_line
from vera.tools.files.write import WRITE

_OTHER_FILES = 2
_OUTPUT = 800  # characters, from the end of the latest command's
_ALIKE = 0.5  # how much of the old text a block must hold to be taken, at once, for the new
_AGAIN = "The user says that {path} must change. Give all of it, from first line to last, changed, in one code block."
_CODE_BLOCK = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL)


class _Enough(Exception):
    """What follows the file is not worth waiting for."""


def lacks_content(call: ToolCall) -> bool:
    return call.name == WRITE.name and (call.parsed() or {}).get("content") == CONTENT_LATER


async def dictated(model: Model, system: str, call: ToolCall, turn: TurnSoFar, on_event: OnEvent) -> ToolCall | None:
    """`call` with its content, asked for in a conversation of its own; None if the model gives nothing new."""
    path = str((call.parsed() or {}).get("path"))
    old = turn.files.get(path, "")
    messages: list[Message] = [UserMessage(_question(path, turn))]
    written = await _up_to_new_version(model, system, messages, old, on_event)
    content = _new_version(written, old)
    if not content and (_changed_blocks(written, old) or not turn.has_changed_files):
        messages += [AssistantMessage(written), UserMessage(_AGAIN.format(path=path))]
        written = await _up_to_new_version(model, system, messages, old, on_event)
        sizeable = (block for block in _changed_blocks(written, old) if len(block) >= _ALIKE * len(old))
        content = _new_version(written, old) or max(sizeable, key=len, default=None)
    return call.with_arguments(content=content) if content else None


async def _up_to_new_version(model: Model, system: str, messages: list[Message], old: str, on_event: OnEvent) -> str:
    written = ""

    def watch(event: StreamEvent) -> None:
        nonlocal written
        if isinstance(event, Retrying):
            written = ""
        elif isinstance(event, TextDelta):
            written += event.text
            on_event(CallProgress(WRITE.name, len(written)))
            if "\n" in event.text and _new_version(written.rpartition("\n")[0], old):
                raise _Enough

    with suppress(_Enough):
        reply = await model.complete(Request(system, (), messages, aside=True, constraint=Constraint((), True)), watch)
        if reply.finish == "refused":
            raise ModelError(reply.refusal)
    return written


def _question(path: str, turn: TurnSoFar) -> str:
    others = [name for name in turn.files if name != path][-_OTHER_FILES:]
    shown = {name: turn.files[name] for name in (*others, path) if name in turn.files}
    for _, result in turn.steps[-1:]:
        if result.effect == "ran":
            shown[f"Output of {one_line(result.subject, 200)}"] = result.text[-_OUTPUT:]
    parts = [f"Earlier: {one_line(text, 400)}" for text in turn.before]
    parts += [f"{name}:\n```\n{text.rstrip()}\n```" for name, text in shown.items()]
    if path in turn.files:
        wanted = f"Say in one sentence what must change. Then give all of the new {path} in one code block."
    else:
        wanted = f"Give only the content of {path}, in one code block."
    return "\n\n".join((*parts, turn.message.text, wanted))


def _changed_blocks(text: str, old: str) -> list[str]:
    return [block[2] for block in _CODE_BLOCK.finditer(text) if block[2].strip() not in ("", old.strip())]


def _new_version(text: str, old: str) -> str | None:
    """The first block that is neither a quotation from the old text nor a mere scrap of the new."""
    for block in _changed_blocks(text, old):
        kept = sum(match.size for match in SequenceMatcher(None, old, block, autojunk=False).get_matching_blocks())
        if block.strip() not in old and kept >= _ALIKE * len(old):
            return block
    return None
