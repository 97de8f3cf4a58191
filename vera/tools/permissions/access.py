"""How far a command may reach."""

from typing import Literal

from msgspec import Struct

from vera.tools.permissions.grants import Question

Access = Literal["write", "network", "all"]  # each includes those before it


class Reach(Struct, frozen=True):
    sandboxed: bool = True
    project: bool = False  # may write it
    git: bool = False  # may write `.git` but for hooks and config; only the user's approval gives this
    network: bool = False


UNCONFINED = Reach(sandboxed=False, project=True, git=True, network=True)


class Permit(Struct, frozen=True):
    """What to run a command with, once the question, if there is one, is answered with yes."""

    reach: Reach
    question: Question | None = None
