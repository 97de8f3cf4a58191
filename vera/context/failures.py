"""Finds what failed in the output of a command."""

import re
from collections.abc import Iterable
from functools import lru_cache

# Each names one failed test, in the words of pytest, unittest, go test, cargo test, jest, vitest, mocha, TAP or rspec.
_FAILED_TEST = re.compile(
    r"^[ \t]*(?:FAILED|ERROR:?|(?:--- )?FAIL:?|not ok \d+(?: -)?|rspec|[✕✗×●✖])[ \t]+(?![(=])(\S.{0,160}?)(?: - .*)?$"
    r"|^(?:test )?(\S{1,200}(?: \(\S{1,200}\))?(?= \.\.\.)|\S{1,200}::\S{1,200})(?: \.\.\.)? (?:FAILED|FAIL|ERROR)\b",
    re.MULTILINE,
)
_SURELY_A_TEST = re.compile(r"::|--- FAIL|\.\.\. FAIL|^FAIL: test|^\s*(?:not ok|✕)")
_TROUBLE = re.compile(
    r"\b(?:FAIL|FAILED|FAILURES|ERROR|FATAL|Traceback|panicked)\b"
    r"|(?:Error|Exception|\berror|\bfatal|\bpanic)(?:\[\w+\]| TS\d+)?:"
    r"|^E {3}|^\s{0,20}(?:not ok |[✕✗×●✖] )"
    r"|^\S{1,200}\.\w+:\d+:\d+: "  # a compiler's or a linter's finding
    r"|command not found|No such file or directory|Permission denied"
)
_LINE = 400  # characters that are looked at; what tells of a failure comes early


def failed_tests(output: str, *, has_failed: bool = True) -> list[str]:
    """Unless the command `has_failed`, only what no log or status line would say counts."""
    matches = (found for found in _FAILED_TEST.finditer(output) if has_failed or _SURELY_A_TEST.search(found[0]))
    names = (found[1] or found[2] for found in matches)
    return list(dict.fromkeys(re.sub(r"\s+\(?[\d.]+ ?m?s\)?$", "", name.strip()) for name in names))


def troubled(lines: Iterable[str]) -> list[int]:
    """The indexes of the lines that tell of a failure."""
    return [index for index, line in enumerate(lines) if _TROUBLE.search(line, 0, _LINE)]


@lru_cache(maxsize=256)
def tells_of_trouble(output: str) -> bool:
    return bool(troubled(output.split("\n")))
