"""What Vera says about an error of its own: where it happened, with no variable's value and no key."""

import traceback
from pathlib import Path

from vera.agent.session import Session
from vera.config.keys import secrets

FRAMES = 6


def describe_crash(error: BaseException, session: Session | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)[-FRAMES:]
    places = "".join(f"\n  {Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames)
    cause = f"{type(error).__name__}: {error}" if session else type(error).__name__
    for secret in secrets(session.settings) if session else ():
        cause = cause.replace(secret, "[key]")
    return f"Internal error, which is a fault in Vera: {cause}{places}"
