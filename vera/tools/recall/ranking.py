"""Finding the lines that best match a few words: first the best passages, and then the best lines in those."""

import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from vera.tools.files.lines import around

T = TypeVar("T")
_Needles = frozenset[bytes]

_MOST_WORDS = 12
_LONGEST_NEEDLE = 200  # bytes
_PASSAGE_BYTES = 8192
_PASSAGES_READ = 128
_LINES_FROM_ONE_SOURCE = 3
_LINES_ALIKE = 8
_LINES_NEARBY = 3
_WHOLE_WORD_WEIGHT = 0.3
_NEARBY_WEIGHT = 0.5
_FAVOUR = 1.1
_SEPARATORS = f"{string.punctuation}\t\r\n".encode()
_FOLDED = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS)).lower()
# One asks about an "assertion" that is "failing", where the output says "assert" and "FAILED".
_ENDING = re.compile(rb"(?<=[a-z]{4})(?:ions?|ures?|ing|ed|es|s)$")


class Hit(Struct, Generic[T], frozen=True):
    source: T
    offset: int  # in bytes, from the start of the source
    line: str
    nearby: tuple[str, ...]  # the lines around it, with itself


class _Passage(Struct, Generic[T], frozen=True):
    source: T
    data: bytes
    offset: int
    held: _Needles
    favoured: int
    order: int


class _Line(NamedTuple, Generic[T]):
    passage: _Passage[T]
    start: int
    data: bytes
    held: _Needles


def _finder(needles: list[bytes]) -> Callable[[bytes], _Needles]:
    """RE2 finds which needles a text holds in one pass, however many there are."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    patterns = re2.Set.SearchSet(options)
    for needle in needles:
        patterns.Add(re2.escape(needle))
    patterns.Compile()
    return lambda text: frozenset(map(needles.__getitem__, patterns.Match(text) or ()))


class Ranking(Generic[T]):
    """A line scores for each needle that it holds, and half for each that only its passage does. Rare ones count most.

    The needles are the stem of each word, each word whole, and the whole query. A tie goes to the line added first.
    """

    def __init__(self, query: str, wanted: int) -> None:
        self._wanted = wanted
        self._folds_all_letters = any(letter.lower() != letter.upper() for letter in query if not letter.isascii())
        # Each word, then the pieces of those like `load_config`. A word of symbols alone is dropped.
        words = [self._fold(word.encode()).strip() for word in query.split()[:100]]
        self.terms = list(dict.fromkeys(filter(None, [*words, *b" ".join(words).split()])))[:_MOST_WORDS]
        needles = [*(_ENDING.sub(b"", term) for term in self.terms), *(b" %s " % term for term in self.terms)]
        needles += [self._fold(query.encode()).strip()] if len(words) > 1 and self.terms else []
        self._needles_in = _finder([needle[:_LONGEST_NEEDLE] for needle in needles])
        self._groups: defaultdict[tuple[_Needles, int], list[_Passage[T]]] = defaultdict(list)
        self._alike: Counter[_Needles] = Counter()  # how many passages hold just these
        self._added = 0

    def _fold(self, data: bytes) -> bytes:
        """Lower case, with spaces for punctuation and around it all."""
        if self._folds_all_letters and not data.isascii():
            data = data.decode(errors="replace").lower().encode()
        return b" %s " % data.translate(_FOLDED)

    def _held(self, data: bytes) -> _Needles:
        return self._needles_in(self._fold(data))

    def add(self, source: T, block: bytes, offset: int = 0, favoured: int = 0) -> None:
        """`favoured` counts the reasons to prefer this block."""
        start = 0
        while start < len(block):
            stop = block.find(b"\n", start + _PASSAGE_BYTES) + 1 or len(block)
            self._added += 1
            if held := self._held(data := block[start:stop]):
                self._alike[held] += 1
                if len(group := self._groups[held, favoured]) < _PASSAGES_READ:
                    group.append(_Passage(source, data, offset + start, held, favoured, self._added))
            start = stop

    def best(self) -> list[Hit[T]]:
        in_passages = self._rarity(self._alike, self._added)
        lines = list(self._lines(self._best_passages(in_passages)))
        in_lines = self._rarity(Counter(line.held for line in lines), len(lines))
        weights = {needle: in_passages.get(needle, 0) + in_lines.get(needle, 0) for needle in in_passages | in_lines}

        @cache
        def score(held: _Needles, nearby: _Needles, favoured: int) -> float:
            shares = (weights[needle] * (1 if needle in held else _NEARBY_WEIGHT) for needle in nearby)
            return math.fsum(shares) * _FAVOUR**favoured

        def rank(line: _Line[T]) -> tuple[float, int]:
            return -score(line.held, line.passage.held, line.passage.favoured), line.passage.order

        chosen = islice(_varied(sorted((line for line in lines if line.held), key=rank)), self._wanted)
        return [self._hit(line, max(sorted(line.held), key=weights.__getitem__)) for line in chosen]

    def _best_passages(self, weights: dict[bytes, float]) -> Iterator[_Passage[T]]:
        def score(group: tuple[_Needles, int]) -> float:
            held, favoured = group
            return math.fsum(weights[needle] for needle in held) * _FAVOUR**favoured

        ranked = (self._groups[group] for group in sorted(self._groups, key=score, reverse=True))
        return islice(chain.from_iterable(ranked), _PASSAGES_READ)

    def _lines(self, passages: Iterator[_Passage[T]]) -> Iterator[_Line[T]]:
        held_in = cache(self._held)  # many lines are the same
        for passage in passages:
            start = 0
            for data in passage.data.split(b"\n"):
                yield _Line(passage, start, data, held_in(data))
                start += len(data) + 1

    def _rarity(self, alike: Counter[_Needles], total: int) -> dict[bytes, float]:
        holding: Counter[bytes] = Counter()
        for held, count in alike.items():
            holding.update(dict.fromkeys(held, count))
        return {
            needle: math.log(1 + total / count) * (_WHOLE_WORD_WEIGHT if needle.startswith(b" ") else 1)
            for needle, count in holding.items()
        }

    def _hit(self, line: _Line[T], needle: bytes) -> Hit[T]:
        passage, start, data, _ = line
        at = max(self._fold(data).find(needle.strip()) - 1, 0)
        shown = around(data.decode(errors="replace"), len(data[:at].decode(errors="replace")))
        before = passage.data[:start].split(b"\n")[-_LINES_NEARBY - 1 : -1]
        after = passage.data[start:].removesuffix(b"\n").split(b"\n")[1 : _LINES_NEARBY + 1]
        above, below = ([around(other.decode(errors="replace"), 0) for other in side] for side in (before, after))
        return Hit(passage.source, passage.offset + start + at, shown.strip(), (*above, shown, *below))


def _varied(lines: list[_Line[T]]) -> Iterator[_Line[T]]:
    """No line twice. Neither one source nor one set of the query's words crowds out the others."""
    seen: set[bytes] = set()
    from_source: Counter[int] = Counter()
    alike: Counter[_Needles] = Counter()
    surplus = []
    for line in lines:
        if (text := line.data.strip()) in seen:
            continue
        seen.add(text)
        if from_source[source := id(line.passage.source)] < _LINES_FROM_ONE_SOURCE and alike[line.held] < _LINES_ALIKE:
            from_source[source] += 1
            alike[line.held] += 1
            yield line
        else:
            surplus.append(line)
    yield from surplus
