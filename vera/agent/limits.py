"""How far one turn may go, its subagents included."""

from collections.abc import Callable

from msgspec import Struct

from vera.errors import VeraError
from vera.text import plural


class LimitReached(VeraError):
    """The turn ends between two steps, so that the conversation can go on from there."""


class Limits(Struct, frozen=True):
    steps: int | None = None
    dollars: float | None = None


class Allowance:
    """What is left of the limits in one turn. `cost` gives what the turn has spent so far."""

    def __init__(self, limits: Limits, cost: Callable[[], float | None]) -> None:
        self.limits = limits
        self._cost = cost
        self.steps_taken = 0

    def take_step(self) -> None:
        steps, dollars = self.limits.steps, self.limits.dollars
        if steps is not None and self.steps_taken >= steps:
            raise LimitReached(f"Stopped at the limit of {plural(steps, 'step')}. --max-steps changes it.")
        if dollars is not None and (cost := self._cost() or 0) >= dollars:
            raise LimitReached(f"Stopped: the turn has cost ${cost:.4f}, and --max-cost is ${dollars:g}.")
        self.steps_taken += 1
