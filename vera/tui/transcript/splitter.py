"""Cuts Markdown into parts as it streams in, so that only the last one is ever drawn again."""

import re
from copy import copy

from vera.text import clean
from vera.tui.transcript.parts import GAP, LIMIT, Code, Part, Prose

_MARKER = r"(?:[-*+]|\d{1,9}[.)]) +"
_LIST_ITEM = re.compile(rf" *{_MARKER}")
_FENCE = re.compile(rf"(?P<lead> *(?:{_MARKER})?)(?P<fence>`{{3,}}(?!.*`)|~{{3,}}) *(?P<language>[\w+#-]*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[-|: ]+")


class Splitter:
    """The parts depend on the text alone, never on how it was cut into deltas."""

    def __init__(self) -> None:
        self._done: list[Part] = []
        self._rest = ""  # a line that has not ended
        self._lines: list[str] = []  # of the open part
        self._size = 0
        self._indent = 0
        self._fence = ""
        self._language: str | None = None  # None in prose
        self._in_list = False
        self._wants_gap = False

    def feed(self, text: str) -> None:
        text, start = self._rest + text, 0
        while (end := text.find("\n", start, start + LIMIT)) >= 0 or len(text) - start >= LIMIT:
            if end < 0:
                end = text.rfind(" ", start + LIMIT // 2, start + LIMIT)
            self._take(text[start : end if end >= 0 else start + LIMIT])
            start = end + 1 if end >= 0 else start + LIMIT
        self._rest = text[start:]

    def parts(self) -> list[Part]:
        """Everything so far, as if the text ended here."""
        ending = copy(self)
        ending._done, ending._lines = self._done.copy(), self._lines.copy()
        if self._rest:
            ending._take(self._rest)
        ending._close()
        return ending._done

    def _take(self, line: str) -> None:
        line = clean(line).expandtabs(4)
        indent = len(line) - len(line.lstrip(" "))
        if self._fence:
            self._take_fenced(line, indent)
        elif not line.strip():
            self._close()
            self._wants_gap = True
        elif opening := _FENCE.match(line):
            if opening["lead"].strip():
                self._take_prose(opening["lead"], indent)
            self._close()
            self._fence, self._language, self._indent = opening["fence"], opening["language"], len(opening["lead"])
            self._wants_gap = True
        else:
            self._take_prose(line, indent)

    def _take_fenced(self, line: str, indent: int) -> None:
        bare = line.strip()
        if bare.startswith(self._fence) and not bare.strip(self._fence[0]) and indent < self._indent + 4:
            self._close()
            self._fence, self._wants_gap = "", True
            return
        # Highlighting starts afresh in each part, so a cut before a top-level statement is least likely to show.
        at_top_level = bare and indent <= self._indent and self._lines[-1:] == [""]
        if self._size > (LIMIT // 2 if at_top_level else LIMIT):
            self._close()
        self._add(line[min(indent, self._indent) :])

    def _take_prose(self, line: str, indent: int) -> None:
        if indent < self._indent:
            self._close()
        elif self._size > LIMIT:
            is_table = len(self._lines) > 2 and _TABLE_RULE.fullmatch(self._lines[1])
            head = self._lines[:2] if is_table else []
            self._close()
            self._lines = head
            self._wants_gap = bool(head)
        if not self._lines:
            self._in_list = self._in_list and indent > 0
            is_code = indent >= 4 and not self._in_list
            self._indent, self._language = (4, "") if is_code else (indent, None)
        if self._language is None and _LIST_ITEM.match(line):
            self._in_list = True
        self._add(line[self._indent :])

    def _add(self, line: str) -> None:
        self._lines.append(line)
        self._size += len(line) + 1

    def _close(self) -> None:
        if not self._lines:
            return
        if self._wants_gap and self._done:
            self._done.append(GAP)
        text = "\n".join(self._lines)
        if self._language is None:
            self._done.append(Prose(text, self._indent))
        else:
            self._done.append(Code(text, self._language, self._indent if self._fence else 0))
        self._lines, self._size, self._wants_gap = [], 0, False
