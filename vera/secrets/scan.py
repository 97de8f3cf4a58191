"""Finds where the secrets in a text are.

One pass of RE2, which is several times as fast as `re` and never backtracks, finds the few places where a secret may
start. Each is then looked at closely.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from vera.secrets.values import SHORTEST, is_placeholder, is_secret_in_text, is_url_password

Span = tuple[int, int]

KEY_MARKER = rb"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
LONGEST_KEY = 16_384

# The start of each well-known token, and how many characters must follow it.
_TOKENS = {
    rb"sk-": 20,  # OpenAI, Anthropic, OpenRouter, DeepSeek
    rb"[sr]k_live_|whsec_": 20,  # Stripe
    rb"gh[pousr]_|github_pat_": 30,
    rb"gl(?:pat|rt|dt|ptt)-": 20,
    rb"xox[abeprs]-|xapp-\d-": 20,  # Slack
    rb"hooks\.slack\.com/services/T\w+/\w+/": 20,
    rb"AIza|ya29\.|GOCSPX-": 28,  # Google
    rb"(?:hf|gsk|npm|r8|shpat|dop_v1|lin_api|sbp)_|(?:xai|pplx|tskey)-": 30,
    rb"pypi-AgE|hvs\.|AGE-SECRET-KEY-1": 40,
    rb"SG\.[\w-]{22}\.": 40,  # SendGrid
    rb"eyJ[\w-]+\.eyJ[\w-]+\.": 20,  # a signed JSON Web Token
}
_AWS_KEY = rb"A[KS]IA[A-Z0-9]{16}\b"
_TOKEN = re.compile(b"|".join([_AWS_KEY, *(rb"(?:%b)([\w-]{%d,})" % shape for shape in _TOKENS.items())]))
_WORDS = re.compile(rb"(?:[a-z]{1,15}\d{0,3}(?:[-_]|$))+")

_SECRET_WORD = rb"(?i:key|token|secret|pass|pwd|credential|auth|_pat|_dsn|cookie)"
_SIGN = rb"""\\?["']?\]?[ \t]*(?::=|=>|[:=>]|: ?\w+ =)[ \t]*(?:(?i:bearer|basic|token) )?"""
_FLAG = rb"--[a-z-]*(?:key|token|secret|password) "
_NAME_START = re.compile(rb"[\w-]*\Z")
_ASSIGNMENT = re.compile(
    rb"""(?P<name>[\w-]{1,80}+)(?P<sign>%b| )(?:\\?(?P<quote>["'`])(?P<quoted>[^\s"'`]{8,8192}?)\\?(?P=quote)"""
    rb"""|(?P<bare>[^\s"'`\\,;<]{8,8192}+[\x80-\xbf]*))""" % _SIGN
)
_IDENTIFIER = re.compile(rb"[a-z_][a-z_\d]{0,15}(?:\.[A-Za-z_]\w*)+|\w*(?:Key|Token|Secret|Password)\w*")
_NEXT_PARAMETER = re.compile(rb"&\w+=.*|[)\]}.]+$")
_URL_PASSWORD = rb"""://[^\s/:@"']*:([^\s/"']+)@"""
_URL = re.compile(_URL_PASSWORD)

_MARKER = re.compile(KEY_MARKER)
_KEY_LINE = rb"(?<!\\)[A-Za-z0-9+/]{40,}={0,2}"
_NEXT_KEY_LINE = re.compile(rb"(?s)(?:(?!-----).){0,200}?(%b)" % _KEY_LINE)
_LAST_KEY_LINE = re.compile(
    rb"""[^\n]{0,8}?(?:\n|\\n| )[^\n]{0,200}?(?<!\\)([A-Za-z0-9+/]{2,}={0,2})(?=["', +]*(?:\r?\n|\\[rn]|-----|\Z))"""
)
_ANY_KEY_LINE = re.compile(_KEY_LINE)

_STARTS = (
    KEY_MARKER,
    _URL_PASSWORD,
    # A token may follow an escaped line end, as in JSON.
    rb"(?:\b|\\[nt])(?:%b)" % b"|".join([_AWS_KEY, *(rb"(?:%b)[\w-]{8}" % start for start in _TOKENS)]),
    rb"""(?:%b[\w-]*%b|%b)\\?["'`]?[^\s"'`]{%d}""" % (_SECRET_WORD, _SIGN, _FLAG, SHORTEST),
)


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _text(data: bytes) -> str:
    """For a value that may be cut inside a character."""
    return data.decode(errors="replace")


@lru_cache(maxsize=8)
def _finder(known: frozenset[str]) -> tuple[Callable[[bytes, int], Any], tuple[bytes, ...]]:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.max_mem = 64 * 2**20
    values = tuple(sorted(map(encoded, known), key=len, reverse=True))
    return re2.compile(b"|".join([*_STARTS, *(re2.escape(value[:24]) for value in values)]), options).search, values


def secret_spans(data: bytes, known: frozenset[str]) -> list[Span]:
    """In order and apart. None holds a line end, unless a known value does."""
    search, values = _finder(known)
    spans: list[Span] = []
    position = 0
    while found := search(data, position):
        start = found.start()
        position = start + 1
        if data.startswith(values, start):
            spans.append((start, start + len(next(value for value in values if data.startswith(value, start)))))
        if marker := _MARKER.match(data, start):
            spans += _private_key(data, marker.end() if marker[1] == b"BEGIN" else _start_of_key(data, start))
        elif token := _TOKEN.match(data, start + 2 if data.startswith(b"\\", start) else start):
            if _is_token(token):
                spans.append(token.span())
                position = token.end()
        elif url := _URL.match(data, start):
            if is_url_password(_text(url[1])):
                spans.append(url.span(1))
        elif span := _named_value(data, start):
            spans.append(span)
    return list(_merged(spans))


def _is_token(token: re.Match[bytes]) -> bool:
    rest = token[token.lastindex or 0]
    return not _WORDS.fullmatch(rest) and not is_placeholder(_text(rest))


def _named_value(data: bytes, inside_name: int) -> Span | None:
    name = _NAME_START.search(data, max(inside_name - 40, 0), inside_name)
    if not name or not (found := _ASSIGNMENT.match(data, name.start())):
        return None
    start = found.start("quoted" if found["quoted"] else "bare")
    value = found["quoted"] or _NEXT_PARAMETER.sub(b"", found["bare"])
    is_variable = found["sign"] == b"=" and found["name"].isupper()
    if not is_variable and found["bare"] and _IDENTIFIER.fullmatch(value):
        return None
    is_secret = is_secret_in_text(_text(found["name"]), _text(value), is_variable=is_variable)
    return (start, start + len(value)) if is_secret else None


def _private_key(data: bytes, start: int) -> Iterator[Span]:
    """The lines of a key, also where they are numbered, quoted or part of a diff."""
    position = start
    while line := _NEXT_KEY_LINE.match(data, position):
        yield line.span(1)
        position = line.end()
    if position > start and (last := _LAST_KEY_LINE.match(data, position)) and b"-----" not in last[0]:
        yield last.span(1)


def _start_of_key(data: bytes, end_marker: int) -> int:
    """For a key whose first lines were cut off, as by `tail`."""
    *lines, marker_line = data[max(end_marker - LONGEST_KEY, 0) : end_marker].split(b"\n")
    start = end_marker - len(marker_line)
    for count, line in enumerate(reversed(lines)):
        if b"-----" in line or (count and not _ANY_KEY_LINE.search(line)):
            break
        start -= len(line) + 1
    return start


def _merged(spans: Iterable[Span]) -> Iterator[Span]:
    current: Span | None = None
    for start, end in sorted(spans):
        if current and start <= current[1]:
            current = (current[0], max(current[1], end))
            continue
        if current:
            yield current
        current = (start, end)
    if current:
        yield current
