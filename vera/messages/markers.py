"""The markers that Vera puts in place of text that it left out. They are written and recognized only here."""

import re

_MARKER = re.compile(
    r"\[trimmed(?:: [^\n]*)?; recall id=\d+(?: to \d+)?\]"
    r"|\[cut (?:lines \d+-\d+|the middle)(?:; [^\]\n]*)?\]"
    r"|\[from line \d+(?:; [^\]\n]*)?\]"
    r"|\[lines \d+-\d+ of \d+(?:; [^\]\n]*)?\]"
)
_LONGEST = 2000  # characters; longer lines are not searched, which keeps the search linear


def trimmed(entry_id: int, about: str = "", last_id: int | None = None) -> str:
    """Stands for an entry, or for all from `entry_id` to `last_id`. `about` is one line."""
    ids = f"{entry_id} to {last_id}" if last_id else str(entry_id)
    return f"[trimmed: {about}; recall id={ids}]" if about else f"[trimmed; recall id={ids}]"


def cut(first: int, last: int, where: str = "") -> str:
    """Stands for lines that the cap left out of an output. `where` says where all of it is."""
    what = f"lines {first}-{last}" if first <= last else "the middle"
    return f"[cut {what}; {where}]" if where else f"[cut {what}]"


def part_of_file(first: int, last: int, lines_in_file: int, *, stopped_early: bool = False) -> str:
    """Ends a read of less than a whole file."""
    go_on = f"; go on with offset={last + 1}" if stopped_early else ""
    return f"[lines {first}-{last} of {lines_in_file}{go_on}]"


def from_line(first: int, *, is_doubtful: bool) -> str:
    """Opens an excerpt from a file."""
    return f"[from line {first}; may be outdated]" if is_doubtful else f"[from line {first}]"


def markers_in(text: str) -> list[str]:
    """The markers that end a line of `text`, where a model that imitates its own history would put them."""
    endings = (line.rstrip()[-_LONGEST:] for line in text.split("\n"))
    return [
        found[0]
        for ending in endings
        if ending.endswith("]")
        for found in _MARKER.finditer(ending)
        if found.end() == len(ending)
    ]
