"""What needs the user's approval. Every path given here is absolute, with its symlinks resolved."""

import fnmatch
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from vera.config.paths import Paths
from vera.messages.tooling import Approval, WorkMode
from vera.project import Project, within
from vera.tools.action import Action
from vera.tools.permissions.grants import Grant, Question
from vera.tools.permissions.prefixes import plain_words, prefix_of

_SECRET_NAMES = (
    ".env .env.* *.env .envrc .netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials credentials credentials.json "
    "secrets.json secrets.y*ml secrets.toml id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p12 *.pfx *.ppk *.jks "
    "*.keystore *.tfstate"
)
_SECRET = re.compile("|".join(map(fnmatch.translate, _SECRET_NAMES.split())))
_SECRET_FOLDERS = ("/.ssh/", "/.gnupg/", "/.aws/")
_PUBLIC_ENDINGS = (".example", ".sample", ".template", ".pub")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_OWN = "is one of Vera's own files"
_IN_GIT = "is inside .git"
_SECRET_LOOKING = "may hold secrets"
_OUTSIDE = "is outside the working folder"


def _looks_secret(path: str) -> bool:
    name = path.rpartition("/")[2]
    return not name.endswith(_PUBLIC_ENDINGS) and (
        bool(_SECRET.match(name)) or any(folder in f"{path}/" for folder in _SECRET_FOLDERS)
    )


def _visible(text: str) -> str:
    """Spell out control characters, which could otherwise hide a part of what is being approved."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _question(approval: Approval, grant: Grant | None = None, always: str = "") -> Question:
    title, detail = _visible(approval.title), _visible(approval.detail)
    return Question(replace(approval, title=title, detail=detail, always=_visible(always)), grant)


def _warning(approval: Approval, concern: str) -> Approval:
    return replace(approval, warning=f"This path {concern}. {approval.warning}".strip())


class Permissions:
    """One for each session, shared with its subagents. Each `to_` method gives None if there is nothing to ask."""

    def __init__(self, project: Project, paths: Paths, approve_all: bool = False) -> None:
        self.folder = project.folder
        self.approve_all = approve_all
        self.mode: WorkMode = "ask"
        self._grants: set[Grant] = set()
        homes = [os.path.realpath(home) for home in (paths.config_folder, paths.data_folder)]
        own = [os.path.realpath(path) for path in (paths.config, paths.keys, paths.conversations)]
        own += [home for home in homes if not within(self.folder, home)]
        self._own = tuple(f"{path.lower()}/" for path in own)

    def grant(self, action: Action) -> None:
        """Record the answer "always"."""
        grant = action.question.grant if action.question else None
        if grant == Grant("edits"):
            self.mode = "edits"
        elif grant:
            self._grants.add(grant)

    def forget(self) -> None:
        self.mode = "ask"
        self._grants.clear()

    def may_read(self, path: str, root: Path | None = None) -> bool:
        """Whether a file can be read unasked. A search that may start at `root` may go anywhere under it."""
        if self.approve_all or not (concern := self._concern(path)):
            return True
        under_root = concern == _OUTSIDE and root is not None and within(path, root)
        return under_root or Grant("read", (path,)) in self._grants

    def is_veras(self, path: str) -> bool:
        return f"{path.lower()}/".startswith(self._own)  # macOS opens a file under any case of its name

    def _concern(self, path: str) -> str:
        if self.is_veras(path):
            return _OWN
        if _looks_secret(path.lower()):
            return _SECRET_LOOKING
        return "" if within(path, self.folder) else _OUTSIDE

    def to_read(self, path: Path, approval: Approval) -> Question | None:
        if self.may_read(str(path)):
            return None
        if (concern := self._concern(str(path))) == _OWN:
            return _question(_warning(approval, concern))
        return _question(_warning(approval, concern), Grant("read", (str(path),)), f"reading {path}")

    def to_change(self, path: Path, approval: Approval) -> Question | None:
        if self.approve_all:
            return None
        concern = _IN_GIT if "/.git/" in f"{path}/".lower() else self._concern(str(path))
        if concern in (_OWN, _IN_GIT):
            return _question(_warning(approval, concern))
        if not concern:
            return None if self.mode == "edits" else _question(approval, Grant("edits"), f"edits inside {self.folder}")
        grant = Grant("change", (str(path),))
        return None if grant in self._grants else _question(_warning(approval, concern), grant, f"edits to {path}")

    def to_run(self, command: str, saved_outputs: Path) -> Question | None:
        """No prefix covers a command that names a secret or one of Vera's files, other than `saved_outputs`."""
        if self.approve_all:
            return None
        approval = Approval("Run a command", command, "command")
        if not (words := plain_words(command)):
            return _question(approval)
        concerns = {self._concern(path) for path in map(self._as_path, words[1:]) if not within(path, saved_outputs)}
        if _OWN in concerns:
            return _question(replace(approval, warning=f"It names a path that {_OWN}."))
        if _SECRET_LOOKING in concerns:
            approval = replace(approval, warning=f"It names a path that {_SECRET_LOOKING}.")
        if not approval.warning and (prefix := prefix_of(words)):
            grant = Grant("prefix", prefix)
            always = f"commands that start with `{shlex.join(prefix)}`, unless chained or redirected"
        else:
            grant, always = Grant("command", (command.strip(),)), "exactly this command"
        return None if grant in self._grants else _question(approval, grant, always)

    def _as_path(self, word: str) -> str:
        """Where an argument leads if it is a path, as in `~/.env`, `.env*` or `--file=.env`."""
        return os.path.realpath(self.folder / os.path.expanduser(word.rpartition("=")[2].rstrip("*")))

    def to_call(self, tool: str, arguments: str) -> Question | None:
        grant = Grant("mcp", (tool,))
        if self.approve_all or grant in self._grants:
            return None
        return _question(Approval(f"Call {tool}", arguments), grant, f"calls to {tool}, with any arguments")
