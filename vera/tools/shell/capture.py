"""Output of any size, cleaned and masked as it arrives and held in bounded memory."""

import codecs
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from vera.messages.tooling import Spill, ToolOutput
from vera.secrets.masking import Masker
from vera.store.outputs import Outputs
from vera.text import clean

MEMORY_LIMIT = 2**20
FILE_LIMIT = 64 * 2**20
_TAIL = 2**18
_LONGEST_OPEN_LINE = 2**16
_LONGEST_CODE = 2**12
_NEWS = 2**13
_LATEST = 2**15


class Capture:
    def __init__(self, outputs: Outputs, masker: Masker) -> None:
        self._outputs = outputs
        self._masked = masker.stream()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._open_line = ""  # not cleaned yet: it may end in half a code, or be redrawn
        self._head: list[str] = []
        self._tail = ""
        self._size = self._line_ends = self._saved = 0
        self._path: Path | None = None
        self._file: BinaryIO | None = None
        self._complete = True
        self._told = 0  # how much of the output `news` has given
        self._told_of_open_line = ""

    def feed(self, data: bytes) -> None:
        text = self._open_line + self._decoder.decode(data)
        end = text.rfind("\n") + 1
        if len(text) - end > _LONGEST_OPEN_LINE:
            redrawn = text.rfind("\r", end, len(text.rstrip("\r")))
            text = text[:end] + text[max(redrawn, end) :]
        if len(text) - end > _LONGEST_OPEN_LINE:
            end = _before_last_code(text)
        self._open_line = text[end:]
        self._add(self._masked.feed(clean(text[:end])))

    def news(self) -> str:
        """The latest of what has arrived since the last call, for someone watching."""
        fresh = min(self._size - self._told, _NEWS)
        open_line = self._view_of_open_line()
        text = self._tail[len(self._tail) - fresh :] + open_line
        told, self._told, self._told_of_open_line = self._told_of_open_line, self._size, open_line
        return (text[len(told) :] if text.startswith(told) else f"\n{text}")[-_NEWS:]

    def latest(self) -> str:
        return self._tail[-_LATEST:] + self._view_of_open_line()[-_NEWS:]

    def keep_log(self) -> Path:
        """Save all output, however little, from its start and as it arrives. OSError if there can be no file."""
        if self._path is None:
            self._path, self._file = self._outputs.create()
            self._save("".join(self._head))
        return self._path

    def finish(self) -> ToolOutput:
        rest = clean(self._open_line + self._decoder.decode(b"", final=True))
        self._add(self._masked.feed(rest) + self._masked.finish())
        self._open_line = ""
        self._close_file()
        if self._size <= MEMORY_LIMIT:
            return ToolOutput("".join(self._head))
        lines = self._line_ends + (not self._tail.endswith("\n"))
        spill = Spill(str(self._path or ""), self._tail, lines, self._complete)
        return ToolOutput("".join(self._head)[: MEMORY_LIMIT - _TAIL], spill=spill)

    def _view_of_open_line(self) -> str:
        return self._masked.peek(clean(self._open_line[: _before_last_code(self._open_line)]))

    def _add(self, text: str) -> None:
        if not text:
            return
        in_memory = self._size <= MEMORY_LIMIT
        self._size += len(text)
        self._line_ends += text.count("\n")
        self._tail = (self._tail + text)[-_TAIL:]
        if in_memory:
            self._head.append(text)
        if self._complete and (self._file or self._size > MEMORY_LIMIT):
            self._save(text if self._file else "".join(self._head))

    def _save(self, text: str) -> None:
        data, room = text.encode(), FILE_LIMIT - self._saved
        try:
            if self._file is None:
                self._path, self._file = self._outputs.create()
            self._saved += self._file.write(data[:room])
            self._file.flush()
            self._complete = len(data) <= room
        except OSError:  # a full disk must not cost the head and tail too
            self._complete = False

    def _close_file(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()


def _before_last_code(text: str) -> int:
    """Where the text can be cut without splitting a terminal code."""
    start = text.rfind("\x1b", -_LONGEST_CODE)
    return len(text) if start < 0 else start
