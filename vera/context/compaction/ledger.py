"""The part of a summary that code writes, so that no model can get it wrong. It states only what stays true."""

from collections.abc import Iterable, Sequence

from vera.context.compaction.notes import shown_path
from vera.context.compaction.tuning import CHANGED_FILES_SHARE, MESSAGES_SHARE, OTHER_FILES_SHARE, WHOLE_MESSAGES_SHARE
from vera.context.compaction.words import fitted, users_words
from vera.context.items import Item, pinned_line
from vera.context.snapshot import Snapshot
from vera.context.tokens import count
from vera.messages.entries import AssistantEntry, ChangeEntry, Entry, ResultEntry, UserEntry

_WORDS = "The user's earlier messages, in order; their instructions still hold (unfinished: no answer in that turn)"


def write_ledger(snapshot: Snapshot, staying: Sequence[Item], space: float = 1.0) -> str:
    """The record of all that is not among the `staying` items. `space` under 1 shrinks it, for a very full window."""
    present = {item.id for item in staying}
    whole = {item.id for item in staying if not item.rewritten}
    past = [entry for entry in snapshot.live if entry.id not in present]
    words = [said for said in users_words(snapshot.live) if said.id not in present]
    changed, attempted, read = _files(snapshot.live, snapshot.folder)

    def share(fraction: float) -> int:
        return int(snapshot.share(fraction) * space)

    sections = {
        _WORDS: fitted(words, share(MESSAGES_SHARE), share(WHOLE_MESSAGES_SHARE)),
        "Pinned by the user": [pinned_line(pin) for pin in snapshot.pins if not whole & {pin.id, pin.target}],
        "Skills loaded for the latest message": [
            skill.text for skill in _skills_in_use(snapshot.live) if skill.id not in whole and space == 1
        ],
        "Files changed": _newest(changed, share(CHANGED_FILES_SHARE)),
        "Files that a call failed to change": _newest(attempted, share(OTHER_FILES_SHARE)),
        "Files read": _newest(read, share(OTHER_FILES_SHARE)),
    }
    parts = ["\n".join((f"## {title}", *lines)) for title, lines in sections.items() if lines]
    latest = max((item.id for item in staying if item.is_request), default=0)
    if latest and any(isinstance(entry, AssistantEntry) and entry.id > latest for entry in past):
        parts.append(
            "The first steps of the work on the next message are left out below, and covered above. Do not repeat them."
        )
    return "\n\n".join(parts)


def write_handover(snapshot: Snapshot) -> str:
    """The pins and the user's words, for a subagent."""
    words = [said for said in users_words(snapshot.live) if not said.is_command]
    share = snapshot.share(MESSAGES_SHARE)
    lines = fitted(words, share, share // 2, for_subagent=True)
    heading = "What the user has told the agent that sent you. Their rules bind you too, but do only your own task:"
    return "\n".join((heading, *lines, *map(pinned_line, snapshot.pins)))


def _skills_in_use(live: Sequence[Entry]) -> list[ResultEntry]:
    skills: dict[str, ResultEntry] = {}
    for entry in reversed(live):
        if isinstance(entry, UserEntry) and entry.origin == "typed":
            break
        if isinstance(entry, ResultEntry) and entry.is_skill:
            skills.setdefault(entry.text, entry)
    return list(reversed(skills.values()))


def _files(live: Sequence[Entry], folder: str) -> tuple[list[str], list[str], list[str]]:
    """Changed, attempted and read. In each list, what can best be spared comes first."""
    edited, by_others, attempted, read = [], [], [], []
    is_gone: dict[str, bool] = {}
    for entry in live:
        match entry:
            case ResultEntry(effect="changed", is_error=False) if len(entry.changes) <= 1:
                edited.append(entry.subject)
                is_gone[entry.subject] = any(change.after is None for change in entry.changes)
            case ResultEntry(changes=changes) | ChangeEntry(changes=changes) if changes:
                for change in changes:
                    by_others.append(path := shown_path(change.path, folder))
                    is_gone[path] = change.after is None
            case ResultEntry(effect="changed"):
                attempted.append(entry.subject)
            case ResultEntry(effect="read", is_error=False):
                read.append(entry.subject)
    # One command can change thousands of files, which must not crowd out the model's own edits.
    changed = [f"{path} (deleted)" if is_gone[path] else path for path in _by_last_mention((*by_others, *edited))]
    attempted, read = ([path for path in _by_last_mention(paths) if path not in is_gone] for paths in (attempted, read))
    return changed, attempted, read


def _by_last_mention(paths: Iterable[str]) -> list[str]:
    last = {path: index for index, path in enumerate(paths)}
    return sorted(last, key=last.__getitem__)


def _newest(lines: Sequence[str], tokens: int) -> Sequence[str]:
    left_out = len(lines)
    while left_out and (tokens := tokens - count(lines[left_out - 1]) - 1) >= 0:
        left_out -= 1
    return [f"({left_out:,} older; use recall)", *lines[left_out:]] if left_out else lines
