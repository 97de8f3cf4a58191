"""What a step had to have in front of it, judged by the earlier text that its calls repeat."""

import re
from collections.abc import Sequence

from msgspec import Struct

_SHORTEST_LINE = 25  # characters; a shorter line could be written from memory
_LINE_NUMBER = re.compile(r"^[^\S\n]*\d+[\t|:→]", re.MULTILINE)
_LONG_WORD = re.compile(r"[A-Za-z_]\w{7,}", re.ASCII)
_JOINT = re.compile(r"[a-z][A-Z]|[A-Za-z]_[A-Za-z]")


class Call(Struct, frozen=True):
    given: str  # the values of its arguments, one to a line, without the path of its file
    output: str
    replaced: str = ""  # the text that it changes in a file


class Need(Struct, frozen=True):
    edits: tuple[frozenset[str], ...] = ()  # for each edit, the lines that it replaces and that had been seen
    names: frozenset[str] = frozenset()  # that the calls use, and that had been seen


def names_in(text: str) -> set[str]:
    """The long words in snake_case or camelCase, which nobody could guess."""
    return set(filter(_JOINT.search, set(_LONG_WORD.findall(text))))


def code_lines(text: str) -> set[str]:
    return {line for line in map(str.strip, _LINE_NUMBER.sub("", text).split("\n")) if len(line) >= _SHORTEST_LINE}


class Needs:
    """Follows a conversation step by step. No setting changes what it finds."""

    def __init__(self) -> None:
        self._lines: set[str] = set()
        self._names: set[str] = set()

    def of_next_step(self, calls: Sequence[Call]) -> Need:
        names = names_in("\n".join(call.given for call in calls))
        edits = (frozenset(code_lines(call.replaced) & self._lines) for call in calls)
        need = Need(tuple(filter(None, edits)), frozenset(names & self._names))
        self._names |= names
        for call in calls:
            self._lines |= code_lines(f"{call.output}\n{call.given}")
            self._names.update(names_in(call.output))
        return need
