"""The JSONL format of a conversation: a header line, then one entry a line."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, BinaryIO

from pydantic import Field, TypeAdapter
from pydantic_core import PydanticSerializationError, to_json

from vera.errors import StoreError
from vera.messages.entries import Entry

FORMAT = 1
LOG_NAME = "log.jsonl"


@dataclass(frozen=True, slots=True)
class Header:
    folder: str
    created: float


@cache
def _entries() -> TypeAdapter[Entry]:
    return TypeAdapter(Annotated[Entry, Field(discriminator="type")])


def encode_header(header: Header) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(header)}).encode() + b"\n"


def encode_entry(entry: Entry) -> bytes:
    try:
        return to_json(entry) + b"\n"
    except PydanticSerializationError:
        raise StoreError("Could not save the conversation: a name in it is not valid UTF-8.") from None


def decode_header(line: bytes, path: Path) -> Header:
    try:
        fields = json.loads(line)
        if fields["format"] > FORMAT:
            raise StoreError(f"{path} is in format {fields['format']}; this Vera reads up to {FORMAT}. Upgrade Vera.")
        return Header(str(fields["folder"]), float(fields["created"]))
    except (ValueError, LookupError, TypeError, RecursionError):
        raise StoreError(f"{path} does not start with a conversation header.") from None


def read_entries(file: BinaryIO) -> tuple[list[Entry], int, bytes]:
    """The entries as far as they are whole, the offset at which they end, and the line that stopped the reading."""
    entries: list[Entry] = []
    end = file.tell()
    decode = _entries().validate_json
    for line in file:
        try:
            entry = decode(line)
        except ValueError:
            return entries, end, line
        if entry.id != len(entries) + 1:
            return entries, end, line
        entries.append(entry)
        end += len(line)
    return entries, end, b""
