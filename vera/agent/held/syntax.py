"""Syntax errors, which a small model neither sees in a file nor avoids making."""

import ast
import json
import os
import tomllib
import warnings
from collections.abc import Callable

_PARSERS: dict[str, Callable[[str], object]] = {".py": ast.parse, ".json": json.loads, ".toml": tomllib.loads}


def syntax_error(path: str, text: str) -> str:
    """Empty if there is none, or if the kind of file is not known."""
    if (parse := _PARSERS.get(os.path.splitext(path)[1])) is None:
        return ""
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(text)
    except SyntaxError as error:
        return f"{error.msg} in line {error.lineno}"
    except (ValueError, RecursionError) as error:
        return str(error)
    return ""
