"""How long to wait for a server, and when to try again."""

import random

from msgspec import Struct

from vera.errors import ModelError

LONGEST_PAUSE = 600  # seconds; a server that asks for more is reported instead


class Transient(ModelError):
    """A failure that may pass. `attempts` is how many tries it deserves in all; `wait` is what the server asks for.

    `lasting` is what it is taken for if it does not pass.
    """

    def __init__(
        self, message: str, *, attempts: int = 5, wait: float | None = None, lasting: type[ModelError] = ModelError
    ) -> None:
        super().__init__(message)
        self.attempts = attempts
        self.wait = wait
        self.lasting = lasting


class Timeouts(Struct, frozen=True):
    """In seconds."""

    first_output: float = 600
    next_output: float = 300  # hosted models may reason in silence
    after_finish: float = 2  # for the usage figures and the end of the stream
    look_up: float = 5
    first_pause: float = 0.5

    def pause(self, failure: Transient, attempt: int) -> float:
        """How long to wait after `attempt` has failed; ModelError if it was the last."""
        if attempt >= failure.attempts:
            raise failure.lasting(f"{failure} (tried {attempt} times)")
        if failure.wait is None:
            return min(self.first_pause * 2.0 ** (attempt - 1), 30) * random.uniform(0.75, 1)
        if failure.wait > LONGEST_PAUSE:
            raise ModelError(f"{failure} The server asks for a wait of {failure.wait / 60:,.0f} minutes.")
        return failure.wait


HOSTED = Timeouts()
LOCAL = Timeouts(first_output=1800, next_output=120)  # a CPU reads a long prompt slowly, then writes steadily
