"""One conversation's sandbox: what each command is given, and the watch on what it leaves behind."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from vera.config.settings import Settings
from vera.files import private_folder
from vera.project import Project, within
from vera.secrets.masking import Masker
from vera.secrets.names import is_secret_variable
from vera.tools.permissions.access import Reach
from vera.tools.sandbox.backend import Backend, Mount, NoSandbox, outermost_first
from vera.tools.sandbox.bubblewrap import Bubblewrap
from vera.tools.sandbox.ports import Bridge
from vera.tools.sandbox.probe import probe
from vera.tools.sandbox.seatbelt import Seatbelt
from vera.tools.sandbox.set_aside import Identity, SetAside, identities, newly_made, set_aside
from vera.tools.sandbox.survey import Findings, ProjectSurvey, outer_git_folders
from vera.tools.sandbox.toolchains import Toolchains
from vera.tools.shell.launch import Launch, system_program
from vera.tools.shell.processes import remove_folder, watchdog

# These tools write into the project even when they only check it.
_CACHES_OF_CHECKERS = {
    "RUFF_CACHE_DIR": "ruff",
    "MYPY_CACHE_DIR": "mypy",
    "COVERAGE_FILE": "coverage",
    "HYPOTHESIS_STORAGE_DIRECTORY": "hypothesis",
}
_OF_THE_HOST = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "TMUX")

# The sandboxed commands that may have written to the project since the last look.
Writers = Literal[
    "none",
    "unfinished",  # one that is being waited for; what it makes is judged when it ends
    "finished",
    "background",  # so a new file that git tracks is the user's checkout
    "background with git",
]


class Sandbox:
    def __init__(self, project: Project, settings: Settings, masker: Masker, shown: Sequence[Path]) -> None:
        """Starts and probes it, or raises NoSandbox or OSError. `shown` are further folders to read."""
        if project.is_too_wide:
            raise NoSandbox("the home folder is too wide to be a project. Start Vera in a project's folder.")
        if not (bash := system_program("bash", project)):
            raise NoSandbox("bash is not installed.")
        self._project, self._masker = project, masker
        self._added = _added_folders(project, settings, shown)
        self._own = _own_files(settings, project)
        git_folders = outer_git_folders(project)
        self._places = [str(project.root), *git_folders, *(mount.path for mount in self._added)]
        others = [mount.path for mount in self._added if os.path.isdir(mount.path)]
        self._survey = ProjectSurvey(project, git_folders, others)
        self.approved_changes = 0  # how many are being made from outside
        self._lock = threading.Lock()
        self._findings = Findings()
        self._named: list[str] = []
        self._accepted: dict[str, Identity] = {}
        self._is_hosts_socket: dict[str, bool] = {}
        self._is_secret: dict[tuple[str, str], bool] = {}
        with ExitStack() as stack:
            stack.callback(self._survey.close)
            self._start(stack, bash, os.path.realpath(private_folder(settings.paths.conversations)))
            self._closing = stack.pop_all()

    def _start(self, stack: ExitStack, bash: str, conversations: str) -> None:
        scratch = Path(os.path.realpath(tempfile.mkdtemp(prefix="vera-")))
        watchdog.watch(scratch)
        stack.callback(watchdog.release, scratch)
        stack.callback(remove_folder, scratch)
        self.tmp, shown, absent = (private_folder(scratch / name) for name in ("tmp", "shown", "absent"))
        self._mounts = Toolchains(self._project).mounts(scratch, self._masker.mask)
        self._mounts = outermost_first([*self._mounts, *self._hiding_own(self._mounts)])
        self.backend: Backend
        if sys.platform == "darwin":
            self.backend = Seatbelt(self._mounts, self.tmp)
        else:
            staged = [*self._places, conversations, str(shown)]
            self.backend = Bubblewrap(self._project, self._mounts, staged, self.tmp)
        stack.callback(self.backend.close)
        probe(self.backend, bash, shown, absent)
        first = self.backend.first_process
        self.bridge = None if first is None else Bridge(first)
        if self.bridge:
            stack.callback(self.bridge.close)

    def protect(self, paths: Iterable[str]) -> None:
        """Count these among the files that later run or instruct, whether or not they exist yet."""
        if new := [path for path in paths if path not in self._named and self._is_given(path)]:
            with self._lock:
                self._named += new
                self._accepted |= identities(Findings(protected=new))

    def look(self, writers: Writers) -> list[SetAside]:
        """Find what must be hidden and protected now, and set aside what `writers` should not have made. Blocks."""
        with self._lock:
            self._findings, aside = self._found(), []
            if writers == "unfinished":
                return []
            is_trusted = writers == "none" or (writers != "finished" and self.approved_changes > 0)
            if not is_trusted and (new := newly_made(self._accepted, identities(self._findings))):
                checked_out = self._survey.tracked(new) - self._accepted.keys() if writers == "background" else set()
                aside = set_aside(path for path in new if path not in checked_out and self._is_writable(path))
                self._findings = self._found()
            self._accepted = identities(self._findings)
            sockets = self._findings.sockets
            self._is_hosts_socket = {path: self._is_hosts_socket.get(path, writers == "none") for path in sockets}
            return aside

    @property
    def hidden(self) -> list[str]:
        sockets = (path for path, is_hosts in self._is_hosts_socket.items() if is_hosts)
        return [*self._real(self._findings.secrets), *sockets]

    @property
    def protected(self) -> list[str]:
        return self._findings.protected

    def confine(
        self, launch: Launch, reach: Reach, outputs: Path, unprotected: Iterable[Path], sessions: set[int]
    ) -> Launch:
        """`unprotected` are files that no checkpoint could bring back."""
        mounts = [Mount(str(self._project.root), "write" if reach.project else "read"), *self._added]
        mounts += [Mount(path, "write" if reach.git else "read") for path in self._findings.git_folders]
        mounts += [Mount(path, "read") for path in self._real([*self.protected, *map(str, unprotected)])]
        mounts += [*self._hiding_own(mounts), *(Mount(path, "hidden") for path in self.hidden)]
        mounts = _without_needless(mounts)
        mounts.append(Mount(os.path.realpath(private_folder(outputs)), "read"))
        launch = replace(launch, variables=self._variables(launch.variables, reach))
        return self.backend.confine(launch, mounts, network=reach.network, sessions=sessions)

    def shows(self, path: str) -> bool:
        """Whether a path of the host's is there inside, hidden files apart."""
        above = [mount for mount in self._mounts if within(path, mount.path) and mount.kind != "link"]
        return self._is_given(path) or (bool(above) and above[-1].kind not in ("hidden", "empty"))

    def on_host(self, path: Path) -> Path:
        if not self.backend.has_own_network or not within(path, "/tmp") or self.shows(str(path)):
            return path
        private = self.tmp / path.relative_to("/tmp")
        is_mount_point = path != Path("/tmp") and any(within(place, path) for place in self._places)
        is_hosts = os.path.lexists(path) and (is_mount_point or not os.path.lexists(private))
        return path if is_hosts or any(within(path, own) for own in self._own) else private

    def close(self) -> None:
        self._closing.close()

    def _found(self) -> Findings:
        findings = self._survey.look()
        findings.protected += filter(os.path.lexists, self._named)
        return findings

    def _is_given(self, path: str) -> bool:
        return any(within(path, place) for place in self._places)

    def _is_writable(self, path: str) -> bool:
        return not any(within(path, mount.path) for mount in self._added if mount.kind == "read")

    def _real(self, paths: Iterable[str]) -> list[str]:
        """A link cannot be mounted on, but what it leads to can."""
        real = (os.path.realpath(path) if os.path.islink(path) else path for path in paths)
        return [path for path in real if self._is_given(path)]

    def _hiding_own(self, mounts: Sequence[Mount]) -> Iterator[Mount]:
        shown = [mount.path for mount in mounts if mount.kind in ("read", "write")]
        for path in self._own:
            if any(within(path, folder) for folder in shown):
                yield Mount(path, "hidden")

    def _variables(self, variables: dict[str, str], reach: Reach) -> dict[str, str]:
        for name, value in variables.items() - self._is_secret.keys():
            self._is_secret[name, value] = is_secret_variable(name) or self._masker.mask(value) != value
        kept = {name: value for name, value in variables.items() if not self._is_secret[name, value]}
        kept = {"UV_LINK_MODE": "copy"} | {name: value for name, value in kept.items() if name not in _OF_THE_HOST}
        if not reach.network:  # a proxy is out of reach, and would be asked for the sandbox's own servers too
            kept = {name: value for name, value in kept.items() if not name.lower().endswith("_proxy")}
        if not reach.project:
            tmp = "/tmp" if self.backend.has_own_network else self.tmp
            kept |= {name: f"{tmp}/.{cache}" for name, cache in _CACHES_OF_CHECKERS.items()}
            kept["PYTEST_ADDOPTS"] = f"{kept.get('PYTEST_ADDOPTS', '')} -o cache_dir={tmp}/.pytest".strip()
        return kept


def _added_folders(project: Project, settings: Settings, shown: Sequence[Path]) -> list[Mount]:
    """Within the project, the mode decides."""
    config = settings.config.sandbox
    mounts = [Mount(os.path.realpath(os.path.expanduser(path)), "read") for path in (*map(str, shown), *config.read)]
    mounts += [Mount(os.path.realpath(os.path.expanduser(path)), "write") for path in config.write]
    return outermost_first(mount for mount in mounts if os.path.exists(mount.path) and not project.holds(mount.path))


def _own_files(settings: Settings, project: Project) -> list[str]:
    paths = settings.paths
    folders = [os.path.realpath(folder) for folder in (paths.config_folder, paths.data_folder)]
    files = [os.path.realpath(path) for path in (paths.config, paths.keys, paths.conversations)]
    own = [folder for folder in folders if not within(project.root, folder)]
    return list({*own, *(path for path in files if not any(within(path, folder) for folder in own))})


def _without_needless(mounts: Iterable[Mount]) -> list[Mount]:
    """Each mount costs time, and one within a hidden folder would show a part of it."""
    kept: dict[str, Mount] = {}
    for mount in outermost_first(mounts):
        folder = os.path.dirname(mount.path)
        while folder != "/" and folder not in kept:
            folder = os.path.dirname(folder)
        if folder not in kept or kept[folder].kind not in ("hidden", mount.kind):
            kept[mount.path] = mount
    return list(kept.values())
