"""What a command may reach, and whether it asks first."""

import os
import re
from collections.abc import Collection
from functools import cached_property

from msgspec import Struct

from vera.messages.tooling import Approval, WorkMode
from vera.project import within
from vera.tools.permissions.access import UNCONFINED, Access, Permit, Reach
from vera.tools.permissions.chains import NeededGrant, needs
from vera.tools.permissions.destructive import Harm, harms
from vera.tools.permissions.grants import IN_PLAN_MODE, Forbidden, Grant, GrantedAccess, Question, ask
from vera.tools.permissions.places import Places
from vera.tools.permissions.script import ShellScript, parse

_ASKS_FOR = {"write": "with write access", "network": "with network access", "all": "outside the sandbox"}
_MEANS = {
    "write": "If you agree, it can change the project and its git history.",
    "network": "If you agree, it can use the network, and change the project and its git history.",
    "all": "If you agree, it can read, change and send anything that you can.",
}
_STASHES = re.compile(r"git stash(?! (?:list|show|drop|clear))")
_ENOUGH: dict[GrantedAccess, tuple[GrantedAccess, ...]] = {
    "write": ("write", "network"),
    "network": ("network",),
    "no sandbox": ("no sandbox",),
}


class Run(Struct, dict=True):
    """One command as things stand. It is parsed only if the answer depends on what it says."""

    command: str
    folder: str
    mode: WorkMode
    grants: Collection[Grant]
    places: Places

    @cached_property
    def _script(self) -> ShellScript:
        return parse(self.command)

    @cached_property
    def _needs(self) -> list[NeededGrant]:
        if not self.places.in_project(self.folder) and not self.places.project.is_too_wide:
            return [NeededGrant()]  # a grant is for commands in the project
        return needs(self._script, self.folder, self.places)

    @cached_property
    def _harms(self) -> list[Harm]:
        return list(harms(self._script, self.folder))

    @property
    def only_reads(self) -> bool:
        return not self._needs

    def without_sandbox(self) -> Permit:
        title = "Run a command"
        if self._harms:
            return Permit(UNCONFINED, self._ask(title, self._harms[0].warning))
        if self.places.project.is_too_wide and self.only_reads:
            return Permit(UNCONFINED, self._ask(title))
        if self.only_reads:
            return Permit(UNCONFINED)
        if self.mode == "plan":
            return Permit(
                UNCONFINED, self._ask(title, "With no sandbox, plan mode cannot stop it from changing files.")
            )
        return Permit(UNCONFINED, self._ask_unless_granted(title, "no sandbox"))

    def in_sandbox(self, access: Access | None, *, failed: bool) -> Permit:
        if self.mode == "plan" and access in ("write", "all"):
            raise Forbidden(IN_PLAN_MODE)
        access = self._widened(access)
        reach = self._reach(access)
        harm = next((harm for harm in self._harms if self._has_effect(harm, reach)), None) if reach != Reach() else None
        if access is None:
            return Permit(reach, self._ask("Run a command", harm.warning) if harm else None)
        title = f"{'Run again' if failed else 'Run a command'} {_ASKS_FOR[access]}"
        means = "If you agree, it can use the network." if self.mode == "plan" else _MEANS[access]
        if harm or access == "all":
            return Permit(reach, self._ask(title, f"{harm.warning} {means}" if harm else means))
        if self.mode == "plan":
            return Permit(reach, None if self._is_granted(access) else self._ask(title, means))
        return Permit(reach, self._ask_unless_granted(title, access, means))

    def _widened(self, access: Access | None) -> Access | None:
        """Spare a run that would only fail on the sandbox."""
        if access == "all":
            return access
        if self._is_granted("network"):
            return "network"
        if access or self.mode == "plan":
            return access
        asks_anyway = self.mode == "edits" and any(harm.needs == "git" for harm in self._harms)
        return "write" if asks_anyway or self._stashes() or self._is_granted("write") else None

    def _stashes(self) -> bool:
        """`git stash` fails without a word where it cannot write, and what follows would take it for done."""
        pieces = self._script.pieces if "stash" in self.command else ()
        return any(_STASHES.match(" ".join(piece.texts)) for piece in pieces)

    def _reach(self, access: Access | None) -> Reach:
        if access == "all":
            return UNCONFINED
        if self.mode == "plan":
            return Reach(network=access == "network")
        return Reach(project=bool(access) or self.mode == "edits", git=bool(access), network=access == "network")

    def _has_effect(self, harm: Harm, reach: Reach) -> bool:
        if reach.sandboxed and harm.paths and all(map(self._is_in_private_tmp, harm.paths)):
            return False
        return {"project": reach.project, "git": reach.git, "network": reach.network}[harm.needs]

    def _is_in_private_tmp(self, path: str) -> bool:
        root = self.places.project.root
        if ".." in path or not re.fullmatch(r"/tmp/[\w./-]+", path):
            return False
        return not within(os.path.normpath(path), root) and not within(root, os.path.normpath(path))

    def _ungranted(self, access: GrantedAccess) -> list[NeededGrant]:
        return [need for need in self._needs if all(need.grant(held) not in self.grants for held in _ENOUGH[access])]

    def _is_granted(self, access: GrantedAccess) -> bool:
        has_any = any(grant.access in _ENOUGH[access] for grant in self.grants)
        return has_any and not self.only_reads and not self._ungranted(access)

    def _ask_unless_granted(self, title: str, access: GrantedAccess, means: str = "") -> Question | None:
        if self._is_granted(access):
            return None
        missing = self._ungranted(access)
        concern = next((f"It reaches a path that {need.concern}." for need in missing if need.concern), "")
        grants = [grant for need in missing if (grant := need.grant(access))]
        return self._ask(title, f"{concern} {means}", *(dict.fromkeys(grants) if len(grants) == len(missing) else ()))

    def _ask(self, title: str, warning: str = "", *grants: Grant) -> Question:
        if self.folder != str(self.places.project.folder):
            title += f" in {os.path.relpath(self.folder, self.places.project.folder)}"
        return ask(Approval(title, self.command, "command"), *grants, warning=warning)
