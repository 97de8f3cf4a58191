"""Turns what the terminal sends into events. Textual's parser does all but pastes and an input method's phrases."""

import re
from collections.abc import Iterator

from textual.events import Key, Paste
from textual.message import Message

from vera.tui.internals import XTermParser

_PASTE_START, _PASTE_END = "\x1b[200~", "\x1b[201~"
# The Kitty protocol sends a phrase as one key with many code points, and Textual gives up on a code that long.
_PHRASE = re.compile(r"(\x1b\[[\d:]*;[\d:]*;)(\d+(?::\d+)+)u")
_UNFINISHED = re.compile(r"\x1b(?:\[[\d:;]*)?\Z")


class Keyboard:
    def __init__(self) -> None:
        self._parser = XTermParser()
        self._held = ""  # what may be the start of a code
        self._paste: list[str] | None = None

    def feed(self, text: str) -> Iterator[Message]:
        text, self._held = self._held + text, ""
        if unfinished := _UNFINISHED.search(text):
            text, self._held = text[: unfinished.start()], unfinished[0]
        while text:
            if self._paste is None:
                keys, started, text = text.partition(_PASTE_START)
                yield from self._keys(keys)
                if started:
                    self._paste = []
            else:  # taken in bulk, since Textual's parser spends a microsecond on each character
                pasted, ended, text = text.partition(_PASTE_END)
                self._paste.append(pasted)
                if ended:
                    yield Paste("".join(self._paste).replace("\0", ""))
                    self._paste = None

    def pause(self) -> Iterator[Message]:
        """Nothing has come for a while, so what was held is no start of a code."""
        if self._paste is None:
            held, self._held = self._held, ""
            yield from [Key("escape", held)] if held == "\x1b" else self._keys(held)
        yield from self._parser.tick()

    def _keys(self, text: str) -> Iterator[Message]:
        if text:
            yield from self._parser.feed(_PHRASE.sub(_one_key_each, text))


def _one_key_each(phrase: re.Match[str]) -> str:
    return "".join(f"{phrase[1]}{code}u" for code in phrase[2].split(":"))
