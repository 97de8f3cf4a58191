"""What a repository's own configuration would make git run. Asking git these questions runs none of it."""

import os
import subprocess
from pathlib import Path

_NAMES_A_PROGRAM = (
    r"^(core\.(fsmonitor|worktree)|diff\.external|diff\..*\.(command|textconv)|filter\..*|gpg\.(.*\.)?program"
    r"|hook\..*|extensions\.partialclone|remote\..*\.promisor)$"
)


def _git(folder: str | Path, *arguments: str) -> str | None:
    """None if git is missing or does not answer."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


def hooks_folder(folder: str | Path) -> Path | None:
    path = _git(folder, "rev-parse", "--git-path", "hooks")
    return Path(folder, path) if path else None


def reading_runs_programs(folder: str) -> bool:
    """Whether `git status`, `diff` or `log` in this folder could run a program that the repository names."""
    settings = _git(folder, "config", "--show-scope", "--name-only", "--get-regexp", _NAMES_A_PROGRAM)
    if settings is None or any(line.startswith(("local", "worktree")) for line in settings.splitlines()):
        return True
    hooks = hooks_folder(folder)
    return hooks is not None and (hooks / "post-index-change").exists()
