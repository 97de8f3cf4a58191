"""Work that can only be done from within a sandbox's namespaces.

A process with threads cannot enter them, so this file runs as a script, and imports nothing of Vera's.
"""

import fcntl
import os
import socket
import sys

_NS_GET_USERNS = 0xB701
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_PROGRAMS, _REMOUNT, _BIND = 1, 2, 4, 8, 32, 4096
_SEALED = _READ_ONLY | _NO_SUID | _NO_DEVICES | _NO_PROGRAMS


def owner_of(namespace: int) -> int:
    """The user namespace that has rights over another. A process in it may since have moved to an inner one."""
    return fcntl.ioctl(namespace, _NS_GET_USERNS)


def _call(name: str, *arguments: object) -> None:
    import ctypes

    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), name)


def _enter(path: str) -> None:
    namespace = os.open(path, os.O_RDONLY)
    _call("setns", owner_of(namespace), 0)
    _call("setns", namespace, 0)


def _hide(mounts: str, *paths: str) -> None:
    _enter(mounts)
    for path in map(os.fsencode, paths):
        if os.path.isdir(path):
            _call("mount", b"tmpfs", path, b"tmpfs", _SEALED, None)
        else:
            _call("mount", b"/dev/null", path, None, _BIND, None)
            _call("mount", None, path, None, _BIND | _REMOUNT | _SEALED, None)


def _make_sockets(network: str) -> None:
    """Answers each address family, sent as one byte on standard input, with a socket of the sandbox's network."""
    _enter(network)
    with socket.socket(fileno=0) as vera:
        while family := vera.recv(1):
            with socket.socket(family[0]) as made:
                socket.send_fds(vera, [family], [made.fileno()])


if __name__ == "__main__":
    if sys.argv[1] == "hide":
        _hide(*sys.argv[2:])
    else:
        _make_sockets(sys.argv[2])
