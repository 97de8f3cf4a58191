"""The one sanitizer for text from outside, and the wording of counts."""

import re

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # cursor movement, colour, modes
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # titles, links and other strings
    r"|\x1b[ -/]*[0-~]"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]+")
_CONTROLS_BUT_RETURN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]+")
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_UNUSUAL = re.compile(r"[^\n\t -~]")


def encodable(text: str) -> str:
    """Replace lone surrogates, which no log or request can hold; nothing else changes."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def clean(text: str) -> str:
    """Remove terminal codes and control characters; a redrawn line keeps only its last state."""
    if _CONTROLS.search(text):
        text = _CONTROLS_BUT_RETURN.sub("", _ESCAPES.sub("", text))
        if "\r" in text:
            text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return encodable(text)


def visible(text: str) -> str:
    """Spell out every character that would otherwise hide, or hide its neighbours."""
    return _UNUSUAL.sub(lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)


def one_line(text: str, width: int) -> str:
    """The start of `text` as a single clean line of at most `width` characters."""
    start = text.lstrip()
    line = " ".join(clean(start[: width * 8]).split())
    return line if len(line) <= width and len(start) <= width * 8 else line[: width - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
