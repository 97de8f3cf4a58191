"""A process that is yet to be started."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from vera.project import Project
from vera.tools.shell.processes import watchdog


class Launch(Struct, frozen=True):
    words: Sequence[str]
    variables: dict[str, str]
    descriptors: tuple[int, ...] = ()  # handed over to it
    folder: Path = Path("/")

    def start(self, stdin: int) -> "subprocess.Popen[bytes]":
        """Its own session keeps it off the terminal and marks what it starts. Release that from the watchdog later."""
        watchdog.wake()
        try:
            process = subprocess.Popen(
                self.words,
                bufsize=0,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self.folder,
                env=self.variables,
                pass_fds=self.descriptors,
                start_new_session=True,
            )
        finally:
            for descriptor in self.descriptors:
                os.close(descriptor)
        watchdog.watch(process.pid)
        return process


def system_program(name: str, project: Project) -> str | None:
    """A program on PATH, but never one that a command could have put into the project."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        program = os.path.join(folder, name)
        if os.access(program, os.X_OK) and not project.holds(os.path.realpath(folder)):
            return program
    return None
