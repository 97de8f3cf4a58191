"""Lines of text, for the tools that read and search."""

from collections.abc import Iterator
from typing import BinaryIO

_WIDTH = 300


def count_lines(text: str) -> int:
    """Only a line feed ends one, unlike in `str.splitlines`."""
    return text.count("\n") + (1 if text and not text.endswith("\n") else 0)


def whole_lines(file: BinaryIO, size: int = 2**20) -> Iterator[bytes]:
    """A file in blocks that end with a line, unless the line is longer than a block."""
    while block := file.read(size):
        yield block if block.endswith(b"\n") else block + file.readline(size)


def around(line: str, at: int) -> str:
    """A long line cut down to the part around position `at`."""
    left = max(0, min(at - _WIDTH // 3, len(line) - _WIDTH))
    right = left + _WIDTH
    return ("…" if left else "") + line[left:right] + ("…" if right < len(line) else "")
