"""What a command asks its front end to do."""

from dataclasses import dataclass
from typing import Literal, Protocol

from vera.messages.tooling import Prompt

View = Literal[
    "context",
    "settings",
    "model",
    "effort",
    "resume",
    "rewind",
    "search",
    "help",
    "demo",
    "diff",
    "permissions",
    "jobs",
    "mcp",
]


@dataclass(frozen=True, slots=True)
class Say:
    text: str


@dataclass(frozen=True, slots=True)
class Show:
    """A long text, on a page of its own."""

    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Open:
    view: View
    argument: str = ""


@dataclass(frozen=True, slots=True)
class Copy:
    text: str


@dataclass(frozen=True, slots=True)
class Send:
    """A message for the model, made from a custom command or a skill."""

    prompt: Prompt


@dataclass(frozen=True, slots=True)
class Quit:
    pass


class Applier(Protocol):
    def __call__(self, edited: str | None = None, /) -> None:
        """Commit the compaction, with this summary in place of the model's if one is given."""


@dataclass(frozen=True, slots=True)
class Preview:
    """A compaction that is ready but not applied. `goes` and `stays` are lines for the reader."""

    before: int
    after: int
    goes: list[str]
    stays: list[str]
    summary: str  # the part that can be edited; if not `editable`, all that the model would see
    editable: bool
    apply: Applier
    ledger: str = ""


Outcome = Say | Show | Open | Copy | Send | Quit | Preview
