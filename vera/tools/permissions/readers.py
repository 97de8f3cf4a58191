"""The short list of commands that only read, and which paths each would read.

Only the options listed here count: many of these programs have others that write a file or run one.
"""

import getopt
import re
import shlex
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from vera.secrets.names import name_set

Words = Sequence[str]


class Reading(Struct, frozen=True):
    paths: Words = ()
    depth: Literal["named", "visible", "all"] = "named"  # which files under a named folder are opened too
    only: Words = ()  # if given, patterns for the names of those files


class _Options(Struct, frozen=True):
    short: str  # as getopt takes them
    long: str = ""


_DIGITS = "0123456789"
_SEARCH = (
    "line-number ignore-case word-regexp fixed-strings invert-match count only-matching files-with-matches "
    "files-without-match no-filename with-filename quiet regexp= max-count= context= after-context= before-context="
)
_READERS = {
    "cat": _Options("AbenstTuvE"),
    "head": _Options(f"qvn:c:{_DIGITS}", "lines= bytes="),
    "tail": _Options(f"qvn:c:{_DIGITS}", "lines= bytes="),
    "ls": _Options("1aAdFGghilnopRrSstU", "all almost-all human-readable group-directories-first"),
    "tree": _Options("adfFL:I:", "dirsfirst gitignore noreport"),
    "wc": _Options("clmwL", "lines words bytes"),
    "nl": _Options("b:w:"),
    "cut": _Options("sb:c:d:f:"),
    "sort": _Options("bfghnruVk:t:"),
    "uniq": _Options("cdiu"),
    "du": _Options("achkmsd:", "max-depth="),
    "stat": _Options("c:", "format="),
    "file": _Options("bi"),
    "cmp": _Options("ls"),
    "diff": _Options("bBqruwU:", "brief recursive"),
    "sed": _Options("n"),
    "grep": _Options(
        f"acEFGHhIiLlnoPqrsvwxe:m:A:B:C:{_DIGITS}",
        f"{_SEARCH} recursive extended-regexp include= exclude= exclude-dir=",
    ),
    "rg": _Options(
        "cFHIilNnoPqSsUuvwxe:g:m:t:T:A:B:C:", f"{_SEARCH} files hidden no-ignore no-heading smart-case glob= type="
    ),
}
_READ_NO_FILE = name_set("echo pwd true false which basename dirname tr uname whoami sleep")
_ASKS_THE_SYSTEM = re.compile(r"(?:python3?|node) (?:--version|-V)|command -v [\w.+-]+|date(?: -u)?(?: \+\S+)?")
_FILE_TESTS = name_set("-d -e -f -s -x")
_PRINTS_LINES = re.compile(r"(?:(?:\d+|\$)(?:,(?:\+?\d+|\$))?p;? ?)+")

_FIND_TESTS = name_set("-name -iname -path -ipath -regex -type -maxdepth -mindepth -size -mtime -mmin")
_FIND_WORDS = name_set("-o -or -a -and -not ! ( ) -print -print0 -prune -empty")

_GIT_STEPS = name_set("status diff log show blame shortlog rev-parse rev-list ls-files ls-tree describe merge-base")
_GIT_OPTION = re.compile(
    r"--|-\d+|-[sbpuwzrv]+|-u(?:no|all)|-[nULMC][\d,]*|-sn|--(?:short|branch|porcelain|stat|shortstat|numstat"
    r"|name-only|name-status|cached|staged|oneline|graph|all|decorate|no-decorate|patch|no-patch|pretty|format|since"
    r"|until|author|grep|max-count|reverse|follow|no-merges|merges|first-parent|abbrev-ref|abbrev-commit|show-toplevel"
    r"|verify|count|left-right|unified|check|word-diff|diff-filter|date|tags|always|others|exclude-standard"
    r"|untracked-files|ignored|summary|quiet|exit-code|no-ext-diff|color|no-color)(?:=.*)?"
)
_GIT_LISTINGS = re.compile(
    r"branch(?: (?:-[arv]+|--all|--list|--show-current))*|remote(?: -v)?|tag(?: -l)?|(?:stash|worktree) list"
)


def is_reader(program: str) -> bool:
    """Whether the program is on the list, whatever its options."""
    return program in _READERS


def reading(words: Words) -> Reading | None:
    """None if the command may do more than read."""
    program, arguments = words[0], words[1:]
    if program in _READ_NO_FILE or _ASKS_THE_SYSTEM.fullmatch(shlex.join(words)):
        return Reading()
    if program == "test" and len(arguments) == 2 and arguments[0] in _FILE_TESTS:
        return Reading(arguments[1:])
    if program == "find":
        return _find(arguments)
    if program == "git":
        return _git(arguments[1:] if "--no-pager" in arguments[:1] else arguments)
    return _by_options(program, arguments) if program in _READERS else None


def _by_options(program: str, arguments: Words) -> Reading | None:
    short, long = _READERS[program].short, _READERS[program].long.split()
    long.append("color=")
    if "--color" in arguments:
        return None  # it takes the next word in some of these programs, and not in others
    named = {word[2:].partition("=")[0] for word in arguments if word.startswith("--") and word != "--"}
    if not named <= {name.rstrip("=") for name in long}:
        return None  # getopt would take it as short for one of ours
    try:
        pairs, operands = getopt.gnu_getopt(arguments, short, long)
        as_on_bsd = getopt.getopt(arguments, short, long)[1]  # there, the first operand ends the options
    except getopt.GetoptError:
        return None
    options = {name for name, _ in pairs}
    match program:
        case "grep" | "rg":
            skipped = 0 if options & {"-e", "--regexp", "--files"} else 1
            return _search(program, pairs, operands[skipped:])
        case "sed":
            return Reading(operands[1:]) if operands and _PRINTS_LINES.fullmatch(operands[0]) else None
        case "uniq":
            return Reading(operands) if len(as_on_bsd) < 2 else None  # a second operand is written
        case "diff":
            return Reading(as_on_bsd, "all")
    return Reading(as_on_bsd)


def _search(program: str, pairs: list[tuple[str, str]], paths: Words) -> Reading:
    options = {name for name, _ in pairs}
    if program == "grep":
        if options.isdisjoint(("-r", "--recursive")):
            return Reading(paths)
        only = [] if "--exclude" in options else [value for name, value in pairs if name == "--include"]
        return Reading(paths or ["."], "all", only)
    if "--files" in options:
        return Reading(paths or ["."])
    globs = [value for name, value in pairs if name in ("-g", "--glob")]
    is_typed = not options.isdisjoint(("-t", "--type"))  # a glob or a type lets in hidden files that match it
    if globs and not is_typed and all(re.fullmatch(r"\*\.\w+", glob) for glob in globs):
        return Reading(paths or ["."], "all", globs)
    return Reading(paths or ["."], "all" if globs or is_typed or options & {"-u", "--hidden"} else "visible")


def _find(arguments: Words) -> Reading | None:
    count = next((index for index, word in enumerate(arguments) if word.startswith(("-", "(", "!"))), len(arguments))
    expression = iter(arguments[count:])
    for word in expression:
        if word in _FIND_TESTS:
            next(expression, None)
        elif word not in _FIND_WORDS:
            return None
    return Reading(arguments[:count] or ["."])


def _git(arguments: Words) -> Reading | None:
    if _GIT_LISTINGS.fullmatch(" ".join(arguments)):
        return Reading(["."])
    if not arguments or arguments[0] not in _GIT_STEPS:
        return None
    if not all(_GIT_OPTION.fullmatch(word) for word in arguments if word.startswith("-")):
        return None
    operands = [word for word in arguments[1:] if not word.startswith("-")]
    return Reading([".", *operands, *(word.partition(":")[2] for word in operands if ":" in word)])  # as in HEAD:.env
