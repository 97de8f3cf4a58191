"""The secrets whose values Vera can know, so that they are masked even where nothing around them gives them away."""

import os
import re
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from vera.config.keys import secrets as provider_keys
from vera.config.settings import Settings
from vera.files import decode_file, with_line_feeds
from vera.project import Project
from vera.secrets.names import DEPENDENCY_FOLDERS, is_secret_variable, looks_secret
from vera.secrets.scan import URL_PASSWORD
from vera.secrets.values import SHORTEST, is_placeholder, is_secret_setting, is_url_password

_LARGEST_FILE = 256 * 1024
_MOST_VALUES = 200  # of one file
_MOST_ENTRIES = 10_000  # looked at in one search of the project, nearest the top first
_SEARCH_INTERVAL = 30  # seconds; a change at the top of the project starts a search at once
_UNSEARCHED = DEPENDENCY_FOLDERS | {".git", "__pycache__", "target", ".cache", ".mypy_cache"}

_SETTING = re.compile(
    r"""(?<![\w-])([\w-]++)["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\]|\\.)*+)"|'([^']*)'|([^\s{\[].*?)(?:[ \t]+#.*)?$)""",
    re.MULTILINE,
)
# A line of a private key, a file that is one token, `.netrc`, and `.pgpass`.
_UNNAMED = re.compile(
    r"^([A-Za-z0-9+/]{40,}=*)$|\A([^\s=:]{16,}=*)\s*\Z|\bpassword[ \t]+([^\s=:]\S*)|^(?:[^\s:]+:){4}(\S+)$",
    re.MULTILINE,
)
_PUBLIC_BLOCK = re.compile(r"-----BEGIN (?:CERTIFICATE|[A-Z ]*PUBLIC KEY)[^-]*-----[^-]*")
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token) +")


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    """The values of those headers that carry a secret, without a scheme such as `Bearer`."""
    return [_SCHEME.sub("", value.strip()) for name, value in headers.items() if is_secret_variable(name)]


def _url_passwords(text: str) -> Iterator[str]:
    for password in filter(is_url_password, URL_PASSWORD.findall(text)):
        yield from (password, unquote(password))


def _setting_secrets(name: str, value: str) -> Iterator[str]:
    if "://" in value:
        yield from _url_passwords(value)
    if is_secret_setting(name, value) and not (value.startswith("/") and os.path.exists(value)):
        lines = value.replace("\\n", "\n").splitlines()
        yield from (line.strip() for line in lines if not line.startswith("-----"))


def _in_variables() -> Iterator[str]:
    for name, value in os.environ.items():
        yield from _setting_secrets(name, value.strip())


def _file_secrets(text: str) -> list[str]:
    text = _PUBLIC_BLOCK.sub("", text)
    settings = ((name, "".join(value).strip()) for name, *value in _SETTING.findall(text))
    named = (secret for name, value in settings for secret in _setting_secrets(name, value))
    unnamed = (value for value in map("".join, _UNNAMED.findall(text)) if is_secret_setting("password", value))
    return list(dict.fromkeys((*named, *_url_passwords(text), *unnamed)))[:_MOST_VALUES]


def _secret_files(project: Project) -> Iterator[str]:
    folders = deque(dict.fromkeys((str(project.folder), str(project.root))))
    seen = 0
    while folders and seen < _MOST_ENTRIES:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                seen += 1
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _UNSEARCHED and not project.is_too_wide:
                        folders.append(entry.path)
                elif looks_secret(entry.path) and entry.is_file():
                    yield entry.path


def version(path: str | Path) -> tuple[int, int] | None:
    """What changes when the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class KnownSecrets:
    """A value stays known once it has been seen: a diff or a log may still show it after its file has changed."""

    def __init__(self, settings: Settings, project: Project | None) -> None:
        self._settings = settings
        self._project = project
        self._values: frozenset[str] = frozenset()
        self._configuration: object = None  # as it was when its secrets were taken in
        self._files: dict[str, tuple[int, int] | None] = {}
        self._searched_at = 0.0
        self._top: object = None
        self._lock = threading.Lock()  # tools mask in threads

    def current(self) -> frozenset[str]:
        with self._lock:
            configuration = self._settings.config, version(self._settings.paths.keys)
            if configuration != self._configuration:
                self._add((*self._configured(), *_in_variables()))
                self._configuration = configuration
            self._add(self._in_files())
            return self._values

    def learn(self, text: str) -> None:
        """Take in the text of a secret file."""
        with self._lock:
            self._add(_file_secrets(text[:_LARGEST_FILE]))

    def _add(self, values: Iterable[str]) -> None:
        if new := {value for value in values if len(value) >= SHORTEST} - self._values:
            self._values |= new

    def _configured(self) -> Iterator[str]:
        config = self._settings.config
        yield from provider_keys(self._settings)
        yield from _url_passwords(config.base_url or "")
        headers = [provider.headers for provider in config.providers.values()]
        for provider in config.providers.values():
            yield from _url_passwords(provider.base_url)
        for server in config.mcp_servers.values():
            headers.append(server.headers)
            yield from _url_passwords(server.url or "")
            for name, value in server.env.items():
                yield from _setting_secrets(name, os.path.expandvars(value))
        values = (os.path.expandvars(value) for each in headers for value in header_secrets(each))
        yield from (value for value in values if not is_placeholder(value))

    def _in_files(self) -> Iterator[str]:
        if self._project is None:
            return
        top = (version(self._project.root), version(self._project.folder))
        if top != self._top or time.monotonic() - self._searched_at > _SEARCH_INTERVAL:
            self._files = {path: self._files.get(path) for path in _secret_files(self._project)}
            self._top, self._searched_at = top, time.monotonic()
        for path, seen in list(self._files.items()):
            if (now := version(path)) and now != seen and now[1] <= _LARGEST_FILE:
                self._files[path] = now
                with suppress(OSError):
                    _, text = decode_file(Path(path).read_bytes())
                    yield from _file_secrets(with_line_feeds(text))
