"""The files that a user's message names. The user chose them, so nothing is asked."""

import asyncio
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from vera.errors import UsageError
from vera.messages.chat import Image
from vera.messages.tooling import ToolOutput
from vera.tools.action import FAILURES, explain
from vera.tools.files.images import SUFFIXES, store_image
from vera.tools.files.read import read
from vera.tools.workspace import Target, Workspace

# A path as it is typed, or as a terminal writes a dropped file: quoted, or with its spaces escaped.
_WORD = re.compile(r"""(?<![^\s(\[])(@?)(?:"([^"\n]{1,1024})"|'([^'\n]{1,1024})'|((?:\\.|[^\s\\(\[])(?:\\.|\S)*+))""")
_PATH_STARTS = ("/", "~/", "./", "../", "file://")
_CLOSING = ".,;:!?)]}'\"`"


async def attach(workspace: Workspace, text: str) -> tuple[list[ToolOutput], tuple[Image, ...]]:
    files: list[ToolOutput] = []
    images: list[Image] = []
    for target in dict.fromkeys(_named(workspace, text)):
        try:
            if _is_picture(target.name):
                images.append(await asyncio.to_thread(store_image, target, workspace.conversation.outputs))
            elif (output := await read(workspace, target)).images:
                images += output.images
            else:
                files.append(replace(output, effect="read", subject=target.name))
        except FAILURES as error:
            reason = explain(error, target.name)
            if _is_picture(target.name):
                raise UsageError(reason) from None
            files.append(ToolOutput(reason, is_error=True, subject=target.name))
    return files, tuple(dict.fromkeys(images))


def _is_picture(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def _named(workspace: Workspace, text: str) -> Iterator[Target]:
    """Anything after an @, and pictures by a pasted path. A word that names no file is just a word."""
    for marked, word in dict.fromkeys(_words(text)):
        path = unquote(word.removeprefix("file://")) if word.startswith("file://") else word
        for candidate in (path, path.rstrip(_CLOSING)):
            wanted = candidate.strip(".") and "\0" not in candidate and (marked or _is_picture(candidate))
            if wanted and os.path.exists(workspace.folder / os.path.expanduser(candidate)):
                yield workspace.locate(candidate)
                break


def _words(text: str) -> Iterator[tuple[bool, str]]:
    """What may be a path, and whether an @ marks it."""
    for at, double, single, bare in _WORD.findall(text):
        if at or (double or single or bare).startswith(_PATH_STARTS):
            yield bool(at), double or single or re.sub(r"\\(.)", r"\1", bare)
    # A path with unescaped spaces can be told apart only where it is a whole line.
    yield from ((False, line.strip()) for line in text.split("\n") if line.startswith(_PATH_STARTS))
