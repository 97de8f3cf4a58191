"""The part of the machine that every sandboxed command sees: the system, and toolchains without their credentials."""

import os
import re
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vera.project import Project, within
from vera.secrets.names import looks_secret
from vera.tools.sandbox.backend import Kind, Mount, outermost_first
from vera.tools.shell.launch import system_program

_SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /sys /snap /nix/store /gnu/store /run/current-system "
    "/home/linuxbrew/.linuxbrew /var/lib/dpkg /var/lib/texmf /var/lib/gems /var/lib/ghc /var/cache/fontconfig "
    "/etc/resolv.conf /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple "
    "/Library/Developer /Library/Frameworks /Library/Java /Applications/Xcode.app /var/db/timezone /var/select"
)
_IN_HOME: dict[Kind, str] = {
    "read": ".pyenv .rustup .cargo/bin .nvm .fnm .volta .asdf .rbenv .rvm .nodenv .goenv .jenv .sdkman .bun .deno/bin "
    ".ghcup .opam .juliaup .dotnet .pixi/envs .rye .virtualenvs .conda/envs .gem/ruby .local/lib .local/pipx "
    ".local/share/uv/python .local/share/uv/tools .local/share/mise .local/share/pipx .local/share/fnm "
    ".local/share/pnpm .local/share/gem/ruby .local/share/virtualenvs .local/share/hatch .tool-versions "
    ".python-version .config/mise/config.toml .config/git/ignore .config/git/attributes .gitignore .gitignore_global "
    ".cache/pypoetry/virtualenvs .cache/ms-playwright .cache/puppeteer .cache/node/corepack",
    "downloads": ".cargo/registry .cargo/git go/pkg .m2/repository .gradle/caches .gradle/wrapper .nuget/packages "
    ".pub-cache/hosted .yarn/berry/cache .cache/deno",
    "cache": ".cache/uv .cache/pip .cache/go-build .cache/pre-commit .cache/yarn .cache/ccache .npm/_cacache .npm/_npx",
    "empty": ".cargo .gradle .m2 go",
}
_ALWAYS_EMPTY = (".cache", ".npm")
_MOVED_BY = {
    ".cache/uv": "UV_CACHE_DIR",
    ".cache/pip": "PIP_CACHE_DIR",
    ".cache/go-build": "GOCACHE",
    ".cache": "XDG_CACHE_HOME",
    ".local/share/uv/python": "UV_PYTHON_INSTALL_DIR",
    ".local/share": "XDG_DATA_HOME",
    ".config": "XDG_CONFIG_HOME",
    ".cargo": "CARGO_HOME",
    ".rustup": "RUSTUP_HOME",
    ".pyenv": "PYENV_ROOT",
    ".nvm": "NVM_DIR",
    ".volta": "VOLTA_HOME",
    ".asdf": "ASDF_DATA_DIR",
    ".sdkman": "SDKMAN_DIR",
    ".gradle": "GRADLE_USER_HOME",
    "go": "GOPATH",
}
_NAMING_A_TOOLCHAIN = (
    "JAVA_HOME GOROOT DOTNET_ROOT ANDROID_HOME CONDA_PREFIX VIRTUAL_ENV "
    "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS"
)
# These name the user's package mirrors, and may hold the passwords to them.
_SETTINGS = (".npmrc", ".cargo/config.toml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml")
_CREDENTIAL_LINE = re.compile(r"(?i)^[^=]*(?:auth|token|passw|secret)|://[^/\s]*@")
_GIT_SECTIONS = r"^(user|core|init|alias|diff|merge|pull|push|rebase|commit|tag|gpg|log|status|filter|safe)\."

_MARKS_OF_AN_INSTALLATION = ("pyvenv.cfg", "conda-meta", "go.env", "jmods")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share", "boot")
_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z]/")


class Toolchains:
    """Works out the mounts once, when the sandbox starts. A project's own files can add only a Python to them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._home = os.path.realpath(Path.home())
        self._mounts: dict[str, Mount] = {}

    def mounts(self, copies: Path, mask: Callable[[str], str]) -> list[Mount]:
        """`copies` is a folder for settings files with their credentials taken out."""
        for path in _SYSTEM.split():
            self._show(path)
        self._follow(str(Path.home()))
        if self._is_shown(self._home) and self._home not in self._mounts:
            self._mounts[self._home] = Mount(self._home, "hidden")
        self._show_home()
        for name in _NAMING_A_TOOLCHAIN.split():
            self._show(os.environ.get(name, ""))
        for folder in dict.fromkeys(os.get_exec_path()):
            self._show_programs(folder)
        self._show_python_of_project()
        hidden = [Mount(path, "hidden") for path in self._credentials()]
        return outermost_first([*self._mounts.values(), *hidden, *self._settings(copies, mask)])

    def _in_home(self, name: str) -> str:
        for start, variable in _MOVED_BY.items():
            if within(name, start) and os.path.isabs(moved := os.environ.get(variable, "")):
                return moved + name.removeprefix(start)
        return f"{self._home}/{name}"

    def _show_home(self) -> None:
        for name in _ALWAYS_EMPTY:
            path = self._follow(self._in_home(name))
            if self._is_narrow(path) and (os.path.exists(path) or not self._is_shown(path)):
                self._mounts[path] = Mount(path, "empty")
        for kind, names in _IN_HOME.items():
            for name in names.split():
                self._show(self._in_home(name), kind)

    def _show_programs(self, folder: str) -> None:
        """A folder of PATH, and wherever its links lead."""
        if not os.path.isabs(folder) or _WINDOWS_DRIVE.match(folder) or self._project.holds(os.path.realpath(folder)):
            return
        self._show_installation(folder)
        if os.path.realpath(folder) in ("/usr/bin", "/usr/sbin", "/bin", "/sbin"):
            return
        for link in (entry.path for entry in _entries(folder) if entry.is_symlink()):
            program = os.path.realpath(link)
            if os.path.isfile(program) and os.access(program, os.X_OK):
                if os.path.basename(os.path.dirname(program)) == "bin" and not self._is_shown(program):
                    self._show_installation(os.path.dirname(program))
                self._show(link)

    def _show_installation(self, programs: str) -> None:
        prefix = os.path.dirname(os.path.realpath(programs))
        if any(os.path.exists(f"{prefix}/{mark}") for mark in _MARKS_OF_AN_INSTALLATION):
            self._show(prefix)
        self._show(programs)
        is_personal = prefix in (self._home, f"{self._home}/.local") or os.path.exists(f"{prefix}/.git")
        if programs.rstrip("/").endswith("/bin") and not is_personal:
            for name in _BESIDE_BIN:
                self._show(f"{prefix}/{name}")

    def _show_python_of_project(self) -> None:
        for folder in {self._project.root, self._project.folder}:
            for link in (folder / ".venv/bin/python", folder / "venv/bin/python"):
                python = Path(os.path.realpath(link))
                if python.match("bin/python*") and any(python.parent.parent.glob("lib/python*/os.py")):
                    self._show_installation(str(python.parent))
                    self._follow(str(link))

    def _show(self, path: str, kind: Kind = "read") -> None:
        if os.path.isabs(path) and os.path.exists(path):
            real = self._follow(path)
            if self._is_narrow(real) and not (kind == "read" and self._is_shown(real)):
                self._mounts[real] = Mount(real, kind)

    def _is_narrow(self, path: str) -> bool:
        """Not the project, and not so wide that it would show all of the user's files."""
        if path in _SYSTEM.split():
            return True
        wide = (self._home, f"{self._home}/.local", f"{self._home}/.config", self._project.root, "/tmp", "/var/tmp")
        return not self._project.holds(path) and not any(within(folder, path) for folder in wide)

    def _is_shown(self, path: str) -> bool:
        while path != "/" and path not in self._mounts:
            path = os.path.dirname(path)
        return path in self._mounts and self._mounts[path].kind not in ("hidden", "empty")

    def _follow(self, path: str) -> str:
        """The real path. The links on the way there are noted, so that the same spelling works inside."""
        real, waiting, links = "/", path.split("/"), 0
        while waiting and links < 40:  # as many as the kernel follows
            step = os.path.normpath(os.path.join(real, waiting.pop(0)))
            if not os.path.islink(step):
                real = step
                continue
            target, links = os.readlink(step), links + 1
            if not self._is_shown(step) and not self._project.holds(step):
                self._mounts[step] = Mount(step, "link", target)
            real, waiting = "/" if os.path.isabs(target) else real, [*target.split("/"), *waiting]
        return real

    def _credentials(self) -> Iterator[str]:
        yield from _private(_entries(os.path.realpath("/etc")))
        for mount in self._mounts.values():
            if mount.kind == "read" and mount.path not in ("/sys", "/etc", "/usr", "/nix/store", "/gnu/store"):
                for entry in _entries(mount.path):
                    if _is_credential(entry):
                        yield entry.path
                    elif entry.is_dir(follow_symlinks=False) and entry.path != self._home:
                        yield from (inner.path for inner in _entries(entry.path) if _is_credential(inner))

    def _settings(self, copies: Path, mask: Callable[[str], str]) -> Iterator[Mount]:
        texts = {f"{self._home}/.gitconfig": self._git_settings()}
        for path in map(self._in_home, _SETTINGS):
            with suppress(OSError):
                lines = os.fsdecode(Path(path).read_bytes()).splitlines(keepends=True)
                texts[path] = [line for line in lines if not _CREDENTIAL_LINE.search(line)]
        for number, (path, lines) in enumerate(texts.items()):
            if lines:
                copy = copies / f"settings-{number}"
                copy.write_bytes(os.fsencode("".join(line for line in lines if mask(line) == line)))
                yield Mount(os.path.join(self._follow(os.path.dirname(path)), Path(path).name), "read", str(copy))

    def _git_settings(self) -> list[str]:
        """The user's name, aliases and the like, as they apply in this project."""
        if not (git := system_program("git", self._project)):
            return []
        command = [git, "config", "--show-scope", "-z", "--get-regexp", _GIT_SECTIONS]
        try:
            listed = subprocess.run(command, cwd=self._project.root, input=b"", capture_output=True, timeout=5)
        except (OSError, subprocess.TimeoutExpired):
            return []
        fields = os.fsdecode(listed.stdout).split("\0")
        return [_git_line(item) for scope, item in zip(fields[::2], fields[1::2], strict=False) if scope == "global"]


def _git_line(item: str) -> str:
    def quoted(text: str) -> str:
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))

    name, has_value, value = item.partition("\n")
    section, *middle, key = name.split(".")
    heading = f"{section} {quoted('.'.join(middle))}" if middle else section
    return f"[{heading}] {key} = {quoted(value) if has_value else 'true'}\n"


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _is_credential(entry: os.DirEntry[str]) -> bool:
    """Among programs, a .pem is a list of certificate authorities."""
    return not entry.is_symlink() and not entry.name.endswith(".pem") and looks_secret(entry.name)


def _private(entries: Iterable[os.DirEntry[str]]) -> Iterator[str]:
    """What is kept from other users, such as /etc/shadow: root's commands could read it even without privileges."""
    for entry in entries:
        if entry.is_symlink() or not os.access(entry.path, os.R_OK):
            continue
        status = entry.stat()
        if not status.st_mode & stat.S_IROTH or _is_credential(entry):
            if status.st_size:
                yield entry.path
        elif entry.is_dir():
            yield from _private(_entries(entry.path))
