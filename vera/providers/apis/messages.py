"""Changes that make a history acceptable to an API. None alters what an earlier request already held."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vera.messages.chat import AssistantMessage, Image, Message, ToolCall, ToolMessage, UserMessage

BRIDGE = AssistantMessage("Noted.")
PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.ASCII)


@lru_cache(maxsize=64)
def encoded(image: Image) -> str:
    return b64encode(Path(image.path).read_bytes()).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{encoded(image)}"


def wire_id(call_id: str, accepted: re.Pattern[str] = PORTABLE_ID) -> str:
    """An id from one API may be illegal in the next; every API takes nine letters and digits."""
    return call_id if accepted.fullmatch(call_id) else hashlib.sha256(call_id.encode()).hexdigest()[:9]


def sendable(messages: Sequence[Message], origin: str, refused: Container[Image]) -> list[Message]:
    """Without blank messages, other models' reasoning, or images that were refused or whose file has gone."""
    kept: list[Message] = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            if message.calls or message.text.strip():
                foreign = message.replay and message.replay.origin != origin
                kept.append(replace(message, replay=None) if foreign else message)
        elif message.images:
            kept.append(_with_usable_images(message, refused))
        else:
            kept.append(message if message.text and not message.text.isspace() else replace(message, text="(empty)"))
    return kept


def _with_usable_images(message: UserMessage | ToolMessage, refused: Container[Image]) -> Message:
    text, images = message.text if message.text.strip() else "(image)", []
    for image in message.images:
        if image in refused:
            text += "\n[The server refused an image here, so you cannot see it. Tell the user so.]"
            continue
        try:
            encoded(image)
            images.append(image)
        except OSError:
            text += f"\n[The image {image.path} can no longer be read.]"
    return replace(message, text=text, images=tuple(images))


def images_after_results(messages: Sequence[Message]) -> Iterator[Message]:
    """For APIs whose results hold only text: a batch's images follow it as a user message."""
    images: list[Image] = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        if not isinstance(message, ToolMessage):
            yield message
            continue
        images += message.images
        yield replace(message, images=()) if message.images else message
        if images and not isinstance(following, ToolMessage):
            yield UserMessage("The images from the tool results above:", tuple(images))
            images.clear()


def bridged(messages: Sequence[Message], after: tuple[type[Message], ...]) -> list[Message]:
    """For templates that demand alternating roles: a short reply before a user message that follows one of `after`."""
    alternating: list[Message] = []
    for message in messages:
        if isinstance(message, UserMessage) and alternating and isinstance(alternating[-1], after):
            alternating.append(BRIDGE)
        alternating.append(message)
    return alternating


def laid_out(message: AssistantMessage) -> Iterator[tuple[str | ToolCall | None, dict[str, Any]]]:
    """A reply's parts in the order that the model wrote them, each with the fields that the API wants back.

    A replay's layout has a slot for each part: {"text": LENGTH}, {"call": true}, or neither for reasoning.
    """
    text, calls = message.text, list(message.calls)
    for slot in message.replay.data.get("layout", ()) if message.replay else ():
        fields = slot.get("fields", {})
        if "text" in slot:
            part, text = text[: slot["text"]], text[slot["text"] :]
            if part.strip():
                yield part, fields
        elif "call" not in slot:
            yield None, fields
        elif calls:
            yield calls.pop(0), fields
    if text.strip():
        yield text, {}
    for call in calls:
        yield call, {}
