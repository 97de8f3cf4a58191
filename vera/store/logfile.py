"""The JSONL format of a conversation: a header line, then one entry a line."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from vera.errors import StoreError
from vera.messages.entries import Entry

FORMAT = 2
LOG_NAME = "log.jsonl"


class Header(Struct, frozen=True):
    folder: str
    created: float
    headless: bool = False  # begun with -p
    outputs: str = ""  # the folder of saved files, as the entries name it
    format: int = FORMAT


@cache
def entry_decoder() -> Callable[[bytes], Entry]:
    decoder: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)
    return decoder.decode


def encode_header(header: Header) -> bytes:
    return json.dumps({"format": header.format, **asdict(header)}).encode() + b"\n"


def encode_entry(entry: Entry) -> bytes:
    try:
        return msgspec.json.encode(entry) + b"\n"
    except UnicodeEncodeError:
        raise StoreError("Could not save the conversation: a name in it is not valid UTF-8.") from None


def decode_header(line: bytes, path: Path) -> Header:
    try:
        fields = json.loads(line)
        if fields["format"] > FORMAT:
            raise StoreError(f"{path} is in format {fields['format']}; this Vera reads up to {FORMAT}. Upgrade Vera.")
        headless, outputs = bool(fields.get("headless")), str(fields.get("outputs", ""))
        return Header(str(fields["folder"]), float(fields["created"]), headless, outputs, fields["format"])
    except (ValueError, LookupError, TypeError, RecursionError):
        raise StoreError(f"{path} does not start with a conversation header.") from None


def read_entries(file: BinaryIO) -> tuple[list[Entry], int, bytes]:
    """The entries as far as they are whole, the offset at which they end, and the line that stopped the reading."""
    entries: list[Entry] = []
    end = file.tell()
    decode = entry_decoder()
    for line in file:
        try:
            entry = decode(line)
        except (ValueError, RecursionError):
            return entries, end, line
        if entry.id != len(entries) + 1:
            return entries, end, line
        entries.append(entry)
        end += len(line)
    return entries, end, b""
