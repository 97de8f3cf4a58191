"""Reads and writes a real terminal, in its own encoding, and notices when it has gone."""

import codecs
import io
import os
import select
import signal
import sys
from contextlib import suppress
from typing import Any, TextIO

from rich.cells import cell_len
from textual.drivers.linux_driver import LinuxDriver

from vera.tui.internals import write_through
from vera.tui.keyboard import Keyboard

PAUSE = 0.1  # seconds of silence after which an ESC is the Escape key
_LOOK_ALIKES = dict(zip("─│▎›❯▸▾◆•○⊘✓✗−–…⋮↑↓→█", "-||>>>v**o-+x--.:^v>#", strict=True))


class _Output(io.FileIO):
    """Drops what a closed terminal refuses. An error would end Textual's writer, and leave the app waiting on it."""

    def __init__(self) -> None:
        super().__init__(1, "w", closefd=False)

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _look_alike(error: UnicodeError) -> tuple[str, int]:
    """What stands for characters that the terminal's encoding lacks, in as many columns."""
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(_LOOK_ALIKES.get(character, "?" * cell_len(character)) for character in missing), error.end


def terminal_output() -> TextIO:
    codecs.register_error("look-alike", _look_alike)
    return io.TextIOWrapper(io.BufferedWriter(_Output()), sys.getfilesystemencoding(), "look-alike")


class TerminalDriver(LinuxDriver):
    def start_application_mode(self) -> None:
        write_through(self, terminal_output())
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def run_input_thread(self) -> None:
        keyboard, decoder = Keyboard(), codecs.getincrementaldecoder(sys.getfilesystemencoding())("replace")
        with suppress(OSError):
            while not self.exit_event.is_set():
                if not select.select([self.fileno], [], [], PAUSE)[0]:
                    events = keyboard.pause()
                elif data := os.read(self.fileno, 1 << 16):
                    events = keyboard.feed(decoder.decode(data))
                else:
                    break
                for event in events:
                    self.process_message(event)
        if not self.exit_event.is_set():  # the terminal has gone, and its hang-up went to a parent such as make
            os.kill(os.getpid(), signal.SIGHUP)
