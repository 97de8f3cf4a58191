"""Judges a plain script piece by piece: which pieces only read, and what grant each of the others needs."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from typing import Literal

from msgspec import Struct

from vera.secrets.names import DEPENDENCY_FOLDERS
from vera.tools.permissions.git import reading_runs_programs
from vera.tools.permissions.grants import Grant, GrantedAccess
from vera.tools.permissions.places import Concern, Places
from vera.tools.permissions.prefixes import prefix_of
from vera.tools.permissions.readers import Reading, is_reader, reading
from vera.tools.permissions.script import Piece, ShellScript, Word

_MOST_PIECES = 50
_MOST_FOLDERS = 8  # that a piece might run in
_MOST_FILES = 20_000  # looked at to clear one search


class NeededGrant(Struct, frozen=True):
    """What one piece needs to run unasked."""

    kind: Literal["prefix", "command"] | None = None  # None if no grant may cover it
    scope: tuple[str, ...] = ()
    concern: Concern | None = None  # about a path that it names

    def grant(self, access: GrantedAccess) -> Grant | None:
        return Grant(self.kind, self.scope, access) if self.kind else None


class _Unknowable(Exception):
    """What the command would read cannot be told, or not quickly."""


def needs(script: ShellScript, folder: str, places: Places) -> list[NeededGrant]:
    """Empty if the script only reads what `read` could open unasked."""
    if not script.is_plain or len(script.pieces) > _MOST_PIECES:
        return [NeededGrant()]
    found: list[NeededGrant] = []
    folders = {folder}
    is_sure = not script.has_subshell  # that a `cd` here is run, and holds for all that follows
    for piece in script.pieces:
        if piece.texts[0] == "cd":
            if not (entered := _entered(piece, folders, places)):
                return [NeededGrant()]
            is_sure = is_sure and piece.followed_by in ("&&", ";", "\n") and all(map(os.path.isdir, entered))
            folders = entered if is_sure else folders | entered
            if len(folders) > _MOST_FOLDERS:
                return [NeededGrant()]
        else:
            is_sure = False
            # What `sh` or `xargs` does depends on what is piped into it.
            is_fed = script.has_pipe and piece is not script.pieces[0]
            exact = (script.command.strip(),) if is_fed else tuple(w.source for w in piece.assignments + piece.words)
            found += filter(None, (_need(piece, exact, each, places) for each in sorted(folders)))
    return list(dict.fromkeys(found))


def _entered(piece: Piece, folders: set[str], places: Places) -> set[str]:
    """Where a `cd` may lead; nothing if that is unknown or outside the project."""
    if len(piece.words) != 2 or piece.assignments or (word := piece.words[1]).is_pattern or word.text.startswith("-"):
        return set()
    if os.environ.get("CDPATH") and not word.text.startswith(("/", "./", "../")):
        return set()
    paths = [os.path.join(folder, _with_home(word)) for folder in folders]
    entered = {os.path.normpath(path) for path in paths}
    real = {os.path.realpath(path) for path in (*paths, *entered)}
    is_inside = all(places.in_project(path) and not places.against_reading(path) for path in real)
    return entered if is_inside else set()


def _with_home(word: Word) -> str:
    if not word.source.startswith("~"):
        return word.text
    path = os.path.expanduser(word.text)
    return "/" if path.startswith("~") else path  # `~-` and the like lead anywhere


def _need(piece: Piece, exact: tuple[str, ...], folder: str, places: Places) -> NeededGrant | None:
    try:
        words = [text for word in piece.words for text in _expanded(word, folder, places)]
        read = None if piece.assignments or piece.words[0].is_pattern else reading(words)
        concern = _against_reading(read, folder, places) if read else _against_naming(words[1:], folder, places)
    except _Unknowable:
        return NeededGrant("command", exact)
    if concern:
        return NeededGrant(None if concern is Concern.OWN else "command", exact, concern)
    if read and _is_trusted(words[0], folder, places):
        return None
    # A prefix for `grep` or `cat` would cover the very forms that keep them off the list.
    if is_reader(os.path.basename(words[0])) or not (prefix := prefix_of(piece.texts)):
        return NeededGrant("command", exact)
    return NeededGrant("prefix", (*(word.text for word in piece.assignments), *prefix))


def _is_trusted(program: str, folder: str, places: Places) -> bool:
    """Whether the name stands for the usual program, and the project has no say in what it does."""
    if (path := shutil.which(program)) and places.in_project(os.path.realpath(path)):
        return False
    # Outside a repository, git compares any two folders, or finds a repository in the home folder.
    return program != "git" or (places.project.is_repository and not reading_runs_programs(folder))


def _expanded(word: Word, folder: str, places: Places) -> list[str]:
    text = _with_home(word)
    if not word.is_pattern:
        return [text]
    pattern = text.replace("[", "[[]")
    start = os.path.dirname(text.replace("?", "*").partition("*")[0])
    # Some versions of bash let `.*` match `..`.
    has_dots = any(part == ".." or part.startswith((".*", ".?")) for part in text[len(start) :].split("/"))
    if has_dots or places.against_reading(os.path.realpath(os.path.join(folder, start))) is Concern.OUTSIDE:
        raise _Unknowable
    matches = list(islice(glob.iglob(pattern, root_dir=folder), _MOST_FILES))
    if len(matches) == _MOST_FILES or any(match.startswith("-") for match in matches):
        raise _Unknowable
    return sorted(matches) or [text]


def _against_reading(read: Reading, folder: str, places: Places) -> Concern | None:
    for name in read.paths:
        path = os.path.realpath(os.path.join(folder, name))
        under = _files_under(path, read) if read.depth != "named" else ()
        if concern := places.against_reading(path) or next(filter(None, map(places.against_reading, under)), None):
            return concern
    return None


def _files_under(top: str, read: Reading) -> Iterator[str]:
    """Leaves out dependency folders and `.git`, whose certificates and objects are nobody's secret files."""
    folders, seen = [top], 0
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if (seen := seen + 1) > _MOST_FILES:
                    raise _Unknowable
                if entry.name in DEPENDENCY_FOLDERS or entry.name == ".git":
                    continue
                if read.depth == "visible" and entry.name.startswith("."):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif not read.only or any(fnmatchcase(entry.name, pattern) for pattern in read.only):
                    yield os.path.realpath(entry.path) if entry.is_symlink() else entry.path


def _against_naming(arguments: list[str], folder: str, places: Places) -> Concern | None:
    """For a program of which nothing is known, any argument may be a path, as in `--file=.env` or `-d @.env`."""
    for argument in arguments:
        name = os.path.expanduser(argument.rpartition("=")[2].lstrip("@"))
        path = os.path.realpath(os.path.join(folder, name))
        is_prose = " " in name and not os.path.exists(path)
        if not is_prose and (concern := places.against_reading(path)) in (Concern.OWN, Concern.SECRET):
            return concern
    return None
