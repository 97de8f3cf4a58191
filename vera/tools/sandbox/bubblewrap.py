"""The sandbox on Linux.

One idle bubblewrap holds the conversation's namespaces and the mounts that never change. Each command joins them with
nsenter, and a second bubblewrap gives it the project as it may have it. That one has a user namespace of its own, so
a command cannot borrow the rights of another through /proc.
"""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from vera.project import Project, within
from vera.text import one_line
from vera.tools.sandbox import namespaces
from vera.tools.sandbox.backend import Backend, Mount, NoSandbox, outermost_first
from vera.tools.shell.launch import Launch, system_program
from vera.tools.shell.processes import watchdog

_STAGE = "/.vera"  # where the holder keeps what commands are given; they cannot see into it
# Process 1 collects orphans, and no signal from inside ends it. Its input ends when Vera does, and all ends with it.
_HOLD = "trap '' HUP INT QUIT TERM; echo ready; until command -p cat; do :; done"
_JOINED = ("mnt", "pid", "ipc", "net")
_START_TIMEOUT = 10
_RESTRICTED = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_FIX = (
    "sudo apt install apparmor-profiles && "
    "sudo ln -s /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser /etc/apparmor.d/bwrap-userns-restrict"
)


class Bubblewrap(Backend):
    name = "bubblewrap"
    has_own_network = True

    def __init__(self, project: Project, mounts: Sequence[Mount], staged: Sequence[str], tmp: Path) -> None:
        """Commands' own mounts must lie within `staged`."""
        self._bwrap = _required("bwrap", "bubblewrap", project)
        self._nsenter = _required("nsenter", "util-linux", project)
        if os.geteuid() == 0 and project.root.stat().st_uid != 0:
            raise NoSandbox("Vera runs as root in another user's folder. Run it as that user.")
        mounts = outermost_first([Mount("/tmp", "write", str(tmp)), *mounts])
        if not any(within(self._bwrap, mount.path) for mount in mounts if mount.kind == "read"):
            mounts.append(Mount(self._bwrap, "read"))
        hidden = [path for path in _hidden_folders(mounts) if not project.holds(path)]
        # Each remount costs every command time, so only folders in which commands make mount points wait for them.
        self._sealed_later = [path for path in hidden if any(_overlap(path, place) for place in staged)]
        self._sealed = ["/dev", *(path for path in hidden if path not in self._sealed_later)]
        try:
            self._start(mounts, staged, overlays=True)
        except NoSandbox:  # overlays need bubblewrap 0.11 and Linux 5.11
            self._start(mounts, staged, overlays=False)

    def _start(self, mounts: Sequence[Mount], staged: Sequence[str], *, overlays: bool) -> None:
        info, told = os.pipe()
        options = ["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--as-pid-1"]
        options += ["--cap-drop", "ALL", "--info-fd", str(told)]
        options += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm"]
        for path in ("/proc/sys", "/proc/sysrq-trigger"):  # root needs no privilege to write to these
            options += ["--ro-bind-try", path, path]
        for path in sorted(staged):
            options += ["--bind-try", path, _STAGE + path]
        options += _options(mounts, overlays=overlays)
        for path in self._sealed:
            options += ["--remount-ro", path]
        packed = _packed(options)
        launch = Launch([self._bwrap, "--args", str(packed), "/bin/sh", "-c", _HOLD], {}, (packed, told))
        self._holder = launch.start(subprocess.PIPE)
        assert self._holder.stdout
        with open(info, "rb") as about:
            has_spoken = select.select([self._holder.stdout], [], [], _START_TIMEOUT)[0]
            said = self._holder.stdout.readline() if has_spoken else b"it did not start in time"
            if said != b"ready\n":
                self._end_holder()
                raise NoSandbox(_why_not(os.fsdecode(said)))
            self._first: int = json.load(about)["child-pid"]
        # Held open, so that a command can never join another process that has taken over the id.
        self._namespaces = {name: os.open(f"/proc/{self._first}/ns/{name}", os.O_RDONLY) for name in _JOINED}
        self._namespaces["user"] = namespaces.owner_of(self._namespaces["mnt"])

    def confine(self, launch: Launch, mounts: Sequence[Mount], *, network: bool, sessions: set[int]) -> Launch:
        options = ["--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid()), "--cap-drop", "ALL"]
        options += ["--dev-bind", "/", "/"]
        options += _options(outermost_first(mounts), stage=_STAGE)
        options += ["--tmpfs", _STAGE, "--chdir", "/"]
        for path in ("/", _STAGE, *self._sealed_later, *_hidden_folders(mounts)):
            options += ["--remount-ro", path]
        for name, value in (launch.variables | {"TMPDIR": "/tmp"}).items():
            options += ["--setenv", name, value]  # not in the environment of what runs before the walls are up
        joined = [
            f"--{name.replace('mnt', 'mount')}=/proc/{os.getpid()}/fd/{descriptor}"
            for name, descriptor in self._namespaces.items()
            if not (network and name == "net")
        ]
        packed = _packed(options)
        words = [self._nsenter, "--preserve-credentials", *joined, self._bwrap, "--args", str(packed), *launch.words]
        return Launch(words, {}, (packed,))

    @property
    def is_alive(self) -> bool:
        return self._holder.poll() is None

    @property
    def first_process(self) -> int:
        return self._first

    def processes(self) -> list[int]:
        with suppress(OSError):
            if sum(map(str.isdecimal, os.listdir(f"/proc/{self._first}/root/proc"))) > 2:  # the holder's own two
                everyone = map(int, filter(str.isdecimal, os.listdir("/proc")))
                ours = {name: os.fstat(self._namespaces[name]).st_ino for name in ("pid", "mnt")}
                inside = (process for process in everyone if _namespace(process, "pid") == ours["pid"])
                return [process for process in inside if _namespace(process, "mnt") not in (ours["mnt"], None)]
        return []

    def hide(self, processes: Iterable[int], paths: Sequence[str]) -> bool:
        done: set[int] = set()
        for process in processes:
            with ExitStack() as held:  # so that it does not matter if this one of a view's processes ends meanwhile
                try:
                    view, root = (_held(f"/proc/{process}/{name}", held) for name in ("ns/mnt", "root"))
                except OSError:
                    continue
                if (identity := os.fstat(view).st_ino) not in done and not _hide_in(view, root, paths):
                    return False
                done.add(identity)
        return True

    def close(self) -> None:
        if self.is_alive:
            with suppress(OSError):
                os.kill(self._first, signal.SIGKILL)
        self._end_holder()
        while self._namespaces:
            os.close(self._namespaces.popitem()[1])

    def _end_holder(self) -> None:
        with self._holder:
            self._holder.kill()
        watchdog.release(self._holder.pid)


def _required(program: str, package: str, project: Project) -> str:
    if found := system_program(program, project):
        return os.path.realpath(found)
    installers = {"dnf": "dnf install", "pacman": "pacman -S", "zypper": "zypper install", "apk": "apk add"}
    install = next((how for name, how in installers.items() if system_program(name, project)), "apt install")
    raise NoSandbox(f"{package} is not installed. To get it: sudo {install} {package}")


def _why_not(error: str) -> str:
    failed = f"bubblewrap could not start ({one_line(error, 200)})."
    with suppress(OSError):
        if _RESTRICTED.read_text().strip() == "1":
            return f"{failed} To let it through AppArmor: {_APPARMOR_FIX}"
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return f"{failed} This container may forbid it; if the container is protection enough, run vera --yes"
    return f"{failed} If user namespaces are off: sudo sysctl user.max_user_namespaces=10000"


def _options(mounts: Sequence[Mount], *, stage: str = "", overlays: bool = False) -> Iterator[str]:
    """A hidden folder is left writable, as mount points may still have to be made in it."""
    for mount in mounts:
        path, source = mount.path, stage + (mount.source or mount.path)
        match mount.kind:
            case "cache" | "downloads" if overlays:
                yield from ("--overlay-src", source, "--tmp-overlay", path)
            case "read" | "downloads":
                yield from ("--ro-bind-try", source, path)
            case "write":
                yield from ("--bind-try", source, path)
            case "cache" | "empty":
                yield from ("--tmpfs", path)
            case "link":
                yield from ("--symlink", mount.source, path)
            case "hidden" if os.path.isdir(path):
                yield from ("--tmpfs", path)
            case "hidden" if os.path.exists(path):
                yield from ("--ro-bind", os.devnull, path)  # bound without devices, so that opening it fails


def _overlap(one: str, other: str) -> bool:
    return within(one, other) or within(other, one)


def _hidden_folders(mounts: Iterable[Mount]) -> list[str]:
    return [mount.path for mount in mounts if mount.kind == "hidden" and os.path.isdir(mount.path)]


def _packed(options: Iterable[str]) -> int:
    """A descriptor for `bwrap --args`, which keeps variables and commands off the list of processes."""
    with tempfile.TemporaryFile() as file:
        file.write(os.fsencode("".join(f"{option}\0" for option in options)))
        file.seek(0)
        return os.dup(file.fileno())


def _namespace(process: int, name: str) -> int | None:
    try:
        return os.stat(f"/proc/{process}/ns/{name}").st_ino
    except OSError:
        return None


def _held(path: str, stack: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    return descriptor


def _hide_in(view: int, root: int, paths: Sequence[str]) -> bool:
    def is_seen(path: str) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.stat(path.lstrip("/"), dir_fd=root), os.stat(path))
        return False

    if seen := list(filter(is_seen, paths)):
        helper = [sys.executable, "-IS", namespaces.__file__, "hide", f"/proc/self/fd/{view}", *seen]
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(helper, input=b"", capture_output=True, pass_fds=[view], timeout=_START_TIMEOUT)
    return not any(map(is_seen, seen))
