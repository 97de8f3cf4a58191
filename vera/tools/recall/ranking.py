"""Finding the lines that best match a few words, in one pass and bounded memory."""

import math
import string
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import accumulate
from typing import Generic, TypeVar

from vera.tools.files.lines import around

T = TypeVar("T")
_Group = tuple[frozenset[bytes], bool]  # the needles that its lines hold, and whether they are favoured

_MOST_TERMS = 12
_WHOLE_WORD_WEIGHT = 0.3
_FAVOUR = 1.1
_FULL_GROUPS = 16
_SEPARATORS = f"{string.punctuation}\t\r\n".encode()
_FOLDED = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS)).lower()
_FOLDED_BY_LINE = _FOLDED[: ord("\n")] + b"\n" + _FOLDED[ord("\n") + 1 :]


def _fold(data: bytes, table: bytes = _FOLDED) -> bytes:
    """Lower case, with spaces for punctuation."""
    return (data if data.isascii() else data.decode(errors="replace").lower().encode()).translate(table)


def _terms(query: str) -> list[bytes]:
    """Each word of the query, then the pieces of those like `load_config`. A word of symbols alone is dropped."""
    words = [_fold(word.encode()).strip() for word in query.split()[:100]]
    return list(dict.fromkeys(filter(None, [*words, *b" ".join(words).split()])))[:_MOST_TERMS]


def _whole(term: bytes) -> bytes:
    return b" %b " % term


def _lines_holding(
    block: bytes, sought: frozenset[bytes], needles: frozenset[bytes]
) -> Iterator[tuple[int, frozenset[bytes]]]:
    """The number of each different line that holds one of `sought`, with all of `needles` that it holds."""
    lines = _whole(_fold(block, _FOLDED_BY_LINE)).replace(b"\n", b" \n ").split(b"\n")
    shortest = [needle for needle in sought if not any(other != needle and other in needle for other in sought)]
    numbers = {number for needle in shortest for number, line in enumerate(lines) if line.find(needle) >= 0}
    first_of = {lines[number]: number for number in sorted(numbers, reverse=True)}
    for number in sorted(first_of.values()):
        yield number, frozenset([needle for needle in needles if lines[number].find(needle) >= 0])


@dataclass(frozen=True, slots=True)
class Hit(Generic[T]):
    source: T
    offset: int  # in bytes, from the start of the source
    line: str


class Ranking(Generic[T]):
    """Lines are grouped by which needles they hold: each term, and each term as a whole word.

    Rare terms count most, and a tie goes to the line added first. So once a group is full, no line that holds only
    that group's needles can win, and most of a long history is never split into lines.
    """

    def __init__(self, query: str, wanted: int) -> None:
        self.terms = _terms(query)
        self._wanted = wanted
        self._groups: defaultdict[_Group, dict[int, Hit[T]]] = defaultdict(dict)
        self._full: list[_Group] = []  # the best of those that are full
        self._occurrences: Counter[bytes] = Counter()
        self._bytes = 0

    def add(self, source: T, block: bytes, offset: int = 0, favoured: bool = False) -> None:
        folded = b" %b " % _fold(block)
        counts = {term: count for term in self.terms if (count := folded.count(term))}
        self._occurrences.update(counts)
        self._bytes += len(block)
        present = frozenset(counts).union(word for term in counts if (word := _whole(term)) in folded)
        beaten = (held for held, is_favoured in self._full if is_favoured >= favoured)
        sought = min((present - held for held in beaten), key=self._frequency, default=present)
        if not sought:
            return
        lines = block.split(b"\n")
        starts: list[int] = []
        for number, held in _lines_holding(block, sought, present):
            group = self._groups[held, favoured]
            if len(group) < self._wanted and (key := hash(lines[number].strip())) not in group:
                starts = starts or list(accumulate((len(line) + 1 for line in lines), initial=offset))
                group[key] = self._hit(source, lines[number], starts[number])
                if len(group) == self._wanted:
                    self._full = nlargest(_FULL_GROUPS, [*self._full, (held, favoured)], key=self._score)

    def _frequency(self, needles: frozenset[bytes]) -> int:
        return sum(self._occurrences[needle.strip()] for needle in needles)

    def _hit(self, source: T, line: bytes, start: int) -> Hit[T]:
        folded = _fold(line)
        at = folded.find(min((term for term in self.terms if term in folded), key=folded.count))
        shown = around(line.decode(errors="replace"), len(line[:at].decode(errors="replace")))
        return Hit(source, start + at, shown.strip())

    def _score(self, group: _Group) -> float:
        def weight(needle: bytes) -> float:
            rarity = math.log(2 + self._bytes / (1 + self._occurrences[needle.strip()]))
            return rarity if needle in self.terms else rarity * _WHOLE_WORD_WEIGHT

        held, favoured = group
        return math.fsum(map(weight, held)) * _FAVOUR**favoured

    def best(self) -> list[Hit[T]]:
        ranked = sorted(self._groups, key=self._score, reverse=True)
        return [hit for group in ranked for hit in self._groups[group].values()][: self._wanted]
