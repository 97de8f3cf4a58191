"""Editing the draft in the user's own editor."""

import asyncio
import os
import shlex
import signal
import tempfile
from pathlib import Path

from textual.app import App, SuspendNotSupported

from vera.errors import UsageError


async def _run(command: str) -> int:
    process = await asyncio.create_subprocess_shell(command)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the editor's for now
    try:
        return await process.wait()
    finally:
        signal.signal(signal.SIGINT, handler)


async def edit_outside(app: App[None], text: str) -> str:
    """A running turn goes on meanwhile; only its painting is held back."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(prefix="vera-") as folder:
            path = Path(folder, "message.md")
            path.write_text(text, encoding="utf-8")
            with app.batch_update(), app.suspend():
                status = await _run(f"{editor} {shlex.quote(str(path))}")
            if status:
                raise UsageError(f"{editor} ended with status {status}, so the draft is unchanged. Check $EDITOR.")
            return path.read_text(encoding="utf-8", errors="replace").removesuffix("\n")
    except (OSError, SuspendNotSupported) as error:
        raise UsageError(f"Could not edit the draft with {editor}: {error}") from None
