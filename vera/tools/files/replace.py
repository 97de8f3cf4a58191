"""Replacing one passage of a file while every other byte stays as it is.

The model is shown a file with plain line feeds, and U+FFFD for each byte that is not UTF-8. So a passage is looked for
in that view of the text, and then mapped back to the original. A file with such bytes and no UTF-8 is given Latin-1.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from vera.text import encodable
from vera.tools.action import ToolError
from vera.tools.files.lines import shared_ends, split_lines

_WORD = re.compile(r"\w+")
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f\udc80-\udcff]")  # stray bytes aside
_AS_LATIN_1 = {code: 0xDC00 + code for code in range(0xA0, 0x100)}  # each becomes the byte of its code
_HINT_LINES = 30
_HINT_CHARACTERS = 2000


def _view(text: str) -> str:
    return encodable(text).replace("\r\n", "\n")


def replace_once(text: str, old: str, new: str) -> str:
    """`text` was decoded with surrogateescape, and so is the result."""
    view, old, new = _view(text), _view(old), _view(new)
    is_latin_1 = bool(_STRAY_BYTE.search(text)) and not _BEYOND_ASCII.search(text)
    if not old:
        raise ToolError('"old" is empty. Give the text to replace, or use write for a whole file.')
    if old == new:
        raise ToolError('"old" and "new" are the same, so there is nothing to change.')
    head, tail = shared_ends(old, new)
    if is_latin_1:
        old, new = _view(old.translate(_AS_LATIN_1)), new.translate(_AS_LATIN_1)
    at = _only_match(view, old)
    start, stop = _position_in(text, view, at + head), _position_in(text, view, at + len(old) - tail)
    passage = "".join(_restyled(new[head : len(new) - tail], text, start, stop))
    refuse_lost_bytes(passage, text)
    if is_latin_1 and (foreign := _BEYOND_ASCII.search(passage)):
        raise ToolError(f"The file is not UTF-8, so new text is written as Latin-1, which has no {foreign[0]!r}.")
    return text[:start] + passage + text[stop:]


def refuse_lost_bytes(new: str, text: str) -> None:
    """Writing back the U+FFFD that the model was shown would destroy the byte that it stands for."""
    if "\ufffd" in new and _STRAY_BYTE.search(text):
        raise ToolError(
            "The file is not UTF-8, and writing \ufffd would lose the characters that are shown so. "
            "Make smaller edits around them, or write out the real characters."
        )


def _restyled(passage: str, text: str, start: int, stop: int) -> Iterator[str]:
    """The lines of `passage` as they take the place of text[start:stop]. One that was there keeps its bytes."""
    originals = defaultdict(list)
    for line in reversed(split_lines(text[start:stop])):
        originals[_view(line)].append(line)
    line_end = _line_end_near(text, start)
    for line in split_lines(passage):
        yield originals[line].pop() if originals[line] else line.replace("\n", line_end)


def _position_in(text: str, view: str, position: int) -> int:
    """A place has the same line and column in both."""
    line_start = len(text) - len(text.split("\n", view.count("\n", 0, position))[-1])
    return line_start + position - (view.rfind("\n", 0, position) + 1)


def _line_end_near(text: str, position: int) -> str:
    feed = text.find("\n", position)
    feed = text.rfind("\n") if feed < 0 else feed
    return "\r\n" if feed > 0 and text[feed - 1] == "\r" else "\n"


def _only_match(view: str, old: str) -> int:
    places = [view.find(old)]
    if places[0] < 0:
        raise ToolError(f'"old" was not found. {_closest(view, old)}')
    while len(places) < 6 and (place := view.find(old, places[-1] + 1)) >= 0:
        places.append(place)
    if len(places) > 1:
        lines = ", ".join(str(view.count("\n", 0, place) + 1) for place in places[:5]) + ", …" * (len(places) > 5)
        count = max(len(places), view.count(old))
        raise ToolError(f'"old" matches {count:,} places (lines {lines}). Add nearby text to single one out.')
    return places[0]


def _closest(view: str, old: str) -> str:
    """Quote the run of lines that shares most words with `old`, rare words counting most."""
    lines, wanted = view.split("\n"), set(_WORD.findall(old))
    shared = [tuple(wanted.intersection(_WORD.findall(line))) for line in lines]
    spread = Counter(word for words in shared for word in words)
    if len(spread) * 2 < len(wanted) or not spread:
        return "Nothing in the file is like it; read the file again."
    scores = [sum(1 / spread[word] for word in words) for words in shared]
    height = min(old.strip("\n").count("\n") + 1, _HINT_LINES, len(lines))
    first = max(range(len(lines) - height + 1), key=lambda start: sum(scores[start : start + height]))
    passage = "\n".join(lines[first : first + height])[:_HINT_CHARACTERS]
    return f"It must match exactly, whitespace included. The closest text, from line {first + 1}:\n{passage}"
