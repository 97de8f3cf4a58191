"""A log as a script: what the user, the model and the tools did, without what the settings made of it."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct, field
from msgspec.structs import replace

from vera.context.tokens import count
from vera.context.what_if.needs import Call, Need, Needs, code_lines
from vera.errors import ContextError
from vera.messages.chat import ToolCall
from vera.messages.entries import (
    AssistantEntry,
    CompactionEntry,
    Entry,
    NoticeEntry,
    RestoreEntry,
    ResultEntry,
    RewindEntry,
    SpendEntry,
)
from vera.messages.tooling import ToolOutput

_MOST_SAVED = 2**20  # characters of one saved output that are read


class Damaged(ContextError):
    """A log that no conversation could have left."""


class ReplayStep(Struct):
    """One reply, and all that was logged until its last call had a result."""

    reply: AssistantEntry
    after: list[Entry] = field(default_factory=list)
    outputs: dict[int, ToolOutput] = field(default_factory=dict)  # by the id of the result, before the cap
    need: Need = field(default_factory=Need)


class ReplayScript:
    def __init__(self, live: Sequence[Entry]) -> None:
        self.events = list(_events(_inputs(live)))
        needs = Needs()
        for step in self.events:
            if isinstance(step, ReplayStep):
                results = {entry.call_id: entry for entry in step.after if isinstance(entry, ResultEntry)}
                step.outputs = {result.id: _output(result) for result in results.values()}
                answered = ((call, results[call.id]) for call in step.reply.calls if call.id in results)
                step.need = needs.of_next_step([_call(*pair, step.outputs[pair[1].id]) for pair in answered])
        written = [entry.summary for entry in live if isinstance(entry, CompactionEntry) and entry.method == "summary"]
        self.summary_tokens = round(fmean(map(count, written))) if written else None  # this model's usual length


def _inputs(live: Sequence[Entry]) -> Iterator[Entry]:
    undone = {entry.target for entry in live if isinstance(entry, RestoreEntry)}
    for entry in live:
        match entry:
            case CompactionEntry() if entry.automatic or entry.id in undone:
                pass
            case RestoreEntry() | RewindEntry() | SpendEntry() | NoticeEntry(failure="summary"):
                pass
            case _:
                yield entry


def _events(entries: Iterator[Entry]) -> Iterator[Entry | ReplayStep]:
    for entry in entries:
        if isinstance(entry, ResultEntry):
            raise Damaged("a result answers no call")
        if not isinstance(entry, AssistantEntry):
            yield entry
            continue
        step, open_calls = ReplayStep(entry), {call.id for call in entry.calls}
        while open_calls and (later := next(entries, None)):
            if isinstance(later, AssistantEntry):
                raise Damaged("a call has no result")
            if isinstance(later, ResultEntry):
                open_calls.discard(later.call_id)
            step.after.append(later)
        yield step


def _output(result: ResultEntry) -> ToolOutput:
    output = ToolOutput(
        result.text, effect=result.effect, span=result.span, file_lines=result.file_lines, whole=result.whole
    )
    try:
        with open(result.saved, encoding="utf-8", errors="replace") as file:
            return replace(output, text=file.read(_MOST_SAVED))
    except OSError:  # it was never cut, or its file has gone
        return output


def _call(call: ToolCall, result: ResultEntry, output: ToolOutput) -> Call:
    values = [str(value) for value in (call.parsed() or {}).values()]
    if result.effect in ("read", "changed") and result.subject:
        values = [value for value in values if "\n" in value or not value.endswith(result.subject)]
    given = "\n".join(values)
    # Whatever the tool calls its arguments, the text that an edit replaces is in them and on the old side of its diff.
    old_side = "" if result.whole else "\n".join(line[1:] for line in result.diff.split("\n") if line[:1] in "- ")
    return Call(given, output.text, "\n".join(code_lines(old_side) & code_lines(given)) if old_side else "")
