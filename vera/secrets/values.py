"""Whether a value under a secret's name is a secret, or a placeholder, a fixture or code."""

import re

from vera.secrets.names import is_password, is_secret_variable, is_surely_secret

SHORTEST = 8
_LONG = 12
_VERY_LONG = 20

_PLACEHOLDER = re.compile(r"(?i)\byour|example|placeholder|change[-_]?(?:me|this)|redacted|x{6}|\*{3}|\.{3}|…")
_REFERENCE = re.compile(
    r"^(?:[<{\[(]|%[(\w]\w*[%)]|\$[A-Za-z_]\w*(?:$|/)|~?\.{0,2}/[a-z.]+/|\w+://)|\$[{(]|\{\{|\{\w*\}"
)
_CODE = re.compile(r"[A-Za-z_][\w.:]*[(\[].*|[A-Za-z_]+(?:(?:\.|::|->)[A-Za-z_]+\d*)+|[A-Z]+\d*(?:_[A-Z]+\d*)+")
_FIXTURE = re.compile(r"(?i)test|fake|dummy|mock|sample|invalid|wrong|secret|token|passw")
_RUN = re.compile(r"[A-Za-z0-9]{8,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def _is_random(value: str) -> bool:
    """Words and numbers are long pieces; a generated value changes between digits and cases all the time."""
    runs = "-".join(_RUN.findall(value))
    pieces = len(_PIECE.findall(runs))
    return pieces >= 5 and len(runs) / pieces < (4 if _is_mixed(runs) else 3)


def _is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.search(value) or _REFERENCE.search(value))


def is_secret_setting(name: str, value: str) -> bool:
    """For a value that is known to be data: that of a variable, of a header, or in a secret file."""
    if len(value) < SHORTEST or not is_secret_variable(name) or is_placeholder(value):
        return False
    if not is_surely_secret(name):
        return _is_random(value) or (len(value) >= _VERY_LONG and _is_mixed(value))
    return len(value) >= _LONG or _is_mixed(value)


def is_secret_in_text(name: str, value: str, *, is_variable: bool) -> bool:
    """For text that may be source code. `is_variable` is for the form `NAME=value`, as `env` prints it."""
    if not is_secret_setting(name, value) or _CODE.fullmatch(value):
        return False
    if is_variable or (len(value) >= _LONG and _is_random(value)):
        return True
    long_enough = len(value) >= (_LONG if is_password(name) else _VERY_LONG)
    return long_enough and is_surely_secret(name) and _is_mixed(value) and not _FIXTURE.search(value)


def is_url_password(value: str) -> bool:
    """`postgres://app:postgres@db` is in every second README."""
    is_word = value.isalpha() and value.islower() and len(value) < _LONG
    return len(value) >= SHORTEST and not is_word and not is_placeholder(value)
