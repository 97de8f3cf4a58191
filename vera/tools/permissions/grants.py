"""A question to the user, and what the answer "always" gives."""

import shlex
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from vera.errors import VeraError
from vera.messages.tooling import Approval
from vera.text import visible
from vera.validation import Block

GrantedAccess = Literal["write", "network", "no sandbox"]

IN_PLAN_MODE = "Refused: nothing may be changed in plan mode. Go on looking, then answer with your plan."

_WITH = {
    "write": ", with write access",
    "network": ", with write and network access",
    "no sandbox": ", where there is no sandbox",
    None: "",
}


class Forbidden(VeraError):
    """A call that no answer could allow as things stand. The message is for the model."""


class Grant(Block, frozen=True):
    """One thing that the user has allowed. Its fields are stored."""

    kind: Literal["edits", "read", "change", "prefix", "command", "mcp"]
    scope: tuple[str, ...]  # a path, a tool's name, or the words of a command
    access: GrantedAccess | None = None  # for commands

    def check(self) -> None:
        if not self.scope:
            raise ValueError("the scope is empty")

    @property
    def subject(self) -> str:
        match self.kind:
            case "edits":
                return f"edits inside {self.scope[0]}"
            case "read":
                return f"reading {self.scope[0]}"
            case "change":
                return f"edits to {self.scope[0]}"
            case "mcp":
                return f"calls to {self.scope[0]}, with any arguments"
            case "prefix":
                return _starting_with([self])
            case "command":
                return f"exactly `{' '.join(self.scope)}`"

    @property
    def description(self) -> str:
        return visible(self.subject + _WITH[self.access])


class Question(Struct, frozen=True):
    approval: Approval
    grants: tuple[Grant, ...] = ()  # what the answer "always" gives


def _starting_with(grants: Sequence[Grant]) -> str:
    return "commands that start with " + " or ".join(f"`{shlex.join(grant.scope)}`" for grant in grants)


def _covered(grants: Sequence[Grant]) -> str:
    """The grants of one question all have the same access."""
    parts = [grant.subject for grant in grants if grant.kind != "prefix"]
    if prefixes := [grant for grant in grants if grant.kind == "prefix"]:
        parts.insert(0, _starting_with(prefixes))
    access = grants[0].access if grants and grants[0].access != "no sandbox" else None
    return " and ".join(parts) + _WITH[access]


def ask(approval: Approval, *grants: Grant, warning: str = "") -> Question:
    """Control characters are spelt out, as they could otherwise hide a part of what is being approved."""
    shown = replace(
        approval,
        title=visible(approval.title),
        detail=visible(approval.detail),
        warning=visible(f"{warning} {approval.warning}".strip()),
        always=visible(_covered(grants)),
    )
    return Question(shown, grants)
