"""Runs a conversation's commands, in its sandbox where there is one."""

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from vera.config.keys import variables_without_keys
from vera.config.settings import Settings
from vera.messages.tooling import WorkMode
from vera.project import Project
from vera.secrets.masking import Masker
from vera.text import one_line
from vera.tools.action import Progress, ToolError
from vera.tools.permissions.access import Reach
from vera.tools.shell.capture import Capture
from vera.tools.shell.command import ShellCommand, begin_in_thread
from vera.tools.shell.jobs import MOST_JOBS, Job, Jobs
from vera.tools.shell.launch import system_program
from vera.tools.shell.processes import members
from vera.tools.shell.script import in_one_shell, through_second_shell
from vera.tools.shell.supervisor import Supervisor

if TYPE_CHECKING:
    from vera.tools.sandbox.sandbox import Sandbox
    from vera.tools.sandbox.set_aside import SetAside

_FIRST_OUTPUT_WAIT = 2
_EARLY_FAILURE_WAIT = 0.15  # the first output may be the reason why it could not start
_STOPPED_WORKING = "Not run: the sandbox has stopped working{}. Try again."


class CommandRequest(Struct, frozen=True):
    command: str
    folder: Path
    reach: Reach | None  # None for the user's own command
    outputs: Path  # the saved outputs that it may read
    timeout: int | None = None
    background: bool = False
    unprotected: Sequence[Path] = ()  # files that no checkpoint could bring back
    protected: Sequence[str] = ()  # files that run or instruct, whatever their names


class CommandResult(Struct):
    status: str = ""  # empty if it succeeded, or goes on as a job
    exit_codes: tuple[int, ...] = ()  # of its last pipeline, if it ended by itself
    job: Job | None = None
    set_aside: "list[SetAside]" = field(default_factory=list)


class CommandRunner:
    """One for each conversation, shared with its subagents. It starts nothing until it is first used."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        *,
        notify: Callable[[str], None] = lambda _: None,
        changed: Callable[[], None] = lambda: None,
        shown: Callable[[], Sequence[Path]] = tuple,
    ) -> None:
        """`shown` gives further folders that commands may read, such as skills."""
        self._project, self._settings, self._shown = project, settings, shown
        self._masker = Masker(settings, project)
        self._notify: Callable[[str], None] = lambda text: notify(self._masker.mask(text))
        self._changed = changed
        self.jobs = Jobs(changed)
        self._supervisor = Supervisor(project, self.jobs, self._notify, changed)
        self._starting: Future[Sandbox | str] | None = None
        self._why_no_sandbox = ""
        self._has_said_why = False
        self._failures = 0  # of the sandbox to start a command

    async def start(self) -> None:
        """Start and probe the sandbox off the event loop, so that `sandbox` and `status` need not wait for that."""
        if starting := self._begin_sandbox():
            await asyncio.wrap_future(starting)
        if self._starting:  # unless it was taken, or closed, meanwhile
            self._started()

    def sandbox(self) -> "Sandbox | None":
        """Starts one if need be, and says once why there is none."""
        sandbox = self._started()
        if sandbox is None and not self._has_said_why:
            self._has_said_why = True
            if not self._project.is_too_wide:  # which has a notice of its own
                self._notify(f"Commands have no sandbox, so most of them ask: {self._why_no_sandbox}")
        return sandbox

    @property
    def is_sandboxed(self) -> bool | None:
        """None until it is known."""
        if self._why_no_sandbox:
            return False
        return True if self._supervisor.sandbox else None

    def status(self) -> str:
        sandbox = self._started()
        return sandbox.backend.name if sandbox else f"none: {self._why_no_sandbox}"

    def _started(self) -> "Sandbox | None":
        if starting := self._begin_sandbox():
            self._starting = None
            if isinstance(sandbox := starting.result(), str):
                self._why_no_sandbox = sandbox
            else:
                self._supervisor.sandbox = sandbox
            self._changed()
        return self._supervisor.sandbox

    def _begin_sandbox(self) -> "Future[Sandbox | str] | None":
        """None if there is one, or can be none."""
        if self._supervisor.sandbox and not self._supervisor.sandbox.backend.is_alive:
            self._abandon_sandbox()
        if not (self._supervisor.sandbox or self._why_no_sandbox or self._starting):
            self._starting = begin_in_thread(partial(self._sandbox_or_why_not, self._shown()))
        return self._starting

    def _sandbox_or_why_not(self, shown: Sequence[Path]) -> "Sandbox | str":
        from vera.tools.sandbox.backend import NoSandbox
        from vera.tools.sandbox.sandbox import Sandbox

        try:
            return Sandbox(self._project, self._settings, self._masker, shown)
        except NoSandbox as error:
            return str(error)
        except OSError as error:
            return f"it could not be set up ({error})."

    def _abandon_sandbox(self) -> None:
        self._supervisor.end_sandbox()
        self._notify("The sandbox stopped working. What ran in it has ended, and its /tmp is gone.")

    def on_host(self, path: Path) -> Path:
        """Where a path that a command has named really is."""
        return self._supervisor.sandbox.on_host(path) if self._supervisor.sandbox else path

    def approved_changes(self) -> AbstractContextManager[None]:
        """What changes in the project meanwhile is not the work of a background command."""
        return self._supervisor.approved_changes()

    def mode_changed(self, mode: WorkMode) -> None:
        self._supervisor.mode_changed(mode)

    def open_to_host(self, job: Job, is_opened: bool) -> None:
        """Let the user's browser reach a job's servers, or stop that."""
        job.is_opened = is_opened
        self._supervisor.join_ports()

    async def run(
        self, request: CommandRequest, capture: Capture, progress: Progress, check: Callable[[], None] = lambda: None
    ) -> CommandResult:
        """`check` is called at the last moment, and raises if the command may no longer run."""
        reach = request.reach
        if request.background and len(self.jobs.running) >= MOST_JOBS:
            raise ToolError(f"Not run: there are {MOST_JOBS} jobs already. Stop one with kill.")
        if reach and reach.sandboxed and self._supervisor.sandbox:
            self._supervisor.sandbox.protect(request.protected)
            await self._supervisor.catch_up()
        check()
        with nullcontext() if reach and reach.sandboxed else self.approved_changes():
            command = self._start(request, capture, progress)
            outcome = CommandResult()
            try:
                await self._wait(request, command, outcome)
            except BaseException:
                await command.stop()
                command.end_capture()
                self._supervisor.report(await self._supervisor.after(command))
                raise
        if outcome.job is None:
            command.end_capture()
        outcome.set_aside = await self._supervisor.after(command)
        return outcome

    def _start(self, request: CommandRequest, capture: Capture, progress: Progress) -> ShellCommand:
        reach, sandbox = request.reach, self._supervisor.sandbox
        bash = system_program("bash", self._project) or "/bin/sh"
        variables = variables_without_keys(self._settings.config)
        variables["GIT_EDITOR"] = "true"  # an editor would wait until the time-out
        if request.background:
            variables.setdefault("PYTHONUNBUFFERED", "1")  # or its log would stay empty
        if reach is None:
            launch = through_second_shell(request.command, bash, variables, request.folder, os.environ.get("SHELL"))
        elif not reach.sandboxed:
            launch = in_one_shell(request.command, bash, variables, request.folder)
        else:
            launch = through_second_shell(request.command, bash, variables, request.folder)
            if sandbox is None or not sandbox.backend.is_alive:
                raise ToolError(_STOPPED_WORKING.format(""))
            launch = sandbox.confine(launch, reach, request.outputs, request.unprotected, self._supervisor.sessions)
        self._supervisor.join_ports(about_to_run=reach)
        command = ShellCommand(request.command, launch, reach, capture, progress)
        self._supervisor.add(command)
        return command

    async def _wait(self, request: CommandRequest, command: ShellCommand, outcome: CommandResult) -> None:
        if request.background:
            first = [command.exited, command.has_spoken]
            await asyncio.wait(first, timeout=_FIRST_OUTPUT_WAIT, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([command.exited], timeout=_EARLY_FAILURE_WAIT)
            while command.report.process is None and not command.exited.done():  # a busy machine is slow to start it
                await asyncio.wait([command.exited], timeout=_EARLY_FAILURE_WAIT)
            if process := _goes_on_as(command):
                outcome.job = Job(process, self._masker.mask(request.command), command.capture.keep_log(), command)
                command.leave_running()
                self.jobs.add(outcome.job, request.timeout)
                return
        if not (await asyncio.wait([command.exited], timeout=request.timeout))[0]:
            advice = "pass a larger timeout, or background, if it needs longer"
            await command.stop(f"timed out after {request.timeout} s and was stopped; {advice}")
        await command.last_output()
        outcome.status = command.status
        if not command.stopped_because:
            outcome.exit_codes = (*command.report.pipeline[:-1], command.exited.result())
        if command.report.process is None and command.reach and command.reach.sandboxed and not command.stopped_because:
            self._give_up_sandbox(one_line(command.capture.latest(), 200))

    def _give_up_sandbox(self, error: str) -> None:
        self._abandon_sandbox()
        self._failures += 1
        if self._failures > 1:
            self._why_no_sandbox = f"it could not start a command ({error})."
        raise ToolError(_STOPPED_WORKING.format(f" ({error})"))

    def close(self) -> None:
        """Ends everything that it started, at once."""
        if self._starting:
            self._started()
        self.jobs.close()
        self._supervisor.close()

    async def aclose(self) -> None:
        try:
            await asyncio.gather(*(self.jobs.stop(job, "stopped") for job in self.jobs.running))
        finally:
            self.close()


def _goes_on_as(command: ShellCommand) -> int | None:
    """The process id of a background command that has not ended."""
    if command.exited.done() and (command.exited.result() or not members({command.session})):
        return None
    return command.report.process
