"""What needs the user's approval. Every path given here is absolute, with its symlinks resolved."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from vera.config.paths import Paths
from vera.messages.tooling import Approval, WorkMode
from vera.project import Project, within
from vera.secrets.masking import WRITES_MASK, holds_mask
from vera.secrets.names import looks_secret
from vera.store.conversation import Conversation
from vera.text import plural
from vera.tools.action import Action
from vera.tools.permissions.access import UNCONFINED, Access, Permit
from vera.tools.permissions.granted import Granted
from vera.tools.permissions.grants import IN_PLAN_MODE, Forbidden, Grant, Question, ask
from vera.tools.permissions.places import Concern, Places


def _about(concern: Concern | None) -> str:
    return f"This path {concern}." if concern else ""


class Permissions:
    """One for each session, shared with its subagents. A `to_` method gives no question if there is nothing to ask."""

    def __init__(
        self, project: Project, paths: Paths, approve_all: bool = False, warn: Callable[[str], None] = lambda _: None
    ) -> None:
        self.approve_all = approve_all
        self.granted = Granted(project.root, paths.config_folder, self._warn_once)
        self._project = project
        self._places = Places(project, paths)
        self._warn = warn
        self._warned: set[str] = set()

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)

    def notice(self) -> str:
        """What the user should hear at the start, if anything."""
        if self.approve_all or not self._project.is_too_wide:
            return ""
        return (
            f"Vera asks before every read, edit and command here: {self._project.root} holds all of your home folder, "
            "which is too much to be a project. Start Vera in a project's folder to be asked less."
        )

    def attach(self, conversation: Conversation) -> None:
        """Take this conversation's mode and grants in place of the last one's."""
        self._places.saved_outputs = os.path.realpath(conversation.outputs.folder)
        self.granted.attach(conversation)

    @property
    def mode(self) -> WorkMode:
        return self.granted.mode

    @mode.setter
    def mode(self, mode: WorkMode) -> None:
        self.granted.set_mode(mode)

    def grant(self, action: Action) -> None:
        """Record the answer "always"."""
        grants = action.question.grants if action.question else ()
        if any(grant.kind == "edits" for grant in grants):
            self.mode = "edits"
        elif grants:
            self.granted.add(grants)

    def let_read(self, *folders: Path) -> None:
        """Open folders such as a skill's to reading. One that is a link to the home folder opens nothing."""
        home = os.path.realpath(Path.home())
        for folder in map(os.path.realpath, folders):
            if not within(home, folder) and not self._places.holds_veras(folder):
                self._places.readable.add(folder)

    def let_write(self, folder: Path) -> None:
        """Open the sandbox's private /tmp, which commands write unasked too."""
        self._places.scratch.add(os.path.realpath(folder))

    def protect(self, *files: Path) -> None:
        """Count these among the files that instruct, whatever their names: those that instructions import."""
        self._places.instructions.update(map(os.path.realpath, files))

    def protected_paths(self) -> list[str]:
        """The files and folders that later run or instruct, though their names do not say so."""
        return self._places.protected_paths()

    def is_veras(self, path: str) -> bool:
        return self._places.is_veras(path)

    def holds_secrets(self, path: str | Path) -> bool:
        """Whatever was granted."""
        return self._places.against_reading(str(path)) in (Concern.OWN, Concern.SECRET)

    def shows_secrets(self, path: str | Path) -> bool:
        """Whether a `read` of this file is left unmasked: it is one that asks by name, because of its secrets."""
        return looks_secret(path) and not self.is_veras(str(path)) and not within(path, "/proc")

    def may_read(self, path: str, root: Path | None = None) -> bool:
        """Whether a file can be read unasked. A search that may start at `root` may go anywhere under it."""
        if self.approve_all or not (concern := self._places.against_reading(path)):
            return True
        if concern in (Concern.OUTSIDE, Concern.NO_PROJECT) and root is not None and within(path, root):
            return True
        return Grant("read", (path,)) in self.granted.all()

    def to_read(self, path: Path, approval: Approval) -> Question | None:
        if self.may_read(str(path)):
            return None
        concern = self._places.against_reading(str(path))
        if concern is Concern.OWN:
            return ask(approval, warning=_about(concern))
        return ask(approval, Grant("read", (str(path),)), warning=_about(concern))

    def to_change(self, path: Path, approval: Approval) -> Question | None:
        self._refuse_in_plan_mode()
        if self.approve_all or self._places.is_scratch(str(path)):
            return None
        concern = self._places.against_changing(str(path))
        if concern is None:
            return None if self.mode == "edits" else ask(approval, Grant("edits", (str(self._project.root),)))
        if concern in (Concern.OWN, Concern.IN_GIT, Concern.RUNS_LATER):
            return ask(approval, warning=_about(concern))
        grant = Grant("change", (str(path),))
        return None if grant in self.granted.all() else ask(approval, grant, warning=_about(concern))

    def to_delete(self, path: Path, approval: Approval) -> Question | None:
        self._refuse_in_plan_mode()
        return None if self.approve_all else ask(approval, warning=_about(self._places.against_changing(str(path))))

    def to_keep(self, paths: Sequence[Path], detail: str) -> Question:
        """For files that later run or instruct, which a command has made."""
        names = [os.path.relpath(path, self._project.folder) for path in paths]
        title = f"Keep {names[0] if len(names) == 1 else plural(len(names), 'new file')}"
        return ask(Approval(title, detail), warning=f"The command made something that {Concern.RUNS_LATER}.")

    def to_run(
        self,
        command: str,
        access: Access | None = None,
        *,
        sandboxed: bool,
        folder: Path | None = None,
        failed: bool = False,
    ) -> Permit:
        """`sandboxed` says whether there is a sandbox; `failed`, that the command has just failed on it."""
        from vera.tools.permissions.running import Run  # launch need not pay for the rules on commands

        if holds_mask(command):
            raise Forbidden(WRITES_MASK)
        run = Run(
            command, os.path.realpath(folder or self._project.folder), self.mode, self.granted.all(), self._places
        )
        if self.approve_all:
            if self.mode == "plan" and not run.only_reads:
                raise Forbidden(IN_PLAN_MODE)
            return Permit(UNCONFINED)
        if sandboxed and not self._project.is_too_wide:
            return run.in_sandbox(access, failed=failed)
        return run.without_sandbox()

    def to_call(self, tool: str, arguments: str) -> Question | None:
        if holds_mask(arguments):
            raise Forbidden(WRITES_MASK)
        approval, grant = Approval(f"Call {tool}", arguments), Grant("mcp", (tool,))
        if self.approve_all:
            return None
        if self.mode == "plan":
            return ask(approval, warning="Plan mode cannot stop an MCP tool from changing things.")
        return None if grant in self.granted.all() else ask(approval, grant)

    def _refuse_in_plan_mode(self) -> None:
        if self.mode == "plan":
            raise Forbidden(IN_PLAN_MODE)
