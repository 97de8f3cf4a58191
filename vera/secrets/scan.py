"""Finds where the secrets in a text are.

One pass of RE2, which is several times as fast as `re` and never backtracks, finds the few places where a secret may
start. Each is then looked at closely.
"""

import re
import string
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

from vera.secrets.names import is_secret_variable
from vera.secrets.values import SHORTEST, is_placeholder, is_secret_in_text, is_url_password

Span = tuple[int, int]
_compile = partial(re.compile, flags=re.ASCII)

KEY_MARKER = _compile(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----")
LONGEST_KEY = 16_384
_COLOUR = _compile(r"(\x1b\[[\d;:]*[mK])")

# The start of each well-known token, and how many characters must follow it.
_TOKENS = {
    r"sk-": 20,  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_live_|whsec_": 20,  # Stripe
    r"gh[pousr]_|github_pat_": 30,
    r"gl(?:pat|rt|dt|ptt)-": 20,
    r"xox[abeprs]-|xapp-\d-": 20,  # Slack
    r"hooks\.slack\.com/services/T\w+/\w+/": 20,
    r"AIza|ya29\.|GOCSPX-": 28,  # Google
    r"(?:hf|gsk|npm|r8|shpat|dop_v1|lin_api|sbp)_|(?:xai|pplx|tskey)-": 30,
    r"pypi-AgE|hvs\.|AGE-SECRET-KEY-1": 40,
    r"SG\.[\w-]{22}\.": 40,  # SendGrid
    r"eyJ[\w-]+\.eyJ[\w-]+\.": 20,  # a signed JSON Web Token
}
_AWS_KEY = r"A[KS]IA[A-Z0-9]{16}\b"
_TOKEN = _compile("|".join([_AWS_KEY, *(rf"(?:{start})([\w-]{{{count},}})" for start, count in _TOKENS.items())]))
_REST_OF_TOKEN = _compile(r"[\w-]*")
_WORDS = _compile(r"(?:[a-z]{1,15}+\d{0,3}+(?:[-_]|$))++")

_SECRET_WORD = r"(?i:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|auth(?:orization)?|_pat|_dsn|cookie)"
_SIGN = r"""\\?["']?\]?[ \t]*(?::=|=>|: ?\w+ = |[:=>])[ \t]*(?:(?i:bearer|basic|token) )?"""
# Only after a name in capitals: as in `set -x NAME value`, `define("NAME", "value")` and Kubernetes' lists.
_LOOSE_SIGN = r"""(?:["'], ?|["']?\r?\n *value: | )"""
_CAPITALS = r"(?:KEY|TOKEN|SECRET|PASSWORD)[A-Z\d_]*"
_FLAG = r"--[a-z-]*(?:key|token|secret|password) "
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_-"
_CLOSING = ")]}.:"
_ASSIGNMENT = _compile(rf"""(?P<name>[\w-]{{1,80}}+)(?P<sign>{_SIGN}|{_LOOSE_SIGN})(?:\\?(?P<quote>["'`]))?""")
_QUOTED = _compile(r"""(?:[^\s"'`\\]|\\[^\s"'`nr])*+""")
_BARE = _compile(r"""(?:[^\s"'`\\,;<&]|&(?!\w{1,40}=))*+""")
_JUDGED = 120  # characters of a value
_IDENTIFIER = _compile(r"[a-z_][a-z_\d]{0,15}(?:\.[A-Za-z_]\w*)+|\w*(?:Key|Token|Secret|Password)\w*")
URL_PASSWORD = _compile(r"""://[^\s/:@"']*:([^\s/"']+)@""")

_KEY_LINE = r"(?<!\\)[A-Za-z0-9+/]{40,}={0,2}"
_NEXT_KEY_LINE = _compile(rf"(?s)(?:(?!-----).){{0,200}}?({_KEY_LINE})")
_LAST_KEY_LINE = _compile(
    r"""[^\n]{0,8}?(?:\n|\\n| )[^\n]{0,200}?(?<!\\)([A-Za-z0-9+/]{2,}={0,2})(?=["', +]*(?:\r?\n|\\[rn]|-----|\Z))"""
)
_ANY_KEY_LINE = _compile(_KEY_LINE)

_TOKEN_STARTS = "|".join([_AWS_KEY, *(rf"(?:{start})[\w-]{{8}}" for start in _TOKENS)])
_NAMING = rf"{_SECRET_WORD}(?:[A-Z\d_-][\w-]*)?{_SIGN}|{_CAPITALS}{_LOOSE_SIGN}|{_FLAG}"
_STARTS = (
    KEY_MARKER.pattern,
    URL_PASSWORD.pattern,
    rf"(?:\b|\\[nt])(?:{_TOKEN_STARTS})",  # a token may follow an escaped line end, as in JSON
    rf"""(?:{_NAMING})\\?["'`]?[^\s"'`(,]{{4}}[^\s"'`]{{{SHORTEST - 4}}}""",
)


def _bytes(text: str) -> bytes:
    """One byte for each character, so that a place in either is the same place in the other."""
    return text.encode("ascii", "replace")


@lru_cache(maxsize=8)
def _finder(known: frozenset[str]) -> tuple[Callable[[bytes, int], Any], tuple[str, ...]]:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    options.max_mem = 64 * 2**20
    values = tuple(sorted(known, key=len, reverse=True))
    starts = [*map(_bytes, _STARTS), *(re2.escape(_bytes(value[:24])) for value in values)]
    return re2.compile(b"|".join(starts), options).search, values


def secret_spans(text: str, known: frozenset[str]) -> list[Span]:
    """In order and apart. None holds a line end, unless a known value does."""
    find = _coloured_spans if "\x1b" in text else _plain_spans
    return list(_merged(find(text, known)))


def _coloured_spans(text: str, known: frozenset[str]) -> Iterator[Span]:
    """In a saved log, colour codes stand between a secret and its name, or even inside it."""
    parts = _COLOUR.split(text)  # text and codes in turn
    starts = list(accumulate(map(len, parts), initial=0))[::2]
    plain_starts = list(accumulate(map(len, parts[::2]), initial=0))

    def in_text(position: int) -> int:
        part = bisect_right(plain_starts, position) - 1
        return starts[part] + position - plain_starts[part]

    return (
        (in_text(start), in_text(end - 1) + 1) for start, end in _plain_spans("".join(parts[::2]), known) if start < end
    )


def _plain_spans(text: str, known: frozenset[str]) -> list[Span]:
    search, values = _finder(known)
    data = _bytes(text)
    spans: list[Span] = []
    position = 0
    while found := search(data, position):
        start = found.start()
        position = start + 1
        spans += _known_value(text, start, values)
        if marker := KEY_MARKER.match(text, start):
            spans += _private_key(text, marker.end() if marker[1] == "BEGIN" else _start_of_key(text, start))
        elif span := _token(text, start) or _url_password(text, start) or _named_value(text, start):
            spans += [span, *_known_value(text, span[0], values)]  # which may go on past a space or a comma
            if not text.startswith("://", start):  # the user's name before a password may be a token
                position = span[1]
    return spans


def _known_value(text: str, start: int, values: tuple[str, ...]) -> list[Span]:
    if not text.startswith(values, start):
        return []
    return [(start, start + len(next(value for value in values if text.startswith(value, start))))]


def _token(text: str, start: int) -> Span | None:
    if text.startswith("\\", start):
        start += 2
    if not (token := _TOKEN.match(text, start, start + _JUDGED)) and text.startswith("eyJ", start):
        token = _TOKEN.match(text, start, start + LONGEST_KEY)
    if not token or _WORDS.fullmatch(rest := token[token.lastindex or 0]) or is_placeholder(rest):
        return None
    return start, _end(_REST_OF_TOKEN, text, token.end())


def _url_password(text: str, start: int) -> Span | None:
    url = URL_PASSWORD.match(text, start)
    return url.span(1) if url and is_url_password(url[1]) else None


def _named_value(text: str, inside_name: int) -> Span | None:
    before = text[max(inside_name - 40, 0) : inside_name]
    found = _ASSIGNMENT.match(text, inside_name - len(before) + len(before.rstrip(_NAME_CHARACTERS)))
    if not found or not is_secret_variable(found["name"]):
        return None
    start, pattern = found.end(), _QUOTED if found["quote"] else _BARE
    value = text[start : _end(pattern, text, start, start + _JUDGED)]
    is_variable = found["sign"] == "=" and found["name"].isupper()
    if not found["quote"] and not is_variable and _IDENTIFIER.fullmatch(value.rstrip(_CLOSING)):
        return None
    if not is_secret_in_text(found["name"], value.rstrip(_CLOSING), is_variable=is_variable):
        return None
    whole = text[start : _end(pattern, text, start)]
    return start, start + len(whole if found["quote"] else whole.rstrip(_CLOSING))


def _end(pattern: re.Pattern[str], text: str, start: int, limit: int = sys.maxsize) -> int:
    found = pattern.match(text, start, limit)
    return found.end() if found else start


def _private_key(text: str, start: int) -> Iterator[Span]:
    """The lines of a key, also where they are numbered, quoted or part of a diff."""
    position = start
    while line := _NEXT_KEY_LINE.match(text, position):
        yield line.span(1)
        position = line.end()
    if position > start and (last := _LAST_KEY_LINE.match(text, position)) and "-----" not in last[0]:
        yield last.span(1)


def _start_of_key(text: str, end_marker: int) -> int:
    """For a key whose first lines were cut off, as by `tail`."""
    *lines, marker_line = text[max(end_marker - LONGEST_KEY, 0) : end_marker].split("\n")
    start = end_marker - len(marker_line)
    for count, line in enumerate(reversed(lines)):
        if "-----" in line or (count and not _ANY_KEY_LINE.search(line)):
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
