"""Follows the text that edits wrote through the changes that came after them. It reads only the log."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from vera.context.compaction.notes import shown_path
from vera.context.compaction.tuning import CHANGES_FOLLOWED
from vera.diffs import CUT_SHORT, DiffLine, FileHeader, Hunk, read_diff
from vera.messages.entries import AssistantEntry, ChangeEntry, Entry, ResultEntry


class Passage(NamedTuple):
    path: str
    first: int  # the number of its first line
    lines: tuple[str, ...]
    writer: int  # the id of the reply

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


class _File:
    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self.is_being_edited = False
        self._seen: set[str] = set()  # stripped lines; the model may not be allowed to read any others

    def take_read(self, read: ResultEntry) -> None:
        self._seen.update(map(str.strip, read.text.split("\n")))
        if read.whole:  # it shows what was changed from outside
            self.passages = [passage for passage in self.passages if passage.text in read.text]

    def take_hunk(self, path: str, hunk: list[DiffLine], given: set[str], writer: int) -> None:
        """`given` holds the lines of the call, which may be only parts of the file's."""
        self.passages = [part for passage in self.passages for part in _left_by(hunk, passage)]
        self._seen.update(given.intersection(line.text.strip() for line in hunk))
        if all(line.text.strip() in self._seen for line in hunk if line.sign == "-"):
            self._seen.update(line.text.strip() for line in hunk if line.sign == "+")
        after = (line for line in hunk if line.sign != "-")
        for is_seen, group in groupby(after, lambda line: line.text.strip() in self._seen):
            lines = list(group)
            if is_seen:
                self.passages += _worded(Passage(path, lines[0].number, tuple(line.text for line in lines), writer))


def current_passages(live: Sequence[Entry], folder: str, *, edited_since: int) -> list[Passage]:
    """What is left of the text that was written, oldest first, in the files that were edited after a given entry."""
    files: defaultdict[str, _File] = defaultdict(_File)
    for reply, entry in _reads_and_changes(live):
        if isinstance(entry, ResultEntry) and entry.effect == "read":
            files[entry.subject].take_read(entry)
            continue
        is_followed = isinstance(entry, ResultEntry) and entry.effect == "changed" and _has_whole_diff(entry)
        if isinstance(entry, ResultEntry) and is_followed:
            given = set(_lines_given([call.parsed() for call in reply.calls if call.id == entry.call_id]))
            for path, hunk in _hunks(entry):
                files[path].take_hunk(path, hunk, given, reply.id)
                files[path].is_being_edited |= entry.id > edited_since and not entry.whole
        for change in entry.changes:
            if change.after is None or not is_followed:  # nobody has seen what a command or a subagent made of it
                files.pop(shown_path(change.path, folder), None)
    passages = (passage for file in files.values() if file.is_being_edited for passage in file.passages)
    return sorted(passages, key=lambda passage: passage.writer)


def _reads_and_changes(live: Sequence[Entry]) -> Sequence[tuple[AssistantEntry, ResultEntry | ChangeEntry]]:
    """The latest ones, each with the reply that it followed."""
    found: deque[tuple[AssistantEntry, ResultEntry | ChangeEntry]] = deque(maxlen=CHANGES_FOLLOWED)
    reply = AssistantEntry()
    for entry in live:
        match entry:
            case AssistantEntry():
                reply = entry
            case ResultEntry(effect="read", is_error=False) | ResultEntry(changes=[_, *_]) | ChangeEntry():
                found.append((reply, entry))
    return found


def _has_whole_diff(result: ResultEntry) -> bool:
    return bool(result.diff) and not result.diff.endswith(CUT_SHORT)


def _lines_given(arguments: object) -> Iterator[str]:
    """Stripped, since an edit's indentation may be fitted; and also without a first character, as in a patch."""
    if isinstance(arguments, str):
        for line in arguments.split("\n"):
            yield from (line.strip(), line[1:].strip())
    elif isinstance(arguments, dict | list):
        for part in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _lines_given(part)


def _hunks(result: ResultEntry) -> Iterator[tuple[str, list[DiffLine]]]:
    path = result.subject
    for section in read_diff(result.diff):
        if isinstance(section, FileHeader):
            path = section.new or section.old
        elif isinstance(section, Hunk):
            yield path, [line for line in section.lines if line.sign != "\\"]


def _left_by(hunk: list[DiffLine], passage: Passage) -> Iterator[Passage]:
    """The parts of a passage that a later hunk does not cover."""
    before = tuple(line.text for line in hunk if line.sign != "+")
    after = [line.number for line in hunk if line.sign != "-"]
    growth, start = len(after) - len(before), 0
    for covered in (*_overlaps(passage.lines, before), slice(len(passage.lines), None)):
        first = passage.first + start
        if after and first > after[0]:
            first += growth
        yield from _worded(passage._replace(first=first, lines=passage.lines[start : covered.start]))
        start = covered.stop


def _overlaps(lines: tuple[str, ...], other: tuple[str, ...]) -> Iterator[slice]:
    """Each place in `lines` that `other` could cover. Line numbers would not do, as a file may change from outside."""
    if set(filter(_has_words, other)).isdisjoint(lines):
        return
    for shift in range(1 - len(other), len(lines)):
        start, stop = max(shift, 0), min(shift + len(other), len(lines))
        is_same = lines[start] == other[start - shift] and lines[start:stop] == other[start - shift : stop - shift]
        if is_same and any(map(_has_words, lines[start:stop])):
            yield slice(start, stop)


def _has_words(line: str) -> bool:
    return any(map(str.isalnum, line))


def _worded(passage: Passage) -> Iterator[Passage]:
    """The passage, unless it is only blank lines and brackets."""
    if any(map(_has_words, passage.lines)):
        yield passage
