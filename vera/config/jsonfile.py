"""JSON files that people edit and that several processes save."""

import fcntl
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vera.errors import ConfigError
from vera.files import private_folder, replace_file

MAX_BYTES = 1024**2


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f'the key "{repeated[0]}" is given twice; keep one')
    return dict(pairs)


def read_object(path: Path) -> dict[str, Any]:
    """The file's top-level object; empty if the file is missing or blank."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError("the file is larger than 1 MB")
        value = json.loads(data, object_pairs_hook=_without_repeats)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return {}
        raise ConfigError(f"{path}, line {error.lineno}, column {error.colno}: {_cause(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(f"{path}, line {line}: the text is not UTF-8; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None
    if not isinstance(value, dict):
        raise ConfigError(f"{path}: the file must hold one JSON object, in braces")
    return value


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if before.endswith(",") and after.startswith(("}", "]")):
        return f"JSON allows no trailing comma before {after[0]}"
    if after.startswith(("//", "/*", "#")):
        return "JSON allows no comments"
    return error.msg


@contextmanager
def editing(path: Path) -> Iterator[dict[str, Any]]:
    """Lock, re-read, let the caller change the object, then replace the file. An error leaves it as it was."""
    try:
        # The folder is what is locked, because the file itself is replaced.
        lock = os.open(private_folder(Path(os.path.realpath(path)).parent), os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            values = read_object(path)
            yield values
            text = json.dumps(values, indent=2, ensure_ascii=False) + "\n"
            replace_file(path, text.encode(errors="backslashreplace"))
        finally:
            os.close(lock)
    except OSError as error:
        raise ConfigError(f"Could not save {path}: {error.strerror}") from None
