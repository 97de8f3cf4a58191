"""Tells from a command's output whether it ran into the sandbox, and what it lacked."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from vera.messages.tooling import WorkMode
from vera.project import Project, within
from vera.tools.permissions.access import Access, Reach
from vera.tools.permissions.script import parse
from vera.tools.sandbox.ports import listeners
from vera.tools.sandbox.sandbox import Sandbox

_LINES, _LINE_LENGTH = 400, 600  # of the end of the output
_READ_ONLY = re.compile(r"(?i)read-only file ?system|\bEROFS\b|readonly database")
_REMOVAL = re.compile(r"(?i)(?:move|rename|unlink|delete|write config).*resource busy|resource busy.*['\"]|\bEBUSY\b")
_WRITING = re.compile(r"(?i)\b(?:creat|writ|remov|unlink|renam|tee\b|can only add)")
_DENIED = re.compile(r"(?i)permission denied|\bEACCES\b|can only add regular files|cannot create special file")
_MISSING = re.compile(r"(?i)no such file|\bENOENT\b|cannot connect to|does not exist")
_NO_NETWORK = re.compile(
    r"(?i)(?:could not|couldn't|unable to|failed to) resolve (?:host|address|proxy)|failure in name resolution"
    r"|temporary failure resolving|network is unreachable|name or service not known|nodename nor servname|dns error"
    r"|\b(?:ENETUNREACH|EAI_AGAIN|ENOTFOUND|UnknownHostException)\b|dial (?:tcp|udp).*lookup"
)
_REFUSED = re.compile(r"(?i)connection refused|\bECONNREFUSED\b|(?:failed to|couldn't|could not) connect")
_NO_LOGIN = re.compile(
    r"Permission denied \(publickey|Host key verification failed|could not read Username|gpg failed to sign"
)
_PORT = re.compile(r"(?:(?:localhost|127\.0\.0\.1|::1\]?):|\bport[ =])(\d{2,5})\b")
_SEARCHES = ("grep", "egrep", "fgrep", "rg")
_SEARCH_ERROR = re.compile(rf"(?:{'|'.join(_SEARCHES)}): (?!.*binary file matches)")
_SEARCH_FAILED, _CURL_FOUND_NO_HOST = 2, 6
_FILE_ERROR = re.compile(r"[\w/.-]+: .*: (?:Read-only file system|Permission denied)")
_WORD = re.compile(r"[\w.~/@+-]+")


class Blocked(Struct, frozen=True):
    lacked: Access | None  # None where running it again could destroy what no checkpoint holds, or commit a secret
    why: str

    def note(self, mode: WorkMode, *, is_offered: bool) -> str:
        """For the model, which reads it only if the command was not run again."""
        if self.lacked is None:
            way_on = "Leave that file out of the command, or ask the user"
        elif mode == "plan" and self.lacked != "network":
            way_on = "Plan mode allows no more, so go on without it"
        elif is_offered:
            way_on = f"Vera asked to run it again with access: {self.lacked}"
        else:
            way_on = f"The rest of the command ran. That part takes access: {self.lacked}"
        return f"[Blocked by the sandbox: {self.why}. {way_on}.]"


class Attempt(Struct, frozen=True):
    """A command that has run in the sandbox."""

    command: str
    exit_codes: tuple[int, ...]  # of its last pipeline
    reach: Reach
    sandbox: Sandbox
    project: Project
    unprotected: Sequence[Path]  # files that no checkpoint could bring back

    def blocked(self, output: str) -> Blocked | None:
        lines = [line for line in _last_lines(output) if not self._passed_over(line)]
        found = list(filter(None, (self._by_network(lines), *map(self._by_file, lines))))
        return min(found, key=lambda blocked: blocked.lacked is not None, default=None)

    def went_on_past(self, output: str) -> Blocked | None:
        """A script may succeed though one of its lines was blocked."""
        lines = (line for line in _last_lines(output) if _FILE_ERROR.fullmatch(line) and not self._passed_over(line))
        return next(filter(None, map(self._by_file, lines)), None)

    def is_search_past_secrets(self, output: str) -> bool:
        """`grep -r` fails for each hidden file on its way, though it has searched all the others."""
        if max(self.exit_codes, default=0) != _SEARCH_FAILED or not self.sandbox.hidden:
            return False
        pieces = [piece for pipeline in parse(self.command).pipelines[-1:] for piece in pipeline]
        searches = [piece for piece in pieces if piece.texts[:1] and piece.texts[0] in _SEARCHES]
        if errors := list(filter(_SEARCH_ERROR.match, _last_lines(output))):
            return bool(searches) and all(map(self._passed_over, errors))
        return bool(output.strip()) and any(piece.hides_errors for piece in searches)

    def _passed_over(self, line: str) -> bool:
        """Whether a search says that it could not open a hidden file, which the command did not ask for by name."""
        name = self._named(_words(line), self.sandbox.hidden) if _SEARCH_ERROR.match(line) else ""
        return bool(name) and os.path.basename(name) not in _WORD.findall(self.command.replace("/", " "))

    def _by_network(self, lines: list[str]) -> Blocked | None:
        if any(map(_NO_LOGIN.search, lines)):
            return Blocked("all", "the user's keys and logins are hidden")
        if self.reach.network:
            return None
        is_silent_curl = _CURL_FOUND_NO_HOST in self.exit_codes and "curl" in _WORD.findall(self.command)
        if is_silent_curl or any(map(_NO_NETWORK.search, lines)):
            return Blocked("network", "there is no network")
        if any(map(_REFUSED.search, lines)):
            named = set(map(int, _PORT.findall("\n".join((self.command, *lines)))))
            if ports := named & {port for addresses in listeners(os.getpid()).values() for _, port in addresses}:
                return Blocked("network", f"the server on port {min(ports)} is outside it")
        return None

    def _by_file(self, line: str) -> Blocked | None:
        is_macos_refusal = "operation not permitted" in line.lower() and not self.sandbox.backend.has_own_network
        is_write = is_macos_refusal or bool(_READ_ONLY.search(line) and "warning" not in line.lower())
        is_denied, is_removal = is_macos_refusal or _DENIED.search(line), _REMOVAL.search(line)
        words = _words(line)
        if "special file" in line:  # cp names the copy
            words = list(map(os.path.basename, words))
        if (is_denied or is_removal) and (name := self._named(words, self.sandbox.hidden)):
            is_overwritten = re.search(rf">\s*\S*{re.escape(os.path.basename(name))}", self.command)
            is_at_risk = is_removal or is_overwritten or _WRITING.search(line)
            return Blocked(None if is_at_risk else "all", f"{name} is hidden, as it may hold secrets")
        if is_write or is_removal:
            return self._by_change(line, words, is_write=is_write)
        for path in _absolute(words) if _MISSING.search(line) else ():
            link = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            is_shown = within(path, "/proc") or all(map(self.sandbox.shows, (link, os.path.realpath(path))))
            if os.path.exists(path) and not is_shown:
                return Blocked("all", f"{path} is outside it")
        return None

    def _by_change(self, line: str, words: list[str], *, is_write: bool) -> Blocked | None:
        if name := self._named(words, map(str, self.unprotected)):
            return Blocked(None, f"{name} is read-only, as no checkpoint could bring it back")
        if name := self._named(words, self.sandbox.protected):
            return Blocked("all", f"{name} is read-only, as it later runs or instructs")
        paths = _absolute(words)
        if is_write and ".git/" in line and not self.reach.git:
            return Blocked("write", ".git is read-only")
        if is_write and paths and not any(map(self.project.holds, paths)):
            return Blocked("all", f"{paths[-1]} is outside the project, and read-only")
        if is_write and not self.reach.project:
            return Blocked("write", "the project is read-only")
        return Blocked(None, "it tried to change a file that is read-only or hidden")

    def _named(self, words: list[str], paths: Iterable[str]) -> str:
        """The first of `paths` that one of the words names, or names something in."""
        ends = [word.removeprefix("./") for word in words if "." in word or "/" in word]
        for path in paths:
            name = path.removeprefix(f"{self.project.root}/")
            if name in words or any(path.endswith(f"/{end}") or within(end, name) or within(end, path) for end in ends):
                return name
        return ""


def _last_lines(output: str) -> list[str]:
    return [line[-_LINE_LENGTH:] for line in output.split("\n")[-_LINES:]]


def _words(line: str) -> list[str]:
    """Without the name of the program that speaks."""
    return [word.rstrip(".") for word in _WORD.findall(line.partition(": ")[2] or line)]


def _absolute(words: list[str]) -> list[str]:
    return [os.path.normpath(word) for word in words if word.startswith("/")]
