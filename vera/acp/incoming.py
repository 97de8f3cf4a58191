"""What an editor sends, in Vera's own terms."""

import base64
import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from vera.config.schema import McpServerConfig
from vera.errors import UsageError
from vera.messages.tooling import Prompt, ToolOutput
from vera.project import Project
from vera.text import encodable, one_line

ContentBlock = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

_LINES = re.compile(r"L(\d+)(?:[-:]L?(\d+))?")


def mcp_config(server: Any) -> tuple[str, McpServerConfig]:
    if isinstance(server, schema.McpServerStdio):
        variables = {variable.name: variable.value for variable in server.env}
        return server.name, McpServerConfig(command=server.command, args=tuple(server.args), env=variables)
    if isinstance(server, schema.HttpMcpServer):
        return server.name, McpServerConfig(url=server.url, headers={one.name: one.value for one in server.headers})
    raise UsageError(f"The MCP server {one_line(server.name, 40)} must use stdio or HTTP.")


def to_prompt(blocks: Sequence[ContentBlock], project: Project) -> Prompt:
    """An editor does not say what was pasted, so only its links attach files: an @ in the text is text."""
    words, linked, given, pictures = [], [], [], []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ImageContentBlock():
                pictures.append(_decoded(block.data))
            case schema.ResourceContentBlock():
                words.append(name := _name(block.uri, project))
                if block.uri.startswith("file:"):
                    linked.append(f"@'{name}'" if '"' in name else f'@"{name}"')
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                words.append(name := _name(resource.uri, project))
                given.append(ToolOutput(encodable(resource.text), subject=name))
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as resource) if (
                resource.mime_type or ""
            ).startswith("image/"):
                pictures.append(_decoded(resource.blob))
            case _:
                raise UsageError("A prompt may hold text, images and text files, but no audio or other binary data.")
    text = _joined(words)
    command = "/" if text.lstrip().startswith("/") else ""
    return Prompt(text, " ".join((command, *linked)), tuple(given), tuple(pictures))


def _joined(words: Sequence[str]) -> str:
    """Some editors leave spaces around a mention, and some do not."""
    text = ""
    for word in words:
        is_apart = not text or text[-1].isspace() or not word or word[0].isspace() or word[0] in ".,;:!?)"
        text += word if is_apart else f" {word}"
    return text


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise UsageError("An image's data must be base64.") from None


def _name(uri: str, project: Project) -> str:
    if not uri.startswith("file:"):
        return encodable(uri)
    try:
        parts = urlsplit(uri)
    except ValueError:
        parts = None
    if not parts or not (path := unquote(parts.path)).startswith("/") or "\0" in path:
        raise UsageError(f"{one_line(uri, 200)} is not a file's address. Write it as file:///absolute/path.")
    lines = f":{found[1]}-{found[2] or found[1]}" if (found := _LINES.fullmatch(parts.fragment)) else ""
    return encodable(os.path.relpath(path, project.folder) if project.holds(path) else path) + lines
