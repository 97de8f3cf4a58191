"""Files that later run, or instruct an agent, without anybody asking for them by name."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from vera.project import Project
from vera.secrets.known import version
from vera.secrets.names import name_set
from vera.tools.permissions.git import hooks_folder

PROTECTED_FILES = name_set(
    "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .cursorrules .windsurfrules .mcp.json "
    "opencode.json .aider.conf.yml "
    ".envrc .mise.toml mise.toml .bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile "
    ".zlogin .exrc .nvim.lua .lazy.lua .dir-locals.el .gdbinit .devcontainer.json "
    ".gitconfig .gitmodules .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml lefthook-local.yml "
    ".gitlab-ci.yml copilot-instructions.md"
)
PROTECTED_FOLDERS = name_set(
    ".husky .githooks .git-hooks .lefthook .github/workflows .github/instructions .circleci "
    ".agents .claude .codex .cursor .gemini .opencode .pi .clinerules .windsurf .vscode .idea .zed .devcontainer"
)
_OFTEN_LINKED = (".agents/skills", ".agents/commands", ".claude/skills", ".claude/commands")
_FILES = frozenset(name.lower() for name in PROTECTED_FILES)  # macOS opens a file under any case of its name
_FOLDERS = tuple(f"/{folder}/" for folder in PROTECTED_FOLDERS)


def runs_later(relative_path: str) -> bool:
    """True for such a file or folder at any depth, and for what is inside such a folder."""
    path = f"/{relative_path}".lower()
    return path.rpartition("/")[2] in _FILES or ("/." in path and any(folder in f"{path}/" for folder in _FOLDERS))


def protected_elsewhere(project: Project) -> list[str]:
    """Such files and folders under names of the project's own: its hooks folder, and where links lead."""
    hooks = _hooks(project.root, version(project.root / ".git/config")) if project.is_repository else []
    places = [f"{top}/{name}" for top in {project.root, project.folder} for name in PROTECTED_FILES | PROTECTED_FOLDERS]
    for folder in (*(f"{project.root}/{folder}" for folder in _OFTEN_LINKED), *hooks):
        with suppress(OSError):
            places += [folder, *(f"{folder}/{name}" for name in os.listdir(folder))]
    return [os.path.realpath(place) for place in (*filter(os.path.islink, places), *hooks)]


@lru_cache(maxsize=8)
def _hooks(root: Path, _config_version: object) -> list[str]:
    folder = hooks_folder(root)
    return [str(folder)] if folder else []
