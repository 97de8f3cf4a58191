"""Tells from a failed command's output whether it ran into the sandbox, and what it lacked."""

import os
import re
from dataclasses import dataclass

from vera.project import Project, within
from vera.tools.permissions.access import Access, Reach
from vera.tools.sandbox.ports import listeners
from vera.tools.sandbox.sandbox import Sandbox

_LINES, _LINE_LENGTH = 400, 600  # of the end of the output
_READ_ONLY = re.compile(r"(?i)read-only file ?system|\bEROFS\b|readonly database|operation not permitted")
_BUSY = re.compile(r"(?i)resource busy|\bEBUSY\b")
_DENIED = re.compile(r"(?i)permission denied|\bEACCES\b|operation not permitted|can only add regular files")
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
_WORD = re.compile(r"[\w.~/@+-]+")


@dataclass(frozen=True, slots=True)
class Blocked:
    lacked: Access
    why: str

    def __str__(self) -> str:
        return f"[Blocked by the sandbox: {self.why}. That takes access: {self.lacked}.]"


def what_was_blocked(command: str, output: str, reach: Reach, sandbox: Sandbox, project: Project) -> Blocked | None:
    lines = [line[-_LINE_LENGTH:] for line in output.split("\n")[-_LINES:]]
    found = [_by_network(command, lines, reach), *(_by_file(line, reach, sandbox, project) for line in lines)]
    return next(filter(None, found), None)


def _by_network(command: str, lines: list[str], reach: Reach) -> Blocked | None:
    if any(map(_NO_LOGIN.search, lines)):
        return Blocked("all", "the user's keys and logins are hidden")
    if reach.network:
        return None
    if any(map(_NO_NETWORK.search, lines)):
        return Blocked("network", "there is no network")
    if any(map(_REFUSED.search, lines)):
        named = set(map(int, _PORT.findall("\n".join((command, *lines)))))
        if ports := named & {port for addresses in listeners(os.getpid()).values() for _, port in addresses}:
            return Blocked("network", f"the server on port {min(ports)} is outside it")
    return None


def _by_file(line: str, reach: Reach, sandbox: Sandbox, project: Project) -> Blocked | None:
    is_write = bool(_READ_ONLY.search(line)) and "warning" not in line.lower()
    if not (is_write or _BUSY.search(line) or _DENIED.search(line) or _MISSING.search(line)):
        return None
    if "operation not permitted" in line.lower() and sandbox.backend.has_own_network:
        return None  # only macOS words a refusal so
    words = [word.rstrip(".") for word in _WORD.findall(line.partition(": ")[2] or line)]

    def named(paths: list[str]) -> str:
        for path in paths:
            name = os.path.relpath(path, project.root)
            ends = (word.removeprefix("./") for word in words if "." in word or "/" in word)
            if any(path.endswith(f"/{end}") or within(end, name) or within(end, path) for end in ends):
                return name
        return ""

    absolute = [os.path.normpath(word) for word in words if word.startswith("/")]
    if (_DENIED.search(line) or _BUSY.search(line)) and (name := named(sandbox.hidden)):
        return Blocked("all", f"{name} is hidden, as it may hold secrets")
    if (is_write or _BUSY.search(line)) and (name := named(sandbox.protected)):
        return Blocked("all", f"{name} is read-only, as it later runs or instructs")
    if _BUSY.search(line) and "rename" in line and sandbox.backend.has_own_network:
        return Blocked("all", "it tried to replace a file that is read-only or hidden")
    if is_write:
        return _by_write(line, absolute, reach, project)
    for path in absolute if _MISSING.search(line) else ():
        link = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        is_shown = within(path, "/proc") or (sandbox.shows(link) and sandbox.shows(os.path.realpath(path)))
        if os.path.exists(path) and not is_shown:
            return Blocked("all", f"{path} is outside it")
    return None


def _by_write(line: str, paths: list[str], reach: Reach, project: Project) -> Blocked:
    if ".git/" in line and not reach.git:
        return Blocked("write", ".git is read-only")
    if paths and not any(map(project.holds, paths)):
        return Blocked("all", f"{paths[-1]} is outside the project, and read-only")
    if not reach.project:
        return Blocked("write", "the project is read-only")
    return Blocked("all", "it tried to change a file that is read-only, as no checkpoint could bring it back")
