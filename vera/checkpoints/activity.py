"""Hearing from Linux which folders were touched, so that a checkpoint of a large project need not look at them all."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from vera.project import within

# On any other, such as a network's or a virtual machine's shared folder, files also change without this kernel.
_LOCAL_FILE_SYSTEMS = frozenset({"ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"})
_SHARE_OF_WATCHES = 0.25  # editors and build tools draw on the same allowance


def _is_local(root: Path) -> bool:
    import psutil

    mounts = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    return mounts[max((point for point in mounts if within(root, point)), key=len)] in _LOCAL_FILE_SYSTEMS


class Activity:
    """The kernel queues an event before the call that caused it returns, so none can be late."""

    def __init__(self, root: Path) -> None:
        from inotify_simple import INotify, flags  # type: ignore[import-untyped]

        self._root = os.path.join(os.fsencode(root), b"")
        self._device = root.stat().st_dev
        self._allowed = int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) * _SHARE_OF_WATCHES
        self._rearranged = flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE | flags.ATTRIB
        self._wanted = self._rearranged | flags.CREATE | flags.MODIFY | flags.CLOSE_WRITE
        self._flags, self._inotify = flags, INotify()
        self._folders: dict[int, bytes] = {}

    @classmethod
    def where_reliable(cls, root: Path) -> "Activity | None":
        with suppress(OSError, ValueError):
            if sys.platform == "linux" and _is_local(root):
                return cls(root)
        return None

    def follow(self, folder: bytes, descriptor: int) -> bool:
        """Whether any later change in `folder` will be heard of."""
        with suppress(OSError):
            if os.fstat(descriptor).st_dev == self._device and len(self._folders) < self._allowed:
                self._folders[self._inotify.add_watch(self._root + folder, self._wanted)] = folder
                return True
        return False

    def touched(self) -> set[bytes] | None:
        """The folders in which something has happened since the last call; None if it may be any."""
        touched = set()
        is_complete = self._folders.get(self._inotify.add_watch(self._root, self._wanted)) == b""
        for event in self._inotify.read(timeout=0):
            if event.wd not in self._folders or (event.mask & self._flags.ISDIR and event.mask & self._rearranged):
                is_complete = False  # the queue overflowed, or paths now lead to other folders
            elif event.mask & self._flags.IGNORED:
                touched.add(self._folders.pop(event.wd))
            else:
                touched.add(self._folders[event.wd])
        return touched if is_complete else None

    def close(self) -> None:
        self._inotify.close()
