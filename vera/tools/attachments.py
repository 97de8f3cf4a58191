"""The files and pictures that a user's message names. The user chose them, so only a secret is asked about.

Only what was typed or dropped counts: pasted and piped text is only text.
"""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct, field
from msgspec.structs import replace

from vera.errors import UsageError
from vera.messages.chat import Image
from vera.messages.tooling import Prompt, ToolOutput
from vera.text import one_line
from vera.tools.action import FAILURES, Action, explain
from vera.tools.files.images import SUFFIXES, keep_image, store_image
from vera.tools.files.read import read
from vera.tools.workspace import Target, Workspace

# A path as it is typed, or as a terminal writes a dropped file: quoted, or with its spaces escaped.
_WORD = re.compile(
    r"""(?<![^\s(\[])(@?)(?:"([^"\n]{1,1024})"|'([^'\n]{1,1024})'|((?:\\.|[^\s\\(\[])(?:\\.|\S)*+))(:[\d-]++)?"""
)
_LINES = re.compile(r"(.+)(?::|#L)(\d{1,9})(?:[-–]L?(\d{1,9}))?")
_LOOKS_LIKE_A_PATH = re.compile(r"/|\w\.\w|^\.\w")  # unlike @property or @alice
_PATH_STARTS = ("/", "~/", "./", "../", "file://")
_CLOSING = ".,;:!?)]}'\"`"
_LONGEST_PATH = 1024
_MOST_MISSING = 5


class Mention(Struct, frozen=True):
    label: str  # "src/a.py:40-60"
    kind: Literal["file", "folder", "picture", "secret", "missing"]
    target: Target | None = None
    lines: tuple[int, int] = (1, 0)  # all of them


class Attached(Struct):
    files: list[ToolOutput] = field(default_factory=list)
    images: tuple[Image, ...] = ()
    notices: list[str] = field(default_factory=list)  # for the user: what was left out, and why


def mentions(workspace: Workspace, prompt: Prompt) -> list[Mention]:
    """What the message would attach. Nothing is read, so this is cheap enough for a draft."""
    typed = prompt.text if prompt.typed is None else prompt.typed
    # A dropped path with bare spaces can be told apart only where it is a whole line.
    words = dict.fromkeys([*_words(typed), *((False, line.strip()) for line in typed.split("\n"))])
    found = [
        _marked(workspace, word) if is_marked else _existing(workspace, word)
        for is_marked, word in words
        if is_marked or _is_picture_path(word)
    ]
    return list(dict.fromkeys(filter(None, found)))


async def attach(workspace: Workspace, prompt: Prompt, refusal: Callable[[Action], Awaitable[str | None]]) -> Attached:
    """`refusal` puts an action's question to the user, and gives None if it may go ahead."""
    attached, outputs = Attached(), workspace.conversation.outputs
    named = mentions(workspace, prompt)
    if missing := [mention.label for mention in named if mention.kind == "missing"]:
        attached.notices.append(f"Not attached, as there is no such file: {', '.join(missing[:_MOST_MISSING])}")
    for mention in named:
        if mention.target:
            await _attach_one(workspace, mention, mention.target, refusal, attached)
    for number, picture in enumerate(prompt.pictures, 1):
        try:
            attached.images += (await asyncio.to_thread(keep_image, picture, f"Picture {number}", outputs),)
        except FAILURES as error:
            raise UsageError(explain(error, f"Picture {number}")) from None
    attached.images = tuple(dict.fromkeys(attached.images))
    return attached


async def _attach_one(
    workspace: Workspace,
    mention: Mention,
    target: Target,
    refusal: Callable[[Action], Awaitable[str | None]],
    attached: Attached,
) -> None:
    question = workspace.to_read(target, "Attach") if mention.kind == "secret" else None
    action = Action(lambda _: read(workspace, target, *mention.lines), "read", mention.label, question)
    if question and await refusal(action) is not None:
        attached.notices.append(f"Not attached: {mention.label} may hold secrets, and sending it was not approved.")
    elif mention.kind == "picture":
        try:
            attached.images += (await asyncio.to_thread(store_image, target, workspace.conversation.outputs),)
        except FAILURES as error:
            raise UsageError(explain(error, target.name)) from None
    elif (output := await action.run(lambda _: None)).images:
        attached.images += output.images
    else:
        attached.files.append(replace(output, subject=target.name))
        if output.is_error:
            attached.notices.append(f"Not attached: {output.text}")


def _marked(workspace: Workspace, word: str) -> Mention | None:
    """A word after an @. One that names no file and does not look like a path is just a word."""
    if mention := _existing(workspace, word):
        return mention
    bare = word.rstrip(_CLOSING)
    if (ranged := _LINES.fullmatch(bare)) and (mention := _existing(workspace, ranged[1])):
        first, last = sorted(max(int(number), 1) for number in (ranged[2], ranged[3] or ranged[2]))
        label = f"{mention.label}:{first}-{last}" if first < last else f"{mention.label}:{first}"
        return replace(mention, label=label, lines=(first, last))
    return Mention(one_line(bare, 80), "missing") if _LOOKS_LIKE_A_PATH.search(bare) and "(" not in bare else None


def _existing(workspace: Workspace, word: str) -> Mention | None:
    path = unquote(word.removeprefix("file://")) if word.startswith("file://") else word
    for candidate in (path, path.rstrip(_CLOSING)):
        is_path = candidate.strip(".") and "\0" not in candidate and len(candidate) <= _LONGEST_PATH
        if is_path and os.path.exists(workspace.folder / os.path.expanduser(candidate)):
            target = workspace.locate(candidate)
            if workspace.permissions.holds_secrets(target.path):
                return Mention(target.name, "secret", target)
            if target.path.is_dir():
                return Mention(target.name, "folder", target)
            return Mention(target.name, "picture" if target.name.lower().endswith(SUFFIXES) else "file", target)
    return None


def _is_picture_path(word: str) -> bool:
    return word.startswith(_PATH_STARTS) and word.rstrip(_CLOSING).lower().endswith(SUFFIXES)


def _words(text: str) -> Iterator[tuple[bool, str]]:
    """What may be a path, and whether an @ marks it."""
    for at, double, single, bare, lines in _WORD.findall(text):
        if at or (double or single or bare).startswith(_PATH_STARTS):
            yield bool(at), (double or single or re.sub(r"\\(.)", r"\1", bare)) + lines
