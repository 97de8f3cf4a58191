"""An MCP result as a tool output."""

import base64
import json
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vera.messages.tooling import ToolOutput
from vera.secrets.masking import Masker
from vera.store.outputs import Outputs
from vera.text import encodable
from vera.tools.action import ToolError
from vera.tools.files.images import keep_image
from vera.tools.shell.capture import Capture

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock

_CHUNK = 2**16


def to_output(result: "CallToolResult", outputs: Outputs, masker: Masker) -> ToolOutput:
    """Blocks while it scales images and saves a large text."""
    texts, images = [], []
    for block in result.content:
        if block.type != "image":
            texts.append(_text_of(block))
            continue
        try:
            images.append(keep_image(base64.b64decode(block.data), "The image", outputs))
            texts.append("[image]")
        except (ToolError, ValueError):
            texts.append("[an image that could not be opened]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    capture, text = Capture(outputs, masker), "\n".join(texts) or "(no output)"
    for start in range(0, len(text), _CHUNK):
        capture.feed(encodable(text[start : start + _CHUNK]).encode())
    return replace(capture.finish(), is_error=bool(result.is_error), images=tuple(images))


def _text_of(block: "ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource":
        return str(getattr(block.resource, "text", f"[binary resource {block.resource.uri}]"))
    return f"[resource {block.uri}]" if block.type == "resource_link" else f"[{block.type}, which Vera cannot pass on]"
