"""The short notes that stand in for trimmed text. Each says what left, so that the right next call is obvious."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from vera.context.compaction.tuning import BIG_ARGUMENT, GIST
from vera.context.failures import failed_tests, troubled
from vera.context.items import Item, measure
from vera.messages.chat import AssistantMessage, ToolCall, UserMessage
from vera.messages.entries import ResultEntry, Rewrite, UserEntry
from vera.messages.markers import trimmed
from vera.text import encodable, one_line, plural


def ends(text: str, head: int, tail: int, entry_id: int) -> str:
    """The first and last characters of `text`, around a marker."""
    short = f"{text[:head]} … {trimmed(entry_id)} … {text[len(text) - tail :]}".removesuffix(" … ")
    return short if len(short) < len(text) else text


def _about(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def _listed(words: Sequence[str], room: int = GIST) -> str:
    shown = 1
    while shown < len(words) and len(", ".join(words[: shown + 1])) <= room:
        shown += 1
    more = f" and {len(words) - shown:,} more" if shown < len(words) else ""
    return ", ".join(words[:shown]) + more


def _failure(result: ResultEntry) -> str:
    # A pipe can hide a failing exit status, so tests are looked for whatever it was.
    if result.effect == "ran" and (tests := failed_tests(result.text, has_failed=result.is_error)):
        return f"failed then: {_listed(tests)}"
    if not result.is_error:
        return ""
    lines = result.text.split("\n")
    telling = [lines[index] for index in troubled(lines)[-1:]] or lines[-2:]
    return f"failed then: {one_line(' '.join(telling), GIST // 2)}"


def _contents(result: ResultEntry) -> str:
    if result.images:
        return f"image {result.subject}"
    if result.effect == "read" and result.span:
        return f"{result.subject} lines {result.span[0]}-{result.span[1]}"
    return one_line(result.gist, GIST) or plural(result.text.count("\n") + 1, "line")


def result_note(result: ResultEntry, *, replaced: bool = False) -> str:
    if replaced:
        about = f"{_contents(result)}, outdated" if result.effect == "read" else "run again later"
    else:
        about = _about(_contents(result), _failure(result) or ("ok" if result.effect == "ran" else ""))
    return trimmed(result.id, about)


def _short_value(value: Any, result: ResultEntry | None, entry_id: int) -> Any:
    text = value if isinstance(value, str) else json.dumps(value)
    is_on_a_file = result is not None and result.effect in ("read", "changed")
    if len(text) < BIG_ARGUMENT or (result and is_on_a_file and "\n" not in text and text.endswith(result.subject)):
        return value
    # The start of a file's text says little, but that of a command or a prompt says what it was for.
    head = "" if is_on_a_file else text[: BIG_ARGUMENT // 2]
    return f"{head} … {trimmed(entry_id)}" if head else trimmed(entry_id)


def short_arguments(item: Item, step: Sequence[Item]) -> tuple[str, ...]:
    """The arguments of each of a reply's calls, with notes for their long values."""
    assert isinstance(item.message, AssistantMessage)
    results = {other.entry.call_id: other.entry for other in step if isinstance(other.entry, ResultEntry)}

    def shortened(call: ToolCall) -> str:
        given = call.parsed() or {}
        short = {name: _short_value(value, results.get(call.id), item.id) for name, value in given.items()}
        return call.arguments if short == given else encodable(json.dumps(short, ensure_ascii=False))

    return tuple(map(shortened, item.message.calls))


def without_attachments(entry: UserEntry) -> str:
    """What the user typed, and where the rest is."""
    names = [part.name for part in entry.attachments] + [f"image {image.path}" for image in entry.images]
    return f"{entry.text}\n{trimmed(entry.id, 'attached ' + ', '.join(names))}" if names else entry.text


def note_for(item: Item, step: Sequence[Item], *, replaced: bool = False) -> Rewrite | None:
    """The trimmed form of an item of `step`. What the user typed and what the model said are never trimmed."""
    match item.entry, item.message:
        case ResultEntry() as result, _:
            return item.rewrite(result_note(result, replaced=replaced))
        case _, AssistantMessage(calls=calls, text=text) if calls:
            return item.rewrite(text, short_arguments(item, step))
        case UserEntry() as entry, _ if entry.attachments:
            return item.rewrite(without_attachments(entry))
    return None


def shown_path(path: str, folder: str) -> str:
    """As tools show it: relative if it is inside the folder."""
    return path.removeprefix(f"{folder}/")


def fold(run: Sequence[Item], folder: str) -> Rewrite:
    """One line for a run of steps. It names every file that they changed or tried to."""
    results = [item.entry for item in run if isinstance(item.entry, ResultEntry)]
    edits = [result for result in results if result.effect == "changed"]
    changed = dict.fromkeys(edit.subject for edit in edits if not edit.is_error)

    def others(paths: Iterable[str]) -> list[str]:
        return [path for path in dict.fromkeys(paths) if path not in changed]

    failed = others(edit.subject for edit in edits)
    by_commands = others(shown_path(c.path, folder) for r in results if r.effect != "changed" for c in r.changes)
    read = others(result.subject for result in results if result.effect == "read" and not result.is_error)
    commands = [result for result in results if result.effect == "ran" and result.outcome == "ran"]
    last_failure = _failure(commands[-1]) if commands else ""
    about = _about(
        f"your {plural(len(results), 'tool call')}",
        f"changed {', '.join(changed)}" if changed else "",
        f"failed to change {', '.join(failed)}" if failed else "",
        f"commands changed {_listed(by_commands)}" if by_commands else "",
        f"read {_listed(read)}" if read else "",
        f"the last command {last_failure}" if last_failure else "",
    )
    text = trimmed(run[0].id, about, run[-1].id)
    return Rewrite(run[0].id, text, measure(UserMessage(text)), folded=tuple(item.id for item in run[1:]))


def without_images(item: Item) -> Rewrite:
    assert not isinstance(item.message, AssistantMessage)
    names = "".join(f"\n[image no longer sent: {image.path}]" for image in item.message.images)
    return item.rewrite(item.message.text + names)
