"""Finding the lines that best match a few words, in one pass and bounded memory."""

import math
import string
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, TypeVar

from vera.tools.lines import line_at

T = TypeVar("T")

_MOST_TERMS = 12
_WHOLE_WORD_WEIGHT = 0.3
_FAVOUR = 1.1
_SEPARATORS = f"{string.punctuation}\t\r".encode()
_TO_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


def _fold(data: bytes) -> bytes:
    """Lower case, with spaces for punctuation."""
    lowered = data.lower() if data.isascii() else data.decode(errors="replace").lower().encode()
    return lowered.translate(_TO_SPACES)


def _terms(query: str) -> list[bytes]:
    """Each word of the query, then the pieces of those like `load_config`. A word of symbols alone is dropped."""
    words = [_fold(word.encode()).strip() for word in query.split()[:100]]
    return list(dict.fromkeys(filter(None, [*words, *b" ".join(words).split()])))[:_MOST_TERMS]


@dataclass(frozen=True, slots=True)
class Hit(Generic[T]):
    source: T
    offset: int  # in bytes, from the start of the source
    line: str


class Ranking(Generic[T]):
    """Lines are grouped by which terms they hold. Rare terms count most, and a tie goes to the line added first."""

    def __init__(self, query: str, wanted: int) -> None:
        self.terms = _terms(query)
        self._needles = self.terms + [b" %b " % term for term in self.terms]
        self._wanted = wanted
        self._groups: defaultdict[tuple[int, bool], dict[int, Hit[T]]] = defaultdict(dict)
        self._lines_with: Counter[int] = Counter()
        self._bytes = 0

    def add(self, source: T, block: bytes, offset: int = 0, favoured: bool = False) -> None:
        self._bytes += len(block)
        folded = _fold(block)
        if not any(term in folded for term in self.terms):
            return
        lines = block.split(b"\n")
        starts: list[int] = []
        for number, held in self._needles_by_line(folded):
            group = self._groups[held, favoured]
            if len(group) < self._wanted and (key := hash(lines[number].strip())) not in group:
                starts = starts or list(accumulate((len(line) + 1 for line in lines), initial=offset))
                group[key] = self._hit(source, lines[number], starts[number])

    def _needles_by_line(self, folded: bytes) -> Iterator[tuple[int, int]]:
        """For each matching line, its number and a bit for each needle in it."""
        padded = b" %b " % folded.replace(b"\n", b" \n ")
        lines = padded.split(b"\n")
        held = [0] * len(lines)
        for index, needle in enumerate(self._needles):
            if needle in padded:
                numbers = [number for number, line in enumerate(lines) if line.find(needle) >= 0]
                self._lines_with[index] += len(numbers)
                for number in numbers:
                    held[number] |= 1 << index
        return ((number, bits) for number, bits in enumerate(held) if bits)

    def _hit(self, source: T, line: bytes, start: int) -> Hit[T]:
        folded = _fold(line)
        at = folded.find(min((term for term in self.terms if term in folded), key=folded.count))
        shown, _ = line_at(line.decode(errors="replace"), len(line[:at].decode(errors="replace")))
        return Hit(source, start + at, shown.strip())

    def best(self) -> list[Hit[T]]:
        count = len(self.terms)
        rarity = [math.log(2 + self._bytes / (1 + self._lines_with[index])) for index in range(count)]
        weights = rarity + [weight * _WHOLE_WORD_WEIGHT for weight in rarity]

        def score(group: tuple[int, bool]) -> float:
            held, favoured = group
            return sum(weight for index, weight in enumerate(weights) if held >> index & 1) * (_FAVOUR**favoured)

        ranked = sorted(self._groups, key=score, reverse=True)
        return [hit for group in ranked for hit in self._groups[group].values()][: self._wanted]
