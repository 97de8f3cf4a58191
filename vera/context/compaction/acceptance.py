"""Whether a model's reply is a summary. One that is not must never take the history's place."""

import re

from vera.errors import ModelError
from vera.messages.chat import Reply

SECTIONS = ("Context", "Decisions", "Files modified", "Tools used", "Open questions / TODO")
_SECTION = re.compile(
    rf"^[ \t\d.*_#-]*(?:{'|'.join(SECTIONS)}|Open questions)[*_ \t]*(?::|$)", re.IGNORECASE | re.MULTILINE
)
_HEADING = re.compile(r"^#{1,4} \S", re.MULTILINE)
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_CALL = re.compile(
    r"<tool_call>|<function[=_ ]|<invoke |<\|(?:tool_call|python_tag)|<｜tool▁call|\[TOOL_CALLS\]|\*\*\* Begin Patch"
    r'|\{\s*"name"\s*:\s*"[^"]+",\s*"(?:arguments|parameters)"'
)
_QUOTED = re.compile(r"`[^`\n]+`")
_CHAT = re.compile(
    r"(?:sure|ok(?:ay)?|certainly|of course|understood|got it|sorry)\b"
    r"|[^.\n]*\b(?:I['’]ll|I will|I can(?:no|['’])t|let me)\b",
    re.IGNORECASE,
)
_SHORTEST_WITH_HEADINGS, _SHORTEST_WITHOUT = 20, 120  # characters


def summary_in(reply: Reply) -> str:
    """The summary, or ModelError with the reason why there is none."""
    text = _without_reasoning(reply.text).strip()
    if reply.calls or _holds_a_call(text):
        raise ModelError("the model called a tool instead of writing a summary")
    if reply.finish != "stop":
        raise ModelError("the summary was cut off" if reply.finish == "length" else "the model refused")
    if text.startswith("<think>"):
        raise ModelError("the model's reply ended in the middle of its reasoning")
    if not text:
        raise ModelError("the model's reply was empty")
    has_headings = _has_headings(text)
    if not has_headings and _CHAT.match(text):
        raise ModelError("the model went on with the conversation instead of writing a summary")
    if len(text) < (_SHORTEST_WITH_HEADINGS if has_headings else _SHORTEST_WITHOUT):
        raise ModelError("the model's reply was too short to be a summary")
    return text


def _has_headings(text: str) -> bool:
    """One of the sections in any dress, or several Markdown headings, since a model may translate them."""
    prose = _FENCED.sub("", text)
    return bool(_SECTION.search(prose)) or len(_HEADING.findall(prose)) > 1


def _holds_a_call(text: str) -> bool:
    """A summary may tell of a call, as in work on a parser of them, but does not end in one."""
    if _has_headings(text):
        text = re.split(_SECTION, text)[-1]
        if not text.rstrip("`\n ").endswith(("}", "]", ">", "End Patch")):
            return False
    return bool(_CALL.search(_QUOTED.sub("", text)))


def _without_reasoning(text: str) -> str:
    """Some chat templates open the reasoning themselves, so that only its end is in the reply."""
    before, end, after = text.partition("</think>")
    is_quoted = before.endswith("`") or (not before.lstrip().startswith("<think>") and not _has_headings(after))
    return after if end and not (is_quoted and _has_headings(before)) else text
