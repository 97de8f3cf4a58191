"""Lays the lines of a diff out: numbers, signs, syntax colour and the words that changed."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from vera.diffs import DiffLine
from vera.tui.transcript.parts import Diff
from vera.tui.transcript.styled import Styled, restyled, width_of, wrap
from vera.tui.transcript.syntax import highlight, language_of

ALIKE = 0.5  # lines that share less than this were rewritten, and marking most of their words would only be noise
_WORD = re.compile(r"\w+|\s+|.")
_STYLES = {"+": ("added", "success", "added-word"), "-": ("removed", "error", "removed-word")}


def diff_lines(diff: Diff, width: int) -> Iterator[Styled]:
    room = width - diff.digits - len(" + ")
    for (line, opposite), code in zip(diff.lines, _highlighted(diff), strict=True):
        background, sign_style, word_style = _STYLES.get(line.sign, ("", "muted", ""))
        for start, end in _changed_words(line, opposite):
            code = restyled(code, start, end, word_style)
        for n, piece in enumerate(wrap(code, room, keep_indentation=True)):
            number = str(line.number) if line.number and not n else ""
            padding = " " * (room - width_of(piece))
            spans = [(number.rjust(diff.digits), "muted"), (f" {line.sign} ", sign_style), *piece, (padding, "")]
            yield [(text, f"{background} {style}") for text, style in spans]


def _highlighted(diff: Diff) -> Iterator[Styled]:
    """Each side is coloured as the code that it is, without the other side's lines in between."""
    language = language_of(diff.path)
    old, new = (
        iter(highlight("\n".join(line.text for line, _ in diff.lines if line.sign in signs), language))
        for signs in (" -", " +")
    )
    for line, _ in diff.lines:
        if line.sign == " ":
            next(old)
        yield [(line.text, "aside")] if line.sign == "\\" else next(old if line.sign == "-" else new)


def _changed_words(line: DiffLine, opposite: str) -> list[tuple[int, int]]:
    """Where `line` differs from the line opposite it."""
    if not opposite:
        return []
    own, other = _WORD.findall(line.text), _WORD.findall(opposite)
    is_old = line.sign == "-"
    matcher = SequenceMatcher(None, own, other) if is_old else SequenceMatcher(None, other, own)
    offsets = [0, *accumulate(map(len, own))]
    changed: list[tuple[int, int]] = []
    shared = 0
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        start, end = (offsets[old_start], offsets[old_end]) if is_old else (offsets[new_start], offsets[new_end])
        if kind == "equal":
            shared += len(line.text[start:end].strip())
        elif changed and line.text[changed[-1][1] : start].isspace() and end > start:
            changed[-1] = changed[-1][0], end
        elif end > start:
            changed.append((start, end))
    return changed if shared >= ALIKE * min(len(line.text.strip()), len(opposite.strip())) else []
