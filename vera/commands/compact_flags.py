"""Parses what follows /compact."""

import re
from typing import cast, get_args

from msgspec import Struct

from vera.config.schema import Mode, Strategy
from vera.errors import UsageError
from vera.text import one_line

ACCEPTED = (
    "/compact takes --preview, --restore, --llm, --mechanical, --conservative, --aggressive, "
    "--strategy llm|mechanical, --auto-on, --auto-off, --threshold 50..95, and text to focus on."
)
_VALUED = ("--strategy", "--threshold")
_SETTINGS = (*_VALUED, "--auto-on", "--auto-off")
_MECHANICAL = ("--mechanical", "--conservative", "--aggressive")
_ACTIONS = ("--preview", "--llm", *_MECHANICAL)
_OPPOSITES = [
    ("--auto-on", "--auto-off"),
    ("--conservative", "--aggressive"),
    *(("--llm", flag) for flag in _MECHANICAL),
    *(("--restore", flag) for flag in (*_ACTIONS, *_SETTINGS)),
    *(("--preview", flag) for flag in _SETTINGS),
]


class CompactFlags(Struct, frozen=True):
    compacts: bool  # False when the flags only restore or change settings
    preview: bool
    restore: bool
    strategy: Strategy | None  # for this once
    mode: Mode
    focus: str
    set_auto: bool | None
    set_strategy: Strategy | None
    set_threshold: int | None


def _refused(problem: str) -> UsageError:
    return UsageError(f"{problem} {ACCEPTED}")


def _split(text: str) -> tuple[dict[str, str], str]:
    flags: dict[str, str] = {}
    focus: list[str] = []
    words = iter(text.split())
    for word in words:
        if not re.match(r"--" if focus else r"--|[-–—][A-Za-z]", word):
            focus.append(word)
            continue
        flag, has_value, value = word.partition("=")
        if flag not in (*_ACTIONS, *_SETTINGS, "--restore") or (has_value and flag not in _VALUED):
            raise _refused(f"Unknown flag {one_line(word, 40)}.")
        if flag in _VALUED and not has_value:
            value = next(words, "")
        if flags.setdefault(flag, value) != value:
            raise _refused(f"{flag} is given twice.")
    return flags, " ".join(focus)


def _threshold(value: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{2})%?", value)) or not 50 <= int(match[1]) <= 95:
        raise UsageError(f"--threshold takes a whole number from 50 to 95, not {one_line(value, 20) or 'nothing'}.")
    return int(match[1])


def _strategy(value: str) -> Strategy:
    if value not in get_args(Strategy):
        raise UsageError(f"--strategy takes llm or mechanical, not {one_line(value, 20) or 'nothing'}.")
    return cast(Strategy, value)


def parse(text: str) -> CompactFlags:
    flags, focus = _split(text)
    for first, second in _OPPOSITES:
        if first in flags and second in flags:
            raise _refused(f"{first} and {second} cannot be used together.")
    is_mechanical = any(flag in flags for flag in _MECHANICAL)
    if focus and (is_mechanical or "--restore" in flags):
        raise _refused("Text to focus on needs a summary by the model.")
    return CompactFlags(
        compacts=not flags or bool(focus) or any(flag in flags for flag in _ACTIONS),
        preview="--preview" in flags,
        restore="--restore" in flags,
        strategy="mechanical" if is_mechanical else "llm" if "--llm" in flags else None,
        mode="conservative" if "--conservative" in flags else "aggressive" if "--aggressive" in flags else "default",
        focus=focus,
        set_auto=True if "--auto-on" in flags else False if "--auto-off" in flags else None,
        set_strategy=_strategy(flags["--strategy"]) if "--strategy" in flags else None,
        set_threshold=_threshold(flags["--threshold"]) if "--threshold" in flags else None,
    )
