"""Private folders, a file's bytes as text, and replacing its content safely."""

import codecs
import os
import stat
from pathlib import Path

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # it starts like UTF-16's
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}


def decode_file(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark, and the text after it. A byte that is not UTF-8 becomes a lone surrogate."""
    mark = next(mark for mark in MARKS if data.startswith(mark))
    try:
        return mark, data[len(mark) :].decode(MARKS[mark])
    except UnicodeDecodeError:
        mark = mark if MARKS[mark] == "utf-8" else b""
        return mark, data[len(mark) :].decode(errors="surrogateescape")


def with_line_feeds(text: str) -> str:
    """A carriage return alone ends a line only in a text that has no line feed."""
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def is_binary(text: str) -> bool:
    return "\0" in text[:8192]


def private_folder(path: Path) -> Path:
    """Create `path` and its missing parents, each for the user alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def check_writable(path: Path) -> None:
    """Root, and renaming over a file, would both ignore a read-only mark."""
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(13, "The file is read-only", str(path))


def replace_file(path: Path, data: bytes, *, new_mode: int = 0o600, durable: bool = False) -> None:
    """Give `path` new content all at once, through a symlink if it is one, keeping its mode.

    With `durable`, the content is on the disk before it takes the old one's place.
    """
    target = Path(os.path.realpath(path))
    check_writable(target)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    draft = target.with_name(f".vera-{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_mode if mode is None else 0o600)
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.fchmod(descriptor, mode)
            if durable:
                os.fsync(descriptor)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def rewrite_file(path: Path, data: bytes, *, new_mode: int = 0o666) -> None:
    """Give a file of the user's new content and change nothing else: its hard links, owner and attributes stay."""
    target = Path(os.path.realpath(path))
    if not target.exists() or _new_file_would_be_alike(target):
        replace_file(target, data, new_mode=new_mode, durable=True)
    else:
        check_writable(target)
        _overwrite(target, data)


def _new_file_would_be_alike(path: Path) -> bool:
    file, folder = path.stat(), path.parent.stat()
    return (
        file.st_nlink == 1
        and file.st_uid == os.geteuid()
        and file.st_gid == folder.st_gid == os.getegid()
        and file.st_dev == folder.st_dev  # or else the file is a mount of its own
        and os.access(path.parent, os.W_OK)
        and not _may_have_attributes(path)
    )


def _may_have_attributes(path: Path) -> bool:
    try:
        return not hasattr(os, "listxattr") or bool(os.listxattr(path))  # macOS has them, but no call to list them
    except OSError:  # the file system has none
        return False


def _overwrite(path: Path, data: bytes) -> None:
    """The file grows first, so that a full disk stops the change before it has touched an old byte."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
