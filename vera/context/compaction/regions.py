"""Follows the regions that edits wrote through the changes that came after them. It reads only the log."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from vera.context.compaction.notes import shown_path
from vera.context.compaction.tuning import REGIONS_FOLLOWED
from vera.diffs import CUT_SHORT, DiffLine, FileHeader, Hunk, read_diff
from vera.messages.entries import AssistantEntry, ChangeEntry, Entry, ResultEntry

Lines = tuple[str, ...]
History = list[tuple[AssistantEntry, ResultEntry]]
_WORD = re.compile(r"[^\W_]")


class Region(NamedTuple):
    path: str
    first: int  # the number of its first line
    lines: Lines
    writer: int  # the id of the reply
    is_doubtful: bool = False  # the file has been changed from outside since

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


class _File:
    def __init__(self, path: str) -> None:
        self.path = path
        self.regions: list[Region] = []
        self.taken: list[int] = []  # the ids of the results so far
        self._digest: str | None = None
        self._seen: set[str] = set()  # stripped lines; the model may not be allowed to read any others

    def take(self, reply: AssistantEntry, result: ResultEntry, folder: str) -> None:
        self.taken.append(result.id)
        if result.effect == "read":
            self._take_read(result)
            return
        for change in result.changes:
            if shown_path(change.path, folder) == self.path:
                self._take_digests(change.before, change.after)
        given = set(_lines_given([call.parsed() for call in reply.calls if call.id == result.call_id]))
        for path, hunk in _hunks(result):
            if path == self.path:
                self._take_hunk(hunk, given, reply.id)

    def _take_digests(self, found: str | None, left: str | None) -> None:
        if found != self._digest:
            self.regions = [region._replace(is_doubtful=True) for region in self.regions]
        self._digest = left

    def _take_read(self, read: ResultEntry) -> None:
        self._take_digests(read.digest, read.digest)
        first, last = read.span or (1, 0)
        lines = tuple(read.text.split("\n")[: last - first + 1])
        self._seen.update(map(str.strip, lines))
        regions, self.regions, worded = self.regions, [], _worded(lines)
        for region in regions:
            if not region.is_doubtful or (worded.isdisjoint(region.lines) and not read.whole):
                self.regions.append(region)
            elif (at := f"\n{read.text}\n".find(f"\n{region.text}\n")) >= 0:
                self.regions.append(region._replace(first=first + read.text.count("\n", 0, at), is_doubtful=False))
            elif not read.whole:
                agrees = any(_overlaps(region.lines, lines))
                self.regions += [region] if agrees else _without(region, _other_version(region.lines, lines))

    def _take_hunk(self, hunk: list[DiffLine], given: set[str], writer: int) -> None:
        """`given` holds the lines of the call, which may be only parts of the file's."""
        before = tuple(line.text for line in hunk if line.sign != "+")
        after = [line for line in hunk if line.sign != "-"]
        worded, start, growth = _worded(before), after[0].number if after else 0, len(after) - len(before)
        left = (part for region in self.regions for part in _uncovered(region, before, worded))
        regions = [part._replace(first=part.first + growth) if part.first > start else part for part in left]

        self._seen.update(given.intersection(line.text.strip() for line in hunk))
        removed = {line.text.strip() for line in hunk if line.sign == "-"}
        if removed and removed <= self._seen:
            self._seen.update(line.text.strip() for line in hunk if line.sign == "+")
        for is_seen, group in groupby(after, lambda line: line.text.strip() in self._seen):
            run = list(group)
            if is_seen and _worded(lines := tuple(line.text for line in run)):
                regions.append(Region(self.path, run[0].number, lines, writer))
        self.regions = regions[-REGIONS_FOLLOWED:]


class RegionFollower:
    """Keeps its work, so that each pass has only the new entries to go through."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}

    def regions(self, live: Sequence[Entry], folder: str, *, recent_from: int, upto: float) -> list[Region]:
        """As the edits before the entry `upto` left them, oldest first, in the files edited from `recent_from` on."""
        files = {}
        for path, history in _histories(live, folder).items():
            recent = (result for _, result in history if result.id > recent_from)
            if any(result.effect == "changed" and not result.whole for result in recent):
                files[path] = self._followed(path, [step for step in history if step[1].id < upto], folder)
        self._files = files
        return sorted((region for file in files.values() for region in file.regions), key=lambda region: region.writer)

    def _followed(self, path: str, history: History, folder: str) -> _File:
        file = self._files.get(path)
        if file is None or file.taken != [result.id for _, result in history[: len(file.taken)]]:
            file = _File(path)
        for reply, result in history[len(file.taken) :]:
            file.take(reply, result, folder)
        return file


def _histories(live: Sequence[Entry], folder: str) -> dict[str, History]:
    """Each file's reads and edits, since the last change that cannot be followed: a command's, or a sweeping one."""
    histories: defaultdict[str, History] = defaultdict(list)
    reply = AssistantEntry()
    for entry in live:
        match entry:
            case AssistantEntry():
                reply = entry
            case ResultEntry(effect="read", is_error=False):
                histories[entry.subject].append((reply, entry))
            case ResultEntry(changes=changes) | ChangeEntry(changes=changes):
                for change in changes:
                    if isinstance(entry, ResultEntry) and change.after and _can_be_followed(entry):
                        histories[shown_path(change.path, folder)].append((reply, entry))
                    else:
                        histories.pop(shown_path(change.path, folder), None)
    return histories


def _can_be_followed(result: ResultEntry) -> bool:
    is_whole = bool(result.diff) and not result.diff.endswith(CUT_SHORT)
    return result.effect == "changed" and is_whole and result.diff.count("\n@@ ") < REGIONS_FOLLOWED


def _lines_given(arguments: object) -> Iterator[str]:
    """Stripped, since an edit's indentation may be fitted; and also without a first character, as in a patch."""
    if isinstance(arguments, str):
        for line in arguments.split("\n"):
            yield from (line.strip(), line[1:].strip())
    elif isinstance(arguments, dict | list):
        for part in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _lines_given(part)


def _hunks(result: ResultEntry) -> Iterator[tuple[str, list[DiffLine]]]:
    """Each with its file's name."""
    path = result.subject
    for section in read_diff(result.diff):
        if isinstance(section, FileHeader):
            path = section.new or section.old
        elif isinstance(section, Hunk):
            yield path, [line for line in section.lines if line.sign != "\\"]


def _uncovered(region: Region, other: Lines, worded: set[str]) -> list[Region]:
    """The parts of a region that are not among `other`, a later run of its file's lines."""
    if worded.isdisjoint(region.lines):
        return [region]
    covered = list(_overlaps(region.lines, other))
    if not covered and region.is_doubtful:
        covered = _other_version(region.lines, other)
    return _without(region, covered)


def _without(region: Region, places: Sequence[slice]) -> list[Region]:
    parts, start = [], 0
    for place in (*places, slice(len(region.lines), None)):
        if _worded(lines := region.lines[start : place.start]):
            parts.append(region._replace(first=region.first + start, lines=lines))
        start = place.stop
    return parts


def _overlaps(lines: Lines, other: Lines) -> Iterator[slice]:
    """Each place in `lines` that `other` could cover. Line numbers would not do, as a file may change from outside."""
    for shift in range(1 - len(other), len(lines)):
        start, stop = max(shift, 0), min(shift + len(other), len(lines))
        is_same = lines[start] == other[start - shift] and lines[start:stop] == other[start - shift : stop - shift]
        if is_same and any(map(_has_words, lines[start:stop])):
            yield slice(start, stop)


def _other_version(lines: Lines, other: Lines) -> list[slice]:
    """The place in `lines`, if any, that is so like `other` as to be an older version of it."""
    places = {line: index for index, line in enumerate(other) if _has_words(line)}
    shifts = [index - places[line] for index, line in enumerate(lines) if line in places]
    if 2 * len(shifts) <= min(len(_worded(lines)), len(places)):
        return []
    [(shift, _)] = Counter(shifts).most_common(1)
    return [slice(max(shift, 0), shift + len(other))]


def _worded(lines: Iterable[str]) -> set[str]:
    """Those that are more than blanks and brackets."""
    return set(filter(_has_words, lines))


def _has_words(line: str) -> bool:
    return _WORD.search(line) is not None
