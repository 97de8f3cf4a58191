"""Copying through the system's own clipboard program, which, unlike the terminal, says whether it worked."""

import asyncio
import subprocess
from contextlib import suppress

_PROGRAMS = (["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["xsel", "--clipboard", "--input"])
_TIMEOUT = 2  # seconds


def _hand_over(data: bytes) -> bool:
    for program in _PROGRAMS:
        with suppress(OSError, subprocess.SubprocessError):
            quiet = subprocess.DEVNULL
            subprocess.run(program, input=data, stdout=quiet, stderr=quiet, timeout=_TIMEOUT, check=True)
            return True
    return False


async def copy_natively(text: str) -> bool:
    return await asyncio.to_thread(_hand_over, text.encode())
