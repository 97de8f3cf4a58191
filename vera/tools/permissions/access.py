"""How far a command may reach."""

from dataclasses import dataclass
from typing import Literal

from vera.tools.permissions.grants import Question

Access = Literal["write", "network", "all"]  # each includes those before it


@dataclass(frozen=True, slots=True)
class Reach:
    sandboxed: bool = True
    project: bool = False  # may write it
    git: bool = False  # may write `.git` but for hooks and config; only the user's approval gives this
    network: bool = False


UNCONFINED = Reach(sandboxed=False, project=True, git=True, network=True)


@dataclass(frozen=True, slots=True)
class Permit:
    """What to run a command with, once the question, if there is one, is answered with yes."""

    reach: Reach
    question: Question | None = None
