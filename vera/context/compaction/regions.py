"""Follows the regions that edits wrote through the changes that came after them. It reads only the log."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from vera.context.compaction.notes import shown_path
from vera.context.compaction.tuning import CHANGES_FOLLOWED, REGIONS_FOLLOWED
from vera.diffs import CUT_SHORT, DiffLine, FileHeader, Hunk, read_diff
from vera.messages.entries import AssistantEntry, ChangeEntry, Entry, ResultEntry

Lines = tuple[str, ...]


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
    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.is_being_edited = False
        self._digest: str | None = None
        self._seen: set[str] = set()  # stripped lines; the model may not be allowed to read any others

    def take_digests(self, found: str | None, left: str | None) -> None:
        if found != self._digest:
            self.regions = [region._replace(is_doubtful=True) for region in self.regions]
        self._digest = left

    def take_read(self, read: ResultEntry) -> None:
        self.take_digests(read.digest, read.digest)
        first, last = read.span or (1, 0)
        lines = tuple(read.text.split("\n")[: last - first + 1])
        self._seen.update(map(str.strip, lines))
        regions, self.regions = self.regions, []
        for region in regions:
            if not region.is_doubtful:
                self.regions.append(region)
            elif (at := f"\n{read.text}\n".find(f"\n{region.text}\n")) >= 0:
                self.regions.append(region._replace(first=first + read.text.count("\n", 0, at), is_doubtful=False))
            elif not read.whole:
                agrees = any(_overlaps(region.lines, lines))
                self.regions += [region] if agrees else _without(region, _other_version(region.lines, lines))

    def take_hunk(self, path: str, hunk: list[DiffLine], given: set[str], writer: int) -> None:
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
                regions.append(Region(path, run[0].number, lines, writer))
        self.regions = regions[-REGIONS_FOLLOWED:]


def edited_regions(live: Sequence[Entry], folder: str, *, recent_from: int, upto: float) -> list[Region]:
    """As the edits before the entry `upto` left them, oldest first, in the files edited from `recent_from` on."""
    files: defaultdict[str, _File] = defaultdict(_File)
    for reply, entry in _reads_and_changes(live):
        if isinstance(entry, ResultEntry) and entry.effect == "read":
            if entry.id < upto:
                files[entry.subject].take_read(entry)
            continue
        hunks = _hunks(entry) if isinstance(entry, ResultEntry) and entry.effect == "changed" else []
        if isinstance(entry, ResultEntry) and hunks and entry.id < upto:
            for change in entry.changes:
                files[shown_path(change.path, folder)].take_digests(change.before, change.after)
            given = set(_lines_given([call.parsed() for call in reply.calls if call.id == entry.call_id]))
            for path, hunk in hunks:
                files[path].take_hunk(path, hunk, given, reply.id)
        if isinstance(entry, ResultEntry) and entry.id > recent_from and not entry.whole:
            for path, _ in hunks:
                files[path].is_being_edited = True
        for change in entry.changes:
            if change.after is None or not hunks:  # nobody has seen what a command or a subagent made of it
                files.pop(shown_path(change.path, folder), None)
    regions = (region for file in files.values() if file.is_being_edited for region in file.regions)
    return sorted(regions, key=lambda region: region.writer)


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


def _lines_given(arguments: object) -> Iterator[str]:
    """Stripped, since an edit's indentation may be fitted; and also without a first character, as in a patch."""
    if isinstance(arguments, str):
        for line in arguments.split("\n"):
            yield from (line.strip(), line[1:].strip())
    elif isinstance(arguments, dict | list):
        for part in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from _lines_given(part)


def _hunks(result: ResultEntry) -> list[tuple[str, list[DiffLine]]]:
    """Each with its file's name. None for a change that is too sweeping to follow."""
    if result.diff.endswith(CUT_SHORT) or result.diff.count("\n@@ ") > REGIONS_FOLLOWED:
        return []
    path, hunks = result.subject, []
    for section in read_diff(result.diff):
        if isinstance(section, FileHeader):
            path = section.new or section.old
        elif isinstance(section, Hunk):
            hunks.append((path, [line for line in section.lines if line.sign != "\\"]))
    return hunks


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
    return any(map(str.isalnum, line))
