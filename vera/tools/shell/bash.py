"""The bash tool."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from vera.messages.markers import markers_in
from vera.messages.tooling import ToolOutput
from vera.text import one_line
from vera.tools.action import Action, Progress, ToolError
from vera.tools.files.apply_patch import prepare_patch
from vera.tools.permissions.access import Permit, Reach
from vera.tools.permissions.grants import Forbidden
from vera.tools.shell.arguments import BashArguments
from vera.tools.shell.capture import Capture
from vera.tools.shell.jobs import Job
from vera.tools.shell.runner import CommandRequest, CommandResult
from vera.tools.shell.supervisor import mode_allows
from vera.tools.tool import Tool
from vera.tools.workspace import Workspace

if TYPE_CHECKING:
    from vera.tools.sandbox.blocked import Blocked
    from vera.tools.sandbox.set_aside import SetAside

COMMAND_LIMIT = 120_000  # Linux passes at most 128 KiB in one argument
_LEADING_CD = re.compile(r"""\s*cd\s+('[^']*'|"[^"$`\\]*"|(?:[^\s'"$`;&|<>()\\]|\\.)+)\s*&&\s*(?=\S)""")
_PATCH = re.compile(
    r"""apply_?patch\s*(?:<<-?\s*(['"]?)(?P<end>\w+)\1[ \t]*\n(?P<patch>.*)\n(?P=end)|(?P<quoted>['"].*['"]))""",
    re.DOTALL,
)
_KILL = re.compile(r"\s*kill\s+(?:-(?:9|15|(?:SIG)?(?:TERM|KILL|INT))\s+)?(\d+)\s*")
_SHOWN_OF_A_NEW_FILE = 4000
_EMPTY_OR_NUL = "The command is empty or holds a NUL character."


def _prepare(workspace: Workspace, arguments: BashArguments) -> Action:
    command = arguments.command
    if "\0" in command + arguments.workdir:
        raise ToolError(_EMPTY_OR_NUL)
    folder = Path(os.path.normpath(workspace.folder / os.path.expanduser(arguments.workdir)))
    if arguments.workdir and not workspace.locate(arguments.workdir).path.is_dir():
        raise ToolError(f"Not run: there is no folder {one_line(arguments.workdir, 200)}.")
    then_in, rest = _after_leading_cd(command, folder)
    if patch := _patch_in(rest):
        return prepare_patch(workspace, patch, then_in)
    _check(command)
    if (job := _job_to_stop(workspace, command)) is not None:
        return _stopping(workspace, job, command)
    if os.path.realpath(then_in) in (str(workspace.folder), str(workspace.project.root)):
        subject = rest
    else:
        subject = f"cd {shlex.quote(arguments.workdir)} && {command}" if arguments.workdir else command
    call = _Call(workspace, arguments, folder, subject)
    sandbox = None if workspace.permissions.approve_all else workspace.runner.sandbox()
    if sandbox:
        workspace.permissions.let_write(sandbox.tmp)
    try:
        return call.action(
            workspace.permissions.to_run(command, arguments.access, sandboxed=bool(sandbox), folder=folder)
        )
    except Forbidden as error:
        return Action.failing(error, "ran", subject)


BASH = Tool(
    "bash",
    "Run a command in a fresh shell, in a sandbox. timeout: seconds, default 120. background: for servers. "
    "access asks the user for more: write (.git too), network, all (no sandbox).",
    BashArguments,
    _prepare,
    kind="execute",
    other_names=("shell", "exec_command", "shell_command", "run_shell_command", "run_command", "execute_bash"),
)


def prepare_own_command(workspace: Workspace, command: str) -> Action:
    """A command that the user typed: in their own shell, with no sandbox or time limit. VeraError if it is not one."""
    _check(command)
    capture = Capture(workspace.conversation.outputs, workspace.masker)

    async def run(progress: Progress) -> ToolOutput:
        request = CommandRequest(command, workspace.folder, None, workspace.saved_outputs)
        return _output(capture, await workspace.runner.run(request, capture, progress))

    return Action(run, "ran", command, so_far=capture.finish)


class _Call(Struct, frozen=True):
    """A command of the model's, through its first run and whatever that leads to."""

    workspace: Workspace
    arguments: BashArguments
    folder: Path
    subject: str

    def action(self, permit: Permit, earlier: ToolOutput | None = None) -> Action:
        workspace, reach, mode = self.workspace, permit.reach, self.workspace.permissions.mode
        capture = Capture(workspace.conversation.outputs, workspace.masker)
        outcome: CommandResult | None = None
        blocked: Blocked | None = None

        def check_mode() -> None:
            if (now := workspace.permissions.mode) != mode and not mode_allows(now, reach):
                raise ToolError(f"Not run: the mode has changed to {now}.")

        async def run(progress: Progress) -> ToolOutput:
            nonlocal outcome, blocked, earlier
            earlier = None
            outcome = await workspace.runner.run(self._request(reach), capture, progress, check_mode)
            output = _output(capture, outcome)
            if reach.sandboxed and not outcome.job:
                output, blocked = self._explained(output, outcome, capture.latest(), reach)
            return output

        def follow_up(output: ToolOutput) -> Action | None:
            if outcome and outcome.set_aside:
                keeping = self._keeping(outcome.set_aside, output)
                return replace(keeping, follow_up=lambda _: self._again(blocked, reach, output))
            return self._again(blocked, reach, output)

        return Action(
            run,
            "ran",
            self.subject,
            permit.question,
            so_far=lambda: earlier or capture.finish(),
            may_change_any_file=reach.project,
            follow_up=follow_up,
        )

    def _request(self, reach: Reach) -> CommandRequest:
        workspace, arguments = self.workspace, self.arguments
        return CommandRequest(
            arguments.command,
            self.folder,
            reach,
            workspace.saved_outputs,
            arguments.seconds,
            arguments.background,
            unprotected=workspace.checkpoints.unprotected,
            protected=workspace.permissions.protected_paths() if reach.sandboxed and reach.project else (),
        )

    def _explained(
        self, output: ToolOutput, outcome: CommandResult, said: str, reach: Reach
    ) -> "tuple[ToolOutput, Blocked | None]":
        """The output with a note on what the sandbox did to the command."""
        from vera.tools.sandbox.blocked import Attempt

        workspace, mode = self.workspace, self.workspace.permissions.mode
        if (sandbox := workspace.runner.sandbox()) is None:
            return output, None
        unprotected = workspace.checkpoints.unprotected
        attempt = Attempt(self.arguments.command, outcome.exit_codes, reach, sandbox, workspace.project, unprotected)
        if not output.is_error:
            blocked = attempt.went_on_past(said)
            return replace(output, status=blocked.note(mode, is_offered=False) if blocked else ""), None
        if blocked := attempt.blocked(said):
            return replace(output, status=f"{output.status} {blocked.note(mode, is_offered=True)}"), blocked
        if attempt.is_search_past_secrets(said):
            return replace(output, status="[Files that may hold secrets were not searched.]", is_error=False), None
        return output, None

    def _again(self, blocked: "Blocked | None", reach: Reach, output: ToolOutput) -> Action | None:
        if blocked is None or blocked.lacked is None:
            return None
        try:
            permit = self.workspace.permissions.to_run(
                self.arguments.command, blocked.lacked, sandboxed=True, folder=self.folder, failed=True
            )
        except Forbidden:
            return None
        if permit.reach == reach:
            return None
        if question := permit.question:
            warning = f"The sandbox blocked it: {blocked.why}. It starts over. {question.approval.warning}".strip()
            permit = replace(permit, question=replace(question, approval=replace(question.approval, warning=warning)))
        return self.action(permit, _with_note(output, output.status))

    def _keeping(self, files: "Sequence[SetAside]", output: ToolOutput) -> Action:
        async def keep(_: Progress) -> ToolOutput:
            with self.workspace.runner.approved_changes():
                for file in files:
                    file.put_back()
            return output

        names = [os.path.relpath(file.path, self.workspace.folder) for file in files]
        renamed = ", ".join(f"{name} is now {file.now_at.name}" for name, file in zip(names, files, strict=True))
        note = f"{output.status} [Files that later run or instruct need the user's approval, so {renamed}.]".strip()
        detail = "\n\n".join(f"{name}:\n{_start_of(file.now_at)}" for name, file in zip(names, files, strict=True))
        question = self.workspace.permissions.to_keep([file.path for file in files], detail)
        return Action(keep, "ran", self.subject, question, lambda: _with_note(output, note), may_change_any_file=True)


def _check(command: str) -> None:
    if not command.strip() or "\0" in command:
        raise ToolError(_EMPTY_OR_NUL)
    if len(command.encode()) > COMMAND_LIMIT:
        raise ToolError(f"The command is over {COMMAND_LIMIT:,} bytes. Write it to a file and run that.")
    if markers := markers_in(command):
        raise ToolError(f"Not run: {markers[0]} stands for text that was left out. Write the command out in full.")


def _after_leading_cd(command: str, folder: Path) -> tuple[Path, str]:
    if found := _LEADING_CD.match(command):
        return folder / os.path.expanduser(shlex.split(found[1])[0]), command[found.end() :]
    return folder, command


def _patch_in(command: str) -> str:
    """The text of a command that is nothing but an `apply_patch`, which is no program."""
    if not (found := _PATCH.fullmatch(command.strip())):
        return ""
    with suppress(ValueError):
        return found["patch"] or "".join(shlex.split(found["quoted"] or ""))
    return ""


def _job_to_stop(workspace: Workspace, command: str) -> Job | None:
    """`kill` would miss a job that is outside the sandbox, or whose first process has ended."""
    job = workspace.runner.jobs.find(found[1]) if (found := _KILL.fullmatch(command)) else None
    is_missed = job and job.command.reach and (not job.command.reach.sandboxed or job.command.exited.done())
    return job if is_missed else None


def _stopping(workspace: Workspace, job: Job, command: str) -> Action:
    async def stop(_: Progress) -> ToolOutput:
        await workspace.runner.jobs.stop(job, "stopped")
        return ToolOutput("(no output)")

    return Action(stop, "ran", command)


def _output(capture: Capture, outcome: CommandResult) -> ToolOutput:
    if job := outcome.job:
        return ToolOutput(capture.latest(), status=f"[running as job {job.id}; log: {job.log}; to stop: kill {job.id}]")
    output = capture.finish()
    text = output.text if output.text.strip() or output.spill or outcome.status else "(no output)"
    return replace(output, text=text, status=outcome.status, is_error=bool(outcome.status))


def _with_note(output: ToolOutput, note: str) -> ToolOutput:
    """For an output whose status line a refusal is about to take."""
    if output.spill:
        return replace(output, spill=replace(output.spill, tail=f"{output.spill.tail.rstrip()}\n{note}"))
    return replace(output, text=f"{output.text.rstrip()}\n{note}".lstrip("\n"))


def _start_of(path: Path) -> str:
    try:
        if path.is_symlink():
            return f"(a link to {path.readlink()})"
        if path.is_dir():
            return f"(a folder with {one_line(', '.join(sorted(os.listdir(path))), 200) or 'nothing'})"
        with path.open(errors="replace") as file:
            return file.read(_SHOWN_OF_A_NEW_FILE) + ("\n… and more" if file.read(1) else "")
    except OSError as error:
        return f"({error.strerror})"
