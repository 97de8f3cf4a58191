"""Lines of text, for the tools that search and compare."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import BinaryIO

_BLOCK = 2**20
_WIDTH = 300


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only a line feed ends one, unlike in `str.splitlines`."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + [rest] * bool(rest)


def shared_ends(one: str, other: str) -> tuple[int, int]:
    """How many characters two texts have in common at their start, and then at their end."""
    lengths = range(1, min(len(one), len(other)) + 1)
    head = bisect_left(lengths, True, key=lambda length: not one.startswith(other[:length]))
    tail = bisect_left(lengths, True, hi=len(lengths) - head, key=lambda length: not one.endswith(other[-length:]))
    return head, tail


def whole_lines(file: BinaryIO) -> Iterator[bytes]:
    """A file in blocks that end with a line, unless the line is longer than a block."""
    while block := file.read(_BLOCK):
        yield block if block.endswith(b"\n") else block + file.readline(_BLOCK)


def line_at(text: str, at: int) -> tuple[str, int]:
    """The line that holds position `at`, cut down to the part around it, and where the next line starts."""
    start = text.rfind("\n", 0, at) + 1
    end = text.find("\n", at)
    end = len(text) if end < 0 else end
    left = max(start, min(at - _WIDTH // 3, end - _WIDTH))
    right = min(end, left + _WIDTH)
    return "…" * (left > start) + text[left:right] + "…" * (right < end), min(end + 1, len(text))
