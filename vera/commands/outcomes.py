"""What a command asks its front end to do."""

from typing import Literal, Protocol

from msgspec import Struct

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


class Say(Struct, frozen=True):
    text: str


class Show(Struct, frozen=True):
    """A long text, on a page of its own."""

    title: str
    text: str


class Open(Struct, frozen=True):
    view: View
    argument: str = ""


class Copy(Struct, frozen=True):
    text: str


class Send(Struct, frozen=True):
    """A message for the model, made from a custom command or a skill."""

    prompt: Prompt


class Quit(Struct, frozen=True):
    pass


class Applier(Protocol):
    def __call__(self, edited: str | None = None, /) -> None:
        """Commit the compaction, with this summary in place of the model's if one is given."""


class Preview(Struct, frozen=True):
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
