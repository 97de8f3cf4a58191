"""Text for widgets. Whatever passes through here is cleaned and is never read as markup."""

import time
from pathlib import Path
from typing import Literal

from textual.content import Content

from vera.text import clean, one_line

MUTED = "$text-muted"
FAINT = "$foreground 22%"
NOTHING = Content()


def plain(text: str, style: str = "") -> Content:
    return Content.styled(clean(text), style) if style else Content(clean(text))


def cell(text: str, width: int, style: str = "", align: Literal["left", "right"] = "left") -> Content:
    """One line of exactly `width` columns."""
    width = max(width, 1)
    content = plain(one_line(text, width), style).truncate(width, ellipsis=True)
    gap = width - content.cell_length
    return content.pad_left(gap) if align == "right" else content.pad_right(gap)


def ticked(name: str, current: bool, width: int = 20) -> Content:
    """The name of a choice, marked if it is the one in use."""
    return cell(f"{name} ✓", width, "$accent") if current else cell(name, width)


def answer(key: str, text: str) -> Content:
    """One of a prompt's choices."""
    return plain(key, "bold $primary") + plain(f" {text}")


def spread(left: Content, right: Content, width: int) -> Content:
    """`left` and `right` at either end of a line. If they do not fit, `left` gives way."""
    return left.truncate(max(width - right.cell_length - 2, 1), ellipsis=True, pad=True).pad_right(2) + right


def lines(*parts: Content) -> Content:
    return Content("\n").join(parts)


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


def short_path(folder: Path) -> str:
    home = Path.home()
    return str(Path("~", folder.relative_to(home)) if folder.is_relative_to(home) else folder)


def matches(typed: str, text: str) -> bool:
    """Whether `text` holds every typed word, in any order and case."""
    folded = text.casefold()
    return all(word in folded for word in typed.casefold().split())
