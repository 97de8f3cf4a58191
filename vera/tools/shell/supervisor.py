"""Keeps watch on every command that still has a process: what it may see, change and reach as things move on."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from vera.messages.tooling import WorkMode
from vera.project import Project
from vera.text import one_line
from vera.tools.permissions.access import Reach
from vera.tools.sandbox.ports import Address, listeners, served_by
from vera.tools.shell.command import ShellCommand, in_own_thread
from vera.tools.shell.jobs import Jobs
from vera.tools.shell.processes import kill, members, sessions_of, watchdog

if TYPE_CHECKING:
    from vera.tools.sandbox.sandbox import Sandbox, Writers
    from vera.tools.sandbox.set_aside import SetAside

_INTERVAL = 0.5


def mode_allows(mode: WorkMode, reach: Reach) -> bool:
    """In `ask` mode, only a command that the user approved may write, and that one has .git too."""
    if mode == "edits" or (reach.sandboxed and not reach.project):
        return True
    return mode == "ask" and (reach.git or not reach.sandboxed)


class Supervisor:
    def __init__(self, project: Project, jobs: Jobs, notify: Callable[[str], None], changed: Callable[[], None]):
        self.sandbox: Sandbox | None = None
        self._project, self._jobs, self._notify, self._changed = project, jobs, notify, changed
        self._commands: list[ShellCommand] = []
        self._hidden_at_start: dict[ShellCommand, list[str]] = {}
        self._looking = asyncio.Lock()
        self._watching: asyncio.Task[None] | None = None

    @property
    def sessions(self) -> set[int]:
        return {session for command in self._commands for session in command.sessions}

    def add(self, command: ShellCommand) -> None:
        self._commands.append(command)
        self._hidden_at_start[command] = self.sandbox.hidden if self.sandbox else []
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())

    async def catch_up(self) -> None:
        """Before a command, and now and then while any runs."""
        async with self._looking:  # no command starts during a look that does not expect it
            self._adopt_daemons()
            over = self._over()  # first, so that the look comes after all that they did
            if self.sandbox:
                self.report(await in_own_thread(partial(self.sandbox.look, self._writers())))
            self._forget(over)
            if self.sandbox:
                self._hide_new_secrets(self.sandbox)

    async def after(self, command: ShellCommand) -> "list[SetAside]":
        """Once the call has stopped waiting for a command."""
        aside = []
        if sandbox := self.sandbox:  # with none, nothing depends on what it left running, and that can wait
            self._adopt_daemons()
            over = [each for each in self._over() if each is command]
            if _writes_inside(command):
                aside = await in_own_thread(partial(sandbox.look, "finished"))
            self._forget(over)
        self.join_ports()
        return aside

    def report(self, aside: "list[SetAside]") -> None:
        for file in aside:
            name = os.path.relpath(file.path, self._project.folder)
            text = (
                f"{name} would later run or instruct, and appeared while a command could write to the project. "
                f"It was renamed to {file.now_at.name}"
            )
            self._notify(f"{text}. To keep it, stop that command and rename it back.")
            self._jobs.tell(f"{text}.")

    @contextmanager
    def approved_changes(self) -> Iterator[None]:
        if (sandbox := self.sandbox) is None:
            yield
            return
        self._look_if_written(sandbox)
        sandbox.approved_changes += 1
        try:
            yield
        finally:
            try:
                self._look_if_written(sandbox)
            finally:
                sandbox.approved_changes -= 1

    def mode_changed(self, mode: WorkMode) -> None:
        self._adopt_daemons()
        over = self._over()
        for command in self._commands:
            if command.reach and not mode_allows(mode, command.reach) and command not in over:
                self._stop(command, f"stopped, as it could write to the project and the mode is now {mode}")

    def close(self) -> None:
        if self._watching:
            self._watching.cancel()
        self.end_sandbox()
        kill(self.sessions)
        watchdog.release(*self.sessions)
        self._forget(self._commands)

    def end_sandbox(self) -> None:
        if sandbox := self.sandbox:
            self.sandbox = None
            sandbox.backend.close()
            with closing(sandbox):
                if (writers := self._writers()) != "none":
                    self.report(sandbox.look("finished" if writers == "unfinished" else writers))

    def join_ports(self, about_to_run: Reach | None = None) -> None:
        """Servers of commands with the host's network are offered inside, and the reverse while one of those runs."""
        bridge = self.sandbox and self.sandbox.bridge
        if not (jobs := self._jobs.running) and not bridge:
            return
        outside = [command for command in self._commands if command.reach and _has_hosts_network(command.reach)]
        shares_all = bool(outside or (about_to_run and _has_hosts_network(about_to_run)))
        on_host = listeners(os.getpid()) if outside else {}
        within = listeners(bridge.first_process) if bridge and self._commands and (shares_all or jobs) else {}

        def served(command: ShellCommand) -> set[Address]:
            listening = on_host if command in outside else within
            return served_by(members(command.sessions), listening) if listening else set()

        serving = {command: served(command) for command in self._commands}
        if bridge:
            opened = [job.command for job in jobs if job.is_opened]
            shared = [each for each in self._commands if each not in outside and (shares_all or each in opened)]
            bridge.offer(
                inside=set().union(*(serving[command] for command in outside)),
                outside=set().union(*(serving[command] for command in shared)),
            )
        for job in jobs:
            addresses = serving.get(job.command, set())
            is_reachable = job.command in outside or bool(
                job.is_opened and bridge and addresses & bridge.offered_outside
            )
            if (job.addresses, job.is_reachable) != (addresses, is_reachable):
                is_news = addresses and not job.addresses and not is_reachable
                job.addresses, job.is_reachable = addresses, is_reachable
                if is_news:
                    self._notify(f"Job {job.id} listens on port {job.ports[0]}. /jobs can open it to your browser.")
                self._changed()

    async def _watch(self) -> None:
        while self._commands:
            await asyncio.sleep(_INTERVAL)
            if self._commands:
                with suppress(OSError):  # the next command reports it
                    await self.catch_up()
                self.join_ports()

    def _writers(self) -> "Writers":
        writers = [command for command in self._commands if _writes_inside(command)]
        if any(command.is_awaited for command in writers):
            return "unfinished"
        if any(command.reach and command.reach.git for command in writers):
            return "background with git"
        return "background" if writers else "none"

    def _look_if_written(self, sandbox: "Sandbox") -> None:
        if (writers := self._writers()) not in ("none", "unfinished"):
            self.report(sandbox.look(writers))

    def _adopt_daemons(self) -> None:
        """Nothing says whose a daemon is, so it counts for each command that could have started it."""
        if self.sandbox and (inside := self.sandbox.backend.processes()):
            daemons = set(sessions_of(inside).values()) - self.sessions
            for command in self._commands:
                if command.reach and command.reach.sandboxed:
                    command.sessions |= daemons

    def _over(self) -> list[ShellCommand]:
        jobs = [job.command for job in self._jobs.running]
        ended = [each for each in self._commands if each.exited.done() and not each.is_awaited and each not in jobs]
        if not ended:
            return []
        are_inside = all(command.reach and command.reach.sandboxed for command in ended)
        if self.sandbox and self.sandbox.backend.has_own_network and are_inside:  # far fewer to ask
            alive = set(sessions_of(self.sandbox.backend.processes()).values())
        else:
            alive = set(sessions_of().values())
        # An ended session is forgotten before its id can be reused.
        watchdog.release(*(command.session for command in ended if command.session in command.sessions - alive))
        for command in ended:
            command.sessions &= alive
        return [command for command in ended if not command.sessions]

    def _forget(self, commands: list[ShellCommand]) -> None:
        for command in commands:
            command.close()
            self._hidden_at_start.pop(command, None)
        self._commands = [command for command in self._commands if command not in commands]

    def _hide_new_secrets(self, sandbox: "Sandbox") -> None:
        sessions = sessions_of(sandbox.backend.processes()) if self._commands and sandbox.hidden else {}
        for command in self._commands if sessions else ():
            may_have_made_them = command.is_awaited and _writes_inside(command)
            hidden = self._hidden_at_start.get(command, []) if may_have_made_them else sandbox.hidden
            if not sandbox.backend.hide(
                [process for process in sessions if sessions[process] in command.sessions], hidden
            ):
                self._stop(command, "stopped, as a new secret file could not be hidden from it")

    def _stop(self, command: ShellCommand, because: str) -> None:
        kill(command.sessions)
        if not command.stopped_because:
            command.stopped_because = because
            self._notify(f"`{one_line(command.text, 60)}` was {because}.")


def _writes_inside(command: ShellCommand) -> bool:
    return bool(command.reach and command.reach.sandboxed and command.reach.project)


def _has_hosts_network(reach: Reach) -> bool:
    return reach.network or not reach.sandboxed
