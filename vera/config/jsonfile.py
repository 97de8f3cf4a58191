"""JSON files that people edit and that several processes save."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vera.config import jsonc
from vera.errors import ConfigError
from vera.files import private_folder, replace_file

MAX_BYTES = 1024**2


def _read(path: Path) -> tuple[dict[str, Any], str, str]:
    """The file's top-level object, its text and its encoding."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError("the file is larger than 1 MB")
        text = data.decode(encoding := json.detect_encoding(data))
        value = jsonc.parse(text)
    except FileNotFoundError:
        return {}, "", "utf-8"
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}, line {error.lineno}, column {error.colno}: {_cause(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ConfigError(f"{path}, line {line}: the text is not UTF-8; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None
    if not isinstance(value, dict):
        raise ConfigError(f"{path}: the file must hold one JSON object, in braces")
    return value, text, encoding


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    if rest.startswith("#"):
        return "a comment starts with //, not #"
    if rest.startswith("```"):
        return "remove the lines of ``` around the JSON"
    if rest.startswith("/*"):
        return "this comment has no */ to end it"
    if rest.startswith(("'", "“", "”")):
        return f'text goes between plain double quotes ("), not {rest[0]}'
    return error.msg


def read_object(path: Path) -> dict[str, Any]:
    """The file's top-level object; empty if the file is missing or blank."""
    return _read(path)[0]


@contextmanager
def editing(path: Path) -> Iterator[dict[str, Any]]:
    """Lock, re-read, let the caller change the object, then replace the file. An error leaves it as it was."""
    try:
        # The folder is what is locked, because the file itself is replaced.
        lock = os.open(private_folder(Path(os.path.realpath(path)).parent), os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            values, text, encoding = _read(path)
            yield values
            replace_file(path, jsonc.updated(text, values).encode(encoding, errors="backslashreplace"))
        finally:
            os.close(lock)
    except OSError as error:
        raise ConfigError(f"Could not save {path}: {error.strerror}") from None
