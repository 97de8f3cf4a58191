"""A log built in memory, for the pure planners. Each piece of text starts with a label by which a test finds it."""

import json
import re

from msgspec.structs import replace

from tests.support.talk import prose
from vera.config.dotted import with_value
from vera.config.policy import resolve
from vera.config.schema import Config
from vera.config.settings import Temporary
from vera.context.items import Sent, full_text, measure, message_of
from vera.context.projection import Projection
from vera.context.snapshot import Snapshot
from vera.messages.chat import ToolCall
from vera.messages.entries import AssistantEntry, CompactionEntry, ResultEntry, TurnEndEntry, UserEntry
from vera.messages.tooling import FileChange

FIXED = 1000


def labelled(label, tokens):
    return f"<{label}>\n{prose(tokens, label)}"


class Log:
    """Its tools have names and arguments that Vera's have not, since the planners must need neither."""

    def __init__(self, window=32768, **settings):
        config = Config()
        for key, value in settings.items():
            config = with_value(config, key.replace("__", "."), value)
        self.policy = resolve(config, Temporary(), window, "the server")
        self.live = []

    def add(self, entry):
        entry = replace(entry, id=len(self.live) + 1)
        self.live.append(replace(entry, tokens=measure(message_of(entry))) if isinstance(entry, Sent) else entry)
        return self

    def ask(self, text="Go on."):
        return self.add(UserEntry(text=text))

    def answer(self, text="Done."):
        return self.add(AssistantEntry(text=text)).add(TurnEndEntry(outcome="answered"))

    def fail(self):
        return self.add(TurnEndEntry(outcome="failed"))

    def call(self, arguments, text, remark="", **result):
        call = ToolCall(f"c{len(self.live)}", "tool", json.dumps(arguments))
        self.add(AssistantEntry(text=remark, calls=(call,)))
        return self.add(ResultEntry(call_id=call.id, name="tool", text=text, **result))

    def read(self, path, label, tokens=1000, span=None, **result):
        lines = {"span": span or (1, 100), "whole": span is None}
        return self.call({"file": path}, labelled(label, tokens), effect="read", subject=path, **lines, **result)

    def edit(self, path, label, tokens=300, *, whole=False):
        arguments = {"file": path, "text": labelled(label, tokens)}
        return self.call(arguments, "Changed.", effect="changed", subject=path, span=(10, 20), whole=whole)

    def run(self, label, tokens=1000, *, command=None, changing=(), **result):
        command = command or f"make {label}"
        changes = tuple(FileChange(f"/project/{path}", "before", "after") for path in changing)
        return self.call(
            {"line": command}, labelled(label, tokens), effect="ran", subject=command, changes=changes, **result
        )

    def idle(self, steps):
        for _ in range(steps):
            self.call({}, "Nothing.")
        return self

    def snapshot(self):
        view = Projection(self.live)
        pins = tuple(view.pins.values())
        return Snapshot(view.items, self.live, pins, view.pinned, view.turn, self.policy, FIXED, 1.0, "/project")

    def size(self):
        return FIXED + Projection(self.live).tokens

    def trim(self, rewrites):
        return self.add(CompactionEntry(method="trim", rewrites=rewrites))

    def summarize(self, cut):
        planned = {"upto": cut.upto, "kept": cut.kept, "rewrites": cut.rewrites, "ledger": cut.ledger(self.snapshot())}
        return self.add(CompactionEntry(method="summary", summary="Summary.", **planned))

    def text(self):
        return "\n".join(full_text(item.message) for item in Projection(self.live).items)

    def labels(self):
        """Of the pieces that are still in the context, in order."""
        return " ".join(label for label in re.findall(r"<([\w.]+)>", self.text()) if label != "earlier")
