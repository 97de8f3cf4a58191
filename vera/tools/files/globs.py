"""Glob patterns: *, ?, [a-z], {a,b} and **."""

import fnmatch
import re
from collections.abc import Callable

from vera.tools.action import ToolError

_LONGEST = 1000
_MOST_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_FIXED_START = re.compile(r"[^*?\[{]*/")

_Part = re.Pattern[str] | None  # None is **


def split_glob(pattern: str) -> tuple[str, str]:
    """The folder that a pattern names outright, and the rest of it. A folder alone stands for all that is in it."""
    start = fixed[0] if (fixed := _FIXED_START.match(pattern)) else ""
    return start, pattern[len(start) :] or "**"


def compile_glob(pattern: str, anywhere: bool) -> Callable[[str], bool]:
    """A test of relative paths. With `anywhere`, a pattern with no slash matches a name at any depth."""
    if anywhere and pattern.startswith("!"):
        unwanted = compile_glob(pattern.lstrip("!"), anywhere)
        return lambda path: not unwanted(path)
    spelled = (f"**/{choice}" if anywhere and "/" not in choice else choice for choice in _expand(pattern))
    choices = [[_part(part) for part in choice.removeprefix("./").split("/")] for choice in spelled]
    return lambda path: any(_matches(parts, path.split("/")) for parts in choices)


def _expand(pattern: str) -> list[str]:
    done: list[str] = []
    waiting = [pattern]
    while waiting:
        if len(pattern) > _LONGEST or len(done) + len(waiting) > _MOST_ALTERNATIVES:
            raise ToolError(f"A glob may have up to {_LONGEST:,} characters and {_MOST_ALTERNATIVES} alternatives.")
        choice = waiting.pop()
        if braces := _BRACES.search(choice):
            waiting += [choice[: braces.start()] + word + choice[braces.end() :] for word in braces[1].split(",")]
        else:
            done.append(choice)
    return done


def _part(part: str) -> _Part:
    # Folders such as app/[id] exist, so a part also matches itself.
    return None if part == "**" else re.compile(rf"{re.escape(part)}\Z|{fnmatch.translate(part)}")


def _matches(parts: list[_Part], names: list[str]) -> bool:
    """Follows every reading of ** at once, so no pattern can make it backtrack."""
    if parts[-1] and not parts[-1].match(names[-1]):
        return False
    reached = {0}
    for part in parts:
        if part is None:
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {index + 1 for index in reached if index < len(names) and part.match(names[index])}):
            return False
    return len(names) in reached
