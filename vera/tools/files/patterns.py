"""Glob patterns: *, ?, [a-z], {a,b} and **."""

import fnmatch
import re
from functools import cache

from vera.tools.action import ToolError

_LONGEST = 1000
_MOST_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARDS = re.compile(r"[*?]|\[.*\]")
_FIXED_START = re.compile(r"[^*?\[{]*/")

_Part = re.Pattern[str] | None  # None is **


def split_glob(pattern: str) -> tuple[str, str]:
    """The folder that a pattern names outright, and the rest of it. A folder alone stands for all that is in it."""
    start = fixed[0] if (fixed := _FIXED_START.match(pattern)) else ""
    rest = pattern[len(start) :]
    return start, "**" if rest in ("", ".") else rest


def matching(pattern: str, paths: list[str], *, anywhere: bool) -> list[str]:
    """Of relative paths. With `anywhere`, a pattern with no slash matches at any depth, and a leading ! negates it."""
    if anywhere and pattern.startswith("!"):
        unwanted = set(matching(pattern.lstrip("!"), paths, anywhere=True))
        return [path for path in paths if path not in unwanted]
    found: set[str] = set()
    for choice in _expand(pattern):
        if choice.endswith("/"):
            choice += "**"
        names = (f"**/{choice}" if anywhere and "/" not in choice else choice).removeprefix("./").split("/")
        found.update(_matching_one(names, paths))
    return [path for path in paths if path in found] if found else []


def _matching_one(names: list[str], paths: list[str]) -> list[str]:
    """Most paths are ruled out by a plain comparison, and a folder is tested once for all the files in it."""
    *folders, name = [*names, "*"] if names[-1] == "**" else names
    literal = max(_WILDCARDS.split(name), key=len)
    paths = [path for path in paths if literal in path] if literal else paths
    if name == f"*{literal}":
        paths = [path for path in paths if path.endswith(literal)]
    else:
        name_fits = _compiled(name).match
        paths = [path for path in paths if name_fits(path, path.rfind("/") + 1)]
    if folders == ["**"]:
        return paths
    parts = [None if folder == "**" else _compiled(folder) for folder in folders]
    folder_fits = cache(lambda folder: _matches(parts, folder.split("/") if folder else []))
    return [path for path in paths if folder_fits(path.rpartition("/")[0])]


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


def _compiled(name: str) -> re.Pattern[str]:
    # Folders such as app/[id] exist, so a name also matches itself.
    return re.compile(rf"{re.escape(name)}\Z|{fnmatch.translate(name)}")


def _matches(parts: list[_Part], names: list[str]) -> bool:
    """Follows every reading of ** at once, so no pattern can make it backtrack."""
    reached = {0}
    for part in parts:
        if part is None:
            reached = set(range(min(reached), len(names) + 1))
        elif not (reached := {index + 1 for index in reached if index < len(names) and part.match(names[index])}):
            return False
    return len(names) in reached
