"""How much of a shell command the answer "always" may cover."""

import re
from pathlib import PurePath

from vera.secrets.names import name_set

_NAME = re.compile(r"\w[\w:./-]*")


# With free arguments these run anything, destroy anything or send it anywhere.
_UNBOUNDED = name_set(
    "sh bash zsh dash ksh fish csh tcsh pwsh busybox eval exec source . command builtin trap coproc env sudo doas su "
    "xargs parallel find fd time timeout nice ionice nohup setsid stdbuf watch flock chroot unshare nsenter taskset "
    "strace script screen tmux gdb lldb awk gawk mawk sed vi vim nvim ex ed emacs sqlite psql mysql osascript open "
    "rm rmdir mv cp ln dd tee install shred truncate chmod chown kill pkill killall tar zip "
    "egrep fgrep zgrep ag ack curl wget ssh scp sftp rsync nc socat"
)
# Bash runs what it finds in an array subscript given to one of these.
_EVALUATING_BUILTINS = name_set("printf test let read declare typeset export unset")
_INTERPRETERS = name_set("python pypy node ruby perl php lua luajit rscript julia java")
# Their first argument decides what they do.
_SUITES = name_set(
    "git hg svn jj gh npm npx pnpm pnpx yarn bun bunx deno cargo rustup go pip pipx uv uvx poetry pdm hatch pipenv "
    "conda mamba micromamba bundle gem composer dotnet swift mvn gradle gradlew make just rake mix docker podman "
    "kubectl helm terraform aws gcloud az brew apt apt-get dnf systemctl nix mise"
)
# After one of these, the next word decides.
_HANDOVERS = name_set("run exec x dlx tool compose container pr issue repo")
_UNBOUNDED_STEPS = (_UNBOUNDED - {"install", "exec"}) | name_set("grep config api shell submodule bisect rebase")


def prefix_of(words: tuple[str, ...]) -> tuple[str, ...] | None:
    """The first words, which fix what kind of thing the command does; None if nothing short of all of them does."""
    return None if words[0] in _EVALUATING_BUILTINS else _prefix(words)


def _prefix(words: tuple[str, ...]) -> tuple[str, ...] | None:
    if not words or not _NAME.fullmatch(words[0].lstrip("./~")):
        return None
    program = _program(words[0])
    if program in _UNBOUNDED:
        return None
    if program in _INTERPRETERS:
        return _handed_over(words, 2 if words[1:2] == ("-m",) else 1)
    if program not in _SUITES:
        return words[:1]
    if program in ("npx", "pnpx", "bunx", "uvx"):
        return _handed_over(words, 1)
    if len(words) < 2 or not _NAME.fullmatch(words[1]) or _program(words[1]) in _UNBOUNDED_STEPS:
        return None
    if words[1] in _HANDOVERS:
        return None if program in ("docker", "podman", "kubectl") else _handed_over(words, 2)
    return _handed_over(words, 1) if _program(words[1]) in _INTERPRETERS else words[:2]


def _handed_over(words: tuple[str, ...], start: int) -> tuple[str, ...] | None:
    inner = _prefix(words[start:])
    return None if inner is None or inner[0] in _HANDOVERS else words[:start] + inner


def _program(word: str) -> str:
    """The name without its folder or version: /usr/bin/python3.11 is python."""
    return PurePath(word).name.lower().rstrip("0123456789.")
