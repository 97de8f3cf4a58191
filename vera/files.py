"""Private folders and atomic file replacement."""

import os
from pathlib import Path


def private_folder(path: Path) -> Path:
    """Create `path` and its missing parents, each for the user alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def replace_file(path: Path, data: bytes, *, new_mode: int = 0o600) -> None:
    """Give `path` new content all at once, through a symlink if it is one, keeping its mode.

    A file marked read-only is refused: renaming over it would succeed and so ignore the mark.
    """
    target = Path(os.path.realpath(path))
    mode = target.stat().st_mode & 0o7777 if target.exists() else None
    if mode is not None and not (mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(13, "The file is read-only", str(path))
    draft = target.with_name(f".vera-{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_mode if mode is None else 0o600)
        with open(descriptor, "wb") as file:
            file.write(data)
            if mode is not None:
                os.fchmod(descriptor, mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
