"""Changes as a person reads them. Everything here blocks."""

import os
import re
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from vera.checkpoints.copies import Copies, digest
from vera.checkpoints.diffs import unified_diff
from vera.checkpoints.versions import Version, after, before, read_version
from vera.files import decode_file, is_binary, with_line_feeds
from vera.messages.tooling import FileChange

_LINE_END = re.compile(r"\r\n?|\n")


class FileDiff(Struct, frozen=True):
    path: str
    status: Literal["new", "deleted", "changed"]
    hunks: str
    remark: str  # what the hunks cannot show
    added: int
    removed: int


def _content(path: str, version: Version, copies: Copies) -> bytes | None:
    if version.name is None:
        return b""
    if (data := copies.get(version.name)) is not None:
        return data
    with suppress(OSError):  # format 1 kept no copy of a file's latest version
        if digest(data := read_version(Path(path), os.lstat(path))) == version.name:
            return data
    return None


def _compare(change: FileChange, copies: Copies, mask: Callable[[str], str]) -> tuple[str, str, str]:
    """The true hunks, those to show, and a remark."""
    old, new = (_content(change.path, version, copies) for version in (before(change), after(change)))
    if old is None or new is None:
        return "", "", "No copy was kept"
    (old_mark, old_text), (new_mark, new_text) = decode_file(old), decode_file(new)
    if is_binary(old_text) or is_binary(new_text):
        return "", "", f"Binary, {len(old):,} → {len(new):,} bytes"
    texts = with_line_feeds(old_text), with_line_feeds(new_text)
    hunks = unified_diff(*texts)
    # A hunk may hold only the middle of a secret, where nothing would tell it for one.
    masked = mask(texts[0]), mask(texts[1])
    shown = hunks if masked == texts else unified_diff(*masked)
    unseen = {
        "Only a secret changed": hunks and not shown,
        "Encoding changed": old and new and old_mark != new_mark,
        "Line ends changed": _line_ends_differ(old_text, new_text) or (not hunks and old_text != new_text),
    }
    remarks = [remark for remark, is_so in unseen.items() if is_so]
    return hunks, shown, ". ".join(filter(None, [*remarks, _about_modes(change)]))


def _line_ends_differ(old: str, new: str) -> bool:
    old_kinds, new_kinds = (set(_LINE_END.findall(text)) for text in (old, new))
    return bool(old_kinds and new_kinds) and old_kinds != new_kinds


def _about_modes(change: FileChange) -> str:
    if before(change).is_link or after(change).is_link:
        return "Symbolic link"
    if change.before_mode and change.after_mode and change.before_mode != change.after_mode:
        return f"Mode {stat.S_IMODE(change.before_mode):o} → {stat.S_IMODE(change.after_mode):o}"
    return ""


def file_diff(changes: Sequence[FileChange], copies: Copies, mask: Callable[[str], str]) -> FileDiff:
    """One file's net changes."""
    true_hunks, shown, remarks = zip(*(_compare(change, copies, mask) for change in changes), strict=True)
    if len(changes) > 1:
        remarks += ("Changes made outside Vera are not shown",)
    status: Literal["new", "deleted", "changed"] = "changed"
    if changes[-1].after is None:
        status = "deleted"
    elif changes[0].before is None:
        status = "new"
    return FileDiff(
        changes[0].path,
        status,
        "\n".join(filter(None, shown)),
        ". ".join(dict.fromkeys(filter(None, remarks))),
        added=sum(hunks.count("\n+") for hunks in true_hunks),
        removed=sum(hunks.count("\n-") for hunks in true_hunks),
    )
