"""What the answer "always" gives."""

from dataclasses import dataclass
from typing import Literal

from vera.messages.tooling import Approval


@dataclass(frozen=True, slots=True)
class Grant:
    """One thing that the user has allowed for the rest of the conversation."""

    kind: Literal["edits", "read", "change", "prefix", "command", "mcp"]
    scope: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Question:
    approval: Approval
    grant: Grant | None = None  # what the answer "always" gives
