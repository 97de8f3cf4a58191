"""Finding the passage that the model quoted, also where it got only the whitespace around lines wrong."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import islice

from vera.tools.files.content import shown

_WORD = re.compile(r"\w+")
_QUOTED_LINES = 30
_QUOTED_CHARACTERS = 2000
_NAMED_PLACES = 5

_Reindent = Callable[[str], str | None]  # from the model's indentation to the file's; None if it cannot say


def occurrences(text: str, passage: str, start: int = 0) -> Iterator[int]:
    """Overlapping ones too."""
    while (start := text.find(passage, start)) >= 0:
        yield start
        start += 1


def runs_of(wanted: Sequence[str], lines: Sequence[str], trim: Callable[[str], str]) -> Iterator[int]:
    """The index of each run of `lines` that equals `wanted` once every line is trimmed."""
    text, passage = ("\n" + "".join(f"{trim(line)}\n" for line in part) for part in (lines, wanted))
    index = position = 0
    for place in occurrences(text, passage):
        index, position = index + text.count("\n", position, place), place
        yield index


def several_places(line_numbers: Iterator[int]) -> str:
    """For a message: "lines 3, 9". Empty if there are fewer than two."""
    numbers = [str(number) for number in islice(line_numbers, _NAMED_PLACES + 1)]
    named = numbers if len(numbers) <= _NAMED_PLACES else [*numbers[:_NAMED_PLACES], "…"]
    return f"lines {', '.join(named)}" if len(numbers) > 1 else ""


def fitted(old: Sequence[str], new: Sequence[str], found: Sequence[str]) -> list[str] | None:
    """`new`, indented to take the place of `found`, which the model quoted as `old`. None if that is not clear."""
    pairs = [(_indent(quoted), _indent(real)) for quoted, real in zip(old, found, strict=True) if quoted.strip()]
    if pairs and (reindent := _reindenting(pairs)):
        return _reindented(old, new, found, reindent)
    # A quote often starts at the first word of its line, and is exact from there on.
    if old[0] == old[0].lstrip() and new and all(quoted == real for quoted, real in pairs[1:]):
        return [_indent(found[0]) + new[0] if new[0] == new[0].lstrip() else new[0], *new[1:]]
    return None


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _reindenting(pairs: list[tuple[str, str]]) -> _Reindent | None:
    """One rule that explains every line: all are shifted alike, or the width of a level differs."""
    quoted, real = max(pairs, key=lambda pair: len(pair[0]))

    def shifted(indent: str) -> str | None:
        if real.endswith(quoted):
            return real.removesuffix(quoted) + indent
        extra = quoted.removesuffix(real)
        return indent.removeprefix(extra) if indent.startswith(extra) else None

    def scaled(indent: str) -> str | None:
        width = len(indent) * Fraction(len(real), len(quoted) or 1)
        return real[:1] * int(width) if width.denominator == 1 else None

    return next((rule for rule in (shifted, scaled) if all(rule(given) == actual for given, actual in pairs)), None)


def _reindented(old: Sequence[str], new: Sequence[str], found: Sequence[str], rule: _Reindent) -> list[str] | None:
    unchanged: dict[str, list[str]] = {}  # these keep their trailing space too
    for quoted, real in zip(reversed(old), reversed(found), strict=True):
        unchanged.setdefault(quoted, []).append(real)
    lines = []
    for line in new:
        if unchanged.get(line):
            lines.append(unchanged[line].pop())
        elif not line.strip():
            lines.append(line)
        elif (indent := rule(_indent(line))) is not None:
            lines.append(indent + line.lstrip())
        else:
            return None
    return lines


def closest(text: str, passage: str) -> str:
    """Quotes the run of lines that shares most words with `passage`, rare words counting most."""
    lines, wanted = text.split("\n"), set(_WORD.findall(passage))
    shared = [tuple(wanted.intersection(_WORD.findall(line))) for line in lines]
    spread = Counter(word for words in shared for word in words)
    if len(spread) * 2 < len(wanted) or not spread:
        return "Nothing in the file is like it; read the file again."
    scores = [sum(1 / spread[word] for word in words) for words in shared]
    height = min(passage.strip("\n").count("\n") + 1, _QUOTED_LINES, len(lines))
    first = max(range(len(lines) - height + 1), key=lambda start: sum(scores[start : start + height]))
    quote = shown("\n".join(lines[first : first + height])[:_QUOTED_CHARACTERS])
    return f"Copy it exactly from the file. The closest text, from line {first + 1}:\n{quote}"
