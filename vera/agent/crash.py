"""What Vera says about an error of its own: where it happened, with no variable's value and no key."""

import traceback
from pathlib import Path

from vera.config.settings import Settings
from vera.secrets.masking import Masker

FRAMES = 6


def describe_crash(error: BaseException, settings: Settings | None) -> str:
    frames = traceback.extract_tb(error.__traceback__)[-FRAMES:]
    places = "".join(f"\n  {Path(frame.filename).name}:{frame.lineno} in {frame.name}" for frame in frames)
    cause = f"{type(error).__name__}: {Masker(settings).mask(str(error))}" if settings else type(error).__name__
    return f"Internal error, which is a fault in Vera: {cause}{places}"
