"""JSON with comments and trailing commas: reading it, and changing values while every comment stays."""

import json
import re
from collections import Counter
from typing import Any

from msgspec import Struct

_SPACE = re.compile(r"\s*")
_COLON = re.compile(r"\s*:\s*")
_INDENT = re.compile(r"[ \t]*")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f'the key "{repeated[0]}" is given twice; keep one')
    return dict(pairs)


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def parse(text: str) -> Any:
    """An empty object for a text that holds nothing, or JSONDecodeError with the true line and column."""
    try:
        return _DECODER.decode(text)  # plain JSON need not wait for the lexer to load
    except json.JSONDecodeError:
        plain = _Source(text).plain
        return _DECODER.decode(plain) if plain.strip() else {}


def updated(text: str, new: dict[str, Any]) -> str:
    """The object in `text`, changed only where it differs from `new`."""
    if not _Source(text).plain.strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    return _updated(text, [], parse(text), new)


def _updated(text: str, path: list[str], old: dict[str, Any], new: dict[str, Any]) -> str:
    for key, value in new.items():
        if key not in old:
            text = _Source(text).adding(path, key, value)
        elif isinstance(value, dict) and isinstance(old[key], dict):
            text = _updated(text, [*path, key], old[key], value)
        elif json.dumps(value) != json.dumps(old[key]):  # to Python, 1 equals true
            text = _Source(text).replacing(path, key, value)
    for key in old.keys() - new.keys():
        text = _Source(text).removing(path, key)
    return text


class _Member(Struct, frozen=True):
    """Offsets in the text."""

    start: int
    value: int
    end: int
    comma: int | None


class _Source:
    def __init__(self, text: str) -> None:
        from pygments.lexers.data import JsonLexer
        from pygments.token import Comment, Punctuation, Whitespace

        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._comments: dict[int, str] = {}
        self._trailing_commas: set[int] = set()
        plain, previous, previous_at = list(text), "", 0
        lexer: Any = JsonLexer()  # this method has no type stub
        for start, kind, token in lexer.get_tokens_unprocessed(text.replace("\r", "\n")):
            if kind in Comment:
                self._comments[start] = text[start : start + len(token)]
                plain[start : start + len(token)] = re.sub(r"\S", " ", self._comments[start])
            elif kind in Punctuation:
                for at, mark in enumerate(token, start):
                    if mark in "]}" and previous == ",":
                        self._trailing_commas.add(previous_at)
                        plain[previous_at] = " "
                    previous, previous_at = "" if previous + mark in ("{,", "[,") else mark, at
            elif kind not in Whitespace:
                previous = ""
        self.plain = "".join(plain)  # standard JSON, with everything at the same offset

    def _past(self, pattern: re.Pattern[str], at: int) -> int:
        return found.end() if (found := pattern.match(self.plain, at)) else at

    def _object(self, path: list[str]) -> tuple[int, dict[str, _Member], int]:
        """Where the object at `path` opens, its members, and where it closes."""
        opening = self._object(path[:-1])[1][path[-1]].value if path else self._past(_SPACE, 0)
        members, at = {}, self._past(_SPACE, opening + 1)
        while self.plain[at] != "}":
            key, colon = _DECODER.raw_decode(self.plain, start := at)
            _, end = _DECODER.raw_decode(self.plain, value := self._past(_COLON, colon))
            at = self._past(_SPACE, end)
            if self.plain[at] == ",":
                members[key] = _Member(start, value, end, at)
                at = self._past(_SPACE, at + 1)
            else:
                members[key] = _Member(start, value, end, min(self._trailing_commas & {*range(end, at)}, default=None))
        return opening, members, at

    def _indent(self, at: int) -> str:
        """That of the line on which `at` lies."""
        start = self._text.rfind("\n", 0, at) + 1
        return found[0] if (found := _INDENT.match(self._text, start)) else ""

    def _written(self, value: Any, indent: str) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", self._newline + indent)

    def _comments_within(self, start: int, end: int) -> str:
        ending = self._newline + self._indent(start)
        return "".join(comment + ending for at, comment in self._comments.items() if start <= at < end)

    def replacing(self, path: list[str], key: str, value: Any) -> str:
        member = self._object(path)[1][key]
        written = self._comments_within(member.value, member.end) + self._written(value, self._indent(member.start))
        return self._text[: member.value] + written + self._text[member.end :]

    def adding(self, path: list[str], key: str, value: Any) -> str:
        text, (opening, members, closing) = self._text, self._object(path)
        last, name = next(reversed(members.values()), None), json.dumps(key, ensure_ascii=False)
        if last and "\n" not in text[opening:closing]:
            return f"{text[: last.end]}, {name}: {json.dumps(value, ensure_ascii=False)}{text[last.end :]}"
        indent = self._indent(last.start) if last else self._indent(opening) + "  "
        line = f"{self._newline}{indent}{name}: {self._written(value, indent)}"
        before = text[:closing].rstrip()  # a comment beside the last member stays beside it
        after = text[len(before) :]
        if last and last.comma is None:
            before = f"{before[: last.end]},{before[last.end :]}"
        elif last:
            line += ","
        if not last and "\n" not in text[opening:closing]:
            after = self._newline + self._indent(opening) + text[closing:]
        return before + line + after

    def removing(self, path: list[str], key: str) -> str:
        members = self._object(path)[1]
        member = members.pop(key)
        before, after = self._text[: member.start], self._text[member.end :]
        if member.comma is not None:
            after = self._text[member.end : member.comma] + self._text[member.comma + 1 :]
        elif members and (comma := next(reversed(members.values())).comma):
            before = before[:comma] + before[comma + 1 :]
        before, after = before + self._comments_within(member.start, member.end), after.lstrip(" \t")
        if after.startswith(self._newline):
            before = before.rstrip(" \t").removesuffix(self._newline)  # leave no empty line
        return before + after
