"""The drawings of /context, as lines of text. Each reads without colour too."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from textual.content import Content

from vera.config.units import round_size
from vera.context.report import CATEGORIES, Point, Report
from vera.tui.text import FAINT, MUTED, cell, lines, plain

RESERVE, FREE = "Reply reserve", "Free"
_COLOURS = ("$secondary 60%", "$secondary", "$warning", "$success", "$primary", "$accent 55%", "$accent", "$error")
_TRACK = "$foreground 25% on $foreground 7%"
_TEXTURES = "▚▌▞▀▓▄▒▐"
_MARKS = {  # the first that falls in a column is the one shown
    "summary": ("▲", "summary", "$warning"),
    "mechanical": ("▲", "summary", "$warning"),
    "restore": ("↺", "restore", "$success"),
    "trim": ("△", "trim", "$accent"),
}
_WIDEST_POINT = 3
_AXIS = 6  # columns for the labels of the history's scale

Ink = tuple[str, str]  # a character and its style


def inks(*, colour: bool) -> dict[str, Ink]:
    """How each part of the window is drawn."""
    used = zip("█" * len(CATEGORIES) if colour else _TEXTURES, _COLOURS, strict=True)
    return dict(zip(CATEGORIES, used, strict=True)) | {RESERVE: ("░", "$foreground 35%"), FREE: ("·", _TRACK)}


def swatch(ink: Ink) -> Content:
    character, style = ink
    return plain("■" if character == "█" else character, style).pad_right(1)


def _line(cells: Sequence[Ink]) -> Content:
    runs = groupby(cells, key=lambda ink: ink[1])
    return Content.assemble(*(("".join(character for character, _ in run), style) for style, run in runs))


def apportion(sizes: Sequence[int], width: int) -> list[int]:
    """Columns for each size that add up to `width`, with at least one for whatever is not empty."""
    total = max(sum(sizes), 1)
    exact = [size * width / total for size in sizes]
    columns = [max(round(share), size > 0) for share, size in zip(exact, sizes, strict=True)]
    columns[columns.index(max(columns))] += width - sum(columns)
    return columns


def gauge(report: Report, ink: dict[str, Ink], width: int) -> Content:
    """The whole window as one stacked bar, over the marks at which Vera trims and summarizes."""
    policy = report.policy
    parts = {**report.categories, FREE: report.free, RESERVE: report.reserve}
    columns = apportion(list(parts.values()), width)
    bar = [ink[name] for name, count in zip(parts, columns, strict=True) for _ in range(count)]
    marks = [("trim", policy.trim_at)] if policy.trim_at else []  # lean trims at any size
    if policy.auto:
        marks.append(("summary", policy.trigger))
    ruler = [" "] * width
    places = [min(tokens * width // sum(parts.values()), width - 1) for _, tokens in marks]
    for place in places:
        ruler[place] = "▴"
    for (name, tokens), place in zip(marks, places, strict=True):
        share = f"{tokens / policy.working_window:.0%}"
        _label(ruler, place, f"{name} {share}", share)
    return lines(_line(bar), plain("".join(ruler), MUTED))


def _label(ruler: list[str], place: int, *labels: str) -> None:
    """Write the first of `labels` that finds free room on either side of `place`."""
    for label in labels:
        for text, start in ((f" {label}", place + 1), (f"{label} ", place - len(label) - 1)):
            if start >= 0 and ruler[start : start + len(text)] == [" "] * len(text):
                ruler[start : start + len(text)] = text
                return


def breakdown(report: Report, ink: dict[str, Ink], width: int) -> list[Content]:
    """A row for each category. Bars compare the categories in use with each other."""
    parts = {**report.categories, RESERVE: report.reserve, FREE: report.free}
    digits, room = len(f"{max(parts.values()):,}"), max(report.categories.values())
    length = max(width - digits - 26, 0)
    rows = []
    for name, tokens in parts.items():
        character, colour = ink[name]
        used = name in report.categories
        style = "" if tokens and used else MUTED
        share = tokens / sum(parts.values())
        halves = max(round(2 * length * tokens / room), tokens > 0) if used and length else 0
        rows.append(
            Content.assemble(
                swatch((character, colour if tokens else FAINT)),
                (f"{name:<17}{tokens:>{digits},}", style),
                cell("" if not tokens else "<1%" if share < 0.005 else f"{share:.0%}", 5, MUTED, "right"),
                "  ",
                ("━" * (halves // 2) + "╸" * (halves % 2), colour),
            ).truncate(width, pad=True)
        )
    return rows


def _columns(points: Sequence[Point], width: int) -> list[tuple[int, str]]:
    """The peak and the mark of each column. Few points take several columns each, and many share one."""
    columns, used = [], min(width, _WIDEST_POINT * len(points))
    for column in range(used):
        start, end = (-(-at * len(points) // used) for at in (column, column + 1))
        marks = {point.mark for point in points[start:end]}
        peak = max(point.tokens for point in points[start:end] or points[start - 1 : start])
        columns.append((peak, next((mark for mark in _MARKS if mark in marks), "")))
    return columns + [(0, "")] * (width - used)


def history(report: Report, width: int, height: int) -> list[Content]:
    """The size of each request, oldest first, over an axis that marks the compactions, and their count."""
    policy, points = report.policy, report.history
    columns = _columns(points, max(width - _AXIS, 1))
    peak = max(tokens for tokens, _ in columns)
    top = max(peak, policy.working_window) if 3 * peak > policy.working_window else 2 * peak
    levels = max(height - 2, 1)
    trigger_level = policy.trigger * levels // top if policy.auto else None
    rows = []
    for level in reversed(range(levels)):
        blank = ("╌", FAINT) if level == trigger_level else (" ", "")
        eighths = (max(round(8 * levels * tokens / top), tokens > 0) - 8 * level for tokens, _ in columns)
        area = [("▁▂▃▄▅▆▇█"[min(filled, 8) - 1], "$primary 65%") if filled > 0 else blank for filled in eighths]
        scale = policy.trigger if level == trigger_level else top if level == levels - 1 else 0
        rows.append(cell(round_size(scale) if scale else "", _AXIS - 1, MUTED, "right").pad_right(1) + _line(area))
    axis = [(_MARKS[mark][0], _MARKS[mark][2]) if mark else ("─", FAINT) for _, mark in columns]
    return [*rows, _line(axis).pad_left(_AXIS), _legend(points, width)]


def _legend(points: Sequence[Point], width: int) -> Content:
    """It starts under the axis if there is room, and leaves the counts out if there is none for them."""
    kinds = Counter(_MARKS[point.mark] for point in points if point.mark in _MARKS)
    names = [plain(f"{sign} ", colour) + plain(name, MUTED) for sign, name, colour in kinds]
    counted = (name + plain(f" ×{count:,}", MUTED) for name, count in zip(names, kinds.values(), strict=True))
    legend = Content("  ").join(counted) or plain("nothing compacted yet", MUTED)
    if legend.cell_length > width:
        legend = Content("  ").join(names)
    return legend.pad_left(max(min(_AXIS, width - legend.cell_length), 0))
