"""Getting a file's content from a small model, which writes far better in a code block than in a JSON string."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import pairwise

from msgspec import Struct

from vera.agent.held.constraint import CONTENT_LATER
from vera.agent.held.syntax import syntax_error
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
_AGAIN = "Give all of {path}, from first line to last, changed, in one code block."
_CODE_BLOCK = re.compile(r"^(?P<fence>`{3,})[^`\n]*\n(?P<text>.*?)^(?P=fence)[ \t]*$", re.MULTILINE | re.DOTALL)


class _Enough(Exception):
    """What follows the file is not worth waiting for."""


def lacks_content(call: ToolCall) -> bool:
    return call.name == WRITE.name and (call.parsed() or {}).get("content") == CONTENT_LATER


class _File(Struct, frozen=True):
    """The file as it is, and how to find its new version in a reply."""

    path: str
    text: str

    @property
    def may_hold_fences(self) -> bool:
        return "```" in self.text or self.path.lower().endswith((".md", ".mdx", ".markdown"))

    def quoted(self) -> str:
        return f"{self.path}:\n```\n{self.text.rstrip()}\n```"

    def changed_blocks(self, reply: str) -> list[str]:
        plain = (found["text"] for found in _CODE_BLOCK.finditer(reply) if "\n```" not in found["text"])
        blocks = _outer_blocks(reply) if self.may_hold_fences else plain
        return [block for block in blocks if block.strip() not in ("", self.text.strip())]

    def new_version(self, reply: str) -> str | None:
        """The first block that is neither a quotation from the old text nor a mere scrap of the new."""
        for block in self.changed_blocks(reply):
            matches = SequenceMatcher(None, self.text, block, autojunk=False).get_matching_blocks()
            if block.strip() not in self.text and sum(match.size for match in matches) >= _ALIKE * len(self.text):
                return block
        return None

    def broken_by(self, content: str) -> str:
        """The syntax error that `content` would bring in."""
        return "" if self.text and syntax_error(self.path, self.text) else syntax_error(self.path, content)


def _outer_blocks(reply: str) -> Iterator[str]:
    """Code blocks with others inside. A bare fence before a blank line ends one; before text it opens an inner one."""
    block: list[str] | None = None
    is_inside = False
    for line, following in pairwise(reply.split("\n")):
        is_fence = line.startswith("```")
        if block is None:
            block = [] if is_fence else None
        elif line.rstrip() == "```" and not is_inside and not following.strip():
            yield "\n".join(block).rstrip() + "\n"
            block = None
        else:
            is_inside ^= is_fence
            block.append(line)


async def dictated(model: Model, system: str, path: str, turn: TurnSoFar, on_event: OnEvent) -> str | None:
    """The file's content, asked for in a conversation of its own; None if the model gives nothing fit to write."""
    file = _File(path, turn.files.get(path, ""))
    messages: list[Message] = [UserMessage(_question(file, turn))]
    written = await _up_to_new_version(model, system, messages, file, on_event)
    content = file.new_version(written)
    if content and not file.broken_by(content):
        return content
    if turn.has_changed_files and not file.changed_blocks(written):
        return None
    trouble = f"That is not valid: {file.broken_by(content)}." if content else f"The user says that {path} must change."
    messages += [AssistantMessage(written), UserMessage(f"{trouble} {_AGAIN.format(path=path)}")]
    written = await _up_to_new_version(model, system, messages, file, on_event)
    sizeable = (block for block in file.changed_blocks(written) if len(block) >= _ALIKE * len(file.text))
    content = file.new_version(written) or max(sizeable, key=len, default=None)
    return content if content and not file.broken_by(content) else None


async def _up_to_new_version(model: Model, system: str, messages: list[Message], file: _File, on_event: OnEvent) -> str:
    written = ""

    def watch(event: StreamEvent) -> None:
        nonlocal written
        if isinstance(event, Retrying):
            written = ""
        elif isinstance(event, TextDelta):
            written += event.text
            on_event(CallProgress(WRITE.name, len(written)))
            if "\n" in event.text and file.new_version(written.rpartition("\n")[0]):
                raise _Enough

    with suppress(_Enough):
        reply = await model.complete(Request(system, (), messages, aside=True, constraint=Constraint((), True)), watch)
        if reply.finish == "refused":
            raise ModelError(reply.refusal)
        if reply.finish == "stop" and file.may_hold_fences:  # after an inner block it often leaves the outer open
            return f"{written.rstrip()}\n\n```\n\n"
    return written


def _question(file: _File, turn: TurnSoFar) -> str:
    others = [_File(path, text) for path, text in turn.files.items() if path != file.path][-_OTHER_FILES:]
    parts = [f"Earlier: {one_line(text, 400)}" for text in turn.before] + [other.quoted() for other in others]
    if file.path in turn.files:
        parts.append(file.quoted())
        wanted = f"Say in one sentence what must change. Then give all of the new {file.path} in one code block."
    else:
        wanted = f"Give only the content of {file.path}, in one code block."
    for _, result in turn.steps[-1:]:
        if result.effect == "ran":
            parts.append(_File(f"Output of {one_line(result.subject, 200)}", result.text[-_OUTPUT:]).quoted())
    if file.text and (error := syntax_error(file.path, file.text)):
        parts.append(f"A parser of {file.path} says: {error}")
    return "\n\n".join((*parts, turn.message.text, wanted))
