"""The sandbox on macOS: a profile for sandbox-exec, written anew for each command."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from vera.tools.sandbox.backend import Backend, Mount, NoSandbox, outermost_first
from vera.tools.shell.launch import Launch
from vera.tools.shell.processes import members

_PROGRAM = "/usr/bin/sandbox-exec"
_CACHES = ("XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "GOCACHE", "CLANG_MODULE_CACHE_PATH")
_ALWAYS = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow process-info* signal (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/zero"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))"""
_NETWORK = """\
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.trustd.agent"))"""


class Seatbelt(Backend):
    name = "sandbox-exec"

    def __init__(self, mounts: Sequence[Mount], tmp: Path) -> None:
        if not os.path.exists(_PROGRAM):
            raise NoSandbox(f"this macOS has no {_PROGRAM}.")
        self._mounts = [*mounts, Mount(str(tmp), "write")]
        self._variables = {"TMPDIR": str(tmp)} | {name: str(tmp / ".cache" / name) for name in _CACHES}
        for mount in mounts:
            if mount.source and mount.path.endswith("/.gitconfig"):
                self._variables["GIT_CONFIG_GLOBAL"] = mount.source

    def confine(self, launch: Launch, mounts: Sequence[Mount], *, network: bool, sessions: set[int]) -> Launch:
        rules = profile([*self._mounts, *mounts], network=network, ports=_ports(sessions))
        words = [_PROGRAM, "-p", rules, *launch.words]
        return replace(launch, words=words, variables=launch.variables | self._variables)


def profile(mounts: Iterable[Mount], *, network: bool, ports: Iterable[int]) -> str:
    """The loopback is the host's, so without `network` only `ports` on it can be reached. A later rule wins."""
    rules, ordered = [_ALWAYS], outermost_first(mounts)
    for mount in ordered:
        if mount.kind in ("link", "empty"):
            continue
        place = f"(subpath {_quoted(mount.source or mount.path)})"
        rules.append(f"({'deny' if mount.kind == 'hidden' else 'allow'} file-read-data file-read-xattr {place})")
        rules.append(f"({'allow' if mount.kind == 'write' else 'deny'} file-write* {place})")
    # Rules go by path, so moving a folder would take what is in it out of their reach.
    above = {folder for mount in ordered if mount.kind in ("hidden", "read") for folder in Path(mount.path).parents}
    rules += [f"(deny file-write-unlink (literal {_quoted(str(folder))}))" for folder in sorted(above)]
    rules += [f'(allow network-outbound (remote ip "localhost:{port}"))' for port in sorted(ports)]
    return "\n".join([*rules, _NETWORK] if network else rules)


def _quoted(path: str) -> str:
    return '"{}"'.format(path.replace("\\", "\\\\").replace('"', '\\"'))


def _ports(sessions: set[int]) -> set[int]:
    import psutil

    ports = set()
    for process in members(sessions):
        with suppress(psutil.Error):
            connections = psutil.Process(process).net_connections("tcp")
            ports |= {each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN}
    return ports
