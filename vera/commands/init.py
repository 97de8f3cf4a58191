"""/init: asks the model for a first AGENTS.md. Writing it needs the user's approval, like any file that instructs."""

import os

from vera.agent.session import Session
from vera.commands.outcomes import Send
from vera.messages.tooling import Prompt

_REQUEST = (
    "Look at this project's README, build files and CI set-up, then write {path}: at most 30 lines for a coding agent "
    "that is new here. Give the exact commands to set up, test, run one test and lint, and the conventions and traps "
    "that the code does not make obvious. Leave out what a file listing shows, and anything that you have not seen. "
    "If the file exists, improve it and keep what it says. If there is a CLAUDE.md beside it, start with the line "
    "@CLAUDE.md and do not repeat it."
)


async def init(session: Session, _: str) -> Send:
    path = os.path.relpath(session.project.root / "AGENTS.md", session.project.folder)
    return Send(Prompt(_REQUEST.format(path=path), typed=""))
