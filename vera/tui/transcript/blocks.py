"""The things that a transcript lists. Each says which parts it is made of, folded or not, only when asked."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vera.diffs import line_counts
from vera.text import one_line, plural, visible
from vera.tui.transcript.diffs import diff_parts
from vera.tui.transcript.parts import GAP, LIMIT, Heading, Part, Words, words
from vera.tui.transcript.splitter import Splitter

if TYPE_CHECKING:
    from vera.messages.entries import ResultEntry, UserEntry

MESSAGE_LINES = 20
DIFF_LINES = 14
OUTPUT_LINES = 3
FILES_NAMED = 3
_LINE_LENGTH = 160  # what a folded view allows for each of its lines
_LEVELS = {"info": ("•", ""), "warning": ("!", "warning"), "error": ("✗", "error")}


class TranscriptBlock:
    is_step = False  # steps that follow each other have no blank line between them
    folds = False
    has_diff = False

    def __init__(self, *texts: str) -> None:
        self._texts = list(texts)
        self.spaced = True
        self.flipped = False  # folded or unfolded on its own, against the rest
        self._made: tuple[bool, Sequence[Part]] | None = None

    @property
    def text(self) -> str:
        """What a search looks through."""
        if len(self._texts) != 1:
            self._texts = ["".join(self._texts)]
        return self._texts[0]

    def add(self, text: str) -> None:
        self._texts.append(text)
        self._made = None

    def parts(self, unfolded: bool) -> Sequence[Part]:
        if not self._made or self._made[0] != unfolded:
            self._made = unfolded, [GAP, *self.make(unfolded)] if self.spaced else self.make(unfolded)
        return self._made[1]

    def make(self, unfolded: bool) -> list[Part]:
        raise NotImplementedError


def _head(text: str, lines: int, keys: str = "Ctrl+O") -> tuple[str, list[Part]]:
    """The start of `text`, and a line that says how much is left out."""
    start = "\n".join(text[: lines * _LINE_LENGTH].split("\n")[:lines])
    rest = text.count("\n", len(start))
    if len(start) == len(text):
        return start, []
    return start, [Words(f"… {plural(rest, 'more line') if rest else 'more'} ({keys})", "muted")]


def _tail(text: str) -> Words:
    lines = text[-LIMIT:].rstrip().split("\n")[-OUTPUT_LINES:]
    return Words("\n".join(line if len(line) <= _LINE_LENGTH else line[:_LINE_LENGTH] + "…" for line in lines), "muted")


class Fixed(TranscriptBlock):
    def __init__(self, *parts: Part) -> None:
        super().__init__("\n".join(part.text for part in parts))
        self._parts = parts

    def make(self, unfolded: bool) -> list[Part]:
        return list(self._parts)


def notice(text: str, level: str = "info") -> TranscriptBlock:
    mark, style = _LEVELS[level]
    return Fixed(*words(text, style, mark, style or "accent"))


def aside(text: str) -> TranscriptBlock:
    """A quiet line among the steps."""
    block = Fixed(Words(text, "muted", "+", "muted"))
    block.is_step = True
    return block


class SentMessage(TranscriptBlock):
    """What the user sent, with its files and images, or a `!command` with its output."""

    def __init__(self, entry: "UserEntry") -> None:
        super().__init__("\n".join([entry.text, *(attachment.text for attachment in entry.attachments)]))
        self._entry = entry
        self.folds = bool(entry.attachments or _head(entry.text, MESSAGE_LINES)[1])

    def make(self, unfolded: bool) -> list[Part]:
        entry = self._entry
        text, more = (entry.text, []) if unfolded else _head(entry.text, MESSAGE_LINES)
        parts = words(text, "band", "›", "primary") + more
        for attachment in entry.attachments:
            body = attachment.text.rstrip()
            if entry.origin != "shell":
                size = plural(body.count("\n") + 1, "line")
                parts.append(
                    Heading("+", "muted", "", attachment.name, f"capped to {size}" if attachment.saved else size)
                )
            if unfolded or entry.origin == "shell":
                body, more = (body, []) if unfolded else _head(body, MESSAGE_LINES)
                parts += words(body, "muted") + more
        return parts + [Heading("+", "muted", "", "image", f"{image.width}×{image.height}") for image in entry.images]


class Markdown(TranscriptBlock):
    """Markdown that may still be arriving."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self._splitter: Splitter | None = None
        self._fed = 0

    def make(self, unfolded: bool) -> list[Part]:
        self._splitter = self._splitter or Splitter()
        self._splitter.feed(self.text[self._fed :])
        self._fed = len(self.text)
        return self._splitter.parts()


class Reasoning(TranscriptBlock):
    is_step = folds = True

    def make(self, unfolded: bool) -> list[Part]:
        size = plural(self.text.strip().count(" ") + 1, "word")
        heading = Words(f"Reasoning, {size}", "aside", "▾" if unfolded else "▸", "muted")
        return [heading, *words(self.text.strip(), "aside")] if unfolded else [heading]


class Result(TranscriptBlock):
    is_step = folds = True

    def __init__(self, entry: "ResultEntry", folder: Path) -> None:
        super().__init__("\n".join((entry.subject, *entry.steps, entry.diff or entry.text)))
        self._entry, self._folder = entry, folder
        self.has_diff = bool(entry.diff)

    def make(self, unfolded: bool) -> list[Part]:
        entry = self._entry
        mark = ("✗", "error") if entry.is_error else ("✓", "success")
        if entry.outcome != "ran":
            mark = ("⊘", "muted")
        heading = Heading(*mark, entry.name, one_line(entry.subject, 300), self._note())
        return [heading, *(self._whole() if unfolded else self._brief())]

    @property
    def _is_edit(self) -> bool:
        """Its diff says all that its text does."""
        return self.has_diff and self._entry.effect != "ran" and not self._entry.steps

    def _whole(self) -> list[Part]:
        entry = self._entry
        parts = words(entry.subject) if len(entry.subject) > 50 or "\n" in entry.subject else []
        parts += (Heading("", "", "", f"· {step}") for step in entry.steps)
        if not self._is_edit:
            parts += words(entry.text.rstrip("\n"), "muted")
            parts += (Words(change, "secondary") for change in self._changes(len(entry.changes)))
        return parts + diff_parts(entry.subject, entry.diff)

    def _brief(self) -> list[Part]:
        entry, text = self._entry, self._entry.text.rstrip("\n")
        if entry.outcome == "skipped":
            return []
        if self._is_edit:
            start, more = _head(entry.diff.rstrip("\n"), DIFF_LINES, "Ctrl+O unfolds · Ctrl+T full screen")
            return diff_parts(entry.subject, start) + more
        parts: list[Part] = []
        if entry.outcome == "refused":
            start, more = _head(entry.reason or text, OUTPUT_LINES)
            parts = [Words(start, "muted"), *more]
        elif entry.effect == "ran" and text:
            parts = [_tail(text)]
        elif entry.is_error:
            start, more = _head(text, OUTPUT_LINES)
            parts = [Words(start, "error"), *more]
        if changes := self._changes(FILES_NAMED):
            others = len(entry.changes) - len(changes)
            parts.append(Words(", ".join(changes) + (f" and {others:,} more" if others else ""), "secondary"))
        return parts

    def _changes(self, most: int) -> list[str]:
        """What became of the first files that the call changed."""
        told = []
        for change in self._entry.changes[:most]:
            verb = "created" if change.before is None else "deleted" if change.after is None else "changed"
            told.append(f"{verb} {visible(os.path.relpath(self._folder / change.path, self._folder))}")
        return told

    def _note(self) -> str:
        entry = self._entry
        if entry.outcome != "ran":
            return entry.outcome
        if entry.diff:
            return "+{:,} −{:,}".format(*line_counts(entry.diff))
        if entry.images:
            return plural(len(entry.images), "image")
        if entry.steps:
            return plural(len(entry.steps), "step")
        lines = entry.text.rstrip("\n").count("\n") + 1
        size = plural(lines, "line") if lines > 1 else ""
        if entry.span:
            size = f"lines {entry.span[0]:,}–{entry.span[1]:,}"
        return ", ".join(filter(None, (size, "capped" if entry.saved else "")))


class Running(TranscriptBlock):
    """A call in progress, with the end of its output or its subagent's latest steps."""

    is_step = folds = True

    def __init__(self, name: str, subject: str) -> None:
        super().__init__()
        self._name, self._subject = name, subject

    def add(self, text: str) -> None:
        super().add(text[-LIMIT:])
        self._texts = [self.text[-LIMIT:]]

    def make(self, unfolded: bool) -> list[Part]:
        heading = Heading("○", "accent", self._name, one_line(self._subject, 300))
        if not self.text.strip():
            return [heading]
        return [heading, Words(self.text.rstrip(), "muted") if unfolded else _tail(self.text)]


class Receipt(TranscriptBlock):
    """A trim, summary or restore in one line; it opens to show what the model now sees."""

    folds = True

    def __init__(self, headline: str, detail: Callable[[], str], summary: str = "") -> None:
        super().__init__(f"{headline}\n{summary}")
        self._headline, self._detail = headline, detail

    def make(self, unfolded: bool) -> list[Part]:
        heading = Words(self._headline, "secondary", "▾" if unfolded else "▸", "secondary")
        return [heading, *words(self._detail(), "muted")] if unfolded else [heading]
