"""All that a planner needs to know of the context at one moment."""

from collections.abc import Mapping, Sequence
from math import ceil

from msgspec import Struct, field

from vera.config.policy import Policy
from vera.context.items import Item
from vera.messages.entries import Entry, PinEntry


class Snapshot(Struct, frozen=True):
    """Items are in local tokens and the policy in the model's; this converts."""

    items: Sequence[Item]
    live: Sequence[Entry]
    pins: Sequence[PinEntry]
    pinned: set[int]
    turn: int
    policy: Policy
    fixed: int  # the instructions and tools
    scale: float
    folder: str
    instruction_files: Mapping[str, str] = field(default_factory=dict)  # the text of each that `fixed` counts

    def size(self, history: int) -> int:
        """The request that holds this many local tokens of messages."""
        return self.scaled(self.fixed + history)

    def scaled(self, local: int) -> int:
        return ceil(local * self.scale)

    def local(self, tokens: int) -> int:
        return int(tokens / self.scale)

    def share(self, fraction: float) -> int:
        """Of the window, in local tokens."""
        return self.local(self.policy.share(fraction))

    def history_within(self, request: int) -> int:
        """The local tokens of messages that a request of this size can hold."""
        return self.local(request) - self.fixed
