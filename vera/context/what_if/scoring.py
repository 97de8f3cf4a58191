"""What a run of requests costs, and how many of its steps lacked something that they had seen."""

import json
from collections.abc import Sequence

from msgspec import Struct

from vera.context.what_if.needs import Need
from vera.messages.chat import Usage

CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5.0  # the price of a token, where plain input is 1
LOOK_UP = 60 * OUTPUT + 1000 * CACHE_WRITE  # a short call, and about a hundred lines read again
_GUESSABLE = 0.2  # of the lines that an edit replaces


class Score(Struct):
    """Prices are in tokens of plain input. The steps' own output is left out, since no setting changes it."""

    steps: int = 0
    summaries: int = 0
    edits: int = 0  # of text that had been seen
    blind: int = 0  # of those, the ones whose text was no longer in the request
    lost: int = 0  # steps with a blind edit, or with a name that was no longer in the request
    billed: float = 0.0
    looking_up: float = 0.0  # one more step for each that was lost

    @property
    def cost(self) -> float:
        return self.billed + self.looking_up


def _holds(texts: Sequence[str], wanted: str) -> bool:
    if any(wanted in text for text in reversed(texts)):
        return True
    quoted = json.dumps(wanted, ensure_ascii=False)[1:-1]
    return quoted != wanted and any(quoted in text for text in texts)


class Scorecard:
    """A request is given as `texts`, one for each block from the tool definitions on, and their `sizes` in tokens."""

    def __init__(self) -> None:
        self.score = Score()
        self._cached: set[int] = set()  # the hash of each prefix that has been sent
        self._last: list[str] = []
        self._last_hash = 0

    def step(self, texts: Sequence[str], sizes: Sequence[float], need: Need) -> Usage:
        usage, score = self._bill(texts, sizes), self.score
        blind = sum(sum(not _holds(texts, line) for line in edit) > _GUESSABLE * len(edit) for edit in need.edits)
        score.steps += 1
        score.edits += len(need.edits)
        score.blind += blind
        if blind or not all(_holds(texts, name) for name in need.names):
            score.lost += 1
            score.looking_up += CACHE_READ * usage.input + LOOK_UP
        return usage

    def summary(self, texts: Sequence[str], sizes: Sequence[float], written: int) -> Usage:
        """`written` is the summary's own size in tokens."""
        self.score.summaries += 1
        self.score.billed += OUTPUT * written
        return self._bill(texts, sizes)

    def _bill(self, texts: Sequence[str], sizes: Sequence[float]) -> Usage:
        texts = list(texts)
        extends_the_last = texts[: len(self._last)] == self._last
        known, prefix = (len(self._last), self._last_hash) if extends_the_last else (0, 0)
        for text in texts[known:]:
            prefix = hash((prefix, text))
            known += prefix in self._cached
            self._cached.add(prefix)
        self._last, self._last_hash = texts, prefix
        tokens, cached = round(sum(sizes)), round(sum(sizes[:known]))
        self.score.billed += CACHE_READ * cached + CACHE_WRITE * (tokens - cached)
        return Usage(tokens, cached=cached)
