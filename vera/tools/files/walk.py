"""Walking a folder as git would see it, whether or not it is a repository. Everything here blocks."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vera.text import encodable

LISTED_LIMIT = 500_000
_NEVER = frozenset({".git", ".hg", ".svn"})


@dataclass(frozen=True, slots=True)
class _IgnoreFile:
    base: str  # its folder, with a final slash
    rules: list[tuple[re.Pattern[str], bool]]  # last line first; True ignores
    any_rule: re.Pattern[str]  # one test that clears most paths

    @classmethod
    def load(cls, base: str, name: str = ".gitignore") -> list["_IgnoreFile"]:
        if not os.path.isfile(base + name) or os.path.islink(base + name):
            return []
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        rules = []
        with suppress(OSError), open(base + name, encoding="utf-8-sig", errors="surrogateescape") as file:
            for line in file:
                with suppress(ValueError, re.error):  # git passes over a malformed line too
                    regex, ignores = GitIgnoreSpecPattern.pattern_to_regex(line.rstrip("\n"))
                    if regex:
                        rules.append((re.compile(_own_path_only(regex)), bool(ignores)))
        return [cls(base, rules[::-1], re.compile("|".join(rule.pattern for rule, _ in rules)))]


def _own_path_only(regex: str) -> str:
    """pathspec also matches all that lies under a folder. Git judges each path alone, as it walks down to it."""
    return f"{regex}." if regex.endswith("/") else regex.replace("(?P<ps_d>/)", "/$")


def _ignored(path: str, files: list[_IgnoreFile]) -> bool:
    for file in files:
        relative = path[len(file.base) :]
        if file.any_rule.search(relative):
            for rule, ignores in file.rules:
                if rule.search(relative):
                    return ignores
    return False


def _slashed(folder: Path) -> str:
    return os.path.join(folder, "")


def _inherited(root: Path, folder: Path) -> list[_IgnoreFile]:
    """The rules from above `root`, nearest first: up to its repository's top, or else to the working folder."""
    line = [root, *root.parents]
    top = next((above for above in line if os.path.lexists(above / ".git")), folder if folder in line else root)
    files = [file for above in line[1 : line.index(top) + 1] for file in _IgnoreFile.load(_slashed(above))]
    files += _IgnoreFile.load(_slashed(top), ".git/info/exclude")
    # Whoever names an ignored folder wants what is in it.
    return [] if any(_ignored(_slashed(above), files) for above in line[: line.index(top)]) else files


def walk(root: Path, folder: Path) -> Iterator[os.DirEntry[str]]:
    """The files under `root` that are not ignored, in a fixed order. Links to folders are not followed."""
    waiting = [(_slashed(root), _inherited(root, folder))]
    while waiting:
        base, files = waiting.pop()
        try:
            with os.scandir(base) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError:
            continue
        files = _IgnoreFile.load(base) + files
        below = []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = entry.path + "/" * is_folder
            if entry.name in _NEVER or _ignored(path, files):
                continue
            if is_folder:
                below.append((path, files))
            else:
                yield entry
        waiting += reversed(below)


def list_files(folder: Path) -> list[str]:
    start = len(_slashed(folder))
    return [encodable(entry.path[start:]) for entry in islice(walk(folder, folder), LISTED_LIMIT)]
