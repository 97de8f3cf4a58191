"""A message that is being written, which knows what in it was typed and what was pasted."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from vera.messages.tooling import Prompt

_WORD = re.compile(r"[\w@!/~.-]+")
_MENTION_START = re.compile(r"(?<!\S)@")
_MENTION = re.compile(r'@"[^"\n]*"|\S+')
# What a terminal pastes for dropped files: one or more paths, perhaps quoted, the last of them a picture's.
_PATHS = re.compile(r"""(?!.*[\s(\[]@)["']?(?:file://|~|\.\.?)?/[^/\s]*[/.].*""")
_PICTURE_END = re.compile(r"""\.(?:png|jpe?g|gif|webp|bmp)["']?$""", re.IGNORECASE)
_LONGEST_DROP = 10_000  # characters


class Draft(Struct, frozen=True):
    """Only typed text can name a file to attach or start a command."""

    text: str = ""
    typed: str = ""  # `text`, with a space in place of each pasted character

    @classmethod
    def by_hand(cls, text: str) -> "Draft":
        return cls(text, text)

    @classmethod
    def pasted(cls, text: str) -> "Draft":
        """Dropping a picture is as deliberate as typing its path."""
        return cls(text, text if _is_dropped_picture(text) else " " * len(text))

    @classmethod
    def of(cls, prompt: "Prompt") -> "Draft":
        typed = prompt.text if prompt.typed is None else prompt.typed
        return cls(prompt.text, typed) if len(typed) == len(prompt.text) else cls.pasted(prompt.text)

    @classmethod
    def joined(cls, drafts: Iterable["Draft"], separator: str = "") -> "Draft":
        filled = [draft for draft in drafts if draft.text]
        return cls(separator.join(draft.text for draft in filled), separator.join(draft.typed for draft in filled))

    def __getitem__(self, part: slice) -> "Draft":
        return Draft(self.text[part], self.typed[part])

    def prompt(self) -> "Prompt":
        """A path that is pasted after a typed @ counts as typed."""
        from vera.messages.tooling import Prompt

        typed = self.typed
        for at in _MENTION_START.finditer(self.typed):
            if (mention := _MENTION.match(self.text, at.start())) and not typed.startswith(mention[0], at.start()):
                typed = typed[: at.start()] + mention[0] + typed[mention.end() :]
        return Prompt(self.text, None if typed == self.text else typed)

    def rewritten(self, text: str, *earlier: "Draft") -> "Draft":
        """`text` came of this draft by edits unseen. A word that was only ever pasted, here or `earlier`, still is."""
        pasted = {word for draft in (self, *earlier) for word in _WORD.findall(draft.text)}
        pasted -= set(_WORD.findall(self.typed))
        return Draft(text, _WORD.sub(lambda word: " " * len(word[0]) if word[0] in pasted else word[0], text))


def _is_dropped_picture(text: str) -> bool:
    lines = [line.strip() for line in text.strip().split("\n")] if len(text) < _LONGEST_DROP else [""]
    return all(_PATHS.fullmatch(line) and _PICTURE_END.search(line) for line in lines)
