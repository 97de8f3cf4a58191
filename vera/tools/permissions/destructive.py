"""Commands that plainly destroy work or publish it. This catches accidents; the sandbox and checkpoints do the rest."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Literal

from msgspec import Struct

from vera.secrets.names import name_set
from vera.tools.permissions.script import ShellScript, parse

Words = Sequence[str]


class Harm(Struct, frozen=True):
    command: str  # as a warning names it; empty if the script could not be read
    needs: Literal["project", "git", "network"]  # what it must reach to have any effect
    paths: tuple[str, ...] = ()  # all that it removes, where that is known

    @property
    def warning(self) -> str:
        if not self.command:
            return "It is too long for Vera to tell what it does."
        does = "publishes or changes something elsewhere" if self.needs == "network" else "can destroy work"
        return f"`{self.command}` {does}, so it asks every time."


_DEEPEST = 4  # shells within shells
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "ksh"))
# These run a command that starts somewhere among their arguments.
_WRAPPERS = name_set("sudo doas env command builtin exec time timeout nice nohup stdbuf xargs npx uvx busybox")
_RUNNERS = frozenset(("uv", "poetry", "pipenv", "pdm", "bundle", "pnpm"))
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_DRY_CLEAN = re.compile(r"-[dxXfq]*n[dxXfq]*|--dry-run")

# A git subcommand, and the options or first operands that make it destroy. With none listed, it always does.
_GIT_DESTROYS = {
    "reset": "--hard --merge",
    "switch": "-f -C --force --discard-changes --force-create",
    "branch": "-D -M -C -f --force",
    "tag": "-d -f --delete --force",
    "rm": "-r -f --force",
    "stash": "drop clear",
    "reflog": "expire delete",
    "worktree": "remove",
    "submodule": "deinit",
    "update-ref": "-d",
    "read-tree": "--reset",
    "checkout-index": "-f --force",
    "gc": "--prune",
    "prune": "",
    "filter-branch": "",
    "filter-repo": "",
}
_PUBLISHES = {
    **dict.fromkeys(
        ["npm", "pnpm", "yarn", "bun", "deno", "cargo", "uv", "poetry", "hatch", "pdm", "flit"],
        "publish unpublish yank",
    ),
    **dict.fromkeys(("docker", "podman", "helm", "gem", "hg"), "push"),
    **dict.fromkeys(("terraform", "tofu"), "apply destroy"),
    "twine": "upload",
    "mvn": "deploy",
    "kubectl": "apply delete",
    "gh": "create merge delete close comment edit review upload",
}
_KNOWN = {"rm", "shred", "find", "rsync", "git", "eval", *_SHELLS, *_PUBLISHES}


def harms(script: ShellScript, folder: str, depth: int = 0) -> Iterator[Harm]:
    if script.is_too_long:
        yield Harm("", "project")
    for piece in script.pieces:
        yield from _harms(piece.texts, folder, depth)


def _harms(words: Words, folder: str, depth: int) -> Iterator[Harm]:
    if not words or depth > _DEEPEST:
        return
    program, arguments = PurePath(words[0]).name, words[1:]
    if (
        program in _WRAPPERS
        or program.startswith("python")
        or (program in _RUNNERS and _has(arguments[:1], "run exec"))
    ):
        start = next((index for index, word in enumerate(arguments) if PurePath(word).name in _KNOWN), len(arguments))
        if program == "xargs" and _has(arguments[start : start + 1], "rm"):
            yield Harm("xargs rm", "project")
        yield from _harms(arguments[start:], folder, depth + 1)
    elif program == "eval" or (program in _SHELLS and _has(arguments, "-c")):
        inner = "\n".join(_operands(arguments)) if program in _SHELLS else " ".join(arguments)
        yield from harms(parse(inner), folder, depth + 1)
    elif harm := _git_harm(arguments, folder) if program == "git" else _harm(program, arguments):
        yield harm


def _operands(arguments: Words) -> list[str]:
    return [word for word in arguments if not word.startswith("-")]


def _has(arguments: Words, choices: str) -> bool:
    """Short options may be grouped, as in `-rf`, and long ones shortened, as in `--har`."""

    def is_choice(word: str, choice: str) -> bool:
        if choice.startswith("--"):
            return len(word) > 2 and choice.startswith(word.partition("=")[0])
        if choice.startswith("-"):
            return word.startswith("-") and word[1:].isalpha() and choice[1] in word
        return word == choice

    return any(is_choice(word, choice) for word in arguments for choice in choices.split())


def _harm(program: str, arguments: Words) -> Harm | None:
    if program == "rm" and _has(arguments, "-r -R --recursive"):
        return Harm("rm -r", "project", tuple(_operands(arguments)))
    if program == "rm" and any(PurePath(word).name == "*" for word in arguments):
        return Harm("rm *", "project", tuple(_operands(arguments)))
    if program == "find" and not {"-delete", "rm", "/bin/rm", "shred"}.isdisjoint(arguments):
        return Harm("find -delete", "project")
    if program == "shred" or (program == "rsync" and any(word.startswith("--del") for word in arguments)):
        return Harm(program, "project")
    steps = [] if "--dry-run" in arguments else _operands(arguments)[:3]
    for count, step in enumerate(steps, 1):
        if step in _PUBLISHES.get(program, "").split():
            return Harm(" ".join((program, *steps[:count])), "network")
    return None


def _git_harm(arguments: Words, folder: str) -> Harm | None:
    start = 0
    while start < len(arguments) and arguments[start].startswith("-"):
        start += 2 if arguments[start] in _GIT_OPTIONS_WITH_VALUE else 1
    if start >= len(arguments):
        return None
    step, rest = arguments[start], arguments[start + 1 :]
    match step:
        case "push" | "send-email":
            return Harm(f"git {step}", "network")
        case "clean":
            is_dry = (
                any(map(_DRY_CLEAN.fullmatch, rest))
                and not _has(rest, "-e --exclude --no-dry-run")
                and "--" not in rest
            )
            return None if is_dry else Harm("git clean", "project")
        case "checkout":
            destroys = _checks_out_files(rest, folder)
        case "restore":
            destroys = _has(rest, "-W --worktree") or not _has(rest, "-S --staged")
        case _:
            destroys = step in _GIT_DESTROYS and (not _GIT_DESTROYS[step] or _has(rest, _GIT_DESTROYS[step]))
    return Harm(f"git {step}", "git") if destroys else None


def _checks_out_files(arguments: Words, folder: str) -> bool:
    """Only `git checkout BRANCH` and `git checkout -b BRANCH` are safe, and a name may be a file's."""
    if "--" in arguments or _has(arguments, "-f -B -p --force --ours --theirs --patch --pathspec-from-file"):
        return True
    if _has(arguments, "-b --orphan"):
        return False
    names = _operands(arguments)
    return len(names) > 1 or any(
        re.search(r"[*?:$]|\.(?:[A-Za-z]\w*)?$", name) or os.path.lexists(f"{folder}/{name}") for name in names
    )
