"""The project: the git work tree that Vera was started in, or else the working folder."""

import os
import subprocess
from pathlib import Path

from msgspec import Struct

# A repository's own configuration could otherwise name a program for git to run.
_RUN_NOTHING = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "--no-optional-locks")


def within(path: str | Path, folder: str | Path) -> bool:
    return f"{path}/".startswith(f"{str(folder).rstrip('/')}/")


def _holds_home(folder: Path) -> bool:
    return within(os.path.realpath(Path.home()), folder)


class Project(Struct, frozen=True):
    """Both paths are absolute, with their symlinks resolved."""

    folder: Path  # where commands run, and what relative paths start from
    root: Path
    is_repository: bool

    @classmethod
    def around(cls, folder: Path) -> "Project":
        folder = Path(os.path.realpath(folder))
        for above in (folder, *folder.parents):
            if _holds_home(above):  # a repository of dotfiles must not make all of the home folder a project
                break
            if (above / ".git/HEAD").exists() or (above / ".git").is_file():
                return cls(folder, above, is_repository=True)
        return cls(folder, folder, is_repository=False)

    @property
    def is_too_wide(self) -> bool:
        """The home folder and its ancestors hold too much to be treated as a project."""
        return _holds_home(self.root)

    def branch(self) -> str:
        """Empty outside a repository; the start of the commit's id where no branch is checked out."""
        git = self.root / ".git"
        try:
            if git.is_file():  # a worktree or a submodule
                git = self.root / git.read_text(errors="replace").removeprefix("gitdir:").strip()
            head = (git / "HEAD").read_text(errors="replace").strip() if (git / "HEAD").is_file() else ""
        except (OSError, ValueError):
            return ""
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]

    def holds(self, path: str | Path) -> bool:
        return within(path, self.root) and not self.is_too_wide

    def folders_down_to(self, path: Path) -> list[Path]:
        """From the root to a path inside it, both included."""
        return [folder for folder in (*reversed(path.parents), path) if within(folder, self.root)]

    def ls_files(self, *options: str) -> list[str] | None:
        """`git ls-files` at the root, or None where git cannot say. Blocks."""
        if not self.is_repository:
            return None
        variables = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
        command = ["git", *_RUN_NOTHING, "ls-files", "-z", *options]
        try:
            done = subprocess.run(
                command, cwd=self.root, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True
            )
        except (OSError, subprocess.CalledProcessError):
            return None
        return os.fsdecode(done.stdout).split("\0")[:-1]
